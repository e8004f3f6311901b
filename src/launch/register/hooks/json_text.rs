//! Adds and removes the items of a JSON object or array, and leaves all other bytes as they are.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use serde_json::value::RawValue;

const INDENT: &str = "  ";

/// An object or array, by its place in a text.
pub(super) struct Container<'a> {
    text: &'a str,
    /// With its brackets.
    span: Range<usize>,
    pub items: Vec<Item<'a>>,
}

pub(super) struct Item<'a> {
    /// `None` in an array.
    pub key: Option<String>,
    pub value: &'a str,
    /// From the start of its key to the end of its value.
    span: Range<usize>,
}

impl<'a> Container<'a> {
    /// The container that these keys lead to, or `None` if one of them is missing.
    pub fn find(text: &'a str, keys: &[&str]) -> Result<Option<Self>> {
        let root: &RawValue = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let mut container = Self::new(text, root.get())?;
        for key in keys {
            let Some(index) = container.position(key) else { return Ok(None) };
            container = Self::new(text, container.items[index].value)
                .with_context(|| format!("in `{key}`"))?;
        }
        Ok(Some(container))
    }

    /// `value` is a slice of `text`.
    pub fn new(text: &'a str, value: &'a str) -> Result<Self> {
        let span_of = |slice: &str| {
            let start = slice.as_ptr().addr() - text.as_ptr().addr();
            start..start + slice.len()
        };
        let mut values: Vec<(Option<String>, &RawValue)> = if value.starts_with('{') {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(value)?;
            members.into_iter().map(|(key, value)| (Some(key), value)).collect()
        } else if value.starts_with('[') {
            let elements: Vec<&RawValue> = serde_json::from_str(value)?;
            elements.into_iter().map(|value| (None, value)).collect()
        } else {
            bail!("expected an object or a list");
        };
        values.sort_by_key(|(_, value)| value.get().as_ptr());

        let (span, mut items) = (span_of(value), Vec::<Item>::new());
        for (key, value) in values {
            let after = items.last().map_or(span.start + 1, |previous| previous.span.end);
            let rest = text[after..].trim_start_matches([',', ' ', '\t', '\r', '\n']);
            // The map has dropped the earlier of two equal keys, which would be taken for part of this item.
            let written = serde_json::Deserializer::from_str(rest).into_iter::<String>().next();
            if key.is_some() && written.and_then(Result::ok) != key {
                bail!("an object has a key twice");
            }
            let span = span_of(rest).start..span_of(value.get()).end;
            items.push(Item { key, value: value.get(), span });
        }
        Ok(Self { text, span, items })
    }

    pub fn as_str(&self) -> &'a str {
        &self.text[self.span.clone()]
    }

    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.items.iter().position(|item| item.key.as_deref() == Some(key))
    }

    /// The text with one more item at the end, laid out like the one before it.
    pub fn with(&self, item: &str) -> String {
        if let Some(last) = self.items.last() {
            let before = &self.text[..last.span.start];
            let gap = &before[before.trim_end().len()..];
            return self.spliced(last.span.end..last.span.end, &format!(",{gap}{item}"));
        }
        let line = self.text[..self.span.start].rsplit('\n').next().unwrap_or_default();
        let margin = &line[..line.len() - line.trim_start().len()];
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.spliced(self.inside(), &format!("{newline}{margin}{INDENT}{item}{newline}{margin}"))
    }

    /// The text without this item. It undoes [`with`](Self::with), except for the spaces that an empty
    /// container held.
    pub fn without(&self, index: usize) -> String {
        let span = &self.items[index].span;
        let removed = match (index.checked_sub(1), self.items.get(index + 1)) {
            (Some(previous), _) => self.items[previous].span.end..span.end,
            (None, Some(next)) => span.start..next.span.start,
            (None, None) => self.inside(),
        };
        self.spliced(removed, "")
    }

    /// The text with this in the container's place.
    pub fn replaced(&self, value: &str) -> String {
        self.spliced(self.span.clone(), value)
    }

    fn inside(&self) -> Range<usize> {
        self.span.start + 1..self.span.end - 1
    }

    fn spliced(&self, range: Range<usize>, new: &str) -> String {
        [&self.text[..range.start], new, &self.text[range.end..]].concat()
    }
}
