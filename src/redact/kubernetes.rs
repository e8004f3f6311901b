//! Finds the values of a Kubernetes Secret, whose keys can have any name.
//!
//! In transcripts, manifests have line numbers or diff marks and are cut off, so they are not
//! parsed. The lines that belong to one object are told by their indentation.

use std::ops::Range;

use super::encoded::is_base64;
use super::marker::{CREDENTIAL, Secret};
use super::value::Confidence;

pub const KEYWORDS: &[&str] =
    &["kind: Secret", "kind: \"Secret", "kind: 'Secret", "kind\": \"Secret", "kind\":\"Secret"];

const QUOTES: [char; 2] = ['"', '\''];

/// Adds the values of the object whose `kind` is at `at`, and reads nothing before `floor`.
/// Returns the offset up to which it has read.
pub fn find(text: &str, floor: usize, at: usize, found: &mut Vec<Secret>) -> usize {
    let start = text[floor..at].rfind('\n').map_or(floor, |newline| floor + newline + 1);
    let end = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
    let mut add = |field: &str, value: &str| {
        found.extend(
            secret(field, value)
                .map(|value| Secret { span: span_in(text, value), kind: CREDENTIAL }),
        );
    };
    let kind = Line::new(&text[start..end]);
    if kind.key != "kind" || kind.value.contains(':') {
        one_line_json(&text[start..end], add);
        return end;
    } else if kind.value.trim_matches(QUOTES) != "Secret" {
        return end;
    }

    // `kubectl` sorts the fields, which puts `data` before `kind`.
    let mut lines = Vec::new();
    let mut has_version = false;
    for line in text[floor..start].lines().rev().map(Line::new) {
        let is_first = lines.last().unwrap_or(&kind).starts_item_at(kind.column);
        if has_version || is_first || line.is_outside(&kind) {
            break;
        }
        has_version = line.is_field(&kind, "apiVersion");
        lines.push(line);
    }
    lines.reverse();
    lines.push(kind);
    let mut read_to = end;
    for line in text[end..].lines().map(Line::new) {
        let is_version = line.is_field(&kind, "apiVersion");
        if has_version && is_version || line.starts_item_at(kind.column) || line.is_outside(&kind) {
            break;
        }
        has_version |= is_version;
        read_to = span_in(text, line.whole).end;
        lines.push(line);
    }

    let mut field = "";
    for line in lines.iter().filter(|line| !line.is_blank()) {
        if line.column == kind.column {
            field = line.key;
        } else {
            add(field, line.value);
        }
    }
    read_to
}

/// As in the annotation `last-applied-configuration`, which repeats the whole object.
fn one_line_json(line: &str, mut add: impl FnMut(&str, &str)) {
    for piece in line.split('}') {
        let Some((before, entries)) = piece.rsplit_once('{') else { continue };
        let field = before.trim_end_matches([' ', ':', '"']).rsplit('"').next().unwrap_or("");
        for (_, value) in entries.split(',').filter_map(|entry| entry.split_once(':')) {
            add(field, value.trim());
        }
    }
}

/// The value without its quotes, if it is a secret under this field of the object.
fn secret<'a>(field: &str, value: &'a str) -> Option<&'a str> {
    let value = value.trim_matches(QUOTES);
    let is_secret = match field {
        "data" => {
            value.trim_end_matches('=').bytes().all(is_base64) && Confidence::Certain.accepts(value)
        }
        // Host and user names are common here, and readable.
        "stringData" => Confidence::Likely.accepts(value),
        _ => false,
    };
    is_secret.then_some(value)
}

/// Where `part`, a slice of `text`, lies in it.
fn span_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// `key: value`, or a value on its own.
#[derive(Clone, Copy)]
struct Line<'a> {
    whole: &'a str,
    /// What comes between the line number, if any, and the key.
    indent: &'a str,
    column: usize,
    key: &'a str,
    value: &'a str,
}

impl<'a> Line<'a> {
    fn new(whole: &'a str) -> Self {
        let after_number = whole.trim_start_matches(' ').trim_start_matches(char::is_numeric);
        let line = after_number.strip_prefix(['→', '\t', ':', '|']).unwrap_or(whole);
        let content = line.trim_start_matches([' ', '\t', '+', '-']);
        let indent = &line[..line.len() - content.len()];
        let content = content.split(" #").next().unwrap_or(content);
        let (key, value) = content.split_once(':').unwrap_or((&content[..0], content));
        let (key, value) = (key.trim_matches(QUOTES), value.trim().trim_end_matches(','));
        Self { whole, indent, column: indent.len(), key, value }
    }

    fn is_blank(&self) -> bool {
        let is_comment = self.key.starts_with('#') || self.value.starts_with('#');
        self.key.is_empty() && self.value.is_empty() || is_comment
    }

    fn is_field(&self, kind: &Line, name: &str) -> bool {
        self.column == kind.column && self.key == name
    }

    fn starts_item_at(&self, column: usize) -> bool {
        self.column == column && self.indent.ends_with("- ")
    }

    /// Whether the line cannot belong to the object that has this `kind` line.
    fn is_outside(&self, kind: &Line) -> bool {
        self.indent.contains("---")
            || self.value.starts_with("```")
            || self.is_field(kind, "kind")
            || self.column < kind.column && !self.is_blank()
    }
}
