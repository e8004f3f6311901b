//! What the picker shows and remembers, also while a pager has the terminal.

use strum::VariantArray;

use super::complete::Completion;
use super::dialog::Dialog;
use super::find::{Asked, Found};
use super::keys::Action;
use super::preview::Subject;
use crate::archive::Filter;
use crate::model::{Session, SessionNumber};

/// As the whole query it shows the help. It is still text, so `?.` can be searched for.
pub(super) const HELP_QUERY: &str = "?";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Browsing,
    Help,
    /// A question waits for yes or no.
    Confirming,
    /// An answer is being typed in place of the query.
    Answering,
}

#[derive(Clone, Copy, Default, PartialEq, strum::Display, VariantArray)]
pub(super) enum Tab {
    #[default]
    All,
    #[strum(to_string = "This project")]
    ThisProject,
    Automation,
    Deleted,
}

impl Tab {
    /// The tab this many to the right, going round.
    pub fn moved(self, step: isize) -> Self {
        let position = (self as isize + step).rem_euclid(Self::VARIANTS.len().cast_signed());
        Self::VARIANTS[position.cast_unsigned()]
    }
}

#[derive(Default)]
pub(super) struct State {
    pub text: String,
    pub tab: Tab,
    pub filter: Filter,
    pub prints_id: bool,
    /// Counts the searches asked for. An answer to any but the last is dropped.
    pub generation: u64,
    pub found: Found,
    /// The session to put the cursor back on when the rows are replaced.
    pub anchor: Option<SessionNumber>,
    /// What was pressed before the rows for the present query had come.
    pub waiting: Vec<Action>,
    /// In the order in which they were marked.
    pub marked: Vec<Session>,
    pub dialog: Option<Dialog>,
    pub completion: Option<Completion>,
    pub shows_help: bool,
    /// How many rows of a search fit on the screen.
    pub room_for_hits: usize,
    pub message: Option<String>,
    /// How far the refresh is, in percent, while it runs.
    pub refreshing: Option<u64>,
    pub warning: Option<String>,
    pub previewed: Option<Subject>,
}

impl State {
    pub fn mode(&self) -> Mode {
        match self.dialog {
            Some(Dialog::Forget(_)) => Mode::Confirming,
            Some(_) => Mode::Answering,
            None if self.shows_help || self.text == HELP_QUERY => Mode::Help,
            None => Mode::Browsing,
        }
    }

    /// A search for the present query, which outdates all earlier ones.
    pub fn next_search(&mut self, query: String) -> Asked {
        self.generation += 1;
        Asked {
            generation: self.generation,
            text: self.text.clone(),
            query,
            tab: self.tab,
            filter: self.filter.clone(),
            snippets: self.room_for_hits,
        }
    }

    pub fn is_searching(&self) -> bool {
        self.found.generation() != self.generation
    }

    /// Rows that only a refresh has outdated are still those that the user sees and means.
    pub fn is_waiting_for_rows(&self) -> bool {
        let is_present = |asked: &Asked| asked.text == self.text && asked.tab == self.tab;
        let more_may_come = self.refreshing.is_some() || self.is_searching();
        !self.found.asked.as_ref().is_some_and(is_present)
            || (self.found.rows.is_empty() && more_may_come)
    }

    pub fn is_marked(&self, session: &Session) -> bool {
        self.marked.iter().any(|marked| marked.number == session.number)
    }

    pub fn toggle_mark(&mut self, session: &Session) {
        if self.is_marked(session) {
            self.marked.retain(|marked| marked.number != session.number);
        } else {
            self.marked.push(session.clone());
        }
    }

    /// The marked sessions or, if there are none, the one under the cursor.
    pub fn chosen(&self, current: Session) -> Vec<Session> {
        if self.marked.is_empty() { vec![current] } else { self.marked.clone() }
    }
}
