//! Muse Code: an event log for each session, `YYYY/MM/DD/<id>/session.jsonl`, which also carries the
//! streams of its subagents' tasks.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::event_log::EventLog;
use crate::formats::json::{self, Field, Text};
use crate::formats::paths::folder_name;
use crate::formats::subagents::subagent_details;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, TitleRank};

const LOG: &str = "session.jsonl";
/// How far into a log its workspace is looked for.
const HEAD_BYTES: u64 = 256 << 10;

pub(super) static MUSE: Layout = Layout {
    resume: Some("muse resume {id}"),
    delete: Removal::Folder,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_MUSE_ROOTS"],
            usual: &["<xdg-data>/muse/sessions"],
            files: &["*/*/*/*/session.jsonl", "*/*/*/*/subagent/*/session.jsonl"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Record<'a> {
    stream: Field<'a, Stream<'a>>,
    recorded_at: Field<'a>,
    payload_type: Text<'a>,
    payload: Field<'a, Payload<'a>>,
    /// A retained frame holds whole records, each as a string.
    children: Field<'a, RetainedRecord<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Stream<'a> {
    id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RetainedRecord<'a> {
    record_json: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Payload<'a> {
    kind: Text<'a>,
    event: Field<'a, RunEvent<'a>>,
    record: Field<'a, SessionInfo<'a>>,
    new_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct SessionInfo<'a> {
    workspace_root: Text<'a>,
    cwd: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RunEvent<'a> {
    kind: Text<'a>,
    prompt: Text<'a>,
    text: Text<'a>,
    tool_calls: Field<'a, Call<'a>>,
    results: Field<'a, ToolResult<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Call<'a> {
    call_id: Text<'a>,
    name: Text<'a>,
    args: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolResult<'a> {
    tool_call_id: Text<'a>,
    text: Text<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut initial_details = subagent_details(source, 2, "subagent");
    if initial_details.parent.is_some() {
        initial_details.cwd =
            source.ancestors().nth(3).and_then(|parent| workspace_of(&parent.join(LOG)));
    }
    Muse::read(source, &folder_name(source, 1), initial_details, reading)
}

fn workspace_of(log: &Path) -> Option<String> {
    let head = log.is_file().then(|| File::open(log))?.ok()?.take(HEAD_BYTES);
    BufReader::new(head).lines().map_while(Result::ok).find_map(|line| {
        let mut workspace = None;
        serde_json::from_str::<Record>(&line).ok()?.visit(|record| {
            workspace = workspace.take().or_else(|| record.workspace().map(str::to_owned));
        });
        workspace
    })
}

struct Muse;

impl EventLog for Muse {
    type Event<'a> = Record<'a>;

    fn write(line: &Record, chat: &mut Chat, reading: &mut Reading) {
        if let Some(damage) = line.visit(|record| record.write(chat, reading)) {
            reading.skip(format_args!("a retained record: {}", json::cause(&damage)));
        }
    }
}

impl Record<'_> {
    /// Visits this record and those embedded in it. Returns the error if one could not be parsed.
    fn visit(&self, mut visitor: impl FnMut(&Record)) -> Option<serde_json::Error> {
        visitor(self);
        let mut damage = None;
        for json in self.children.objects().filter_map(|child| child.record_json.given()) {
            match serde_json::from_str(&json::repair(json.as_bytes())) {
                Ok(record) => visitor(&record),
                Err(error) => damage = Some(error),
            }
        }
        damage
    }

    fn workspace(&self) -> Option<&str> {
        let info = self.payload.object()?.record.object()?;
        match &*self.payload_type {
            "runtime.session.metadata" => info.workspace_root.given(),
            "runtime.session.route_facts" => info.cwd.given(),
            _ => None,
        }
    }

    fn write(&self, chat: &mut Chat, reading: &mut Reading) {
        let is_own = self.stream.object().is_some_and(|stream| &*stream.id == chat.id());
        let Some(payload) = self.payload.object().filter(|_| is_own) else { return };
        let mut turn = chat.at(self.recorded_at.time(reading.environment), reading);
        match (&*self.payload_type, payload.event.object()) {
            ("runtime.session", Some(event)) if &*payload.kind == "run" => event.write(&mut turn),
            ("session.name.changed", _) => {
                turn.details().offer_title(TitleRank::Given, &payload.new_name);
            }
            _ => turn.details().offer_cwd(self.workspace().unwrap_or_default()),
        }
    }
}

impl RunEvent<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        match &*self.kind {
            "started" => turn.say(Role::User, &self.prompt),
            "reasoning_summary_committed" => turn.say(Role::Reasoning, &self.text),
            "assistant_message_committed" => turn.say(Role::Assistant, &self.text),
            "assistant_tool_calls_committed" => {
                for call in self.tool_calls.objects() {
                    turn.call(&call.call_id, &call.name, &call.args);
                }
            }
            "tool_result_batch_committed" => {
                for result in self.results.objects() {
                    turn.result(&result.tool_call_id, call_result(&result.text));
                }
            }
            kind if kind.ends_with("delta") => {}
            _ => [&self.prompt, &self.text]
                .into_iter()
                .for_each(|text| turn.say(Role::Context, text)),
        }
    }
}

/// A command's result is JSON with an `exit_code`. Other JSON, such as a file that was read, is
/// left as it is.
fn call_result(text: &str) -> CallResult {
    match serde_json::from_str::<Value>(text) {
        Ok(result) if result.get("exit_code").is_some() => CallResult::value(&result),
        _ => CallResult::text(text),
    }
}
