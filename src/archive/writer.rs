//! The right to change the archive and the index, which one process has at a time.

use std::cell::Cell;
use std::ops::Deref;

use anyhow::Result;

use super::damage::CutShort;
use super::open::Access;
use super::{Archive, Meta};
use crate::common::files::{FileLock, LockTimeout};

/// Changes gather in one transaction until [`commit`](Self::commit); dropping discards them. The
/// system releases the lock when the process ends, however it ends.
pub struct Writer<'a> {
    archive: &'a Archive,
    /// The revision that the open transaction makes, once it has changed a session.
    revision: Cell<Option<i64>>,
    _lock: FileLock,
}

impl Archive {
    /// Returns `None` on a timeout. `on_wait` is called once, if the wait is long enough to notice.
    pub fn writer(
        &self,
        timeout: LockTimeout,
        on_wait: impl FnOnce(),
    ) -> Result<Option<Writer<'_>>> {
        let Some(lock) = FileLock::acquire(&self.file.with_extension("lock"), timeout, on_wait)?
        else {
            return Ok(None);
        };
        self.connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = 256",
        )?;
        self.is_writing.set(true);
        Ok(Some(Writer { archive: self, revision: Cell::new(None), _lock: lock }))
    }
}

impl Writer<'_> {
    pub fn commit(&self) -> Result<()> {
        self.revision.set(None);
        if !self.connection.is_autocommit() {
            self.connection.execute_batch("COMMIT")?;
        }
        Ok(())
    }

    /// Undoes all since the last commit.
    pub fn discard(&self) {
        self.revision.set(None);
        self.blocks.clear();
        if !self.connection.is_autocommit() {
            // If this fails too, SQLite rolls back when the connection closes.
            let _ = self.connection.execute_batch("ROLLBACK");
        }
    }

    /// How many rows this connection has ever changed. Two counts show whether a step changed anything.
    pub fn change_count(&self) -> u64 {
        self.connection.total_changes()
    }

    /// The revision to record on a session that is being changed.
    pub(super) fn revision(&self) -> Result<i64> {
        if let Some(revision) = self.revision.get() {
            return Ok(revision);
        }
        let revision = self.position()?.revision + 1;
        self.set_meta(Meta::Revision, Some(revision.cast_unsigned()))?;
        self.revision.set(Some(revision));
        Ok(revision)
    }

    /// Returns the number of rows changed.
    pub(super) fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<usize> {
        if self.access == Access::CutShort {
            return Err(CutShort.into());
        } else if self.connection.is_autocommit() {
            self.connection.execute_batch("BEGIN IMMEDIATE")?;
        }
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }
}

impl Deref for Writer<'_> {
    type Target = Archive;

    fn deref(&self) -> &Archive {
        self.archive
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.discard();
        self.is_writing.set(false);
    }
}
