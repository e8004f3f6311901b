//! Skips the unchanged sessions in a source that holds many. For each session, a hash of its state
//! (its mark) is saved and compared at the next read.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3Default;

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
        match read(&id, session, reading) {
            Ok(()) => reading.set_mark(&id, mark),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                reading.skip(error);
                reading.keep_session(&id);
            }
        }
    }
    Ok(())
}

/// Not stable across compilers or platforms. If the hash changes, sessions are only read once more.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}
