//! An append-only JSON Lines file with one session, in which each record can be read without the
//! others.

use std::marker::PhantomData;
use std::path::Path;

use serde::Deserialize;

use super::chat::Chat;
use super::jsonl::{self, Format};
use crate::{Details, ReadError, Reading};

pub(crate) trait EventLog: Sized {
    type Event<'a>: Deserialize<'a>;

    fn write(event: &Self::Event<'_>, chat: &mut Chat, reading: &mut Reading);

    /// The event's type, if `write` does not know it. Its words are then kept as context.
    fn unknown_type<'e>(_event: &'e Self::Event<'_>) -> Option<&'e str> {
        None
    }

    /// Reads the file, continuing from the bookmark if there is one. `initial_details` are those
    /// that come from the path and side files.
    fn read(
        path: &Path,
        id: &str,
        initial_details: Details,
        reading: &mut Reading,
    ) -> Result<(), ReadError> {
        let mut log = Log::<Self> {
            chat: Chat::new(id),
            initial_details: Some(initial_details),
            events: PhantomData,
        };
        jsonl::read(path, &mut log, reading)?;
        log.apply_initial_details(reading);
        Ok(())
    }
}

struct Log<Events> {
    chat: Chat,
    /// Applied only once reading has begun, because restoring a bookmark replaces `chat`.
    initial_details: Option<Details>,
    events: PhantomData<Events>,
}

impl<Events> Log<Events> {
    fn apply_initial_details(&mut self, reading: &mut Reading) {
        if let Some(initial_details) = self.initial_details.take() {
            *self.chat.details(reading) = initial_details;
        }
    }
}

impl<Events: EventLog> Format for Log<Events> {
    type Record<'a> = (Events::Event<'a>, &'a str);
    type State = Chat;

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(
        &mut self,
        (event, json): Self::Record<'_>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        self.apply_initial_details(reading);
        Events::write(&event, &mut self.chat, reading);
        if let Some(kind) = Events::unknown_type(&event) {
            self.chat.at(None, reading).unknown(kind, &serde_json::from_str(json)?);
        }
        Ok(())
    }

    fn state(&self) -> Option<&Chat> {
        self.chat.has_begun().then_some(&self.chat)
    }

    fn restore(&mut self, chat: Chat) {
        self.chat = chat;
    }
}
