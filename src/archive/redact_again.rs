//! Passes stored text through new redaction rules. A session that its agent has deleted cannot be
//! read again, so this is the only way to mask a secret in it.

use anyhow::Result;
use foldhash::HashSet;
use rayon::prelude::*;

use super::Writer;
use super::blocks::TextPlace;
use super::columns::RowExt;
use crate::model::{MessageId, MessageMeta, SessionNumber};
use crate::redact::Redactor;

impl Writer<'_> {
    /// Returns whether anything changed.
    pub fn redact_again(&self, redactor: &Redactor) -> Result<bool> {
        let mut changed = HashSet::from_iter(self.redact_file_contents(redactor)?);
        changed.extend(self.redact_models(redactor)?);
        for session in self.sessions_where("1", [])? {
            let redacted = redactor.redact_all(session.clone());
            if *redacted.get() != session {
                self.save_session(&redacted)?;
                changed.insert(session.number);
            }
            if self.redact_messages(session.number, redactor)? {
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
            self.share_corrected(session)?;
            self.require_scrubbing()?;
        }
        Ok(!changed.is_empty())
    }

    /// Returns whether any changed.
    fn redact_messages(&self, session: SessionNumber, redactor: &Redactor) -> Result<bool> {
        let sql = "SELECT id, role, path, block, start, length FROM messages WHERE session = ? ORDER BY block";
        let messages = self.all(sql, [session], |row| {
            Ok((
                TextPlace::of(row)?,
                row.get::<_, MessageId>("id")?,
                row.role()?,
                row.get::<_, Option<String>>("path")?,
            ))
        })?;
        let mut has_changed = false;
        for in_block in messages.chunk_by(|one, other| one.0.block == other.0.block) {
            let texts = in_block
                .iter()
                .map(|(place, ..)| self.text_at(*place))
                .collect::<Result<Vec<_>>>()?;
            let redacted =
                in_block.par_iter().zip(texts).filter_map(|((_, id, role, old_path), old)| {
                    let (text, path) =
                        (redactor.redact(&old), old_path.as_deref().map(|it| redactor.redact(it)));
                    (*text != old || path.as_deref() != old_path.as_deref())
                        .then_some((*id, *role, path, text))
                });
            let mut new_texts = Vec::new();
            for (id, role, path, text) in redacted.collect::<Vec<_>>() {
                let digest = MessageMeta::digest(role, path.as_deref(), &text);
                self.execute(
                    "UPDATE messages SET digest = ?, path = ? WHERE id = ?",
                    (digest, path.as_deref(), id),
                )?;
                new_texts.push((id, text));
            }
            if !new_texts.is_empty() {
                self.rewrite_block(session, in_block[0].0.block, &new_texts)?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }
}
