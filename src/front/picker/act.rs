//! Carries out what a key asks for.

use anyhow::Result;

use super::dialog::Dialog;
use super::keys::{Action, RowAction};
use super::row::Row;
use super::screen::Screen;
use super::state::HELP_QUERY;
use super::{Choice, Picker};
use crate::history::{ResumeOptions, ResumePlan};
use crate::launch::Tmux;
use crate::model::Session;

impl Picker<'_> {
    /// Returns a choice if the picker is to give up the terminal.
    pub(super) fn act(&mut self, action: Action, screen: &mut Screen) -> Result<Option<Choice>> {
        self.state.message = None;
        self.state.shows_help = action == Action::Help;
        match action {
            Action::Quit => return Ok(Some(Choice::Quit)),
            Action::Confirm => return self.confirm(screen),
            Action::Row(action) if let Some(row) = screen.current() => {
                return self.act_on(&row, action, screen);
            }
            Action::Cancel if self.state.dialog.is_some() => self.close_dialog(screen),
            Action::Cancel if self.state.text == HELP_QUERY => {
                screen.set_line("");
                self.take_edit(screen);
            }
            Action::Complete if let Some(completion) = &self.state.completion => {
                screen.set_line(&completion.apply(screen.line()));
                self.take_edit(screen);
            }
            Action::Show(tab) => {
                self.state.tab = tab;
                self.state.anchor = None;
                self.search();
            }
            Action::Row(_) | Action::Cancel | Action::Complete | Action::Help => {}
        }
        Ok(None)
    }

    fn act_on(
        &mut self,
        row: &Row,
        action: RowAction,
        screen: &mut Screen,
    ) -> Result<Option<Choice>> {
        let session = row.session.clone();
        self.state.anchor = Some(session.number);
        match action {
            RowAction::Accept if self.state.prints_id => {
                return Ok(Some(Choice::Print(self.state.chosen(session))));
            }
            RowAction::Accept if !session.deleted => {
                return Ok(Some(Choice::Resume(Box::new(self.runnable(session)?))));
            }
            RowAction::Accept | RowAction::Read => {
                let highlighter = self.state.found.highlighter.clone();
                return Ok(Some(Choice::Read { session, at: row.at, highlighter }));
            }
            RowAction::Tmux => {
                if !Tmux::new(self.history.config(), &session)?.exists()? {
                    self.runnable(session.clone())?;
                }
                return Ok(Some(Choice::Tmux(session)));
            }
            RowAction::Copy => {
                let options = ResumeOptions { force: true, ..ResumeOptions::default() };
                let command = self.history.plan_resume(session, &options)?.command;
                screen.copy(&command)?;
                self.state.message = Some(format!("Copied: {command}"));
            }
            RowAction::Handoff => {
                self.ask(Dialog::handoff(session, self.history.config())?, screen)
            }
            RowAction::Rename => self.ask(Dialog::Rename(session), screen),
            RowAction::Tag => self.ask(Dialog::Tag(self.state.chosen(session)), screen),
            RowAction::Forget => {
                let plan = self.history.plan_forget(self.state.chosen(session))?;
                self.ask(Dialog::Forget(plan.sessions), screen);
            }
            RowAction::Mark => {
                self.state.toggle_mark(&session);
                row.set_marked(self.state.is_marked(&session));
                screen.move_down();
                self.state.anchor = screen.current_session();
            }
        }
        Ok(None)
    }

    /// Checked now, so that a refusal shows in the picker and does not end it.
    fn runnable(&self, session: Session) -> Result<ResumePlan> {
        let plan = self.history.plan_resume(session, &ResumeOptions::default())?;
        plan.runnable(self.history.config())?;
        Ok(plan)
    }
}
