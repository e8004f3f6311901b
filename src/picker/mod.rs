//! The picker: type to search all history, and press a key to act on a session.
//!
//! [`screen`] draws with skim, [`keys`] names what the keys do, and [`workers`] keep everything slow off
//! this thread. The state is here.

mod header;
mod keys;
mod preview;
mod row;
mod screen;
mod workers;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::advice::Advice;
use crate::archive::{Filter, Session, SessionId};
use crate::history::{History, Resumption, Wishes};
use crate::launch::Tmux;
use crate::refresh::Silent;
use crate::terminal::text::counted;
use keys::Action;
use row::Row;
use screen::{Input, Screen};
use workers::{Found, News, Workers};

pub enum Choice {
    Quit,
    Print(Vec<Session>),
    /// With the number of the message to open at.
    Read(Session, Option<u32>),
    Resume(Box<Resumption>),
    Tmux(Session),
}

#[derive(Clone, Copy, PartialEq, strum::VariantArray)]
enum Tab {
    All,
    ThisProject,
    Automation,
    Deleted,
}

pub struct Picker<'a> {
    history: &'a History,
    /// Taken only to be shut down without waiting.
    runtime: Option<Runtime>,
    workers: Workers,
    state: State,
}

struct State {
    text: String,
    tab: Tab,
    filter: Filter,
    prints_id: bool,
    /// Counts the searches asked for. An answer to any but the last is dropped.
    generation: u64,
    found: Found,
    /// The session to put the cursor back on when the rows are replaced.
    anchor: Option<SessionId>,
    /// What was pressed before the rows for the present query had come.
    waiting: Vec<Action>,
    marked: HashMap<SessionId, Session>,
    /// The sessions that `y` would forget.
    confirming: Option<Vec<Session>>,
    message: Option<String>,
    /// How far the refresh is, in percent, while it runs.
    refreshing: Option<u64>,
    warning: Option<String>,
    previewed: Option<(u64, SessionId)>,
}

