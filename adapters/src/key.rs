//! What tells one of an agent's sessions from its others.

use std::fmt;

use jiff::Timestamp;

/// Stands between the id and the start time in a key's text form, which archives store.
const SEPARATOR: char = '\u{1f}';

/// The agent's own id for a session. For an agent whose ids repeat between stores, such as
/// `20261225_1`, it also holds when the session started.
///
/// It displays as people type it: `ID`, or `ID@SECONDS`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct SessionKey(String);

impl SessionKey {
    /// A note keeps its id when it is edited, so its key has the time of the edit, in milliseconds.
    pub fn of_note(id: &str, written: Timestamp) -> Self {
        Self(format!("{id}{SEPARATOR}{}", written.as_millisecond()))
    }

    /// The agent's own id.
    pub fn id(&self) -> &str {
        own_id(&self.0)
    }

    pub fn has_start_time(&self) -> bool {
        self.0.contains(SEPARATOR)
    }

    /// The text form, which [`From<String>`] reads back.
    pub fn as_stored(&self) -> &str {
        &self.0
    }
}

impl From<String> for SessionKey {
    fn from(stored: String) -> Self {
        Self(stored)
    }
}

impl From<&str> for SessionKey {
    fn from(stored: &str) -> Self {
        Self(stored.to_owned())
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.replace(SEPARATOR, "@"))
    }
}

/// The text form of the key, for an adapter whose ids repeat between stores.
pub(crate) fn dated_id(id: &str, started: Option<Timestamp>) -> String {
    started.map_or_else(|| id.to_owned(), |it| format!("{id}{SEPARATOR}{}", it.as_second()))
}

/// The agent's own id in the text form of a key.
pub(crate) fn own_id(key: &str) -> &str {
    key.split_once(SEPARATOR).map_or(key, |(id, _)| id)
}
