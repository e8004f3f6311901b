//! Ante: a folder for each session, with a log of its protocol's events or else a snapshot of the
//! dialog.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::event_log::EventLog;
use crate::formats::json::{self, Field, Integer, Text, side_file};
use crate::formats::lazy_session::update;
use crate::formats::openai;
use crate::formats::paths::folder_name;
use crate::formats::subagents::subagent_details;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, Environment, Parent, ReadError, Reading, Relation, Role};

const EVENTS: &str = "events.jsonl";
const DIALOG: &str = "dialog.json";
const META: &str = "meta.json";
/// Those that are read, and those that only repeat them or hold no words.
const KNOWN_EVENTS: [&str; 23] = [
    "AgentMessage",
    "CompactEnd",
    "CompactStart",
    "ContextReport",
    "Error",
    "ExtensionRefreshed",
    "Info",
    "MessageDelta",
    "SessionEnd",
    "SessionStart",
    "SessionUpdated",
    "ShellOutput",
    "Thinking",
    "ThinkingDelta",
    "ToolEnd",
    "ToolStart",
    "ToolUpdate",
    "TurnEnd",
    "TurnPause",
    "TurnResume",
    "TurnStart",
    "UsageUpdate",
    "UserInput",
];

pub(super) static ANTE: Layout = Layout {
    companions: &[META],
    refine: |_, scan| scan.preferring(EVENTS, DIALOG),
    resume: Some("ante --resume {id}"),
    delete: Removal::Folder,
    ..Layout::new(
        &[StoreLocation {
            variables: &["ANTE_HOME/sessions"],
            usual: &["~/.ante/sessions"],
            files: &[
                "*/events.jsonl",
                "*/dialog.json",
                "*/subagents/*/events.jsonl",
                "*/subagents/*/dialog.json",
            ],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Meta<'a> {
    dir: Text<'a>,
    cwd: Text<'a>,
    model: Text<'a>,
    started_time: Field<'a>,
    last_active_time: Field<'a>,
    forked_from: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    timestamp: Field<'a>,
    /// An object with one key, which is the event's kind.
    event: Field<'a, BTreeMap<String, Field<'a, Payload<'a>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Payload<'a> {
    cwd: Text<'a>,
    model: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    args: Value,
    tool_use_id: Text<'a>,
    status: Text<'a>,
    result_json: Value,
    command: Text<'a>,
    stdout: Text<'a>,
    stderr: Text<'a>,
    exit_code: Integer,
    summary: Text<'a>,
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Dialog<'a> {
    messages: Field<'a, RawMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    content: Field<'a, Content<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound = "'de: 'a")]
struct Content<'a> {
    text: Text<'a>,
    parts: Field<'a, Content<'a>>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let (id, initial_details) = (folder_name(source, 1), details(source, reading.environment));
    if source.ends_with(EVENTS) {
        return Ante::read(source, &id, initial_details, reading);
    }
    let document = json::read_document(source)?;
    let dialog: Dialog = serde_json::from_str(&document)?;
    let mut chat = Chat::new(&id);
    let mut turn = chat.at(None, reading);
    *turn.details() = initial_details;
    for message in dialog.messages.objects() {
        let role = match &*message.role {
            "user" => Role::User,
            "model" => Role::Assistant,
            _ => Role::Context,
        };
        for content in message.content.objects() {
            turn.say(role, &content.text);
            content.parts.objects().for_each(|part| turn.say(role, &part.text));
        }
    }
    Ok(())
}

fn details(source: &Path, environment: &Environment) -> Details {
    let meta = side_file(source, META);
    let meta: Meta = serde_json::from_str(&meta).unwrap_or_default();
    let Details { kind, parent, .. } = subagent_details(source, 2, "subagents");
    let original = meta.forked_from.owned().map(|id| Parent { id, relation: Relation::Fork });
    Details {
        cwd: meta.dir.owned().or_else(|| meta.cwd.owned()),
        model: meta.model.owned(),
        kind,
        parent: parent.or(original),
        started: meta.started_time.time(environment),
        updated: meta.last_active_time.time(environment),
        ..Details::default()
    }
}

struct Ante;

impl EventLog for Ante {
    type Event<'a> = Line<'a>;

    fn unknown_type<'e>(line: &'e Line) -> Option<&'e str> {
        let mut kinds = line.event.objects().flatten().map(|(kind, _)| kind.as_str());
        kinds.find(|kind| !KNOWN_EVENTS.contains(kind))
    }

    fn write(line: &Line, chat: &mut Chat, reading: &mut Reading) {
        let mut turn = chat.at(line.timestamp.time(reading.environment), reading);
        for (kind, event) in line.event.objects().flatten() {
            match (kind.as_str(), event) {
                ("UserInput", Field::Text(text)) => turn.say(Role::User, text),
                ("AgentMessage", Field::Text(text)) => turn.say(Role::Assistant, text),
                ("Thinking", Field::Text(text)) => turn.say(Role::Reasoning, text),
                ("Error" | "Info", Field::Text(text)) => turn.say(Role::Context, text),
                (kind, Field::Object(payload)) => payload.write(kind, &mut turn),
                _ => {}
            }
        }
    }
}

impl Payload<'_> {
    fn write(&self, kind: &str, turn: &mut TurnWriter) {
        match kind {
            "SessionStart" => {
                turn.details().offer_cwd(&self.cwd);
                update(&mut turn.details().model, &self.model);
            }
            "ToolStart" => turn.call(&self.id, &self.name, &self.args),
            "ToolEnd" => {
                let result = self.result_json.get("Completed").unwrap_or(&self.result_json);
                let result = CallResult::value(result)
                    .failed(matches!(&*self.status, "Cancelled" | "Failed").then_some(true))
                    .completed(matches!(&*self.status, "Completed" | "Success"));
                turn.result(&self.tool_use_id, result.refused(&*self.status == "Denied"));
            }
            "ShellOutput" => {
                let output = [self.stdout.trim_end(), self.stderr.trim_end()].join("\n");
                turn.command(&self.command, output.trim_matches('\n'), self.exit_code.get());
            }
            "UsageUpdate" => {
                let counts =
                    ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"];
                turn.add_tokens(openai::usage(
                    counts.map(|name| self.usage[name].as_u64().unwrap_or(0)),
                ));
            }
            "CompactEnd" => turn.say(Role::Summary, &self.summary),
            _ => {}
        }
    }
}
