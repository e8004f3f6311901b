//! When a session's messages were written, without the cost of their text.

use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;

use super::Archive;
use super::columns::RowExt;
use super::messages::IS_MADE_EDIT;
use crate::model::SessionNumber;

pub struct TimelineRow {
    pub position: u32,
    pub role: Role,
    pub time: Option<Timestamp>,
    /// An older session has it too.
    pub is_copy: bool,
    /// `None` also for an edit that failed.
    pub edited_path: Option<String>,
}

impl Archive {
    /// In order. Context is left out, since hooks and notices come while nobody works.
    pub fn timeline(&self, session: SessionNumber) -> Result<Vec<TimelineRow>> {
        let sql = format!(
            "SELECT position, role, time, is_copy, CASE WHEN {IS_MADE_EDIT} THEN path END AS path
             FROM messages WHERE session = ? AND role <> ? ORDER BY position"
        );
        let rows = self.all(&sql, (session, Role::Context as u8), |row| {
            Ok(TimelineRow {
                position: row.get("position")?,
                role: row.role()?,
                time: row.time("time")?,
                is_copy: row.get("is_copy")?,
                edited_path: self.masked_column(row, "path")?,
            })
        });
        Ok(self.unless_damaged(session, rows)?.unwrap_or_default())
    }
}
