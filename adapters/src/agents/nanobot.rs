//! nanobot keeps each long-running chat as JSON Lines: a header, then OpenAI's messages. Every save
//! replaces the file.

use std::path::Path;

use serde::Deserialize;

use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::openai::{self, ChatMessage};
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Kind, ReadError, Reading, TitleRank, dated_id};

const WORKSPACE: &str = ".workspace";

pub(super) static NANOBOT: Layout = Layout {
    companions: &[WORKSPACE],
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &[],
            usual: &["~/.nanobot"],
            files: &["sessions/*/*.jsonl", "workspace/sessions/*.jsonl", "sessions/*.jsonl"],
        }],
        read,
    )
};

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let named = json::read_companion(&source.with_file_name(WORKSPACE))?;
    let around = source.ancestors().nth(2).filter(|folder| folder.ends_with("workspace"));
    let cwd = Some(named.trim()).filter(|it| !it.is_empty()).or_else(|| around?.to_str());
    let mut chat = Chat::new(&stem(source));
    chat.details(reading).cwd = cwd.map(str::to_owned);
    jsonl::read(source, &mut Transcript(chat), reading)
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Header<'a> {
    #[serde(rename = "_type")]
    kind: Text<'a>,
    /// `<channel>:<chat id>`.
    key: Text<'a>,
    created_at: Field<'a>,
    metadata: Field<'a, Metadata<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metadata<'a> {
    title: Text<'a>,
}

struct Transcript(Chat);

impl Transcript {
    fn begin(&mut self, header: &Header, reading: &mut Reading) {
        let key = header.key.given().unwrap_or(self.0.id());
        let started = header.created_at.time(reading.environment);
        let channel = key.split([':', '_']).next().map(str::to_owned);
        let mut chat = Chat::new(&dated_id(key, started));
        let cwd = self.0.details(reading).cwd.clone();
        let details = chat.details(reading);
        let is_scheduled = matches!(channel.as_deref(), Some("cron" | "heartbeat"));
        details.kind = is_scheduled.then_some(Kind::Automation);
        (details.cwd, details.channel, details.started) = (cwd, channel, started);
        if let Some(metadata) = header.metadata.object() {
            details.offer_title(TitleRank::Given, &metadata.title);
        }
        self.0 = chat;
    }
}

impl Format for Transcript {
    type Record<'a> = (ChatMessage<'a>, Header<'a>);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        openai::with_extra_fields(json)
    }

    fn take(
        &mut self,
        (message, header): Self::Record<'_>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        match &*header.kind {
            "metadata" => self.begin(&header, reading),
            _ => {
                let turn = &mut self.0.at(message.timestamp.time(reading.environment), reading);
                match &*message.role {
                    "tool" => turn.result(
                        &message.tool_call_id,
                        CallResult::by_opening(&message.content.text()),
                    ),
                    _ => message.write(turn, typed_text),
                }
            }
        }
        Ok(())
    }
}

/// The runtime context comes before or after what was typed. Early releases end it with a blank line.
fn typed_text(text: &str) -> &str {
    match text.split_once("[Runtime Context") {
        Some((before, context)) if before.trim().is_empty() => {
            let end =
                context.split_once("[/Runtime Context]").or_else(|| context.split_once("\n\n"));
            end.map_or("", |(_, after)| after.trim_start())
        }
        Some((before, context)) if context.trim_end().ends_with("[/Runtime Context]") => {
            before.trim_end()
        }
        _ => text,
    }
}
