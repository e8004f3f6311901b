//! A message on its way into the archive, in it, and on its way out.

use deja_adapters::{Outcome, Role, Status};
use jiff::Timestamp;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{MachineNumber, MessageId, SourceId};
use crate::redact::{Redacted, Redactor};

/// A stored message with its text, for showing.
#[derive(Clone, Debug)]
pub struct Message {
    /// Its place in the session, from 1. Context messages have numbers too.
    pub number: u32,
    pub role: Role,
    pub text: String,
    pub time: Option<Timestamp>,
    pub active: bool,
    pub exit_code: Option<i32>,
    pub status: Option<Status>,
    /// For a result, the number of the call that it answers.
    pub call: Option<u32>,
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
    /// A hash of the call id, on a call and on its results. A position would not do as the link, since
    /// a merge moves messages, and positions differ between machines.
    pub call: Option<i64>,
    pub outcome: CallOutcome,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallOutcome {
    pub status: Option<Status>,
    pub exit_code: Option<i32>,
    /// For an edit, the hashes of [`FileContent`]s.
    pub file_before: Option<i64>,
    pub file_after: Option<i64>,
}

/// What a file held before or after an edit.
#[derive(Debug, PartialEq)]
pub struct FileContent {
    pub hash: i64,
    pub text: Redacted,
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

/// Where the archive last got a message or a request from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An agent's file on this machine.
    Source(SourceId),
    /// That machine's copy of the session, by import or sync.
    Machine(MachineNumber),
}

/// A message in the archive, without its text.
#[derive(Clone, Copy, Debug, PartialEq)]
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
    /// Those that its outcome names.
    pub files: Vec<FileContent>,
    /// It stands for a longer output, whose side file is gone.
    pub is_preview: bool,
}

impl Message {
    /// Whether it is a call that is known to have changed nothing, or not to have worked.
    pub fn has_failed(&self) -> bool {
        matches!(self.status, Some(Status::Failed | Status::Refused))
    }

    /// Takes the place of a message of which nothing is known.
    pub fn stand_in(number: u32, text: &str) -> Self {
        Self { number, ..Self::sample(Role::Context, text) }
    }

    pub fn sample(role: Role, text: &str) -> Self {
        let text = text.to_owned();
        Self {
            number: 1,
            role,
            text,
            time: None,
            active: true,
            exit_code: None,
            status: None,
            call: None,
            path: None,
        }
    }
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
        let (outcome, files) = CallOutcome::new(&message.outcome, redactor);
        let meta = MessageMeta {
            key: message.id.as_deref().map(key_of),
            digest: MessageMeta::digest(message.role, path.as_deref(), &text),
            role: message.role,
            state: if message.active { MessageState::Active } else { MessageState::Inactive },
            time: message.time.map(Timestamp::as_millisecond),
            call: message.call_id.as_deref().map(key_of),
            outcome,
        };
        Self { meta, text, path, files, is_preview: message.is_preview }
    }
}

/// Whether two times in milliseconds are equal, or as far apart as two time zones can be.
pub fn may_be_same_moment(one: Option<i64>, other: Option<i64>) -> bool {
    const QUARTER_HOUR: u64 = 15 * 60 * 1000;
    let is_offset =
        |distance: u64| distance.is_multiple_of(QUARTER_HOUR) && distance <= 26 * 4 * QUARTER_HOUR;
    one == other || one.zip(other).is_some_and(|(one, other)| is_offset(one.abs_diff(other)))
}

impl MessageMeta {
    pub fn digest(role: Role, path: Option<&str>, text: &str) -> i64 {
        let seed = xxh3_64_with_seed(path.unwrap_or_default().as_bytes(), role as u64);
        xxh3_64_with_seed(text.as_bytes(), seed).cast_signed()
    }

    /// This version of a message, with the link and the outcome of another where it has none.
    pub fn or(self, other: &Self) -> Self {
        Self { call: self.call.or(other.call), outcome: self.outcome.or(other.outcome), ..self }
    }
}

impl CallOutcome {
    /// Also returns the redacted contents that it names.
    pub fn new(outcome: &Outcome, redactor: &Redactor) -> (Self, Vec<FileContent>) {
        let Outcome { status, exit_code, ref files } = *outcome;
        let [before, after] = [&files.before, &files.after]
            .map(|text| Some(FileContent::new(redactor.redact(text.as_ref()?))));
        let [file_before, file_after] =
            [&before, &after].map(|content| content.as_ref().map(|it| it.hash));
        let status = status.or(exit_code.map(Status::of_exit_code));
        (
            Self { status, exit_code, file_before, file_after },
            before.into_iter().chain(after).collect(),
        )
    }

    fn or(self, other: Self) -> Self {
        // An exit code belongs to its status: a command that is still running has none.
        let ended = if self.status.is_some() { self } else { other };
        Self {
            file_before: self.file_before.or(other.file_before),
            file_after: self.file_after.or(other.file_after),
            ..ended
        }
    }
}

impl FileContent {
    pub fn new(text: Redacted) -> Self {
        Self { hash: Self::hash_of(&text), text }
    }

    pub fn hash_of(text: &str) -> i64 {
        xxh3_64(text.as_bytes()).cast_signed()
    }
}

impl Origin {
    pub fn is_received(self) -> bool {
        matches!(self, Self::Machine(_))
    }
}

/// 32 bits are enough: keys are compared within one session, or together with digests.
pub fn key_of(id: &str) -> i64 {
    i64::from(xxh3_64(id.as_bytes()) as i32)
}
