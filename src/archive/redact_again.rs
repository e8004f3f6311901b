//! Passes stored text through new redaction rules. A session that its agent has deleted cannot be
//! read again, so this is the only way to mask a secret in it.

use anyhow::Result;
use deja_adapters::Role;
use foldhash::HashSet;
use rayon::prelude::*;

use super::Writer;
use super::columns::RowExt;
use super::compression::{DamagedText, compress, decompress};
use crate::model::{MessageId, MessageMeta, SessionNumber};
use crate::redact::{Redacted, Redactor};

const MESSAGES_AT_ONCE: usize = 1024;

struct Stored {
    id: MessageId,
    session: SessionNumber,
    role: Role,
    path: Option<String>,
    bytes: Vec<u8>,
    length: usize,
}

impl Stored {
    /// The new path and text, if either differs.
    fn redacted(
        &self,
        redactor: &Redactor,
    ) -> Result<Option<(Option<Redacted>, Redacted)>, DamagedText> {
        let old = decompress(&self.bytes, self.length)?;
        let (text, path) =
            (redactor.redact(&old), self.path.as_deref().map(|it| redactor.redact(it)));
        Ok((*text != old || path.as_deref() != self.path.as_deref()).then_some((path, text)))
    }
}

impl Writer<'_> {
    /// Returns whether anything changed.
    pub fn redact_again(&self, redactor: &Redactor) -> Result<bool> {
        let mut changed = self.redact_messages(redactor)?;
        for session in self.sessions_where("1", [])? {
            let redacted = redactor.redact_all(session.clone());
            if *redacted.get() != session {
                self.save_session(&redacted)?;
                changed.insert(session.number);
            }
        }
        let sql = "SELECT session, arguments FROM launches";
        for (session, arguments) in
            self.all(sql, [], |row| <(SessionNumber, String)>::try_from(row))?
        {
            if redactor.would_change(&arguments) {
                self.execute("DELETE FROM launches WHERE session = ?", [session])?;
                changed.insert(session);
            }
        }
        for &session in &changed {
            self.recount(session)?;
            self.share_again(session)?;
            self.require_scrubbing()?;
        }
        Ok(!changed.is_empty())
    }

    /// Returns the sessions whose messages changed.
    fn redact_messages(&self, redactor: &Redactor) -> Result<HashSet<SessionNumber>> {
        let mut changed = HashSet::default();
        for first in (1..=self.position()?.message).step_by(MESSAGES_AT_ONCE) {
            let sql = "SELECT id, session, role, path, text, length FROM messages
                       WHERE id >= ?1 AND id < ?1 + ?2";
            let stored = self.all(sql, (first, MESSAGES_AT_ONCE), |row| {
                Ok(Stored {
                    id: row.get("id")?,
                    session: row.get("session")?,
                    role: row.role()?,
                    path: row.get("path")?,
                    bytes: row.get("text")?,
                    length: row.get("length")?,
                })
            })?;
            let redacted: Vec<_> = stored.par_iter().map(|it| it.redacted(redactor)).collect();
            for (old, new) in stored.iter().zip(redacted) {
                let Some((path, text)) = new? else { continue };
                let digest = MessageMeta::digest(old.role, path.as_deref(), &text);
                let sql =
                    "UPDATE messages SET digest = ?, path = ?, text = ?, length = ? WHERE id = ?";
                self.execute(
                    sql,
                    (digest, path.as_deref(), &*compress(&text), text.len(), old.id),
                )?;
                changed.insert(old.session);
            }
        }
        Ok(changed)
    }
}
