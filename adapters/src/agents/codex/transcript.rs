//! Hands a thread's messages to the reading, each with the time of its record.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::formats::lazy_session::LazySession;
use crate::{Message, Outcome, Reading};

const MAX_HELD: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    pub session: LazySession,
    /// The time of the record being read.
    #[serde(skip)]
    pub time: Option<Timestamp>,
    /// Context that waits for the next message. Not saved, because bookmarks must hold no text.
    #[serde(skip)]
    held: Vec<Message>,
}

impl Transcript {
    pub(super) fn push(&mut self, message: Message, reading: &mut Reading) {
        self.release(reading);
        self.session.push(message.at(self.time), reading);
    }

    /// Adds what Codex injected. That alone does not make a session, as it is there even if the user
    /// left without a word.
    pub(super) fn inject(&mut self, text: &str, reading: &mut Reading) {
        self.hold(text, reading);
        if self.session.has_begun() && !text.trim().is_empty() {
            self.release(reading);
        }
    }

    /// Adds context, unless it is [withdrawn](Self::withdraw) before the next message.
    pub(super) fn hold(&mut self, text: &str, reading: &mut Reading) {
        if self.held.len() >= MAX_HELD {
            self.release(reading);
        }
        if !text.trim().is_empty() {
            self.held.push(Message::context(text.trim()).at(self.time));
        }
    }

    pub(super) fn withdraw(&mut self, text: &str) {
        let letters = |text| str::split_whitespace(text).flat_map(str::bytes);
        if let Some(position) = self.held.iter().position(|it| letters(&it.text).eq(letters(text)))
        {
            self.held.remove(position);
        }
    }

    pub(super) fn end_call(
        &mut self,
        id: &str,
        outcome: impl Into<Outcome>,
        reading: &mut Reading,
    ) {
        if self.session.has_begun() {
            reading.end_call(&self.session.id, id, outcome.into());
        }
    }

    /// Whether a later reading could go on from here without losing text.
    pub(super) fn is_settled(&self) -> bool {
        self.session.has_begun() && self.held.is_empty()
    }

    pub(super) fn finish(&mut self, reading: &mut Reading) {
        if self.session.has_begun() {
            self.release(reading);
        }
    }

    fn release(&mut self, reading: &mut Reading) {
        self.held.drain(..).for_each(|message| self.session.push(message, reading));
    }
}
