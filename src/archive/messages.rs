//! Reading messages.

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;

use super::Archive;
use super::blocks::{DamagedText, TextPlace};
use super::columns::RowExt;
use super::stats::has_role;
use crate::model::{
    CallOutcome, LONGEST_CALL, Message, MessageId, MessageMeta, MessageState, SessionNumber,
    StoredMessage,
};

pub struct SessionMessage {
    pub session: SessionNumber,
    pub message: Message,
    /// An older session has it too.
    pub is_copy: bool,
}

/// Where a session ran, which says what the paths of its edits mean.
#[derive(Default)]
pub struct SessionFolders {
    pub cwd: Option<String>,
    pub repository: Option<String>,
    pub remote: Option<String>,
}

/// How many of a session's first prompts and replies a title is made from.
const OPENING_LENGTH: u32 = 8;

/// Of `messages m`.
static COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let result = Role::Tool as u8;
    format!(
        "m.session, m.position, m.role, m.time, m.state, m.is_copy, m.status, m.exit_code, m.path,
         m.block, m.start, m.length,
         CASE WHEN m.role = {result} AND m.call IS NOT NULL THEN (
             SELECT position + 1 FROM messages WHERE session = m.session AND call = m.call AND role <> {result}
             AND position BETWEEN m.position - {LONGEST_CALL} AND m.position ORDER BY position DESC) END AS answers"
    )
});

/// An edit that neither failed nor was refused.
const IS_MADE_EDIT: &str = "path IS NOT NULL AND ifnull(status, 1) NOT IN (2, 3)";
const SEARCHABLE: &str =
    "messages m CROSS JOIN sessions s ON s.id = m.session WHERE NOT s.excluded";

impl Archive {
    /// Positions count from 0.
    pub fn messages(&self, session: SessionNumber, positions: Range<u32>) -> Result<Vec<Message>> {
        let columns = &*COLUMNS;
        let sql = format!(
            "SELECT {columns} FROM messages m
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
        let columns = &*COLUMNS;
        let sql = format!(
            "SELECT {columns} FROM messages m
             WHERE session = ? AND position >= ? AND position < ? AND role = ?
             ORDER BY position DESC LIMIT ?"
        );
        let parameters = (session, positions.start, positions.end, role as u8, most);
        let mut messages = self.all_messages(&sql, parameters)?;
        messages.reverse();
        Ok(messages)
    }

    /// The first few prompts, and the first few replies and summaries, in order.
    pub(super) fn opening(&self, session: SessionNumber) -> Result<Vec<Message>> {
        let columns = &*COLUMNS;
        let mut opening = Vec::new();
        for roles in [&[Role::User][..], &[Role::Assistant, Role::Summary]] {
            let sql = format!(
                "SELECT {columns} FROM messages m WHERE session = ? AND {} ORDER BY position LIMIT ?",
                has_role(roles)
            );
            opening.extend(self.all_messages(&sql, (session, OPENING_LENGTH))?);
        }
        opening.sort_by_key(|message| message.number);
        Ok(opening)
    }

    /// The results of the call at this position, or `None` if its agent does not link them.
    pub fn results_of(
        &self,
        session: SessionNumber,
        position: u32,
    ) -> Result<Option<Vec<Message>>> {
        let sql = "SELECT call FROM messages WHERE session = ? AND position = ?";
        let Some(Some(call)) = self.value::<Option<i64>>(sql, (session, position))? else {
            return Ok(None);
        };
        let columns = &*COLUMNS;
        let sql = format!(
            "SELECT {columns} FROM messages m WHERE session = ? AND call = ? AND position BETWEEN ? AND ? ORDER BY position"
        );
        let later =
            self.all_messages(&sql, (session, call, position + 1, position + LONGEST_CALL))?;
        // Before them stands the rest of this call, and after them may stand another with the same id.
        let is_result = |message: &Message| message.role == Role::Tool;
        Ok(Some(later.into_iter().skip_while(|it| !is_result(it)).take_while(is_result).collect()))
    }

    /// The role of each of these messages, without the cost of their text.
    pub fn roles(&self, session: SessionNumber, positions: Range<u32>) -> Result<Vec<Role>> {
        let sql = "SELECT role FROM messages
                   WHERE session = ? AND position >= ? AND position < ? ORDER BY position";
        self.all(sql, (session, positions.start, positions.end), |row| row.role())
    }

    /// The path that an edit changed, and when. `None` if the edit failed.
    pub fn edited_path(
        &self,
        session: SessionNumber,
        position: u32,
    ) -> Result<Option<(String, Option<Timestamp>)>> {
        let sql = &format!(
            "SELECT path, time FROM messages WHERE session = ? AND position = ? AND {IS_MADE_EDIT}"
        );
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
        let sql = &format!(
            "SELECT path, count(*) FROM messages WHERE session = ? AND {IS_MADE_EDIT}
                   GROUP BY path ORDER BY max(position) DESC"
        );
        self.all(sql, [session], |row| row.try_into())
    }

    /// All of the session's messages in order, without their text.
    pub fn stored_messages(&self, session: SessionNumber) -> Result<Vec<StoredMessage>> {
        let sql = "SELECT id, origin, key, digest, role, state, time, call, status, exit_code, file_before, file_after
                   FROM messages WHERE session = ? ORDER BY position";
        self.all(sql, [session], |row| {
            let meta = MessageMeta {
                key: row.get("key")?,
                digest: row.get("digest")?,
                role: row.role()?,
                state: row.get("state")?,
                time: row.get("time")?,
                call: row.get("call")?,
                outcome: CallOutcome {
                    status: row.status()?,
                    exit_code: row.get("exit_code")?,
                    file_before: row.get("file_before")?,
                    file_after: row.get("file_after")?,
                },
            };
            Ok(StoredMessage { id: row.get("id")?, origin: row.get("origin")?, meta })
        })
    }

    pub fn message_by_id(&self, id: MessageId) -> Result<Message> {
        let columns = &*COLUMNS;
        let sql = format!("SELECT {columns} FROM messages m WHERE id = ?");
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
        let columns = &*COLUMNS;
        let sql =
            format!("SELECT {columns} FROM {SEARCHABLE} AND m.id BETWEEN ? AND ? ORDER BY m.id");
        self.each_row(&sql, ids.into_inner(), visit)
    }

    /// Visits one session's searchable messages with ids up to `last_id`, in order.
    pub fn each_searchable_of(
        &self,
        session: SessionNumber,
        last_id: i64,
        visit: impl FnMut(SessionMessage) -> Result<()>,
    ) -> Result<()> {
        let columns = &*COLUMNS;
        let sql = format!(
            "SELECT {columns} FROM {SEARCHABLE} AND m.session = ? AND +m.id <= ? ORDER BY m.position"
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
                active: row.get::<_, MessageState>("state")? == MessageState::Active,
                exit_code: row.get("exit_code")?,
                path: row.get("path")?,
                status: row.status()?,
                call: row.get("answers")?,
                text: self.text_at(TextPlace::of(row)?)?,
            };
            visit(SessionMessage {
                session: row.get("session")?,
                message,
                is_copy: row.get("is_copy")?,
            })?;
        }
        Ok(())
    }
}
