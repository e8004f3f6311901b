//! One session, as a line of aligned columns.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use skim::{DisplayContext, ItemPreview, PreviewContext, SkimItem};
use unicode_width::UnicodeWidthStr;

use crate::model::Session;
use crate::render::terminal::sessions::{labels, place};
use crate::render::text::fit;

const AGE_COLUMNS: usize = 10;
const NARROWEST_AGENT: usize = 6;
const NARROWEST_TITLE: usize = 24;
const WIDEST_PROJECT: usize = 16;

pub(super) struct Row {
    pub session: Session,
    /// The number of the message that matches best.
    pub at: Option<u32>,
    pub age: String,
    pub is_live: bool,
    pub widths: Widths,
    pub is_marked: AtomicBool,
}

/// Of the columns that are as wide as their longest entry.
#[derive(Clone, Copy)]
pub(super) struct Widths {
    agent: usize,
    project: usize,
    /// The project's column names the machine too.
    with_machine: bool,
}

impl Widths {
    pub fn of<'a>(sessions: impl Iterator<Item = &'a Session>, with_machine: bool) -> Self {
        let (mut agent, mut project) = (NARROWEST_AGENT, 0);
        for session in sessions {
            agent = agent.max(session.agent.len());
            project = project
                .max(place(session, with_machine, WIDEST_PROJECT).map_or(0, |it| it.width()));
        }
        Self { agent, project, with_machine }
    }
}

impl Row {
    pub fn set_marked(&self, is_marked: bool) {
        self.is_marked.store(is_marked, Ordering::Relaxed);
    }
}

impl SkimItem for Row {
    fn text(&self) -> Cow<'_, str> {
        Cow::Borrowed("session")
    }

    fn display(&self, context: DisplayContext) -> Line<'_> {
        let session = &self.session;
        let mark = if self.is_marked.load(Ordering::Relaxed) {
            "+ ".yellow().bold()
        } else {
            Span::raw("  ")
        };
        let state = match (session.deleted, self.is_live) {
            (true, _) => " deleted".red(),
            (_, true) => " live".green().bold(),
            _ => Span::raw(""),
        };
        let agent = fit(&session.agent, self.widths.agent + 1).magenta();
        let place = place(session, self.widths.with_machine, WIDEST_PROJECT);
        let project = fit(&place.unwrap_or_default(), self.widths.project);
        let mut right = vec![
            format!(" {project}").cyan(),
            format!(" {:>AGE_COLUMNS$}", self.age).dim(),
            format!("{:>5}", session.message_count).dim(),
        ];
        // On a narrow screen the last columns give way to the title.
        let after_agent = context.container_width.saturating_sub(3 + agent.width());
        let room = |right: &[Span]| after_agent.saturating_sub(right.iter().map(Span::width).sum());
        while room(&right) < NARROWEST_TITLE && right.pop().is_some() {}
        let title = Span::raw(fit(&titled(session), room(&right).saturating_sub(state.width())));
        Line::from_iter([mark, agent, title, state].into_iter().chain(right).map(|span| {
            let style = context.base_style.patch(span.style);
            span.style(style)
        }))
    }

    /// The picker fills the preview from a thread of its own. skim's default would run a shell.
    fn preview(&self, _: PreviewContext) -> ItemPreview {
        ItemPreview::Text(String::new())
    }
}

fn titled(session: &Session) -> String {
    labels(session).fold(session.headline().to_owned(), |title, label| format!("{title} {label}"))
}