impl<'a> Picker<'a> {
    pub fn new(history: &'a History, text: &str, filter: Filter, prints_id: bool) -> Result<Self> {
        let state = State {
            text: text.to_owned(),
            tab: Tab::All,
            filter,
            prints_id,
            generation: 0,
            found: Found::default(),
            anchor: None,
            waiting: Vec::new(),
            marked: HashMap::new(),
            confirming: None,
            message: None,
            refreshing: Some(0),
            warning: None,
            previewed: None,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self {
            history,
            runtime: Some(runtime),
            workers: Workers::start(&history.config),
            state,
        })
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
        let (mut terminate, mut hang_up) =
            (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut screen = Screen::open(&self.state.text)?;
        // Back from the pager, a key may come before the search has answered.
        self.show_rows(&mut screen)?;
        self.search();
        loop {
            screen.set_header(header::render(&self.state, screen.list_width()))?;
            let actions = tokio::select! {
                input = screen.next(self.state.confirming.is_some()) => self.take_input(input?, &mut screen)?,
                Some(news) = self.workers.news.recv() => self.take_news(news, &mut screen)?,
                _ = terminate.recv() => anyhow::bail!("terminated"),
                _ = interrupt.recv() => anyhow::bail!("interrupted"),
                _ = hang_up.recv() => return Ok(Choice::Quit),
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

    fn take_input(&mut self, input: Input, screen: &mut Screen) -> Result<Vec<Action>> {
        match input {
            Input::Query(text) => {
                (self.state.text, self.state.anchor, self.state.message) = (text, None, None);
                self.state.waiting.clear();
                self.search();
            }
            Input::Resized => self.state.previewed = None,
            Input::Moved => self.state.anchor = screen.current().map(|row| row.session.number),
            Input::Action(action) if action.needs_rows() && self.is_waiting_for_rows() => {
                self.state.waiting.push(action)
            }
            Input::Action(action) => return Ok(vec![action]),
        }
        Ok(Vec::new())
    }

    /// Rows that only a refresh has outdated are still those that the user sees and means.
    fn is_waiting_for_rows(&self) -> bool {
        let state = &self.state;
        state
            .found
            .asked
            .as_ref()
            .is_none_or(|asked| (&asked.text, asked.tab) != (&state.text, state.tab))
            || (state.found.rows.is_empty()
                && (state.refreshing.is_some() || state.found.generation != state.generation))
    }

    fn take_news(&mut self, news: News, screen: &mut Screen) -> Result<Vec<Action>> {
        match news {
            News::Found(found) if found.generation == self.state.generation => {
                self.state.found = *found;
                self.show_rows(screen)?;
                if !self.is_waiting_for_rows() {
                    return Ok(std::mem::take(&mut self.state.waiting));
                }
            }
            News::Preview(preview) if Some(preview.of) == self.state.previewed => {
                screen.set_preview(&preview.text, preview.scroll)?
            }
            News::Found(_) | News::Preview(_) => {}
            News::Refreshing(percent) => self.state.refreshing = Some(percent),
            News::Indexed => self.search_again(screen),
            News::Refreshed(warning) => {
                (self.state.refreshing, self.state.warning) = (None, warning);
                self.search_again(screen);
            }
        }
        Ok(Vec::new())
    }

    fn act(&mut self, action: Action, screen: &mut Screen) -> Result<Option<Choice>> {
        self.state.message = None;
        if let Some(sessions) = self.state.confirming.take() {
            if action == Action::Confirm {
                self.forget(sessions, screen)?;
            }
            return Ok(None);
        }
        match (action, screen.current()) {
            (Action::Quit, _) => return Ok(Some(Choice::Quit)),
            (Action::Tab(step), _) => {
                let tabs = <Tab as strum::VariantArray>::VARIANTS;
                self.state.tab = tabs[(self.state.tab as usize + tabs.len())
                    .saturating_add_signed(step)
                    % tabs.len()];
                self.state.anchor = None;
                self.search();
            }
            (_, Some(row)) => return self.act_on(&row, action, screen),
            (_, None) => {}
        }
        Ok(None)
    }

    fn act_on(&mut self, row: &Row, action: Action, screen: &mut Screen) -> Result<Option<Choice>> {
        let (history, session) = (self.history, row.session.clone());
        self.state.anchor = Some(session.number);
        let chosen = || match self.state.marked.is_empty() {
            true => vec![row.session.clone()],
            false => self.state.marked.values().cloned().collect(),
        };
        match action {
            Action::Accept if self.state.prints_id => return Ok(Some(Choice::Print(chosen()))),
            Action::Accept if !session.deleted => {
                let resumption = history.plan_resume(session, &Wishes::default())?;
                resumption.runnable(&history.config)?;
                return Ok(Some(Choice::Resume(Box::new(resumption))));
            }
            Action::Accept | Action::Read => return Ok(Some(Choice::Read(session, row.at))),
            Action::Tmux => {
                if !Tmux::new(&history.config, &session)?.exists()? {
                    history
                        .plan_resume(session.clone(), &Wishes::default())?
                        .runnable(&history.config)?;
                }
                return Ok(Some(Choice::Tmux(session)));
            }
            Action::Copy => {
                let resumption =
                    history.plan_resume(session, &Wishes { force: true, ..Wishes::default() })?;
                screen.copy(&resumption.command)?;
                self.state.message = Some(format!("Copied: {}", resumption.command));
            }
            Action::Forget => {
                self.state.confirming = Some(history.plan_forgetting(chosen())?.sessions)
            }
            Action::Mark => {
                if self.state.marked.remove(&session.number).is_none() {
                    self.state.marked.insert(session.number, session);
                }
                row.set_marked(self.state.marked.contains_key(&row.session.number));
                screen.move_down()?;
                self.state.anchor = screen.current().map(|row| row.session.number);
            }
            Action::Quit | Action::Tab(_) | Action::Confirm | Action::Cancel => {}
        }
        Ok(None)
    }

    fn forget(&mut self, sessions: Vec<Session>, screen: &mut Screen) -> Result<()> {
        self.state.message = Some("Forgetting…".to_owned());
        screen.set_header(header::render(&self.state, screen.list_width()))?;
        let plan = self.history.plan_forgetting(sessions)?;
        self.history.forget(&plan, &Silent)?;
        self.state.marked.clear();
        self.state.message = Some(format!(
            "Forgot {}. The agent's own copy is untouched.",
            counted(plan.sessions.len(), "session")
        ));
        self.state
            .found
            .rows
            .retain(|row| plan.sessions.iter().all(|gone| gone.number != row.session.number));
        self.show_rows(screen)?;
        self.search();
        Ok(())
    }

    fn search(&mut self) {
        let state = &mut self.state;
        state.generation += 1;
        self.workers.search(state.generation, &state.text, state.tab, &state.filter);
    }

    /// The same query, with the cursor staying on its session.
    fn search_again(&mut self, screen: &Screen) {
        if !self.is_waiting_for_rows() {
            self.state.anchor = screen.current().map(|row| row.session.number);
        }
        self.search();
    }

    fn show_rows(&mut self, screen: &mut Screen) -> Result<()> {
        let rows = &self.state.found.rows;
        rows.iter()
            .for_each(|row| row.set_marked(self.state.marked.contains_key(&row.session.number)));
        screen.set_rows(
            rows,
            rows.iter().position(|row| Some(row.session.number) == self.state.anchor).unwrap_or(0),
        )
    }

    fn ask_for_preview(&mut self, screen: &mut Screen) -> Result<()> {
        let row = screen.current();
        let wanted = row.as_ref().map(|row| (self.state.found.generation, row.session.number));
        if wanted != self.state.previewed {
            self.state.previewed = wanted;
            match row.zip(wanted) {
                Some((row, of)) => self.workers.preview(
                    of,
                    row,
                    self.state.found.highlighter.as_ref().map(Arc::clone),
                    screen.preview_width(),
                ),
                None => screen.set_preview("", 0)?,
            }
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
