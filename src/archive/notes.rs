//! Notes, and the sessions that are pinned.

use anyhow::Result;
use deja_adapters::{NOTES_AGENT, Role};

use super::Archive;
use crate::model::{Lifecycle, Note, PINNED, Session, SessionNumber};

impl Archive {
    /// The notes that a session of the kind `note` holds, the latest first.
    pub fn notes_in(&self, session: &Session) -> Result<Vec<Note>> {
        let messages = self.messages_with_roles(session.number, &[Role::User])?;
        let current = messages.into_iter().rev().filter(|message| message.active);
        Ok(current
            .map(|it| Note { session: session.clone(), text: it.text, time: it.time })
            .collect())
    }

    /// The latest first.
    pub fn notes_promoted_from(&self, session: &Session) -> Result<Vec<Session>> {
        if session.is_note() {
            return Ok(Vec::new());
        }
        // deja-vu names a session without its start time.
        let [dated, undated] =
            [session.key.as_stored(), session.id()].map(|id| format!("{}:{id}", session.agent));
        let sql = "SELECT id FROM sessions INDEXED BY sessions_by_parent
                   WHERE parent IN (?, ?) AND agent = ? ORDER BY updated DESC, id DESC";
        let numbers = self.column(sql, (dated, undated, NOTES_AGENT));
        let numbers = self.unless_damaged(session.number, numbers)?.unwrap_or_default();
        numbers.into_iter().filter_map(|number| self.session(number).transpose()).collect()
    }

    pub(super) fn lifecycle(&self, session: &Session) -> Result<Option<Lifecycle>> {
        let Some(latest) = self.notes_promoted_from(session)?.into_iter().next() else {
            return Ok(None);
        };
        Ok(self.notes_in(&latest)?.first().map(Lifecycle::of))
    }

    pub fn pinned(&self) -> Result<Vec<SessionNumber>> {
        let sql = "SELECT id FROM sessions INDEXED BY sessions_with_tags
                   WHERE tags IS NOT NULL AND instr(' ' || tags || ' ', ' ' || ? || ' ')";
        self.column(sql, [PINNED])
    }
}
