//! PicoClaw keeps each chat as OpenAI's messages in JSON Lines, with its details in a side file.

use std::path::Path;

use serde::Deserialize;

use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session;
use crate::formats::openai::{self, ChatMessage};
use crate::formats::paths::stem;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, dated_id};

pub(super) static PICOCLAW: Layout = Layout {
    companions: &["{stem}.meta.json"],
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["PICOCLAW_HOME/workspace"],
            usual: &["~/.picoclaw/workspace"],
            files: &["sessions/*.jsonl"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Meta<'a> {
    key: Text<'a>,
    summary: Text<'a>,
    skip: Integer,
    created_at: Field<'a>,
    updated_at: Field<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_companion(&source.with_extension("meta.json"))?;
    // A damaged side file is an error: without its key and start time, the session's id would
    // change.
    let meta: Meta = if text.is_empty() { Meta::default() } else { serde_json::from_str(&text)? };
    let stem = stem(source);
    let [started, updated] =
        [&meta.created_at, &meta.updated_at].map(|it| it.time(reading.environment));
    let mut chat = Chat::new(&dated_id(meta.key.given().unwrap_or(&stem), started));
    let details = chat.details(reading);
    details.cwd =
        source.ancestors().nth(2).map(|workspace| workspace.to_string_lossy().into_owned());
    (details.started, details.updated) = (started, updated);
    chat.at(None, reading).say(Role::Summary, &meta.summary);
    jsonl::read(source, &mut Transcript { chat, summarised: meta.skip.or_zero() }, reading)
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ExtraFields<'a> {
    created_at: Field<'a>,
    model_name: Text<'a>,
}

struct Transcript {
    chat: Chat,
    /// How many of the next messages the model no longer sees.
    summarised: u64,
}

impl Format for Transcript {
    type Record<'a> = (ChatMessage<'a>, ExtraFields<'a>);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        openai::with_extra_fields(json)
    }

    fn take(
        &mut self,
        (message, extra): Self::Record<'_>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let mut turn = self.chat.at(extra.created_at.time(reading.environment), reading);
        turn.active = self.summarised == 0;
        self.summarised = self.summarised.saturating_sub(1);
        lazy_session::update(&mut turn.details().model, &extra.model_name);
        message.write(&mut turn, |text| text);
        Ok(())
    }
}
