//! Zencoder: a header and then messages in typed parts. The header holds the time of the last
//! change, so the file is read whole.

use std::path::Path;

use serde::Deserialize;

use crate::formats::ai_sdk::{Parts, speaker};
use crate::formats::chat::Chat;
use crate::formats::json::{Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::formats::raw_json::Raw;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Parent, ReadError, Reading, Relation};

pub(super) static ZENCODER: Layout = Layout {
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation { variables: &[], usual: &["~/.zencoder/sessions"], files: &["*.jsonl"] }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Line<'a> {
    id: Text<'a>,
    parent_id: Text<'a>,
    creation_reason: Text<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
    role: Text<'a>,
    content: Parts<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let chat = Chat::new(&stem(source));
    jsonl::read(source, &mut Transcript(chat), reading)
}

struct Transcript(Chat);

impl Format for Transcript {
    type Record<'a> = Raw<'a, Line<'a>>;
    type State = ();

    fn take(
        &mut self,
        Raw { record: line, json }: Raw<Line>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let (chat, environment) = (&mut self.0, reading.environment);
        let time = line.created_at.time(environment);
        if let Some(role) = speaker(&line.role) {
            line.content.write(&mut chat.at(time, reading), role, str::trim);
        } else if &*line.role == "system" {
            chat.details(reading).offer_cwd(cwd_in(line.content.string()).unwrap_or_default());
        } else if line.role.is_empty() && !line.id.is_empty() && !chat.has_begun() {
            *chat = Chat::new(&line.id);
            let details = chat.details(reading);
            details.parent = line.predecessor();
            details.started = time;
            details.updated = line.updated_at.time(environment);
        } else if matches!(&*line.role, "finish" | "permission") {
            chat.at(time, reading).keep_json(&line.role, json);
        } else {
            chat.at(time, reading).keep_unknown_json(&line.role, json);
        }
        Ok(())
    }
}

impl Line<'_> {
    fn predecessor(&self) -> Option<Parent> {
        let id = self.parent_id.owned().filter(|_| &*self.creation_reason != "newChat")?;
        Some(Parent { id, relation: Relation::Continuation })
    }
}

fn cwd_in(instructions: &str) -> Option<&str> {
    Some(instructions.split_once("Working directory: ")?.1.lines().next()?.trim())
}
