//! What is left of a forgotten session.

use deja_adapters::{Role, SessionKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{MessageMeta, may_be_same_moment};

/// Keeps a forgotten session from being stored again.
#[derive(Clone, Debug)]
pub struct Tombstone {
    pub agent: String,
    pub key: SessionKey,
    /// For a subagent or a copy, the session with which it was forgotten.
    pub parent: Option<SessionKey>,
    pub time: Option<Timestamp>,
    pub opening: Option<Opening>,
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

/// How a session begins, which stays the same when it turns up under another id.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Opening {
    /// Of its first one or two messages.
    pub hash: i64,
    /// In milliseconds.
    pub time: Option<i64>,
}

impl Opening {
    /// The session's openings of one message and of two, so the last says most. Two sessions can open
    /// with the same words, so there are none unless the messages have ids, or the session's id is only its place.
    pub fn all<'a>(
        key: &SessionKey,
        messages: impl Iterator<Item = &'a MessageMeta>,
        started: Option<Timestamp>,
    ) -> Vec<Self> {
        let (mut openings, mut hash) = (Vec::<Self>::new(), 0);
        let mut messages = messages.filter(|it| it.role != Role::Context).take(2).peekable();
        let time =
            messages.peek().and_then(|it| it.time).or(started.map(Timestamp::as_millisecond));
        for message in messages.filter(|it| key.has_start_time() || it.key.is_some()) {
            // An id stays the same when a new rule masks the text.
            let bytes = message.key.unwrap_or(message.digest).to_le_bytes();
            hash = xxh3_64_with_seed(&bytes, hash);
            openings.push(Self { hash: hash.cast_signed(), time });
        }
        openings
    }

    /// Some agents write times without a zone, which read differently after a journey.
    pub fn may_be(&self, other: &Self) -> bool {
        self.hash == other.hash && may_be_same_moment(self.time, other.time)
    }
}
