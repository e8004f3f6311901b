//! Writes the marker `[redacted:<kind>]`, and recognises existing markers so that they are never
//! masked again or cut in half.

use std::cmp::Reverse;
use std::ops::Range;

use memchr::memmem;

pub const OPENING: &str = "[redacted:";
const LONGEST_KIND: usize = 24;

/// The kind of a secret that is known only by its surroundings.
pub const CREDENTIAL: &str = "credential";

/// A stretch of text to mask.
pub struct Secret {
    pub span: Range<usize>,
    pub kind: &'static str,
}

/// The text with each secret replaced by a marker, or `None` if that changes nothing.
pub fn mask(text: &str, secrets: Vec<Secret>) -> Option<String> {
    if secrets.is_empty() {
        return None;
    }
    let mut markers = memmem::find_iter(text.as_bytes(), OPENING)
        .filter_map(|start| starting_at(text, start))
        .peekable();
    let mut masked = String::new();
    let mut copied = 0;
    for Secret { mut span, kind } in merge(secrets) {
        while !span.is_empty() {
            while markers.next_if(|marker| marker.end <= span.start).is_some() {}
            let marker = markers.peek().cloned().unwrap_or(span.end..span.end);
            if span.start < marker.start {
                masked.extend([&text[copied..span.start], OPENING, kind, "]"]);
                copied = marker.start.min(span.end);
            }
            span.start = marker.end;
        }
    }
    (copied > 0).then(|| masked + &text[copied..])
}

/// Merges overlapping secrets. The result gets the first kind that is more specific than
/// "credential" or "bearer-token".
fn merge(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| (secret.span.start, Reverse(secret.span.end)));
    secrets.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
            if matches!(kept.kind, CREDENTIAL | "bearer-token") && next.kind != CREDENTIAL {
                kept.kind = next.kind;
            }
        }
        overlaps
    });
    secrets
}

/// The kind in each of the text's markers.
pub fn marked_kinds(text: &str) -> impl Iterator<Item = &str> {
    markers(text).map(|(_, kind)| kind)
}

/// The offset and the kind of each of the text's markers.
pub fn markers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let markers = text.match_indices(OPENING).filter_map(|(start, _)| starting_at(text, start));
    markers.map(|marker| (marker.start, &text[marker.start + OPENING.len()..marker.end - 1]))
}

/// The marker that a cut at `at` would split.
pub fn around(text: &str, at: usize) -> Option<Range<usize>> {
    let mut starts = at.saturating_sub(OPENING.len() + LONGEST_KIND)..at;
    let start = starts.rfind(|&start| text.as_bytes()[start] == b'[')?;
    starting_at(text, start).filter(|marker| at < marker.end)
}

/// The span of the marker that starts at `start`, if there is one.
pub fn starting_at(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = text[start..].strip_prefix(OPENING)?;
    let in_kind = |byte: &u8| byte.is_ascii_lowercase() || *byte == b'-';
    let length = rest.bytes().take(LONGEST_KIND).take_while(in_kind).count();
    rest[length..].starts_with(']').then(|| start..start + OPENING.len() + length + 1)
}
