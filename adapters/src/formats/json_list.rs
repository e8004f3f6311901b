//! Streams JSON objects, in a list or a line each, that may be far too many to hold. They are split
//! before they are parsed, so that damage within an object usually costs only that object.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::json::{self, BYTE_ORDER_MARK, MAX_RECORD_BYTES};
use crate::{ReadError, Reading};

/// Hands the text of each object in a list to `take`. An error counts that object as damaged.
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

/// An object, or whatever stands where one should.
pub struct Item {
    /// Where it starts, from 1.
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

    /// Once all are read: the last line, if the input has ended within a list.
    pub fn open_end(&self) -> Option<u64> {
        self.is_in_list.then_some(self.line)
    }

    /// Consumes bytes up to the one at which `ends` says so, and hands them to `take`.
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
    /// Its first line is a lone brace, so it is not one of those that take a line each.
    is_multiline: bool,
}

impl ItemScanner {
    fn ends_before(&mut self, byte: u8) -> bool {
        let starts_line = self.previous == b'\n';
        let ends = match self.depth {
            _ if self.length == 0 => false,
            0 => starts_line || self.previous == b'}' || byte == b'{',
            // The line before was cut short.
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
