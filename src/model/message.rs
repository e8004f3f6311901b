//! A message on its way into the archive, in it, and on its way out.

use deja_adapters::Role;
use jiff::Timestamp;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{MachineNumber, MessageId, SourceId};
use crate::redact::{Redacted, Redactor};

/// A stored message with its text, for showing.
#[derive(Clone, Debug)]
pub struct Message {
    /// Its place in the session, from 1.
    pub number: u32,
    pub role: Role,
    pub text: String,
    pub time: Option<Timestamp>,
    pub active: bool,
    pub exit_code: Option<i32>,
    pub path: Option<String>,
}

/// Enough of a message to recognise it without its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageMeta {
    /// A hash of the agent's id for it.
    pub key: Option<i64>,
    /// A hash of its role, path and text.
    pub digest: i64,
    pub role: Role,
    pub state: MessageState,
    /// Milliseconds since 1970.
    pub time: Option<i64>,
    pub exit_code: Option<i32>,
}

/// The numbers are stored in archives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::FromRepr)]
#[repr(u8)]
pub enum MessageState {
    Active = 0,
    /// Compacted or rewound, and still in its source.
    Inactive = 1,
    /// Its source no longer has it.
    Dropped = 2,
}

/// Where the archive last got a message from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An agent's file on this machine.
    Source(SourceId),
    /// That machine's copy of the session, by import or sync.
    Machine(MachineNumber),
}

/// A message in the archive, without its text.
#[derive(Clone, Copy, Debug)]
pub struct StoredMessage {
    pub id: MessageId,
    pub origin: Origin,
    pub meta: MessageMeta,
}

/// A message that is ready to be stored.
#[derive(Debug, PartialEq)]
pub struct NewMessage {
    pub meta: MessageMeta,
    pub text: Redacted,
    pub path: Option<Redacted>,
}

impl NewMessage {
    /// Redacts the message, and cuts a tool's output to about `output_limit` bytes.
    pub fn new(message: &deja_adapters::Message, redactor: &Redactor, output_limit: usize) -> Self {
        let mut text = redactor.redact(&message.text);
        // A cut before redaction could leave half a secret, which no rule would recognise.
        if message.role == Role::Tool {
            text = text.shortened(output_limit);
        }
        let path =
            message.path.as_deref().filter(|it| !it.is_empty()).map(|it| redactor.redact(it));
        let meta = MessageMeta {
            key: message.id.as_deref().map(key_of),
            digest: MessageMeta::digest(message.role, path.as_deref(), &text),
            role: message.role,
            state: if message.active { MessageState::Active } else { MessageState::Inactive },
            time: message.time.map(Timestamp::as_millisecond),
            exit_code: message.exit_code,
        };
        Self { meta, text, path }
    }
}

impl MessageMeta {
    pub fn digest(role: Role, path: Option<&str>, text: &str) -> i64 {
        let seed = xxh3_64_with_seed(path.unwrap_or_default().as_bytes(), role as u64);
        xxh3_64_with_seed(text.as_bytes(), seed).cast_signed()
    }
}

impl Origin {
    pub fn is_received(self) -> bool {
        matches!(self, Self::Machine(_))
    }
}

/// 32 bits are enough: keys are compared within one session, and together with digests.
pub fn key_of(message_id: &str) -> i64 {
    i64::from(xxh3_64(message_id.as_bytes()) as i32)
}
