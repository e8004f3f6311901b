//! Carries out what a key asks for.

use anyhow::Result;

use super::keys::Action;
use super::row::Row;
use super::screen::Screen;
use super::{Choice, Picker};
use crate::common::wording::counted;
use crate::history::{ResumeOptions, ResumePlan};
use crate::launch::Tmux;
use crate::model::Session;
use crate::refresh::Silent;

impl Picker<'_> {
    /// Returns a choice if the picker is to give up the terminal.
    pub(super) fn act(&mut self, action: Action, screen: &mut Screen) -> Result<Option<Choice>> {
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
                self.state.tab = self.state.tab.moved(step);
                self.state.anchor = None;
                self.search();
            }
            (_, Some(row)) => return self.act_on(&row, action, screen),
            (_, None) => {}
        }
        Ok(None)
    }

    fn act_on(&mut self, row: &Row, action: Action, screen: &mut Screen) -> Result<Option<Choice>> {
        let session = row.session.clone();
        self.state.anchor = Some(session.number);
        match action {
            Action::Accept if self.state.prints_id => {
                return Ok(Some(Choice::Print(self.state.chosen(session))));
            }
            Action::Accept if !session.deleted => {
                return Ok(Some(Choice::Resume(Box::new(self.runnable(session)?))));
            }
            Action::Accept | Action::Read => return Ok(Some(Choice::Read(session, row.at))),
            Action::Tmux => {
                if !Tmux::new(self.history.config(), &session)?.exists()? {
                    self.runnable(session.clone())?;
                }
                return Ok(Some(Choice::Tmux(session)));
            }
            Action::Copy => {
                let options = ResumeOptions { force: true, ..ResumeOptions::default() };
                let command = self.history.plan_resume(session, &options)?.command;
                screen.copy(&command)?;
                self.state.message = Some(format!("Copied: {command}"));
            }
            Action::Forget => {
                let plan = self.history.plan_forget(self.state.chosen(session))?;
                self.state.confirming = Some(plan.sessions);
            }
            Action::Mark => {
                self.state.toggle_mark(&session);
                row.set_marked(self.state.is_marked(&session));
                screen.move_down()?;
                self.state.anchor = screen.current_session();
            }
            Action::Quit | Action::Tab(_) | Action::Confirm | Action::Cancel => {}
        }
        Ok(None)
    }

    /// Checked now, so that a refusal shows in the picker and does not end it.
    fn runnable(&self, session: Session) -> Result<ResumePlan> {
        let plan = self.history.plan_resume(session, &ResumeOptions::default())?;
        plan.runnable(self.history.config())?;
        Ok(plan)
    }

    fn forget(&mut self, sessions: Vec<Session>, screen: &mut Screen) -> Result<()> {
        self.state.message = Some("Forgetting…".to_owned());
        self.show_header(screen)?;
        let plan = self.history.plan_forget(sessions)?;
        self.history.forget(&plan, &Silent)?;

        let count = counted(plan.sessions.len(), "session");
        self.state.message = Some(format!("Forgot {count}. The agent's own copy is untouched."));
        self.state.marked.clear();
        let is_gone = |row: &Row| plan.sessions.iter().any(|it| it.number == row.session.number);
        self.state.found.rows.retain(|row| !is_gone(row));
        self.show_rows(screen)?;
        self.search();
        Ok(())
    }
}
