//! What the index knows of a document and of a session, besides their words.

use deja_adapters::Role;
use serde::{Deserialize, Serialize};

use crate::model::SessionNumber;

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

    /// Output and context are three quarters of all text. For them the index has pairs of
    /// neighbouring words in place of positions.
    pub fn has_positions(self) -> bool {
        !matches!(self, Self::Message(Role::Tool | Role::Context))
    }
}

/// A document's session, position and kind, packed into a number that sorts in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DocumentKey(u64);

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
        Self::from_parts(session, position, kind)
    }

    pub(super) fn from_parts(session: SessionNumber, position: u32, tag: u8) -> Self {
        Self(u64::from(session.0) << 32 | u64::from(position << 5) | u64::from(tag))
    }

    /// Its kind, and whether it is a copy.
    pub(super) fn tag(self) -> u8 {
        self.0 as u8 & 0x1f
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
        Self::kind_of(self.tag())
    }

    pub(super) fn kind_of(tag: u8) -> DocumentKind {
        match tag & 0xf {
            Self::TITLE => DocumentKind::Title,
            code => Role::from_repr(code).map_or(DocumentKind::Echo, DocumentKind::Message),
        }
    }
}

/// What ranking knows of a session.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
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
}

/// Lengths up to this are stored exactly.
const EXACT_LENGTHS: u32 = 24;

/// A document's length in tokens, in one byte: a float with three bits of mantissa, as in Lucene.
pub(super) fn length_to_byte(tokens: u32) -> u8 {
    let Some(rest @ 8..) = tokens.checked_sub(EXACT_LENGTHS) else { return tokens as u8 };
    let shift = rest.ilog2() - 3;
    u8::try_from(EXACT_LENGTHS + shift * 8 + (rest >> shift)).unwrap_or(u8::MAX)
}

pub(super) fn length_from_byte(byte: u8) -> u32 {
    match u32::from(byte).checked_sub(EXACT_LENGTHS) {
        Some(code @ 8..) => EXACT_LENGTHS + ((8 + code % 8) << (code / 8 - 1)),
        _ => byte.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_length_is_at_most_an_eighth_too_short() {
        for tokens in (0..5000).chain([1 << 20, 1 << 30]) {
            let stored = length_from_byte(length_to_byte(tokens));
            assert!((tokens - tokens / 8..=tokens).contains(&stored), "{tokens} became {stored}");
        }
    }
}
