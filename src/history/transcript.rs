//! A session's messages as a front shows them: without context, and a part at a time.

use std::ops::RangeBounds;

use anyhow::Result;
use deja_adapters::Role;

use super::History;
use crate::model::{Message, Session, SessionNumber, reading_order};

#[derive(Clone, Copy)]
pub enum Sequence {
    /// By number, for programs.
    Stored,
    /// With each result under its call, for people.
    Reading,
}

/// The order of a session's messages. Their text is loaded only when it is asked for, so a huge session
/// starts to show at once.
pub struct Outline<'a> {
    history: &'a History,
    session: SessionNumber,
    /// Each message's number, and whether it is context.
    entries: Vec<(u32, bool)>,
    with_context: bool,
}

impl History {
    pub fn outline(&self, session: &Session, sequence: Sequence) -> Result<Outline<'_>> {
        let messages = Vec::from_iter(
            self.archive.readable_messages(session.number)?.into_iter().map(|it| Some(it?.meta)),
        );
        let positions = match sequence {
            Sequence::Stored => (0..messages.len() as u32).collect(),
            Sequence::Reading => reading_order(&messages),
        };
        let entry = |position: u32| {
            (position + 1, messages[position as usize].is_some_and(|it| it.role == Role::Context))
        };
        let entries = positions.into_iter().map(entry).collect();
        Ok(Outline { history: self, session: session.number, entries, with_context: false })
    }
}

impl Outline<'_> {
    pub fn with_context(self, with_context: bool) -> Self {
        Self { with_context, ..self }
    }

    /// Turns context on if the message with this number is context.
    pub fn showing(self, number: Option<u32>) -> Self {
        let is_context = number.is_some_and(|number| self.entries.contains(&(number, true)));
        Self { with_context: self.with_context || is_context, ..self }
    }

    pub fn len(&self) -> usize {
        self.numbers().count()
    }

    /// How many messages are shown before the one with this number.
    pub fn index_of(&self, number: u32) -> usize {
        let before = self.entries.iter().take_while(|entry| entry.0 != number);
        before.filter(|entry| self.with_context || !entry.1).count()
    }

    /// The part may reach past the end.
    pub fn messages(&self, part: impl RangeBounds<usize>) -> impl Iterator<Item = Result<Message>> {
        let numbers = self.numbers().enumerate().filter(move |(index, _)| part.contains(index));
        numbers.filter_map(|(_, number)| {
            self.history.archive.message(self.session, number - 1).transpose()
        })
    }

    fn numbers(&self) -> impl Iterator<Item = u32> {
        self.entries.iter().filter(|entry| self.with_context || !entry.1).map(|entry| entry.0)
    }
}
