//! Tolerant JSON parsing. Agents change a field's type between releases, and write text that is not
//! always valid Unicode. The field types here accept any JSON value without failing, and borrow
//! from their input.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::Read;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::sync::LazyLock;
use std::{fmt, str};

use jiff::Timestamp;
use memchr::memmem::Finder;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::time;
use crate::{Environment, ReadError};

/// The largest line or document that is held in memory.
pub(crate) const MAX_RECORD_BYTES: u64 = 128 << 20;
/// The nesting limit of `serde_json`. It does not apply to fields that are skipped.
const MAX_NESTING: usize = 128;
/// Bounds memory use: an item as short as `{}` can be a hundred times larger once parsed.
const MAX_LIST_ITEMS: usize = 100_000;

pub(crate) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A value of any type, whose objects are read as `T`.
#[derive(Default)]
pub(crate) enum Field<'a, T = IgnoredAny> {
    #[default]
    Absent,
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
    Object(Box<T>),
    List(Vec<Self>),
}

impl<T> Field<'_, T> {
    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub(crate) fn object(&self) -> Option<&T> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The items of a list. Any other value is treated as a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::Absent => &[],
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    /// The objects among the [items](Self::items).
    pub(crate) fn objects(&self) -> impl Iterator<Item = &T> {
        self.items().iter().filter_map(Self::object)
    }

    /// Whether the value is present and neither `null` nor `false`.
    pub(crate) fn is_set(&self) -> bool {
        !matches!(self, Self::Absent | Self::Bool(false))
    }

    pub(crate) fn time(&self, environment: &Environment) -> Option<Timestamp> {
        match self {
            Self::Text(text) => time::from_text(text, environment),
            Self::Number(number) => time::from_number(*number),
            _ => None,
        }
    }
}

/// A string; empty if the value is anything else.
#[derive(Default, Deserialize)]
#[serde(from = "Field<'a>", bound = "'de: 'a")]
pub(crate) struct Text<'a>(Cow<'a, str>);

impl Text<'_> {
    /// The string, unless it is empty.
    pub(crate) fn given(&self) -> Option<&str> {
        (!self.is_empty()).then_some(self)
    }

    pub(crate) fn owned(&self) -> Option<String> {
        self.given().map(str::to_owned)
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'a> From<Field<'a>> for Text<'a> {
    fn from(field: Field<'a>) -> Self {
        if let Field::Text(text) = field { Self(text) } else { Self::default() }
    }
}

/// Whether the value is `true`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Field<'de>")]
pub(crate) struct Flag(pub bool);

impl From<Field<'_>> for Flag {
    fn from(field: Field) -> Self {
        Self(matches!(field, Field::Bool(true)))
    }
}

/// A whole number, quoted or not.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Field<'de>")]
pub(crate) struct Integer(Option<i64>);

impl Integer {
    pub(crate) fn get<T: TryFrom<i64>>(self) -> Option<T> {
        self.0?.try_into().ok()
    }

    pub(crate) fn or_zero(self) -> u64 {
        self.get().unwrap_or(0)
    }
}

impl From<Field<'_>> for Integer {
    fn from(field: Field) -> Self {
        Self(match field {
            Field::Number(number) => Some(number as i64),
            other => other.text().and_then(|text| text.parse().ok()),
        })
    }
}

/// An object of which only the `id` is parsed for now, since a later record may replace it.
#[derive(Deserialize)]
#[serde(from = "Box<RawValue>")]
pub(crate) struct RawWithId {
    pub id: String,
    pub json: Box<RawValue>,
}

impl From<Box<RawValue>> for RawWithId {
    fn from(json: Box<RawValue>) -> Self {
        #[derive(Deserialize)]
        struct Key {
            id: String,
        }
        let id = serde_json::from_str(json.get()).map(|key: Key| key.id).unwrap_or_default();
        Self { id, json }
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Field<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldVisitor(PhantomData))
    }
}

struct FieldVisitor<'a, T>(PhantomData<Field<'a, T>>);

impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for FieldVisitor<'a, T> {
    type Value = Field<'a, T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Field::Absent)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Field::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Field::Number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(Field::Number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(Field::Number(value))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Field::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Field::Text(Cow::Owned(text.to_owned())))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Field::Object)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            if items.len() == MAX_LIST_ITEMS {
                return Err(A::Error::custom(LIST_TOO_LONG));
            }
            items.push(item);
        }
        Ok(Field::List(items))
    }
}

/// A record that has been parsed once already, now with all its fields.
pub(crate) fn value(json: &str) -> serde_json::Value {
    serde_json::from_str(json).unwrap_or_default()
}

const LIST_TOO_LONG: &str = "list too long";

/// Why parsing failed. The error's own message may quote the input, which is not yet redacted.
pub(crate) fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    if message.starts_with("recursion limit") {
        format!("nested more than {MAX_NESTING} levels deep")
    } else if message.starts_with(LIST_TOO_LONG) {
        format!("a list of more than {MAX_LIST_ITEMS} items")
    } else if error.is_data() {
        "a record of an unknown shape".to_owned()
    } else {
        "not valid JSON".to_owned()
    }
}

/// A whole file, or `None` if it is too large or not a regular file.
pub(crate) fn read_file(path: &Path) -> Result<Option<Vec<u8>>, ReadError> {
    // Check before opening, because opening a named pipe would block for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_RECORD_BYTES {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(MAX_RECORD_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// The text of a file that is one JSON document, after [`repair`]. Parse it with `?`, which turns a
/// parse error into a [`ReadError`] that gives the [`cause`].
pub(crate) fn read_document(path: &Path) -> Result<String, ReadError> {
    let too_large = || {
        ReadError::Format(format!(
            "larger than {} MiB, or not a regular file",
            MAX_RECORD_BYTES >> 20
        ))
    };
    Ok(repair(&read_file(path)?.ok_or_else(too_large)?).into_owned())
}

/// Parses an optional file that goes with a transcript. `None` if it is missing or damaged.
pub(crate) fn read_side_file<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&read_document(path).ok()?).ok()
}

impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> Self {
        Self::Format(cause(&error))
    }
}

/// The text of a metadata file beside the source. Empty if it is unreadable, since no messages are
/// lost with it.
pub(crate) fn side_file(source: &Path, name: &str) -> String {
    read_document(&source.with_file_name(name)).unwrap_or_default()
}

/// The text of a side file that the session depends on. Empty if it is missing, and an error if it
/// exists but is unreadable.
pub(crate) fn read_companion(path: &Path) -> Result<String, ReadError> {
    if path.exists() { read_document(path) } else { Ok(String::new()) }
}

/// Drops a byte order mark, and replaces invalid UTF-8 and escaped lone surrogates (half an emoji)
/// with U+FFFD. Any of these would make the whole document fail to parse.
pub(crate) fn repair(json: &[u8]) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(br"\u"));
    const WIDTH: usize = r"\ufffd".len();

    let json = json.strip_prefix(BYTE_ORDER_MARK).unwrap_or(json);
    // The lossy conversion is several times slower on valid text.
    let mut text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::from);
    let mut next = 0;
    while let Some(distance) = ESCAPE.find(&text.as_bytes()[next..]) {
        let start = next + distance;
        next = start + 2;
        match (code_unit(&text, start), code_unit(&text, start + WIDTH)) {
            _ if is_escaped(text.as_bytes(), start) => {}
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => next = start + 2 * WIDTH,
            (Some(0xD800..0xE000), _) => text.to_mut().replace_range(next..start + WIDTH, "fffd"),
            _ => {}
        }
    }
    text
}

fn code_unit(json: &str, start: usize) -> Option<u16> {
    u16::from_str_radix(json.get(start..)?.strip_prefix(r"\u")?.get(..4)?, 16).ok()
}

pub(crate) fn is_escaped(json: &[u8], position: usize) -> bool {
    json[..position].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let repaired = repair(br"\ud83d \uDE80 \ud83d\ud83d\ude80 \\ud83d \u00e9 \ud8");
        assert_eq!(repaired, r"\ufffd \ufffd \ufffd\ud83d\ude80 \\ud83d \u00e9 \ud8");
    }
}
