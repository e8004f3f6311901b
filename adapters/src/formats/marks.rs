//! Skips the unchanged sessions in a source that holds many. For each session, a hash of its state
//! (its mark) is saved and compared at the next read.

use std::hash::{Hash, Hasher};

use rusqlite::Connection;
use xxhash_rust::xxh3::Xxh3Default;

use super::high_water::Pass;
use super::sqlite::Database;
use crate::{ReadError, Reading};

/// Reads the sessions that changed since the last read. Each item is the session's id, a `state`
/// that changes whenever the session does (such as its update time and message count), and a value
/// to pass to `read`. A session that cannot be read is skipped, and the rest are still read.
pub(crate) fn read_changed<S>(
    sessions: impl IntoIterator<Item = (String, impl Hash, S)>,
    reading: &mut Reading,
    mut read: impl FnMut(&str, S, &mut Reading) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    for (id, state, session) in sessions {
        let mark = format!("{:x}", hash(state));
        if reading.earlier.marks.get(&id) == Some(&mark) {
            reading.keep_session(&id);
            continue;
        }
        let outcome = read(&id, session, reading).map(|()| reading.set_mark(&id, mark));
        outcome.or_else(|error| skip_session(&id, error, reading))?;
    }
    Ok(())
}

/// [`read_changed`] for a database in which the state of a session's rows is costly to find. Each
/// item is the session's id and what its own row says. `state_of_rows` is asked only if that has
/// changed, or if the pass checks the session.
pub(crate) fn read_changed_in<S: Hash, R: Hash>(
    database: &mut Database,
    pass: &Pass,
    sessions: impl IntoIterator<Item = (String, S)>,
    reading: &mut Reading,
    state_of_rows: impl Fn(&Connection, &str, &S) -> Result<R, ReadError>,
    mut read: impl FnMut(&mut Database, &str, &S, &mut Reading) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    for (id, session) in sessions {
        let (earlier, listed) = (reading.earlier.marks.get(&id), format!("{:x} ", hash(&session)));
        if !pass.checks(&id) && earlier.is_some_and(|mark| mark.starts_with(&listed)) {
            reading.keep_session(&id);
            continue;
        }
        let rows = database.read(|connection| state_of_rows(connection, &id, &session));
        let outcome = rows.and_then(|rows| {
            let mark = format!("{listed}{:x}", hash(rows));
            if earlier == Some(&mark) {
                reading.keep_session(&id);
            } else {
                read(database, &id, &session, reading)?;
                reading.set_mark(&id, mark);
            }
            Ok(())
        });
        outcome.or_else(|error| skip_session(&id, error, reading))?;
    }
    Ok(())
}

/// Passes over a session that cannot be read, unless the error may pass. Its mark is cleared, so
/// that every later reading tries it again.
pub(crate) fn skip_session(
    id: &str,
    error: ReadError,
    reading: &mut Reading,
) -> Result<(), ReadError> {
    if error.is_transient() {
        return Err(error);
    }
    reading.skip(error);
    reading.keep_session(id);
    reading.set_mark(id, String::new());
    Ok(())
}

/// Not stable across compilers or platforms. If the hash changes, sessions are only read once more.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}
