//! The fields of the index, and what they hold.

use deja_adapters::Role;
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions,
};

use crate::model::SessionNumber;

pub(super) const TOKENIZER: &str = "deja";

/// The columns' names.
pub(super) const PLACE: &str = "place";
pub(super) const HEAD_COLUMNS: [&str; 7] =
    ["started", "updated", "bytes", "conversation_bytes", "conversation_messages", "job", "family"];

pub(super) struct Fields {
    pub text: Field,
    pub place: Field,
    /// On every document, to remove a session by.
    pub session: Field,
    /// The session again, on its head alone.
    pub head: Field,
    pub head_columns: [Field; HEAD_COLUMNS.len()],
}

pub(super) fn schema() -> (Schema, Fields) {
    let text = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let mut schema = Schema::builder();
    let fields = Fields {
        text: schema.add_text_field("text", TextOptions::default().set_indexing_options(text)),
        place: schema.add_u64_field(PLACE, FAST),
        session: schema.add_u64_field("session", INDEXED),
        head: schema.add_u64_field("head", INDEXED),
        head_columns: HEAD_COLUMNS.map(|name| schema.add_u64_field(name, FAST)),
    };
    (schema.build(), fields)
}

/// What kind of text a document holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DocumentKind {
    Message(Role),
    /// A use of deja itself, or its answer, which only repeats other sessions.
    Echo,
    Title,
}

impl DocumentKind {
    /// Whether it is a title, a prompt or a reply. The rest is the agent's work.
    pub fn is_conversation(self) -> bool {
        matches!(self, Self::Title | Self::Message(Role::User | Role::Assistant))
    }
}

/// A document's session, position and kind. The index has one column for it, so it is packed
/// into a number that sorts in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DocumentKey(pub(super) u64);

impl DocumentKey {
    const ECHO: u8 = 14;
    const TITLE: u8 = 15;
    const COPY: u64 = 1 << 4;

    pub fn new(session: SessionNumber, position: u32, kind: DocumentKind) -> Self {
        let kind = match kind {
            DocumentKind::Message(role) => role as u8,
            DocumentKind::Echo => Self::ECHO,
            DocumentKind::Title => Self::TITLE,
        };
        Self(u64::from(session.0) << 32 | u64::from(position << 5) | u64::from(kind))
    }

    /// The key of a message that an older session has too.
    pub fn as_copy(self) -> Self {
        Self(self.0 | Self::COPY)
    }

    pub fn is_copy(self) -> bool {
        self.0 & Self::COPY != 0
    }

    pub fn session(self) -> SessionNumber {
        SessionNumber((self.0 >> 32) as u32)
    }

    pub fn position(self) -> u32 {
        self.0 as u32 >> 5
    }

    pub fn kind(self) -> DocumentKind {
        match self.0 as u8 & 0xf {
            Self::TITLE => DocumentKind::Title,
            code => Role::from_repr(code).map_or(DocumentKind::Echo, DocumentKind::Message),
        }
    }
}

/// What ranking knows of a session. The session's head document holds it.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionFacts {
    /// Seconds since 1970.
    pub started: i64,
    pub updated: i64,
    /// The size of all its text.
    pub bytes: u64,
    /// The size and number of its prompts and replies.
    pub conversation_bytes: u64,
    pub conversation_messages: u32,
    /// The same for sessions that open with the same prompt; 0 if there is no telling.
    pub job: u32,
    /// Whether a person began it.
    pub is_chat: bool,
    pub is_note: bool,
    /// The same for sessions that are copies of one conversation.
    pub family: Option<SessionNumber>,
}

impl SessionFacts {
    /// Of the heads that lie at their sessions' numbers, those of these sessions.
    pub fn only(heads: &[Option<Self>], sessions: &[SessionNumber]) -> Vec<Option<Self>> {
        let mut kept = vec![None; heads.len()];
        for &session in sessions {
            if let Some(head) = heads.get(session.index()) {
                kept[session.index()] = *head;
            }
        }
        kept
    }

    pub(super) fn to_columns(self) -> [u64; HEAD_COLUMNS.len()] {
        let job =
            u64::from(self.is_note) << 33 | u64::from(self.job) << 1 | u64::from(self.is_chat);
        [
            self.started.cast_unsigned(),
            self.updated.cast_unsigned(),
            self.bytes,
            self.conversation_bytes,
            self.conversation_messages.into(),
            job,
            self.family.unwrap_or_default().0.into(),
        ]
    }

    pub(super) fn from_columns(columns: [u64; HEAD_COLUMNS.len()]) -> Self {
        let [started, updated, bytes, conversation_bytes, conversation_messages, job, family] =
            columns;
        Self {
            started: started.cast_signed(),
            updated: updated.cast_signed(),
            bytes,
            conversation_bytes,
            conversation_messages: conversation_messages as u32,
            job: (job >> 1) as u32,
            is_chat: job & 1 == 1,
            is_note: job >> 33 == 1,
            family: (family > 0).then_some(SessionNumber(family as u32)),
        }
    }
}
