//! Reading on where the file is damaged, so that damage costs only the part that it has hit.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use deja_adapters::SessionKey;

use super::Archive;
use super::blocks::DamagedText;
use crate::common::wording::counted;
use crate::model::SessionNumber;

/// Stands in a transcript for a message that cannot be read.
pub(super) const LOST_TEXT: &str = "[this message is damaged in deja's archive]";
const SESSIONS_NAMED: usize = 10;

#[derive(Debug, thiserror::Error)]
#[error("the archive's file is cut short")]
pub(super) struct CutShort;

/// What could not be read, by any connection that shares this. It displays as a warning.
#[derive(Clone, Default)]
pub struct Losses(Arc<Mutex<BTreeSet<Option<String>>>>);

impl Losses {
    pub fn is_empty(&self) -> bool {
        self.sessions().is_empty()
    }

    pub fn summary(&self) -> String {
        let named = Vec::from_iter(self.sessions().iter().flatten().cloned());
        if named.is_empty() {
            return "the archive is damaged, so something may be missing".to_owned();
        }
        let (sessions, listed) =
            (counted(named.len(), "session"), named[..named.len().min(SESSIONS_NAMED)].join(", "));
        let more = if named.len() > SESSIONS_NAMED { ", …" } else { "" };
        format!("the archive is damaged, and parts of {sessions} are missing ({listed}{more})")
    }

    /// `None` stands for a part whose session is not known.
    pub(super) fn add(&self, session: Option<String>) {
        self.sessions().insert(session);
    }

    fn sessions(&self) -> MutexGuard<'_, BTreeSet<Option<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}; `deja doctor --rescue` rebuilds it", self.summary())
    }
}

/// Whether an error means that the archive's file is damaged.
pub fn is_damage(error: &anyhow::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType};
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
    error.chain().any(|cause| match cause.downcast_ref::<rusqlite::Error>() {
        // The tables are strict, so only damage puts a wrong value in a column.
        Some(
            FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..),
        ) => true,
        // The schema of a file that is cut short lacks the tables that lay past its end.
        Some(error) if error.to_string().starts_with("no such ") => true,
        Some(error) => matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase)),
        None => cause.is::<DamagedText>() || cause.is::<CutShort>(),
    })
}

impl Archive {
    pub fn losses(&self) -> &Losses {
        &self.losses
    }

    /// `None` if damage kept this part of the session from being read, which is noted.
    pub fn unless_damaged<T>(&self, session: SessionNumber, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(error) if is_damage(&error) => {
                self.note_loss(session);
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    pub(super) fn note_loss(&self, session: SessionNumber) {
        let key = self.value::<String>("SELECT native_id FROM sessions WHERE id = ?", [session]);
        self.losses.add(key.ok().flatten().map(|key| SessionKey::from(key).id().to_owned()));
    }

    /// Reads rows in the order of a key, and returns the keys that damage made it skip. `read` goes on from
    /// the key that it is given, and moves that past each row. `end` is asked only if there is damage.
    pub(super) fn read_past_damage(
        &self,
        mut next: i64,
        end: impl Fn() -> Result<i64>,
        mut read: impl FnMut(&mut i64) -> Result<()>,
    ) -> Result<Vec<i64>> {
        let mut skipped = Vec::new();
        loop {
            let from = next;
            match read(&mut next) {
                Err(error) if is_damage(&error) => self.losses.add(None),
                done => return done.map(|()| skipped),
            }
            if next >= end()? {
                return Ok(skipped);
            } else if next == from {
                skipped.push(next);
                next += 1;
            }
        }
    }
}
