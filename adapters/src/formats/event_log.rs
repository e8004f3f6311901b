//! An append-only JSON Lines file that holds one session, each record of which stands by itself.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::path::Path;

use serde::Deserialize;

use super::chat::Chat;
use super::jsonl::{self, Format};
use crate::{Details, Kind, Parent, ReadError, Reading, Relation};

pub(crate) trait EventLog: Sized {
    type Event<'a>: Deserialize<'a>;

    fn write(event: &Self::Event<'_>, chat: &mut Chat, reading: &mut Reading);

    /// Goes on from where the last reading stopped. `known` is what the path and side files tell.
    fn read(path: &Path, id: &str, known: Details, reading: &mut Reading) -> Result<(), ReadError> {
        let mut log = Log::<Self> { chat: Chat::new(id), known: Some(known), events: PhantomData };
        jsonl::read(path, &mut log, reading)?;
        log.introduce(reading);
        Ok(())
    }
}

struct Log<Events> {
    chat: Chat,
    /// Held back until a bookmark has had its chance to replace `chat`.
    known: Option<Details>,
    events: PhantomData<Events>,
}

impl<Events> Log<Events> {
    fn introduce(&mut self, reading: &mut Reading) {
        if let Some(known) = self.known.take() {
            *self.chat.details(reading) = known;
        }
    }
}

impl<Events: EventLog> Format for Log<Events> {
    type Record<'a> = Events::Event<'a>;
    type State = Chat;

    fn take(&mut self, event: Self::Record<'_>, reading: &mut Reading) -> serde_json::Result<()> {
        self.introduce(reading);
        Events::write(&event, &mut self.chat, reading);
        Ok(())
    }

    fn state(&self) -> Option<&Chat> {
        self.chat.has_begun().then_some(&self.chat)
    }

    fn restore(&mut self, chat: Chat) {
        self.chat = chat;
    }
}

/// The name of the folder that lies `levels` above a file.
pub(crate) fn folder_name(file: &Path, levels: usize) -> Cow<'_, str> {
    file.ancestors().nth(levels).and_then(Path::file_name).unwrap_or_default().to_string_lossy()
}

/// What the path tells if it is `<parent>/<subagents>/..`, with `subagents` lying `levels` above.
pub(crate) fn lineage(file: &Path, levels: usize, subagents: &str) -> Details {
    let parent = (folder_name(file, levels) == subagents).then(|| Parent {
        id: folder_name(file, levels + 1).into_owned(),
        relation: Relation::Subagent,
    });
    Details { kind: parent.is_some().then_some(Kind::Subagent), parent, ..Details::default() }
}
