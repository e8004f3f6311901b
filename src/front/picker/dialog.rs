//! The questions that a key asks before it changes or starts something, and what their answers do.

use anyhow::{Result, bail};
use deja_adapters::Launch;

use super::complete::{Completion, Vocabulary, last_word};
use super::row::Row;
use super::screen::Screen;
use super::{Choice, Picker};
use crate::archive::Field;
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::config::Config;
use crate::history::answers::HandoffOptions;
use crate::model::Session;
use crate::refresh::Silent;
use crate::search::known_agent;

pub(super) enum Dialog {
    /// Answered with one key. The others are typed in place of the query.
    Forget(Vec<Session>),
    Rename(Session),
    Tag(Vec<Session>),
    /// With the agents that are installed.
    Handoff(Session, Vec<String>),
}

impl Dialog {
    pub fn handoff(session: Session, config: &Config) -> Result<Self> {
        let is_installed = |agent: &&str| {
            Launch::with_first_prompt(agent, "")
                .is_some_and(|launch| config.find_program(&launch.argv[0]).next().is_some())
        };
        let installed = Launch::promptable_agents().filter(is_installed);
        let mut agents = Vec::from_iter(installed.map(String::from));
        if agents.is_empty() {
            bail!(
                Advice::new("no agent that deja can start is on your PATH")
                    .hint("`deja handoff ID` prints a prompt to paste")
            );
        }
        agents.sort_by_key(|agent| *agent == session.agent);
        Ok(Self::Handoff(session, agents))
    }

    /// The prompt, and the answer to start from.
    fn line(&self) -> Option<(&'static str, String)> {
        match self {
            Self::Forget(_) => None,
            Self::Rename(session) => Some(("Title: ", session.title().unwrap_or("").to_owned())),
            Self::Tag(sessions) => {
                Some(("Tags: ", shared_tags(sessions).iter().map(|it| format!("{it} ")).collect()))
            }
            Self::Handoff(..) => Some(("Hand off to: ", String::new())),
        }
    }
}

impl Picker<'_> {
    pub(super) fn ask(&mut self, dialog: Dialog, screen: &mut Screen) {
        if let Some((prompt, answer)) = dialog.line() {
            screen.set_prompt(prompt);
            screen.set_line(&answer);
        }
        self.state.dialog = Some(dialog);
    }

    pub(super) fn complete_answer(&mut self, answer: &str) -> Option<Completion> {
        match self.state.dialog.as_ref()? {
            Dialog::Forget(_) | Dialog::Rename(_) => None,
            Dialog::Handoff(_, agents) => Completion::of_value(answer, agents),
            Dialog::Tag(_) => {
                let typed = last_word(answer);
                let given = answer[..answer.len() - typed.len()].split_whitespace();
                let mut tags = self.vocabulary.values(self.history, Field::Tag).to_vec();
                tags.retain(|tag| given.clone().all(|it| it != tag));
                Completion::of_value(typed, &tags)
            }
        }
    }

    /// A refused answer leaves its question open, to be corrected.
    pub(super) fn confirm(&mut self, screen: &mut Screen) -> Result<Option<Choice>> {
        let answer = screen.line().trim().to_owned();
        match &self.state.dialog {
            None => return Ok(None),
            Some(Dialog::Handoff(session, agents)) => {
                let suggested = Completion::of_value(&answer, agents);
                let agent =
                    known_agent(suggested.as_ref().map_or(&answer, |it| &it.candidates[0]))?;
                let session = session.clone();
                let options = HandoffOptions { agent: Some(agent), ..HandoffOptions::default() };
                self.announce("Writing the digest…", screen)?;
                let plan = self.history.plan_handoff(session, options, &Silent)?;
                plan.runnable(self.history.config())?;
                return Ok(Some(Choice::Handoff(Box::new(plan))));
            }
            Some(Dialog::Forget(sessions)) => self.forget(sessions.clone(), screen)?,
            Some(Dialog::Rename(session)) => self.rename(&session.clone(), &answer, screen)?,
            Some(Dialog::Tag(sessions)) => self.retag(&sessions.clone(), &answer, screen)?,
        }
        self.close_dialog(screen);
        self.vocabulary = Vocabulary::default();
        self.search();
        Ok(None)
    }

    pub(super) fn close_dialog(&mut self, screen: &mut Screen) {
        self.state.dialog = None;
        screen.show_query(&self.state.text);
    }

    fn rename(&mut self, session: &Session, title: &str, screen: &mut Screen) -> Result<()> {
        // An untouched title stays the agent's, which may yet change it.
        if Some(title) != session.title() {
            self.announce("Renaming…", screen)?;
            self.history.rename(session, title, &Silent)?;
            self.state.message = Some("Renamed, in deja alone.".to_owned());
        }
        Ok(())
    }

    fn retag(&mut self, sessions: &[Session], answer: &str, screen: &mut Screen) -> Result<()> {
        let words = answer.split([' ', ',']).filter(|word| !word.is_empty());
        let tags = Vec::from_iter(words.map(|word| word.trim_start_matches('#').to_lowercase()));
        let mut removed = shared_tags(sessions);
        removed.retain(|tag| !tags.contains(tag));
        self.announce("Tagging…", screen)?;
        for session in sessions {
            self.history.retag(session, &tags, &removed, &Silent)?;
        }
        self.state.marked.clear();
        self.state.message =
            Some(format!("Saved the tags of {}.", counted(sessions.len(), "session")));
        Ok(())
    }

    fn forget(&mut self, sessions: Vec<Session>, screen: &mut Screen) -> Result<()> {
        self.state.dialog = None;
        self.announce("Forgetting…", screen)?;
        let plan = self.history.plan_forget(sessions)?;
        self.history.forget(&plan, &Silent)?;

        let count = counted(plan.sessions.len(), "session");
        self.state.message = Some(format!("Forgot {count}. The agent's own copy is untouched."));
        self.state.marked.clear();
        let is_gone = |row: &Row| plan.sessions.iter().any(|it| it.number == row.session.number);
        self.state.found.rows.retain(|row| !is_gone(row));
        self.show_rows(screen);
        Ok(())
    }

    /// Before work that may have to wait for a refresh.
    fn announce(&mut self, work: &str, screen: &mut Screen) -> Result<()> {
        self.state.message = Some(work.to_owned());
        screen.draw(&self.state)
    }
}

fn shared_tags(sessions: &[Session]) -> Vec<String> {
    let mut tags = sessions.first().map(Session::tags).unwrap_or_default();
    tags.retain(|tag| sessions.iter().all(|session| session.tags().contains(tag)));
    tags.into_iter().map(String::from).collect()
}
