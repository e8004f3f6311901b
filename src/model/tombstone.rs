//! What is left of a forgotten session.

use deja_adapters::SessionKey;
use jiff::Timestamp;

/// Keeps a forgotten session from being stored again.
#[derive(Clone, Debug)]
pub struct Tombstone {
    pub agent: String,
    pub key: SessionKey,
    /// For a subagent, the session with which it was forgotten.
    pub parent: Option<SessionKey>,
    pub time: Option<Timestamp>,
    /// It follows a [`ForgetEvent`], so an unforget on another machine removes it.
    pub is_synced: bool,
}

/// The last forget or unforget of a session that is to hold on every machine.
#[derive(Clone, Debug, PartialEq)]
pub struct ForgetEvent {
    pub agent: String,
    pub key: SessionKey,
    pub forgotten: super::Toggle,
    /// It was made here and no peer has it yet, so it counts as later than all that they have.
    pub is_unsent: bool,
}
