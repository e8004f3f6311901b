//! Streams JSON objects from a JSON array or from JSON Lines, which may be far too large for
//! memory. Objects are split apart before they are parsed, so a damaged one usually does not affect
//! the rest.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::json::{self, BYTE_ORDER_MARK, MAX_RECORD_BYTES};
use crate::{ReadError, Reading};

/// Passes the text of each object in an array to `handle`. If that fails, the object is counted as
/// damaged.
pub(crate) fn read(
    path: &Path,
    reading: &mut Reading,
    handle: impl Fn(&str, &mut Reading) -> serde_json::Result<()>,
) -> Result<(), ReadError> {
    let mut input = BufReader::new(File::open(path)?);
    let start = input.fill_buf()?;
    if !start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start).trim_ascii_start().starts_with(b"[") {
        let is_zip = start.starts_with(b"PK");
        let cause = if is_zip { "a zip archive: unpack it first" } else { "not a JSON list" };
        return Err(ReadError::Format(cause.to_owned()));
    }
    for item in Items::new(input, MAX_RECORD_BYTES as usize)? {
        let Some(json) = item?.json else {
            reading.skip(format_args!("an item over {} MiB", MAX_RECORD_BYTES >> 20));
            continue;
        };
        match handle(&json, reading) {
            Err(error) if error.is_eof() => reading.skip("an item is cut short"),
            Err(error) => reading.skip(json::cause(&error)),
            Ok(()) => {}
        }
    }
    Ok(())
}

/// The text of one object, or of the junk found in its place.
pub struct Item {
    /// The line on which it starts, counted from 1.
    pub line: u64,
    /// `None` if it is over the limit.
    pub json: Option<String>,
}

pub struct Items<R> {
    input: R,
    limit: usize,
    line: u64,
    is_in_list: bool,
}

impl<R: BufRead> Items<R> {
    pub fn new(mut input: R, limit: usize) -> io::Result<Self> {
        if input.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            input.consume(BYTE_ORDER_MARK.len());
        }
        Ok(Self { input, limit, line: 1, is_in_list: false })
    }

    /// Call it after the last item: the last line's number, if the input ended inside an array.
    pub fn open_end(&self) -> Option<u64> {
        self.is_in_list.then_some(self.line)
    }

    /// Consumes the bytes before the first one for which `ends` is true, and passes them to
    /// `handle`.
    fn advance(
        &mut self,
        mut ends: impl FnMut(u8) -> bool,
        mut handle: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        while let chunk @ [_, ..] = self.input.fill_buf()? {
            let end = chunk.iter().position(|&byte| ends(byte));
            let consumed = &chunk[..end.unwrap_or(chunk.len())];
            handle(consumed);
            self.line += memchr::memchr_iter(b'\n', consumed).count() as u64;
            let length = consumed.len();
            self.input.consume(length);
            if end.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<Option<Item>> {
        let mut is_in_list = self.is_in_list;
        let starts_item = |byte| {
            is_in_list = (is_in_list || byte == b'[') && byte != b']';
            !b" \t\r\n,[]}".contains(&byte)
        };
        self.advance(starts_item, |_| {})?;
        self.is_in_list = is_in_list;
        let (line, limit) = (self.line, self.limit);
        let (mut scanner, mut bytes) = (ItemScanner::default(), Vec::new());
        self.advance(
            |byte| scanner.ends_before(byte),
            |chunk| bytes.extend(if bytes.len() <= limit { chunk } else { &[] }),
        )?;
        let json = (bytes.len() <= limit).then(|| json::repair(&bytes).into_owned());
        Ok((!bytes.is_empty()).then_some(Item { line, json }))
    }
}

impl<R: BufRead> Iterator for Items<R> {
    type Item = io::Result<Item>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

/// Finds where an item ends.
#[derive(Default)]
struct ItemScanner {
    length: usize,
    /// How many objects are open.
    depth: u64,
    in_string: bool,
    previous: u8,
    /// The item's first line is only `{`, so it is pretty-printed and not a JSON Lines record.
    is_multiline: bool,
}

impl ItemScanner {
    fn ends_before(&mut self, byte: u8) -> bool {
        let starts_line = self.previous == b'\n';
        let ends = match self.depth {
            _ if self.length == 0 => false,
            0 => starts_line || self.previous == b'}' || byte == b'{',
            // A line that starts with `{` inside an open object means that the last record was cut
            // short.
            _ => starts_line && byte == b'{' && !self.is_multiline,
        };
        let is_escaped = self.in_string && self.previous == b'\\';
        match byte {
            b'\n' => {
                (self.in_string, self.is_multiline) = (false, self.is_multiline || self.length <= 2)
            }
            _ if is_escaped => {}
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' => self.depth += 1,
            b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        // An escaped backslash escapes nothing itself.
        self.previous = if is_escaped && byte == b'\\' { 0 } else { byte };
        self.length += 1;
        ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<(u64, String)> {
        let items = Items::new(BufReader::with_capacity(3, text.as_bytes()), 40).unwrap();
        let shown = |item: Item| (item.line, item.json.unwrap_or("too long".into()).trim().into());
        items.map(|item| shown(item.unwrap())).collect()
    }

    #[test]
    fn damage_ends_with_its_line() {
        let long = format!("{{\"a\":\"{}\"}}", "x".repeat(50));
        let lines = [r#"{"a":"}\\"}"#, r#"{"cut":"in a str"#, "junk", r#"{"cut":[1,"#, &long, "{}"];
        let items = split(&format!("\u{feff}{}", lines.join("\r\n")));
        let cut_with_junk = format!("{}\r\njunk", lines[1]);
        let expected =
            [(1, lines[0]), (2, &cut_with_junk), (4, lines[3]), (5, "too long"), (6, "{}")];
        assert_eq!(items, expected.map(|(line, json)| (line, json.to_owned())));
    }

    #[test]
    fn a_list_may_be_laid_out_in_any_way() {
        let object = "{\n\"a\":[\n{\n}\n]\n}";
        assert_eq!(split(&format!("[\n{object},{{}}]")), [(2, object.into()), (7, "{}".into())]);
    }
}
