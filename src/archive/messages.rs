//! Reading messages.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;
use serde::Serialize;

use super::turn::{self, DamagedText, Standing};
use super::{Archive, SessionId};

#[derive(Clone, Debug, Serialize)]
pub struct Message {
    /// Its place in the session, from 1.
    pub number: u32,
    pub role: Role,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    pub active: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

/// A message with its session.
pub struct Row {
    pub session: SessionId,
    pub message: Message,
}

/// Where a session ran, which says what the paths of its edits mean.
#[derive(Default)]
pub struct Workplace {
    pub cwd: Option<String>,
    pub repository: Option<String>,
    pub remote: Option<String>,
}

/// A session that begins with copies of its parent's messages.
pub struct Fork {
    pub session: SessionId,
    pub parent: SessionId,
    pub inherited: u32,
}

const COLUMNS: &str =
    "m.session, m.position, m.role, m.time, m.standing, m.exit_code, m.path, m.text, m.length";

/// Leaves out what a search must not find: excluded sessions, and the turns that a fork copied.
const SEARCHABLE: &str = "messages m CROSS JOIN sessions s ON s.id = m.session
                          WHERE NOT s.excluded AND m.position >= s.inherited";

impl Archive {
    /// Positions count from 0.
    pub fn messages(&self, session: SessionId, positions: Range<u32>) -> Result<Vec<Message>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM messages m
             WHERE session = ? AND position >= ? AND position < ? ORDER BY position"
        );
        self.all_messages(&sql, (session, positions.start, positions.end))
    }

    /// The last `most` messages of a role among these positions, in order.
    pub fn last_messages(
        &self,
        session: SessionId,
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
    pub fn roles(&self, session: SessionId, positions: Range<u32>) -> Result<Vec<Role>> {
        let sql = "SELECT role FROM messages
                   WHERE session = ? AND position >= ? AND position < ? ORDER BY position";
        let codes = self.all(sql, (session, positions.start, positions.end), |row| row.get(0))?;
        Ok(codes.into_iter().map(Role::from_repr).collect::<Option<_>>().ok_or(DamagedText)?)
    }

    /// The path that an edit changed, and when.
    pub fn edited_path(
        &self,
        session: SessionId,
        position: u32,
    ) -> Result<Option<(String, Option<Timestamp>)>> {
        let sql = "SELECT path, time FROM messages WHERE session = ? AND position = ? AND path IS NOT NULL";
        Ok(self
            .all(sql, (session, position), |row| Ok((row.get(0)?, timestamp(row.get(1)?))))?
            .pop())
    }

    pub fn workplace(&self, session: SessionId) -> Result<Workplace> {
        let sql = "SELECT cwd, repository, remote FROM sessions WHERE id = ?";
        let mut found = self.all(sql, [session], |row| {
            Ok(Workplace { cwd: row.get(0)?, repository: row.get(1)?, remote: row.get(2)? })
        })?;
        Ok(found.pop().unwrap_or_default())
    }

    /// The paths that a session edited, and how often. The last to be edited comes first.
    pub fn edit_counts(&self, session: SessionId) -> Result<Vec<(String, u32)>> {
        let sql = "SELECT path, count(*) FROM messages WHERE session = ? AND path IS NOT NULL
                   GROUP BY path ORDER BY max(position) DESC";
        self.all(sql, [session], |row| row.try_into())
    }

    pub fn forks(&self) -> Result<Vec<Fork>> {
        let sql = "SELECT fork.id, parent.id, fork.inherited
                   FROM sessions fork INDEXED BY sessions_by_parent CROSS JOIN sessions parent
                   ON (parent.native_id, parent.agent) = (fork.parent, fork.agent)
                   WHERE fork.parent IS NOT NULL AND fork.inherited > 0";
        self.all(sql, [], |row| {
            Ok(Fork { session: row.get(0)?, parent: row.get(1)?, inherited: row.get(2)? })
        })
    }

    pub fn message(&self, session: SessionId, position: u32) -> Result<Option<Message>> {
        Ok(self.messages(session, position..position + 1)?.pop())
    }

    /// Visits the searchable messages with these ids, in the order in which they were stored.
    pub fn each_searchable(
        &self,
        ids: RangeInclusive<i64>,
        visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let sql =
            format!("SELECT {COLUMNS} FROM {SEARCHABLE} AND m.id BETWEEN ? AND ? ORDER BY m.id");
        self.each_row(&sql, ids.into_inner(), visit)
    }

    /// Visits one session's searchable messages with ids up to `last_id`, in order.
    pub fn each_searchable_of(
        &self,
        session: SessionId,
        last_id: i64,
        visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let sql = format!(
            "SELECT {COLUMNS} FROM {SEARCHABLE} AND m.session = ? AND +m.id <= ? ORDER BY m.position"
        );
        self.each_row(&sql, (session, last_id), visit)
    }

    /// The state in which the last reading of a source found each session, by key.
    pub fn marks(&self, agent: &str, source: &Path) -> Result<HashMap<String, String>> {
        let sql = "SELECT id FROM sources WHERE agent = ? AND path = ?";
        let id = self.value(sql, (agent, source.as_os_str().as_encoded_bytes()))?;
        Ok(id.map(|id| self.earlier_reading(id)).transpose()?.unwrap_or_default().marks)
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
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let mut select = self.connection.prepare_cached(sql)?;
        let mut rows = select.query(parameters)?;
        while let Some(row) = rows.next()? {
            let message = Message {
                number: row.get::<_, u32>(1)? + 1,
                role: Role::from_repr(row.get(2)?).ok_or(DamagedText)?,
                time: timestamp(row.get(3)?),
                active: row.get::<_, u8>(4)? == Standing::Active as u8,
                exit_code: row.get(5)?,
                path: row.get(6)?,
                text: turn::unpack(row.get_ref(7)?.as_bytes()?, row.get(8)?)?,
            };
            visit(Row { session: row.get(0)?, message })?;
        }
        Ok(())
    }
}

pub(super) fn timestamp(milliseconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds?).ok()
}
