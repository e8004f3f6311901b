//! The picker: type to search all history, and press a key to act on a session.
//!
//! This is the event loop. [`screen`] drives skim and [`draw`] composes a frame, [`keys`] names what
//! the keys do and [`act`] does it, and [`workers`] keep everything slow off this thread.

mod act;
mod chrome;
mod complete;
mod dialog;
mod draw;
mod empty;
mod find;
mod help;
mod keys;
mod layout;
mod preview;
mod row;
mod screen;
mod state;
mod theme;
mod workers;

use std::sync::Arc;

use anyhow::{Result, bail};
use complete::{Completion, Vocabulary};
use deja_platform::signals::{Shutdown, ShutdownSignals};
use keys::Action;
use preview::{Preview, Subject};
use screen::{Input, Screen};
use state::State;
use tokio::runtime::Runtime;
use workers::{News, Workers};

use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::history::answers::Handoff;
use crate::history::{History, ResumePlan};
use crate::model::Session;
use crate::search::Highlighter;

pub enum Choice {
    Quit,
    Print(Vec<Session>),
    Read {
        session: Session,
        /// The number of the message to open at.
        at: Option<u32>,
        highlighter: Option<Arc<Highlighter>>,
    },
    Handoff(Box<Handoff>),
    Resume(Box<ResumePlan>),
    Tmux(Session),
}

pub struct Picker<'a> {
    history: &'a History,
    /// Taken out during a run, which borrows all the rest.
    runtime: Option<Runtime>,
    workers: Workers,
    state: State,
    vocabulary: Vocabulary,
}

impl<'a> Picker<'a> {
    pub fn new(history: &'a History, text: &str, filter: Filter, prints_id: bool) -> Result<Self> {
        let text = text.to_owned();
        let state = State { text, filter, prints_id, refreshing: Some(0), ..State::default() };
        let runtime = Some(tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        let workers = Workers::start(history.config());
        Ok(Self { history, runtime, workers, state, vocabulary: Vocabulary::default() })
    }

    /// Takes the terminal until something is chosen. Run again, it comes back as it was.
    pub fn run(&mut self) -> Result<Choice> {
        let runtime = self.runtime.take().expect("it is put back after each run");
        let choice = runtime.block_on(self.interact());
        // Lets the task that reads the keyboard end, before a pager wants it.
        runtime.block_on(tokio::task::yield_now());
        self.runtime = Some(runtime);
        choice
    }

    async fn interact(&mut self) -> Result<Choice> {
        let mut signals = ShutdownSignals::listen()?;
        let has_colour = self.history.environment().variable("NO_COLOR").is_none();
        let mut screen = Screen::open(&self.state.text, has_colour)?;
        // Back from the pager, a key may come before the search has answered.
        self.show_rows(&mut screen);
        self.state.room_for_hits = screen.room_for_hits();
        self.search();
        loop {
            self.state.completion = self.completion(&screen);
            screen.draw(&self.state)?;
            self.ask_for_snippets(&screen);
            self.ask_for_preview(&mut screen)?;
            let actions = tokio::select! {
                input = screen.next(&self.state) => self.take_input(input?, &screen),
                Some(news) = self.workers.news.recv() => self.take_news(news, &mut screen)?,
                signal = signals.next() => match signal {
                    Shutdown::Terminated => bail!("terminated"),
                    Shutdown::Interrupted => bail!("interrupted"),
                    Shutdown::TerminalClosed => return Ok(Choice::Quit),
                },
            };
            for action in actions {
                match self.act(action, &mut screen) {
                    Ok(Some(choice)) => return Ok(choice),
                    Ok(None) => {}
                    Err(error) => self.state.message = Some(with_hint(&error)),
                }
            }
        }
    }

    /// Returns the actions that are due.
    fn take_input(&mut self, input: Input, screen: &Screen) -> Vec<Action> {
        match input {
            Input::Edited => self.take_edit(screen),
            Input::Resized => self.state.previewed = None,
            Input::Moved => self.state.anchor = screen.current_session(),
            Input::Action(action @ Action::Row(_)) if self.state.is_waiting_for_rows() => {
                self.state.waiting.push(action);
            }
            Input::Action(action) => return vec![action],
        }
        Vec::new()
    }

    fn take_edit(&mut self, screen: &Screen) {
        self.state.message = None;
        if self.state.dialog.is_none() {
            screen.line().clone_into(&mut self.state.text);
            self.state.anchor = None;
            self.state.shows_help = false;
            self.state.waiting.clear();
            self.search();
        }
    }

    /// Returns the actions that were waiting for it.
    fn take_news(&mut self, news: News, screen: &mut Screen) -> Result<Vec<Action>> {
        match news {
            News::Found(found) if found.generation() == self.state.generation => {
                self.state.found = *found;
                self.show_rows(screen);
                if !self.state.is_waiting_for_rows() {
                    return Ok(std::mem::take(&mut self.state.waiting));
                }
            }
            News::Preview(subject, preview) if Some(subject) == self.state.previewed => {
                screen.set_preview(&preview)?;
            }
            News::Found(_) | News::Preview(..) | News::Snippets => {}
            News::Refreshing(percent) => self.state.refreshing = Some(percent),
            News::Indexed => self.search_again(screen),
            News::Refreshed(warning) => {
                self.state.refreshing = None;
                self.state.warning = warning;
                self.search_again(screen);
            }
        }
        Ok(Vec::new())
    }

    fn search(&mut self) {
        let query = self.vocabulary.presume(self.history, &self.state.text);
        self.workers.search(self.state.next_search(query));
    }

    /// The same query, with the cursor staying on its session.
    fn search_again(&mut self, screen: &Screen) {
        if !self.state.is_waiting_for_rows() {
            self.state.anchor = screen.current_session();
        }
        self.vocabulary = Vocabulary::default();
        self.search();
    }

    fn completion(&mut self, screen: &Screen) -> Option<Completion> {
        match self.state.dialog {
            _ if !screen.is_at_end_of_line() => None,
            Some(_) => self.complete_answer(screen.line()),
            None => self.vocabulary.complete_query(self.history, screen.line()),
        }
    }

    fn show_rows(&self, screen: &mut Screen) {
        let rows = &self.state.found.rows;
        for row in rows {
            row.set_marked(self.state.is_marked(&row.session));
        }
        let cursor = rows.iter().position(|row| Some(row.session.number) == self.state.anchor);
        screen.set_rows(rows, cursor.unwrap_or(0));
    }

    fn ask_for_snippets(&mut self, screen: &Screen) {
        self.state.room_for_hits = screen.room_for_hits();
        let rows = Vec::from_iter(screen.visible_rows().filter(|it| it.lacks_snippet()).cloned());
        if let Some(highlighter) = self.state.found.highlighter.clone()
            && !rows.is_empty()
        {
            self.workers.snippets(rows, highlighter);
        }
    }

    fn ask_for_preview(&mut self, screen: &mut Screen) -> Result<()> {
        let Some(row) = screen.current() else {
            if self.state.previewed.take().is_some() {
                screen.set_preview(&Preview::default())?;
            }
            return Ok(());
        };
        let found = &self.state.found;
        let subject = Subject { generation: found.generation(), session: row.session.number };
        if self.state.previewed.replace(subject) != Some(subject) {
            let (highlighter, area) = (found.highlighter.clone(), screen.preview_area());
            self.workers.preview(preview::Request { subject, row, highlighter, area });
        }
        Ok(())
    }
}

fn with_hint(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Advice>().and_then(|advice| advice.hints.first()) {
        Some(hint) => format!("{error:#}; {hint}"),
        None => format!("{error:#}"),
    }
}
