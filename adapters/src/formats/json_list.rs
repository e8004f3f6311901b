//! Streams a file that is one JSON list of objects, which may be far too large to hold. The list is
//! split before it is parsed, so that damage within an object usually costs only that object.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::json::{self, BYTE_ORDER_MARK, MAX_RECORD_BYTES};
use crate::{ReadError, Reading};

/// Hands each object's text to `take`. An error counts that object as damaged.
pub(crate) fn read(
    path: &Path,
    reading: &mut Reading,
    take: impl Fn(&str, &mut Reading) -> serde_json::Result<()>,
) -> Result<(), ReadError> {
    let mut input = BufReader::new(File::open(path)?);
    let start = input.fill_buf()?;
    if !start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start).trim_ascii_start().starts_with(b"[") {
        let is_zip = start.starts_with(b"PK");
        let cause = if is_zip { "a zip archive: unpack it first" } else { "not a JSON list" };
        return Err(ReadError::Format(cause.to_owned()));
    }
    let (mut nesting, mut object) = (Nesting::default(), Vec::new());
    while let chunk @ [_, ..] = input.fill_buf()? {
        for &byte in chunk {
            let was_inside = nesting.depth > 0;
            nesting.advance(byte);
            let is_inside = nesting.depth > 0;
            let fits = (object.len() as u64) < MAX_RECORD_BYTES;
            if fits && (was_inside || is_inside) {
                object.push(byte);
            }
            if was_inside && !is_inside {
                if !fits {
                    reading.skip(format_args!("an item over {} MiB", MAX_RECORD_BYTES >> 20));
                } else if let Err(error) = take(&json::mend(&object), reading) {
                    reading.skip(json::cause(&error));
                }
                object.clear();
            }
        }
        let length = chunk.len();
        input.consume(length);
    }
    if nesting.depth > 0 {
        reading.skip("the last item is cut short");
    }
    Ok(())
}

#[derive(Default)]
struct Nesting {
    /// How many objects are open.
    depth: u64,
    in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    fn advance(&mut self, byte: u8) {
        match byte {
            _ if self.after_backslash => self.after_backslash = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.after_backslash = byte == b'\\',
            b'{' => self.depth += 1,
            b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}
