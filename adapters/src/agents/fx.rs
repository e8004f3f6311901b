//! fx: a folder for each session, with its details and a log of events.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::Chat;
use crate::formats::event_log::EventLog;
use crate::formats::json::{Field, Text, side_file};
use crate::formats::paths::folder_name;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, Kind, ReadError, Reading, Role, TitleRank};

const SESSION: &str = "session.json";
/// Where older releases kept the title.
const DISPLAY: &str = "display.json";
const KNOWN_EVENTS: [&str; 8] = [
    "assistant",
    "context_checkpoint",
    "interrupted",
    "steering",
    "tool_call",
    "tool_result",
    "turn_completed",
    "user",
];

pub(super) static FX: Layout = Layout {
    companions: &[SESSION, DISPLAY],
    resume: Some("fx resume --id {id}"),
    delete: Removal::Folder,
    ..Layout::new(
        &[StoreLocation { variables: &[], usual: &["~/.fx/sessions"], files: &["*/events.jsonl"] }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Session<'a> {
    title: Text<'a>,
    workspace_root: Text<'a>,
    origin_workspace_root: Text<'a>,
    created_at_ms: Field<'a>,
    updated_at_ms: Field<'a>,
    subagent_child: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    timestamp_ms: Field<'a>,
    /// An object with one key, which is the event's kind.
    event: Field<'a, BTreeMap<String, Field<'a, Payload<'a>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Payload<'a> {
    text: Text<'a>,
    partial_text: Text<'a>,
    summary: Text<'a>,
    call_id: Text<'a>,
    tool_name: Text<'a>,
    arguments_json: Value,
    preview: Text<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let documents = [SESSION, DISPLAY].map(|name| side_file(source, name));
    let [session, display]: [Session; 2] =
        documents.each_ref().map(|document| serde_json::from_str(document).unwrap_or_default());
    let mut initial_details = Details {
        cwd: session.workspace_root.owned().or_else(|| session.origin_workspace_root.owned()),
        kind: session.subagent_child.is_set().then_some(Kind::Subagent),
        started: session.created_at_ms.time(reading.environment),
        updated: session.updated_at_ms.time(reading.environment),
        ..Details::default()
    };
    initial_details.offer_title(TitleRank::Given, session.title.given().unwrap_or(&display.title));
    Fx::read(source, &folder_name(source, 1), initial_details, reading)
}

struct Fx;

impl EventLog for Fx {
    type Event<'a> = Line<'a>;

    fn unknown_type<'e>(line: &'e Line) -> Option<&'e str> {
        let mut kinds = line.event.objects().flatten().map(|(kind, _)| kind.as_str());
        kinds.find(|kind| !KNOWN_EVENTS.contains(kind))
    }

    fn write(line: &Line, chat: &mut Chat, reading: &mut Reading) {
        let mut turn = chat.at(line.timestamp_ms.time(reading.environment), reading);
        for (kind, event) in line.event.objects().flatten() {
            let Some(event) = event.object() else { continue };
            match kind.as_str() {
                "user" | "steering" => turn.say(Role::User, &event.text),
                "assistant" => turn.say(Role::Assistant, &event.text),
                "interrupted" => turn.say(Role::Assistant, &event.partial_text),
                "context_checkpoint" => turn.say(Role::Summary, &event.summary),
                "tool_call" => turn.call(&event.call_id, &event.tool_name, &event.arguments_json),
                "tool_result" => turn.result(&event.call_id, CallResult::text(&event.preview)),
                _ => {}
            }
        }
    }
}
