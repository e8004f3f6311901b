//! Passes stored text through new redaction rules. For a deleted session this is the only chance.

use anyhow::Result;
use foldhash::HashSet;
use rayon::prelude::*;

use super::turn::{self, DamagedText, Packed};
use super::{SessionId, Writer};
use crate::redact::Redacted;

const MESSAGES_AT_ONCE: usize = 1024;
const TEXT_COLUMNS: [&str; 11] = [
    "title",
    "own_title",
    "tags",
    "project",
    "cwd",
    "repository",
    "remote",
    "branch",
    "model",
    "channel",
    "profile",
];

type Redact<'a> = &'a (dyn Fn(&str) -> Redacted + Sync);

/// A message's id, session, role, path, packed text and length.
type StoredText = (i64, SessionId, u8, Option<String>, Vec<u8>, usize);

struct Revised {
    id: i64,
    session: SessionId,
    digest: i64,
    path: Option<Redacted>,
    text: Packed,
}

impl Writer<'_> {
    /// Returns whether anything changed.
    pub fn redact_again(&self, redact: Redact) -> Result<bool> {
        let mut changed = HashSet::default();
        for first in (1..=self.position()?.message).step_by(MESSAGES_AT_ONCE) {
            let sql = "SELECT id, session, role, path, text, length FROM messages WHERE id >= ?1 AND id < ?1 + ?2";
            let stored = self.all(sql, (first, MESSAGES_AT_ONCE), |row| row.try_into())?;
            let revised =
                stored.into_par_iter().filter_map(|stored| revise(stored, redact).transpose());
            for Revised { id, session, digest, path, text } in
                revised.collect::<Result<Vec<_>, _>>()?
            {
                let sql =
                    "UPDATE messages SET digest = ?, path = ?, text = ?, length = ? WHERE id = ?";
                self.execute(sql, (digest, path.as_deref(), text.bytes, text.length, id))?;
                changed.insert(session);
            }
        }
        for column in TEXT_COLUMNS {
            let sql = format!("SELECT id, {column} FROM sessions WHERE {column} IS NOT NULL");
            for (session, text) in self.all(&sql, [], |row| <(SessionId, String)>::try_from(row))? {
                let redacted = redact(&text);
                if *redacted != text {
                    self.execute(
                        &format!("UPDATE sessions SET {column} = ? WHERE id = ?"),
                        (&*redacted, session),
                    )?;
                    changed.insert(session);
                }
            }
        }
        for (session, arguments) in
            self.all("SELECT session, arguments FROM launches", [], |row| {
                <(SessionId, String)>::try_from(row)
            })?
        {
            if *redact(&arguments) != arguments {
                self.execute("DELETE FROM launches WHERE session = ?", [session])?;
                changed.insert(session);
            }
        }
        let sql = "SELECT session, tag FROM tag_changes";
        for (session, tag) in self.all(sql, [], |row| <(SessionId, String)>::try_from(row))? {
            if *redact(&tag) != tag {
                self.execute(
                    "DELETE FROM tag_changes WHERE session = ? AND tag = ?",
                    (session, tag),
                )?;
                changed.insert(session);
            }
        }
        for &session in &changed {
            self.recount(session)?;
            self.share_again(session)?;
        }
        if !changed.is_empty() {
            self.require_scrubbing()?;
        }
        Ok(!changed.is_empty())
    }
}

fn revise(
    (id, session, role, path, bytes, length): StoredText,
    redact: Redact,
) -> Result<Option<Revised>, DamagedText> {
    let role = deja_adapters::Role::from_repr(role).ok_or(DamagedText)?;
    let old = turn::unpack(&bytes, length)?;
    let (text, new_path) = (redact(&old), path.as_deref().map(redact));
    Ok((*text != old || new_path.as_deref() != path.as_deref()).then(|| Revised {
        id,
        session,
        digest: turn::digest(role, new_path.as_deref(), &text),
        path: new_path,
        text: Packed::new(&text),
    }))
}
