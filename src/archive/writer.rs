//! The right to change the archive and the index, which one process has at a time.

use std::cell::Cell;
use std::fs::{File, TryLockError};
use std::ops::Deref;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Archive;
use crate::config::private;

/// How long to wait for another process that is writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    For(Duration),
    Unlimited,
}

/// Changes gather in one transaction until [`commit`](Self::commit); dropping discards them. The
/// system releases the lock when the process ends, however it ends.
pub struct Writer<'a> {
    archive: &'a Archive,
    /// The revision that the open transaction makes, once it has changed a session.
    revision: Cell<Option<i64>>,
    _lock: File,
}

impl Archive {
    /// Returns `None` if another process is still writing when patience runs out. `on_wait` is
    /// called once, if the wait is long enough to notice.
    pub fn writer(&self, patience: Patience, on_wait: impl FnOnce()) -> Result<Option<Writer<'_>>> {
        const NOTICEABLE: Duration = Duration::from_secs(2);
        let lock = private::open_lock(&self.file.with_extension("lock"))?;
        let (start, mut on_wait) = (Instant::now(), Some(on_wait));
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) => {}
            }
            if matches!(patience, Patience::For(limit) if start.elapsed() >= limit) {
                return Ok(None);
            }
            if let Some(on_wait) = on_wait.take_if(|_| start.elapsed() > NOTICEABLE) {
                on_wait();
            }
            thread::sleep(Duration::from_millis(5));
        }
        self.connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")?;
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

    pub fn set_fact(&self, name: &str, value: Option<u64>) -> Result<()> {
        if self.fact(name)? != value {
            match value.map(u64::cast_signed) {
                Some(value) => self.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))?,
                None => self.execute("DELETE FROM facts WHERE name = ?", [name])?,
            };
        }
        Ok(())
    }

    /// The revision to record on a session that is being changed.
    pub(super) fn revision(&self) -> Result<i64> {
        if let Some(revision) = self.revision.get() {
            return Ok(revision);
        }
        let revision = self.position()?.revision + 1;
        self.set_fact("revision", Some(revision.cast_unsigned()))?;
        self.revision.set(Some(revision));
        Ok(revision)
    }

    /// Returns the number of rows changed.
    pub(super) fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<usize> {
        if self.connection.is_autocommit() {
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
        if !self.connection.is_autocommit() {
            // If this fails too, SQLite rolls back when the connection closes.
            let _ = self.connection.execute_batch("ROLLBACK");
        }
    }
}
