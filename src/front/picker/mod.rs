//! The picker: type to search all history, and press a key to act on a session.
//!
//! This is the event loop. [`screen`] draws with skim, [`keys`] names what the keys do and [`act`]
//! does it, and [`workers`] keep everything slow off this thread.

mod act;
mod find;
mod header;
mod keys;
mod preview;
mod row;
mod screen;
mod state;
mod workers;

use anyhow::{Result, bail};
use deja_platform::signals::{Shutdown, ShutdownSignals};
use keys::Action;
use preview::{Preview, Subject};
use screen::{Input, Screen};
use state::State;
use tokio::runtime::Runtime;
use workers::{News, Workers};

use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::history::{History, ResumePlan};
use crate::model::Session;

pub enum Choice {
    Quit,
    Print(Vec<Session>),
    /// With the number of the message to open at.
    Read(Session, Option<u32>),
    Resume(Box<ResumePlan>),
    Tmux(Session),
}

pub struct Picker<'a> {
    history: &'a History,
    /// Taken out during a run, which borrows all the rest.
    runtime: Option<Runtime>,
    workers: Workers,
    state: State,
}

impl<'a> Picker<'a> {
    pub fn new(history: &'a History, text: &str, filter: Filter, prints_id: bool) -> Result<Self> {
        let text = text.to_owned();
        let state = State { text, filter, prints_id, refreshing: Some(0), ..State::default() };
        let runtime = Some(tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        Ok(Self { history, runtime, workers: Workers::start(history.config()), state })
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
        let mut screen = Screen::open(&self.state.text)?;
        // Back from the pager, a key may come before the search has answered.
        self.show_rows(&mut screen)?;
        self.search();
        loop {
            self.show_header(&mut screen)?;
            let is_confirming = self.state.confirming.is_some();
            let actions = tokio::select! {
                input = screen.next(is_confirming) => self.take_input(input?, &screen),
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
            self.ask_for_preview(&mut screen)?;
        }
    }

    /// Returns the actions that are due.
    fn take_input(&mut self, input: Input, screen: &Screen) -> Vec<Action> {
        match input {
            Input::Query(text) => {
                self.state.text = text;
                self.state.anchor = None;
                self.state.message = None;
                self.state.waiting.clear();
                self.search();
            }
            Input::Resized => self.state.previewed = None,
            Input::Moved => self.state.anchor = screen.current_session(),
            Input::Action(action) if action.needs_rows() && self.state.is_waiting_for_rows() => {
                self.state.waiting.push(action);
            }
            Input::Action(action) => return vec![action],
        }
        Vec::new()
    }

    /// Returns the actions that were waiting for it.
    fn take_news(&mut self, news: News, screen: &mut Screen) -> Result<Vec<Action>> {
        match news {
            News::Found(found) if found.generation() == self.state.generation => {
                self.state.found = *found;
                self.show_rows(screen)?;
                if !self.state.is_waiting_for_rows() {
                    return Ok(std::mem::take(&mut self.state.waiting));
                }
            }
            News::Preview(subject, preview) if Some(subject) == self.state.previewed => {
                screen.set_preview(&preview)?;
            }
            News::Found(_) | News::Preview(..) => {}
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
        self.workers.search(self.state.next_search());
    }

    /// The same query, with the cursor staying on its session.
    fn search_again(&mut self, screen: &Screen) {
        if !self.state.is_waiting_for_rows() {
            self.state.anchor = screen.current_session();
        }
        self.search();
    }

    fn show_header(&self, screen: &mut Screen) -> Result<()> {
        screen.set_header(header::render(&self.state, screen.list_width()))
    }

    fn show_rows(&self, screen: &mut Screen) -> Result<()> {
        let rows = &self.state.found.rows;
        for row in rows {
            row.set_marked(self.state.is_marked(&row.session));
        }
        let cursor = rows.iter().position(|row| Some(row.session.number) == self.state.anchor);
        screen.set_rows(rows, cursor.unwrap_or(0))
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
            let (highlighter, width) = (found.highlighter.clone(), screen.preview_width());
            self.workers.preview(preview::Request { subject, row, highlighter, width });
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
