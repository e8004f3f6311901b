//! Streams a JSON Lines file, plain or `.zst`, into a format's typed records. A file that has only
//! grown is read from where the last read stopped. A damaged record is skipped, and the rest are
//! still read.

mod bookmark;
mod salvage;

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::bookmark::{Bookmark, Position};
use super::json::{self, BYTE_ORDER_MARK, MAX_RECORD_BYTES};
use crate::{Earlier, Environment, ReadError, Reading};

const MAX_DECOMPRESSED_BYTES: u64 = 32 << 30;
const BUFFER_BYTES: usize = 64 << 10;

/// The reader of one file's records.
pub(crate) trait Format {
    type Record<'a>: Deserialize<'a>;

    /// What is saved in the bookmark, so that a later read can continue. It is stored unredacted,
    /// so it may hold ids, numbers and hashes but no text from the transcript. It must not grow
    /// with the file.
    type State: Serialize + DeserializeOwned;

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        serde_json::from_str(json)
    }

    /// Handles one record. If this fails, the record is counted as damaged.
    fn take(&mut self, record: Self::Record<'_>, reading: &mut Reading) -> serde_json::Result<()>;

    /// The state to save. With `None`, the next read starts from the beginning of the file.
    fn state(&self) -> Option<&Self::State> {
        None
    }

    /// Whether the messages that were read up to this state still stand as they were.
    fn can_restore(&self, _state: &Self::State) -> bool {
        true
    }

    fn restore(&mut self, _state: Self::State) {}
}

pub(crate) fn read(
    path: &Path,
    format: &mut impl Format,
    reading: &mut Reading,
) -> Result<(), ReadError> {
    let file = File::open(path)?;
    let lines = Lines { format, reading, position: Position::default() };
    if path.extension().is_some_and(|extension| extension == "zst" || extension == "zstd") {
        lines.read_compressed(file)
    } else {
        lines.read_plain(file)
    }
}

/// Shows `look` every line of the file, unparsed. For a reader that must know of a later record, such
/// as a rewind, before it writes the earlier ones.
pub(crate) fn preview(
    path: &Path,
    environment: &Environment,
    look: impl FnMut(&str),
) -> Result<(), ReadError> {
    struct Preview<Look>(Look);

    impl<Look: FnMut(&str)> Format for Preview<Look> {
        type Record<'a> = &'a str;
        type State = ();

        fn parse(json: &str) -> serde_json::Result<&str> {
            Ok(json)
        }

        fn take(&mut self, json: &str, _: &mut Reading) -> serde_json::Result<()> {
            self.0(json);
            Ok(())
        }
    }

    read(path, &mut Preview(look), &mut Reading::new(environment, &Earlier::default(), &mut drop))
}

/// Reads one record that is stored somewhere other than a JSON Lines file, such as in an array.
pub(crate) fn read_embedded<F: Format>(record: &str, format: &mut F, reading: &mut Reading) {
    if let Err(error) = F::parse(record).and_then(|record| format.take(record, reading)) {
        reading.skip(json::cause(&error));
    }
}

struct Lines<'a, 'r, F> {
    format: &'a mut F,
    reading: &'a mut Reading<'r>,
    position: Position,
}

/// How the input ended.
enum End {
    AfterRecord,
    WithinRecord,
}

impl<F: Format> Lines<'_, '_, F> {
    fn read_plain(mut self, mut file: File) -> Result<(), ReadError> {
        let earlier = self.reading.earlier.bookmark.as_deref();
        if let Some(bookmark) = earlier.and_then(|saved| Bookmark::still_valid(saved, &file))
            && self.format.can_restore(&bookmark.state)
        {
            self.reading.continue_source();
            self.format.restore(bookmark.state);
            self.position = bookmark.position;
            file.seek(SeekFrom::Start(self.position.offset))?;
        }
        // An unfinished record is still being written: the bookmark stays before it.
        self.read_lines(&file)?;
        if let Some(state) = self.format.state() {
            self.reading.set_bookmark(Bookmark::save(&file, self.position, state)?);
        }
        Ok(())
    }

    fn read_compressed(mut self, file: File) -> Result<(), ReadError> {
        let mut input = zstd::Decoder::new(file)?.take(MAX_DECOMPRESSED_BYTES);
        match self.read_lines(&mut input) {
            // A decoding error would recur on every retry, so it counts as damage. A disk error may
            // not.
            Err(ReadError::Io(error)) if error.raw_os_error().is_none() => {
                let cause = "the compressed data is corrupt or cut short";
                if self.position.offset == 0 {
                    return Err(ReadError::Format(cause.to_owned()));
                }
                self.skip(cause);
            }
            Err(error) => return Err(error),
            Ok(_) if input.limit() == 0 => self.skip(format_args!(
                "the rest lies beyond {} GiB of decompressed data",
                MAX_DECOMPRESSED_BYTES >> 30
            )),
            Ok(End::WithinRecord) => self.skip("the last record is cut short"),
            Ok(End::AfterRecord) => {}
        }
        Ok(())
    }

    fn read_lines(&mut self, input: impl Read) -> Result<End, ReadError> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        if self.position.offset == 0 {
            self.read_byte_order_mark(&mut input)?;
        }
        let mut line = Vec::new();
        loop {
            line.clear();
            let mut length =
                input.by_ref().take(MAX_RECORD_BYTES + 1).read_until(b'\n', &mut line)?;
            if line.ends_with(b"\n") {
                self.take_line(&line);
            } else if length as u64 > MAX_RECORD_BYTES {
                self.skip(format_args!("longer than {} MiB", MAX_RECORD_BYTES >> 20));
                length += input.skip_until(b'\n')?;
            } else {
                return Ok(self.take_last_line(&line));
            }
            self.position.offset += length as u64;
            self.position.lines += 1;
        }
    }

    fn read_byte_order_mark(&mut self, input: &mut impl BufRead) -> Result<(), ReadError> {
        let start = input.fill_buf()?;
        if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [b'{', 0, b'"', 0, ..] | [0, b'{', 0, ..] =
            start
        {
            return Err(ReadError::Format("the file is in UTF-16, not UTF-8".to_owned()));
        }
        if start.starts_with(BYTE_ORDER_MARK) {
            input.consume(BYTE_ORDER_MARK.len());
            self.position.offset += BYTE_ORDER_MARK.len() as u64;
        }
        Ok(())
    }

    /// Reads the complete records in a last line that has no newline. The rest may still be being
    /// written.
    fn take_last_line(&mut self, line: &[u8]) -> End {
        let (complete, rest) = line.split_at(salvage::complete_length(line));
        self.take_line(complete);
        self.position.offset += complete.len() as u64;
        if rest.trim_ascii().is_empty() { End::AfterRecord } else { End::WithinRecord }
    }

    fn take_line(&mut self, line: &[u8]) {
        let line = line.trim_ascii();
        if line.is_empty() {
            return;
        }
        let text = json::repair(line);
        if text.starts_with('{')
            && let Ok(record) = F::parse(&text)
        {
            return self.take_record(Ok(record));
        }
        let take = |record: &[u8]| self.take_record(F::parse(&json::repair(record)));
        if let Err(damage) = salvage::whole_records(text.as_bytes(), take) {
            self.skip(damage);
        }
    }

    fn take_record(&mut self, record: serde_json::Result<F::Record<'_>>) {
        if let Err(error) = record.and_then(|record| self.format.take(record, self.reading)) {
            self.skip(json::cause(&error));
        }
    }

    fn skip(&mut self, cause: impl Display) {
        self.reading.skip(format_args!("line {}: {cause}", self.position.lines + 1));
    }
}
