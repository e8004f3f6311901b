//! Stops a SQLite query that has held its lock for too long.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::Connection;

/// How long an agent may be kept from committing.
pub(super) const LONGEST_LOCK: Duration = Duration::from_millis(25);

/// How many of SQLite's instructions run between two looks at the clock: about a dozen rows.
const INSTRUCTIONS_PER_CHECK: i32 = 100;

#[derive(Clone, Default)]
pub(super) struct LockTimer(Arc<Mutex<State>>);

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Off,
    /// The clock starts at the first look, so that a wait for the agent's own lock does not count.
    Armed,
    Running(Instant),
    Expired,
}

impl LockTimer {
    pub(super) fn attach(connection: &mut Connection) -> rusqlite::Result<Self> {
        let timer = Self::default();
        let handler = timer.clone();
        connection.progress_handler(INSTRUCTIONS_PER_CHECK, Some(move || handler.has_expired()))?;
        Ok(timer)
    }

    /// `None` if one of the queries was stopped. Their result would not tell, since they may pass
    /// over an error.
    pub(super) fn limit<T>(&self, queries: impl FnOnce() -> T) -> Option<T> {
        *self.state() = State::Armed;
        let result = queries();
        (mem::take(&mut *self.state()) != State::Expired).then_some(result)
    }

    fn has_expired(&self) -> bool {
        let mut state = self.state();
        *state = match *state {
            State::Armed => State::Running(Instant::now()),
            State::Running(start) if start.elapsed() > LONGEST_LOCK => State::Expired,
            unchanged => unchanged,
        };
        *state == State::Expired
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
