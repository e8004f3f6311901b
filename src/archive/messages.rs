//! Reading messages.

use std::ops::{Range, RangeInclusive};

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
        let mut messages = Vec::new();
        self.each_row(&sql, (session, positions.start, positions.end), |row| {
            messages.push(row.message);
            Ok(())
        })?;
        Ok(messages)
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
