//! The part of a session around its match, or its start, under a heading that does not scroll.

use std::sync::Arc;

use anyhow::Result;
use memchr::{memchr_iter, memmem};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::row::Row;
use super::theme::{self, BAD, FAINT, PROJECT, STRONG};
use crate::common::wording::counted;
use crate::history::{History, Sequence};
use crate::model::SessionNumber;
use crate::render::terminal::transcript::Transcript;
use crate::render::text::{clean, cut};
use crate::search::Highlighter;

const MESSAGES_BEFORE: usize = 2;
const MESSAGES: usize = 12;
/// Of one message, this much is shown before its first match and from there on.
const BYTES_BEFORE: usize = 600;
const BYTES_AFTER: usize = 6000;
const HEADING_LINES: usize = 3;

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
    pub area: Rect,
}

#[derive(Default)]
pub(super) struct Preview {
    pub text: String,
    /// How many lines to scroll past.
    pub scroll: usize,
}

/// Below the list there is little room, so the title shares a line with the rule above it.
pub(super) fn heading(row: &Row, width: usize, is_beside_list: bool) -> Vec<Line<'static>> {
    let session = &row.session;
    let rule = |columns| Span::styled("─".repeat(columns), FAINT);
    let fact =
        |text: &str, style| [Span::styled(" · ", FAINT), Span::styled(cut(text, width), style)];
    let facts = [
        session.deleted.then(|| fact("deleted in its agent", BAD)),
        Some(fact(&counted(session.message_count, "message"), FAINT)),
        session.model.as_deref().map(|model| fact(model, FAINT)),
    ];
    let mut about =
        Line::from(Span::styled(clean(&session.agent).into_owned(), theme::agent(&session.agent)));
    about.extend(facts.into_iter().flatten().flatten());
    let place = [
        session.branch.as_deref().map(|branch| fact(branch, FAINT)),
        session.cwd.as_deref().map(|folder| fact(folder, PROJECT)),
    ];
    let place = place.into_iter().flatten().flatten();

    if is_beside_list {
        let title = Line::styled(cut(session.headline(), width), STRONG);
        let place = Line::from_iter(place.skip(1));
        return vec![title, within(about, width), within(place, width), rule(width).into()];
    }
    let title = format!(" {} ", cut(session.headline(), width.saturating_sub(4)));
    about.spans.insert(0, Span::raw("  "));
    about.extend(place);
    vec![Line::from_iter([rule(1), Span::styled(title, STRONG), rule(width)]), within(about, width)]
}

/// Cuts the line with an ellipsis.
fn within(line: Line<'static>, mut room: usize) -> Line<'static> {
    Line::from_iter(line.into_iter().map(|span| {
        let span = Span::styled(cut(&span.content, room), span.style);
        room = room.saturating_sub(span.width());
        span
    }))
}

pub(super) fn render(history: &History, request: &Request) -> Result<Preview> {
    let (row, highlighter) = (&request.row, request.highlighter.as_deref());
    let outline = history.outline(&row.session, Sequence::Reading)?.showing(row.at);
    let first = row.at.map_or(0, |at| outline.index_of(at).saturating_sub(MESSAGES_BEFORE));
    let zone = history.time_zone();
    let mut transcript =
        Transcript::new(zone, Some(usize::from(request.area.width).saturating_sub(1)))
            .highlighting(highlighter);
    let (mut text, mut line_of_match) = (Vec::new(), 0);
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
    // The match goes a third of the way down, unless it shows without scrolling.
    let height = usize::from(request.area.height).saturating_sub(HEADING_LINES);
    let lead = if line_of_match < height * 2 / 3 { line_of_match } else { height / 3 };
    let scroll = (line_of_match - lead).max(usize::from(text.starts_with(b"\n")));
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
