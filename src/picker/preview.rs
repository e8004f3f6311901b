//! The part of a session around its match, or its start.

use anyhow::Result;

use super::row::Row;
use crate::history::History;
use crate::search::Highlighter;
use crate::terminal::transcript::Transcript;

const MESSAGES_BEFORE: u32 = 2;
const MESSAGES: u32 = 12;
/// Of one message, this much is shown before its first match and from there on.
const BYTES_BEFORE: usize = 600;
const BYTES_AFTER: usize = 6000;
/// Lines left above the match when the preview has to scroll to it.
const LEAD: usize = 4;
const LINES_ALWAYS_SEEN: usize = 10;

/// The text, and how many lines to scroll past.
pub(super) fn render(
    history: &History,
    row: &Row,
    highlighter: Option<&Highlighter>,
    width: usize,
) -> Result<(String, usize)> {
    let session = &row.session;
    let first = row.at.map_or(0, |at| at.saturating_sub(1 + MESSAGES_BEFORE));
    let mut transcript = Transcript::new(history.config.environment.time_zone(), Some(width))
        .highlighting(highlighter);
    let (mut text, mut line_of_match) = (Vec::new(), 0);
    transcript.header(&mut text, session, &[])?;
    for mut message in history.messages(session, first..first + MESSAGES)? {
        let is_match = Some(message.number) == row.at;
        let found = highlighter
            .filter(|_| is_match)
            .and_then(|it| it.spans(&message.text).first().map(|span| span.start));
        let found = found.unwrap_or(0);
        let (start, end) = (
            message.text.floor_char_boundary(found.saturating_sub(BYTES_BEFORE)),
            message.text.floor_char_boundary(found + BYTES_AFTER),
        );
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        message.text =
            [ellipsis(start > 0), &message.text[start..end], ellipsis(end < message.text.len())]
                .concat();

        let before = text.len();
        transcript.message(&mut text, &message, is_match)?;
        if is_match {
            let marked =
                memchr::memmem::find(&text[before..], Transcript::match_style().as_bytes())
                    .unwrap_or(0);
            line_of_match = memchr::memchr_iter(b'\n', &text[..before + marked]).count();
        }
    }
    let scroll = if line_of_match < LINES_ALWAYS_SEEN { 0 } else { line_of_match - LEAD };
    Ok((String::from_utf8(text)?, scroll))
}
