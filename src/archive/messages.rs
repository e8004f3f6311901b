//! Reading messages.

use std::ops::{Range, RangeInclusive};
use std::path::Path;

use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;

use super::Archive;
use super::columns::RowExt;
use super::compression::{DamagedText, decompress};
use crate::model::{Message, MessageId, MessageMeta, MessageState, SessionNumber, StoredMessage};

pub struct SessionMessage {
    pub session: SessionNumber,
    pub message: Message,
}

/// Where a session ran, which says what the paths of its edits mean.
#[derive(Default)]
pub struct SessionFolders {
    pub cwd: Option<String>,
    pub repository: Option<String>,
    pub remote: Option<String>,
}

const COLUMNS: &str =
    "m.session, m.position, m.role, m.time, m.standing, m.exit_code, m.path, m.text, m.length";

/// Leaves out what a search must not find: excluded sessions, and the messages that a fork copied.
const SEARCHABLE: &str = "messages m CROSS JOIN sessions s ON s.id = m.session
                          WHERE NOT s.excluded AND m.position >= s.inherited";

impl Archive {
    /// Positions count from 0.
    pub fn messages(&self, session: SessionNumber, positions: Range<u32>) -> Result<Vec<Message>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM messages m
             WHERE session = ? AND position >= ? AND position < ? ORDER BY position"
        );
        self.all_messages(&sql, (session, positions.start, positions.end))
    }

    /// The last `most` messages of a role among these positions, in order.
    pub fn last_messages(
        &self,
        session: SessionNumber,
        role: Role,
        positions: Range<u32>,
        most: u32,
    ) -> Result<Vec<Message>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM messages m
             WHERE session = ? AND position >= ? AND position < ? AND role = ?
             ORDER BY position DESC LIMIT ?"
        );
        let parameters = (session, positions.start, positions.end, role as u8, most);
        let mut messages = self.all_messages(&sql, parameters)?;
        messages.reverse();
        Ok(messages)
    }

    /// The role of each of these messages, without the cost of their text.
    pub fn roles(&self, session: SessionNumber, positions: Range<u32>) -> Result<Vec<Role>> {
        let sql = "SELECT role FROM messages
                   WHERE session = ? AND position >= ? AND position < ? ORDER BY position";
        self.all(sql, (session, positions.start, positions.end), |row| row.role())
    }

    /// The path that an edit changed, and when.
    pub fn edited_path(
        &self,
        session: SessionNumber,
        position: u32,
    ) -> Result<Option<(String, Option<Timestamp>)>> {
        let sql = "SELECT path, time FROM messages WHERE session = ? AND position = ? AND path IS NOT NULL";
        Ok(self
            .all(sql, (session, position), |row| Ok((row.get("path")?, row.time("time")?)))?
            .pop())
    }

    pub fn session_folders(&self, session: SessionNumber) -> Result<SessionFolders> {
        let sql = "SELECT cwd, repository, remote FROM sessions WHERE id = ?";
        let mut found = self.all(sql, [session], |row| {
            Ok(SessionFolders {
                cwd: row.get("cwd")?,
                repository: row.get("repository")?,
                remote: row.get("remote")?,
            })
        })?;
        Ok(found.pop().unwrap_or_default())
    }

    /// The paths that a session edited, and how often. The last to be edited comes first.
    pub fn edit_counts(&self, session: SessionNumber) -> Result<Vec<(String, u32)>> {
        let sql = "SELECT path, count(*) FROM messages WHERE session = ? AND path IS NOT NULL
                   GROUP BY path ORDER BY max(position) DESC";
        self.all(sql, [session], |row| row.try_into())
    }

    /// All of the session's messages in order, without their text.
    pub fn stored_messages(&self, session: SessionNumber) -> Result<Vec<StoredMessage>> {
        let sql = "SELECT id, source, key, digest, role, standing, time, exit_code FROM messages
                   WHERE session = ? ORDER BY position";
        self.all(sql, [session], |row| {
            let meta = MessageMeta {
                key: row.get("key")?,
                digest: row.get("digest")?,
                role: row.role()?,
                state: row.get("standing")?,
                time: row.get("time")?,
                exit_code: row.get("exit_code")?,
            };
            Ok(StoredMessage { id: row.get("id")?, origin: row.get("source")?, meta })
        })
    }

    pub fn message_by_id(&self, id: MessageId) -> Result<Message> {
        let sql = format!("SELECT {COLUMNS} FROM messages m WHERE id = ?");
        Ok(self.all_messages(&sql, [id])?.pop().ok_or(DamagedText)?)
    }

    pub fn text_of(&self, id: MessageId) -> Result<String> {
        Ok(self.message_by_id(id)?.text)
    }

    /// The session whose source lies in this folder and that has a message with this key.
    pub fn session_with_message(
        &self,
        agent: &str,
        folder: &Path,
        key: i64,
    ) -> Result<Option<SessionNumber>> {
        let sql = "SELECT s.id FROM sessions s WHERE agent = ? AND instr(path, ?) = 1
                   AND EXISTS (SELECT 1 FROM messages WHERE session = s.id AND key = ?)";
        self.value(sql, (agent, folder.to_string_lossy(), key))
    }

    pub fn message(&self, session: SessionNumber, position: u32) -> Result<Option<Message>> {
        Ok(self.messages(session, position..position + 1)?.pop())
    }

    /// Visits the searchable messages with these ids, in the order in which they were stored.
    pub fn each_searchable(
        &self,
        ids: RangeInclusive<i64>,
        visit: impl FnMut(SessionMessage) -> Result<()>,
    ) -> Result<()> {
        let sql =
            format!("SELECT {COLUMNS} FROM {SEARCHABLE} AND m.id BETWEEN ? AND ? ORDER BY m.id");
        self.each_row(&sql, ids.into_inner(), visit)
    }

    /// Visits one session's searchable messages with ids up to `last_id`, in order.
    pub fn each_searchable_of(
        &self,
        session: SessionNumber,
        last_id: i64,
        visit: impl FnMut(SessionMessage) -> Result<()>,
    ) -> Result<()> {
        let sql = format!(
            "SELECT {COLUMNS} FROM {SEARCHABLE} AND m.session = ? AND +m.id <= ? ORDER BY m.position"
        );
        self.each_row(&sql, (session, last_id), visit)
    }

    fn all_messages(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        self.each_row(sql, parameters, |row| {
            messages.push(row.message);
            Ok(())
        })?;
        Ok(messages)
    }

    fn each_row(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        mut visit: impl FnMut(SessionMessage) -> Result<()>,
    ) -> Result<()> {
        let mut select = self.connection.prepare_cached(sql)?;
        let mut rows = select.query(parameters)?;
        while let Some(row) = rows.next()? {
            let message = Message {
                number: row.get::<_, u32>("position")? + 1,
                role: row.role()?,
                time: row.time("time")?,
                active: row.get::<_, MessageState>("standing")? == MessageState::Active,
                exit_code: row.get("exit_code")?,
                path: row.get("path")?,
                text: decompress(row.get_ref("text")?.as_bytes()?, row.get("length")?)?,
            };
            visit(SessionMessage { session: row.get("session")?, message })?;
        }
        Ok(())
    }
}
