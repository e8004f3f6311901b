//! Applies a merge's edits to a session's messages, and keeps up what is derived from them.

use anyhow::Result;
use deja_adapters::Role;
use xxhash_rust::xxh3::xxh3_64;

use super::Writer;
use super::compression::compress;
use super::stats::PERIOD;
use crate::merge::Edit;
use crate::model::{MessageId, NewMessage, Origin, SessionNumber, StoredMessage};

/// The longest title that is made from a prompt, in characters.
const DERIVED_TITLE_LENGTH: usize = 100;
/// Chats that open with the same shorter prompt, such as "go on", have nothing in common.
const SHORTEST_DISTINCTIVE_PROMPT: usize = 16;
const CALL_ROLES: [Role; 3] = [Role::Command, Role::Edit, Role::Call];

impl Writer<'_> {
    /// Returns the messages that were appended.
    pub fn apply_edits(
        &self,
        session: SessionNumber,
        edits: &[Edit],
    ) -> Result<Vec<StoredMessage>> {
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT message_count FROM sessions WHERE id = ?";
        let length: usize = self.value(sql, [session])?.unwrap_or_default();
        let (mut appended, mut bytes, mut is_reordered) = (Vec::new(), 0, false);
        for edit in edits {
            match *edit {
                Edit::Append(message, origin) => {
                    let id = self.insert(session, length + appended.len(), message, origin)?;
                    appended.push(StoredMessage { id, origin, meta: message.meta });
                    bytes += message.text.len();
                }
                Edit::Update { id, origin, state, exit_code } => {
                    let sql =
                        "UPDATE messages SET source = ?, standing = ?, exit_code = ? WHERE id = ?";
                    self.execute(sql, (origin, state, exit_code, id))?;
                }
                Edit::Delete(id) => _ = self.execute("DELETE FROM messages WHERE id = ?", [id])?,
                Edit::Reorder(ref positions) => {
                    self.reorder(session, positions)?;
                    is_reordered = true;
                }
            }
        }
        self.count_appended(session, &appended, bytes)?;
        if is_reordered { self.recount(session) } else { self.touch(session) }?;
        Ok(appended)
    }

    /// Gives the exit code to the last message with this key: a command that was stored while it ran.
    pub fn set_exit_code(&self, session: SessionNumber, key: i64, exit_code: i32) -> Result<()> {
        let sql = "UPDATE messages SET exit_code = ? WHERE id = (SELECT id FROM messages
                   WHERE session = ? AND key = ? ORDER BY position DESC LIMIT 1)";
        self.execute(sql, (exit_code, session, key))?;
        Ok(())
    }

    fn insert(
        &self,
        session: SessionNumber,
        position: usize,
        message: &NewMessage,
        origin: Origin,
    ) -> Result<MessageId> {
        let NewMessage { meta, text, path } = message;
        self.execute(
            "INSERT INTO messages (session, position, key, digest, source, standing, role, time,
                                   exit_code, length, path, text)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                session,
                position,
                meta.key,
                meta.digest,
                origin,
                meta.state,
                meta.role as u8,
                meta.time,
                meta.exit_code,
                text.len(),
                path.as_deref(),
                &*compress(text),
            ),
        )?;
        Ok(MessageId(self.connection.last_insert_rowid()))
    }

    fn reorder(&self, session: SessionNumber, positions: &[u32]) -> Result<()> {
        let sql = "SELECT position, id FROM messages WHERE session = ?";
        let ids = self.all(sql, [session], |row| <(u32, MessageId)>::try_from(row))?;
        let ids = foldhash::HashMap::from_iter(ids);
        for (new, old) in (0u32..).zip(positions).filter(|(new, old)| new != *old) {
            self.execute("UPDATE messages SET position = ? WHERE id = ?", (new, ids.get(old)))?;
        }
        Ok(())
    }

    fn count_appended(
        &self,
        session: SessionNumber,
        new: &[StoredMessage],
        bytes: usize,
    ) -> Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        let calls = new.iter().filter(|it| CALL_ROLES.contains(&it.meta.role)).count();
        let has_received = new.iter().any(|it| it.origin.is_received());
        self.execute(
            "UPDATE sessions SET message_count = message_count + ?, tool_calls = tool_calls + ?,
                text_bytes = text_bytes + ?, has_received = has_received OR ? WHERE id = ?",
            (new.len(), calls, bytes, has_received, session),
        )?;
        let periods: Vec<i64> = new.iter().filter_map(|it| Some(it.meta.time? / PERIOD)).collect();
        for run in periods.chunk_by(i64::eq) {
            self.execute(
                "INSERT INTO activity VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET messages = messages + ?3",
                (session, run[0], run.len()),
            )?;
        }
        Ok(())
    }

    /// Counts anew after messages were changed, moved or removed, and has them indexed again.
    pub fn recount(&self, session: SessionNumber) -> Result<()> {
        let [command, edit, call] = CALL_ROLES.map(|role| role as u8);
        self.execute(
            "UPDATE sessions SET revision = ?2, rewritten = ?2,
                (message_count, tool_calls, text_bytes) = (
                    SELECT count(*), count(*) FILTER (WHERE role IN (?3, ?4, ?5)),
                           ifnull(sum(length), 0)
                    FROM messages WHERE session = ?1)
             WHERE id = ?1",
            (session, self.revision()?, command, edit, call),
        )?;
        self.execute("DELETE FROM activity WHERE session = ?", [session])?;
        self.execute(
            "INSERT INTO activity SELECT session, time / ?2 AS period, count(*) FROM messages
             WHERE session = ?1 AND time IS NOT NULL GROUP BY period",
            (session, PERIOD),
        )?;
        self.derive_from_first_prompt(session)
    }

    /// Derives a title, for a session that has none from its agent, and a hash that the runs of one
    /// scheduled job share. Digits are left out of the hash, since such prompts often hold a date.
    pub fn derive_from_first_prompt(&self, session: SessionNumber) -> Result<()> {
        let sql = "SELECT position FROM messages WHERE session = ? AND role = ? ORDER BY position";
        let Some(position) = self.value(sql, (session, Role::User as u8))? else { return Ok(()) };
        let Some(prompt) = self.message(session, position)? else { return Ok(()) };

        let line = prompt.text.trim_start().lines().next().unwrap_or_default().trim_end();
        let title = match line.char_indices().nth(DERIVED_TITLE_LENGTH) {
            Some((end, _)) => {
                let start = &line[..end];
                format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words))
            }
            None => line.to_owned(),
        };
        let undated: Vec<u8> = prompt.text.bytes().filter(|byte| !byte.is_ascii_digit()).collect();
        self.execute(
            "UPDATE sessions SET opening = iif(? OR kind <> 'chat', ?, NULL),
                                 title = iif(title_rank = 0, ?, title) WHERE id = ?",
            (
                undated.len() >= SHORTEST_DISTINCTIVE_PROMPT,
                xxh3_64(&undated).cast_signed(),
                title,
                session,
            ),
        )?;
        Ok(())
    }
}
