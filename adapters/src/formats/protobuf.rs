//! Reads protobuf messages by field number. A generated decoder would drop the fields that it does not
//! know, and with them their text.

use std::iter;

/// Messages that are nested deeper than this are not searched for text.
const MAX_DEPTH: usize = 24;

/// An encoded message. Reading stops at invalid data.
#[derive(Clone, Copy, Default)]
pub(crate) struct Proto<'a>(pub &'a [u8]);

enum Value<'a> {
    Number(u64),
    Fixed,
    Bytes(&'a [u8]),
}

impl<'a> Proto<'a> {
    /// The strings, bytes and messages, with their field numbers.
    pub(crate) fn fields(mut self) -> impl Iterator<Item = (u64, Self)> {
        iter::from_fn(move || self.take_field()).filter_map(|field| match field {
            (number, Value::Bytes(bytes)) => Some((number, Self(bytes))),
            _ => None,
        })
    }

    pub(crate) fn all(self, field: u64) -> impl Iterator<Item = Self> {
        self.fields().filter(move |&(number, _)| number == field).map(|(_, value)| value)
    }

    pub(crate) fn find(self, field: u64) -> Option<Self> {
        self.all(field).next()
    }

    /// An absent field reads as empty, as protobuf has it.
    pub(crate) fn get(self, field: u64) -> Self {
        self.find(field).unwrap_or_default()
    }

    pub(crate) fn text(self, field: u64) -> &'a str {
        str::from_utf8(self.get(field).0).unwrap_or_default()
    }

    pub(crate) fn number(mut self, field: u64) -> u64 {
        let number = iter::from_fn(|| self.take_field()).find_map(|it| match it {
            (number, Value::Number(value)) if number == field => Some(value),
            _ => None,
        });
        number.unwrap_or(0)
    }

    pub(crate) fn is_whole(mut self) -> bool {
        while !self.0.is_empty() {
            if self.take_field().is_none() {
                return false;
            }
        }
        true
    }

    /// Every string at any depth, each on a line of its own.
    pub(crate) fn all_text(self) -> String {
        let mut texts = Vec::new();
        self.add_texts(0, &mut texts);
        texts.join("\n")
    }

    fn add_texts(self, depth: usize, texts: &mut Vec<&'a str>) {
        let is_binary = |letter: char| letter.is_control() && !"\t\n\r\x1b".contains(letter);
        for (_, value) in self.fields().filter(|(_, value)| !value.0.is_empty()) {
            let text = str::from_utf8(value.0).ok();
            // The encoding does not tell a string from a message, and a short word such as "hi" is
            // valid as both. The tag of field 1 is a line feed.
            let is_plain = text.is_some_and(|it| !it.contains(is_binary) && !it.starts_with('\n'));
            if !is_plain && depth < MAX_DEPTH && value.is_whole() {
                value.add_texts(depth + 1, texts);
            } else {
                texts.extend(text);
            }
        }
    }

    fn take_field(&mut self) -> Option<(u64, Value<'a>)> {
        let tag = self.take_varint().filter(|tag| tag >> 3 != 0)?;
        let value = match tag & 0b111 {
            0 => Value::Number(self.take_varint()?),
            1 => self.0.split_off(..8).map(|_| Value::Fixed)?,
            5 => self.0.split_off(..4).map(|_| Value::Fixed)?,
            2 => {
                let length = usize::try_from(self.take_varint()?).ok()?;
                Value::Bytes(self.0.split_off(..length)?)
            }
            _ => return None,
        };
        Some((tag >> 3, value))
    }

    fn take_varint(&mut self) -> Option<u64> {
        let last = self.0.iter().take(10).position(|byte| byte & 0x80 == 0)?;
        let groups = self.0.split_off(..=last)?.iter();
        Some(groups.rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_at_any_depth_and_bytes_are_left_out() {
        let message = Proto(b"\x0a\x02hi\x10\xac\x02\x1a\x08\x0a\x06\x12\x04deep\x22\x02\xff\xfe");
        assert_eq!((message.all_text().as_str(), message.number(2)), ("hi\ndeep", 300));
        assert!(message.is_whole() && !Proto(&message.0[..9]).is_whole());
    }
}
