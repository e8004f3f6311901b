//! In a source with many sessions, each one's mark spares reading it again.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3Default;

use crate::{ReadError, Reading};

/// Reads the sessions that changed since the last reading. Each comes with its id and a `state` that
/// differs whenever it does, such as its update time and its messages' count and length. One that
/// cannot be read costs only itself.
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

/// Should a new compiler or platform hash differently, sessions are merely read once more.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}
