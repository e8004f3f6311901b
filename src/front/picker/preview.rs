//! The part of a session around its match, or its start.

use std::sync::Arc;

use anyhow::Result;
use memchr::{memchr_iter, memmem};

use super::row::Row;
use crate::history::{History, Sequence};
use crate::model::SessionNumber;
use crate::render::terminal::transcript::Transcript;
use crate::search::Highlighter;

const MESSAGES_BEFORE: usize = 2;
const MESSAGES: usize = 12;
/// Of one message, this much is shown before its first match and from there on.
const BYTES_BEFORE: usize = 600;
const BYTES_AFTER: usize = 6000;
/// Lines left above the match when the preview has to scroll to it.
const LEAD: usize = 4;
const LINES_ALWAYS_SEEN: usize = 10;

/// A session, as one search found it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Subject {
    pub generation: u64,
    pub session: SessionNumber,
}

pub(super) struct Request {
    pub subject: Subject,
    pub row: Arc<Row>,
    pub highlighter: Option<Arc<Highlighter>>,
    pub width: usize,
}

#[derive(Default)]
pub(super) struct Preview {
    pub text: String,
    /// How many lines to scroll past.
    pub scroll: usize,
}

pub(super) fn render(history: &History, request: &Request) -> Result<Preview> {
    let (row, highlighter) = (&request.row, request.highlighter.as_deref());
    let outline = history.outline(&row.session, Sequence::Reading)?.showing(row.at);
    let first = row.at.map_or(0, |at| outline.index_of(at).saturating_sub(MESSAGES_BEFORE));
    let zone = history.time_zone();
    let mut transcript = Transcript::new(zone, Some(request.width)).highlighting(highlighter);
    let (mut text, mut line_of_match) = (Vec::new(), 0);
    transcript.header(&mut text, &row.session, &[], &[])?;
    for message in outline.messages(first..first + MESSAGES) {
        let mut message = message?;
        let is_match = Some(message.number) == row.at;
        message.text = excerpt(&message.text, highlighter.filter(|_| is_match));
        let start = text.len();
        transcript.message(&mut text, &message, is_match)?;
        if is_match {
            let highlight = memmem::find(&text[start..], Transcript::match_style().as_bytes());
            line_of_match = memchr_iter(b'\n', &text[..start + highlight.unwrap_or(0)]).count();
        }
    }
    let scroll = if line_of_match < LINES_ALWAYS_SEEN { 0 } else { line_of_match - LEAD };
    Ok(Preview { text: String::from_utf8(text)?, scroll })
}

/// The text around its first match, or else its start.
fn excerpt(text: &str, highlighter: Option<&Highlighter>) -> String {
    let found = highlighter.and_then(|it| Some(it.spans(text).first()?.start)).unwrap_or(0);
    let start = text.floor_char_boundary(found.saturating_sub(BYTES_BEFORE));
    let end = text.floor_char_boundary(found + BYTES_AFTER);
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    [ellipsis(start > 0), &text[start..end], ellipsis(end < text.len())].concat()
}
