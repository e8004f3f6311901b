//! Keeps count of when messages were written, so that charts need not read them all.

use anyhow::Result;

use super::{SessionId, Writer};

/// A quarter of an hour, in milliseconds.
pub(super) const PERIOD: i64 = 15 * 60 * 1000;

impl Writer<'_> {
    /// Counts new messages with these times.
    pub(super) fn add_activity(
        &self,
        session: SessionId,
        times: impl Iterator<Item = i64>,
    ) -> Result<()> {
        let periods: Vec<i64> = times.map(|time| time / PERIOD).collect();
        for run in periods.chunk_by(i64::eq) {
            self.execute(
                "INSERT INTO activity VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET messages = messages + ?3",
                (session, run[0], run.len()),
            )?;
        }
        Ok(())
    }

    pub(super) fn recount_activity(&self, session: SessionId) -> Result<()> {
        self.execute("DELETE FROM activity WHERE session = ?", [session])?;
        self.execute(
            "INSERT INTO activity SELECT session, time / ?2 AS period, count(*) FROM messages
             WHERE session = ?1 AND time IS NOT NULL GROUP BY period",
            (session, PERIOD),
        )?;
        Ok(())
    }
}
