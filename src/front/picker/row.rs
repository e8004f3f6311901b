//! One session: a line of aligned columns and, after a search, a line that shows why it matched.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use skim::{DisplayContext, ItemPreview, PreviewContext, SkimItem};
use unicode_width::UnicodeWidthStr;

use super::theme::{self, BAD, FAINT, GOOD, MATCH, PLAIN, PROJECT, WARNING, highlighted};
use crate::common::wording::speaker;
use crate::history::History;
use crate::model::Session;
use crate::render::terminal::sessions::{labels, place};
use crate::render::text::{cut, fit};
use crate::search::{Highlighter, Snippet};

/// Wide enough for any speaker, which stands under the agent.
const NARROWEST_AGENT: usize = 8;
const NARROWEST_TITLE: usize = 16;
const NARROWEST_WITH_COUNT: usize = 100;
const WIDEST_PROJECT: usize = 16;
/// Bytes kept before the first match of a snippet that has to start later.
const LEAD: usize = 16;

pub(super) struct Row {
    pub session: Session,
    /// The number of the message that matches best.
    pub at: Option<u32>,
    pub title_matches: Vec<Range<usize>>,
    /// It takes a read of the archive, so it is made only for a row that is on screen.
    pub snippet: OnceLock<Option<Snippet>>,
    pub age: String,
    pub is_live: bool,
    pub widths: Widths,
    pub is_marked: AtomicBool,
}

/// Of the columns that are as wide as their longest entry.
#[derive(Clone, Copy)]
pub(super) struct Widths {
    agent: usize,
    age: usize,
    /// The project's column names the machine too.
    with_machine: bool,
}

impl Widths {
    pub fn new(with_machine: bool) -> Self {
        Self { agent: NARROWEST_AGENT, age: 0, with_machine }
    }

    pub fn widen(&mut self, session: &Session, age: &str) {
        self.agent = self.agent.max(session.agent.len());
        self.age = self.age.max(age.len());
    }
}

impl Row {
    pub fn set_marked(&self, is_marked: bool) {
        self.is_marked.store(is_marked, Ordering::Relaxed);
    }

    pub fn lacks_snippet(&self) -> bool {
        self.at.is_some() && self.snippet.get().is_none()
    }

    /// A message that cannot be read leaves the line blank. The preview says why.
    pub fn load_snippet(&self, history: &History, highlighter: &Highlighter) {
        self.snippet.get_or_init(|| {
            Some(highlighter.snippet(&history.message(&self.session, self.at?).ok()??))
        });
    }

    pub fn snippet_line(&self, width: usize, is_current: bool) -> Line<'static> {
        let Some(Some(Snippet { role, text, highlights, .. })) = self.snippet.get() else {
            return Line::default();
        };
        let speaker =
            Span::styled(format!("  {}", fit(speaker(*role), self.widths.agent + 1)), FAINT);
        let room = width.saturating_sub(speaker.width());
        let start = match highlights.first().zip(highlights.last()) {
            Some((first, last)) if text[..last.end].width() >= room && first.start > LEAD => {
                let earliest = text.floor_char_boundary(first.start - LEAD);
                text[earliest..first.start].find(' ').map_or(earliest, |at| earliest + at + 1)
            }
            _ => 0,
        };
        let style = if is_current { PLAIN } else { FAINT };
        Line::from_iter(
            [speaker].into_iter().chain(highlighted(text, highlights, start, room, style)),
        )
    }

    /// The title, then its tags and state, padded to exactly `columns`.
    fn title(&self, columns: usize) -> Vec<Span<'static>> {
        let labels = String::from_iter(labels(&self.session).map(|label| format!(" {label}")));
        let state = match (self.session.deleted, self.is_live) {
            _ if let Some(it) = self.session.warning() => {
                Span::styled(format!(" {}", it.state), BAD)
            }
            _ if self.session.is_agents_note() => Span::styled(" agent's note", WARNING),
            _ if self.session.is_note() => Span::styled(" note", WARNING),
            (true, _) => Span::styled(" deleted", BAD),
            (_, true) => Span::styled(" live", GOOD),
            _ => Span::raw(""),
        };
        let labels = Span::styled(cut(&labels, columns / 2), WARNING);
        let room = columns.saturating_sub(labels.width() + state.width());
        let mut spans = highlighted(self.session.headline(), &self.title_matches, 0, room, PLAIN);
        let padding = room.saturating_sub(spans.iter().map(Span::width).sum());
        spans.extend([labels, state, Span::raw(" ".repeat(padding))]);
        spans
    }
}

impl SkimItem for Row {
    fn text(&self) -> Cow<'_, str> {
        Cow::Borrowed("session")
    }

    fn display(&self, context: DisplayContext) -> Line<'_> {
        let (session, widths) = (&self.session, self.widths);
        let mark = if self.is_marked.load(Ordering::Relaxed) { "+ " } else { "  " };
        let left = [
            Span::styled(mark, WARNING.bold()),
            Span::styled(fit(&session.agent, widths.agent + 1), theme::agent(&session.agent)),
        ];
        let place = place(session, widths.with_machine, WIDEST_PROJECT).unwrap_or_default();
        let mut right = vec![
            Span::styled(format!("  {place}"), PROJECT),
            Span::styled(format!("  {:>1$} ", self.age, widths.age), FAINT),
            Span::styled(format!("{:>5} msgs ", session.message_count), FAINT),
        ];
        let width = |spans: &[Span]| spans.iter().map(Span::width).sum::<usize>();
        // The last column is the scrollbar's.
        let after_agent = context.container_width.saturating_sub(width(&left) + 1);
        let room = |right: &[Span]| after_agent.saturating_sub(width(right));
        // On a narrow screen the last columns are dropped, to leave room for the title.
        if context.container_width < NARROWEST_WITH_COUNT {
            right.pop();
        }
        while room(&right) < NARROWEST_TITLE && right.pop().is_some() {}

        let spans = left.into_iter().chain(self.title(room(&right))).chain(right);
        let base = context.base_style;
        if !base.add_modifier.contains(Modifier::REVERSED) {
            return Line::from_iter(spans);
        }
        // Reversed, colours would break the current row's bar into patches.
        Line::from_iter(spans.map(|span| {
            let style = if span.style == MATCH { base.underlined() } else { base };
            span.style(style)
        }))
    }

    /// The picker fills the preview from a thread of its own. skim's default would run a shell.
    fn preview(&self, _: PreviewContext) -> ItemPreview {
        ItemPreview::Text(String::new())
    }
}
