//! Reasonix. 0.x and 2.x write OpenAI's messages as JSON Lines, with the details in a side file. For
//! 1.x, see [`frames`].

mod frames;

use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::openai::{self, ChatMessage};
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, Scan, Store, TitleRank};

/// The logs that lie beside a transcript, as `<id>.<kind>.jsonl`.
const SIDE_LOGS: [&str; 7] =
    ["adjudication", "conflicts", "events", "execution", "guardian", "turns", "wire"];

pub(super) static REASONIX: Layout = Layout {
    companions: &["{stem}.jsonl.meta", "{stem}.meta.json", frames::HEADER],
    refine: without_side_logs,
    resume: Some("reasonix --resume {id}"),
    delete: Removal::FolderIfNamed(&[frames::EVENTS]),
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_REASONIX_ROOT", "REASONIX_STATE_HOME", "REASONIX_HOME"],
            usual: &["~/.reasonix", "<config>/reasonix"],
            files: &[
                "projects/*/sessions/*.jsonl",
                "sessions/*.jsonl",
                "archive/*.jsonl",
                "projects/*/sessions-v4/*/events.frames",
                "sessions-v4/*/events.frames",
                "desktop-sessions-v5/by-id/*/events.frames",
            ],
        }],
        read,
    )
};

fn without_side_logs(_: &Store, mut scan: Scan) -> Scan {
    scan.sources.retain(|source| {
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        let is_side_log = stem.rsplit_once('.').is_some_and(|(_, kind)| SIDE_LOGS.contains(&kind));
        !is_side_log && !stem.starts_with("subagent-")
    });
    scan
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if source.ends_with(frames::EVENTS) {
        return frames::read(source, reading);
    }
    let mut chat = Chat::new(&stem(source));
    for extension in ["meta.json", "jsonl.meta"] {
        describe(&mut chat, &source.with_extension(extension), reading)?;
    }
    jsonl::read(source, &mut Transcript { chat, time: None, active: true }, reading)
}

/// The fields of every generation's side files together.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Meta<'a> {
    #[serde(alias = "workspace", alias = "cwd")]
    workspace_root: Text<'a>,
    #[serde(alias = "createdAt")]
    created_at: Field<'a>,
    updated_at: Field<'a>,
    summary: Text<'a>,
    name: Text<'a>,
    topic_title: Text<'a>,
    custom_title: Text<'a>,
}

/// Adds what a side file says, if there is one.
fn describe(chat: &mut Chat, side_file: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_companion(side_file)?;
    let meta: Meta = serde_json::from_str(&text).unwrap_or_default();
    let environment = reading.environment;
    let details = chat.details(reading);
    details.cwd = meta.workspace_root.owned().or(details.cwd.take());
    details.started = meta.created_at.time(environment).or(details.started);
    details.updated = meta.updated_at.time(environment).or(details.updated);
    for title in [&meta.summary, &meta.name, &meta.topic_title] {
        details.offer_title(TitleRank::Generated, title);
    }
    details.offer_title(TitleRank::Given, &meta.custom_title);
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ExtraFields<'a> {
    #[serde(rename = "createdAt")]
    created_at: Field<'a>,
    /// The text before Reasonix added to it or cut it.
    raw_content: Text<'a>,
    origin: Text<'a>,
    host_authored: Flag,
    local_only: Flag,
    tool_run_state: Text<'a>,
    tool_execution: Field<'a, Execution>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Execution {
    exit_code: Integer,
}

struct Transcript {
    chat: Chat,
    /// For a message without a time of its own.
    time: Option<Timestamp>,
    active: bool,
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
        let text = message.content.text();
        let mut turn =
            self.chat.at(extra.created_at.time(reading.environment).or(self.time), reading);
        turn.active = self.active;
        let is_from_host = extra.host_authored.0 || &*extra.origin == "host";
        if is_from_host {
            let cwd = &mut turn.details().cwd;
            *cwd = cwd.take().or_else(|| workspace(&text));
        }
        if &*message.role == "system" {
            turn.system(&text);
        } else if is_from_host || extra.local_only.0 {
            turn.say(Role::Context, &text);
        } else if &*message.role == "tool" {
            let state = &*extra.tool_run_state;
            let result = CallResult::text(extra.raw_content.given().unwrap_or(&text))
                .exit_code(extra.tool_execution.object().and_then(|it| it.exit_code.get()))
                .failed((state == "failed").then_some(true))
                .completed(state == "completed")
                .refused(state == "not_started" && text.starts_with("blocked"));
            turn.result(&message.tool_call_id, result);
        } else {
            message.write_as(&mut turn, extra.raw_content.given().unwrap_or(&text), None);
            if &*message.role == "user" && !extra.raw_content.is_empty() {
                turn.expansion(&text, &extra.raw_content);
            }
        }
        Ok(())
    }
}

/// The 1.x CLI records its working folder only in the context that it sends to the model.
fn workspace(context: &str) -> Option<String> {
    let (_, quoted) = context.split_once("Current workspace: ")?;
    serde_json::Deserializer::from_str(quoted).into_iter().next()?.ok()
}
