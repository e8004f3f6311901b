//! OpenHands keeps a folder for each conversation: its state, and one file for each event.

mod stats;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use self::stats::Stats;
use crate::formats::anthropic::Content;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::openai::ChatMessage;
use crate::formats::tools::CallResult;
use crate::formats::{records, tool_call};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Message, ReadError, Reading, Role};

const EVENTS: &str = "events";
/// The exit code of a command that has not ended.
const STILL_RUNNING: i32 = -1;

/// The kinds of events that hold settings, statistics, repeats or the system prompt.
const BOOKKEEPING: [&str; 9] = [
    "CondensationRequest",
    "CondensationSummaryEvent",
    "ConversationStateUpdateEvent",
    "InterruptEvent",
    "LLMCompletionLogEvent",
    "PauseEvent",
    "StreamingDeltaEvent",
    "SystemPromptEvent",
    "TokenEvent",
];
/// Those whose words are context.
const NOTICES: [&str; 4] =
    ["ACPToolCallEvent", "ConversationErrorEvent", "HookExecutionEvent", "SecurityAnalysisEvent"];

pub(super) static OPENHANDS: Layout = Layout {
    // Events are only ever added, so the folder's modification time shows every change.
    companions: &[EVENTS],
    resume: Some("openhands --resume {id}"),
    delete: Removal::Folder,
    ..Layout::new(
        &[StoreLocation {
            variables: &["OPENHANDS_CONVERSATIONS_DIR", "OPENHANDS_PERSISTENCE_DIR/conversations"],
            usual: &["~/.openhands/conversations"],
            files: &["*/base_state.json"],
        }],
        read,
    )
};

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let state: State = serde_json::from_str(&json::read_document(source)?)?;
    let mut chat = Chat::new(&state.id);
    let details = chat.details(reading);
    details.cwd = state.workspace.working_dir;
    details.model = state.agent.llm.model;

    let mut texts = Vec::new();
    for (_, path) in numbered_events(&source.with_file_name(EVENTS))? {
        match json::read_document(&path) {
            Err(error) if !error.is_transient() => reading.skip(error),
            text => texts.push(text?),
        }
    }
    let events: Vec<(Event, &String)> =
        texts.iter().filter_map(|text| Some((records::parse(text, reading)?, text))).collect();
    let forgotten = events.iter().flat_map(|(event, _)| event.forgotten_event_ids.items());
    let forgotten: HashSet<&str> = forgotten.filter_map(Field::text).collect();
    let (mut response_times, mut started) = (HashMap::new(), None);
    for (event, json) in &events {
        let time = event.timestamp.time(reading.environment);
        response_times.extend(event.llm_response_id.given().zip(time));
        started = started.or(time);
        let mut turn = chat.at(time, reading);
        turn.active = !forgotten.contains(&*event.id);
        event.write(json, &mut turn);
    }
    let mut turn = chat.at(started, reading);
    state.stats.requests(&response_times).into_iter().for_each(|request| turn.add_request(request));
    Ok(())
}

/// The files named `event-<number>-<id>.json`, in order.
fn numbered_events(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let number = |name: &str| {
        name.strip_prefix("event-")?.strip_suffix(".json")?.split('-').next()?.parse().ok()
    };
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut events = Vec::new();
    for entry in entries {
        let entry = entry?;
        events.extend(entry.file_name().to_str().and_then(number).map(|it| (it, entry.path())));
    }
    events.sort_unstable();
    Ok(events)
}

/// The file also holds settings and secrets, which are not read.
#[derive(Deserialize)]
struct State {
    id: String,
    #[serde(default)]
    workspace: Workspace,
    #[serde(default)]
    agent: Agent,
    #[serde(default)]
    stats: Stats,
}

#[derive(Default, Deserialize)]
struct Workspace {
    working_dir: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    llm: Llm,
}

#[derive(Default, Deserialize)]
struct Llm {
    model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Event<'a> {
    id: Text<'a>,
    kind: Text<'a>,
    source: Text<'a>,
    timestamp: Field<'a>,
    llm_message: Option<ChatMessage<'a>>,
    reasoning_content: Text<'a>,
    /// What the assistant said before a call.
    thought: Content<'a>,
    tool_name: Text<'a>,
    tool_call_id: Text<'a>,
    action: Value,
    observation: Option<Observation<'a>>,
    error: Text<'a>,
    summary: Text<'a>,
    forgotten_event_ids: Field<'a>,
    llm_response_id: Text<'a>,
    /// What skills added to a prompt.
    extended_content: Content<'a>,
    rejection_reason: Text<'a>,
    /// The call as the model made it. An invalid one has no `action`.
    tool_call: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Observation<'a> {
    #[serde(alias = "output")]
    content: Content<'a>,
    exit_code: Integer,
    is_error: Flag,
    prev_exist: Field<'a>,
    old_content: Field<'a>,
    new_content: Field<'a>,
}

impl Event<'_> {
    fn write(&self, json: &str, turn: &mut TurnWriter) {
        let call_id = &self.tool_call_id;
        match (&*self.kind, &self.llm_message, &self.observation) {
            ("MessageEvent", Some(message), _) => {
                match &*self.source {
                    "environment" => turn.say(Role::Context, &message.content.text()),
                    _ => message.write(turn, |text| text),
                }
                turn.say(Role::Context, &self.extended_content.text());
            }
            ("ActionEvent", ..) => self.write_action(turn),
            ("ObservationEvent", ..) if matches!(&*self.tool_name, "finish" | "think") => {}
            ("ObservationEvent", _, Some(observation)) => {
                turn.result(call_id, observation.call_result())
            }
            ("AgentErrorEvent", ..) => {
                turn.result(call_id, CallResult::text(&self.error).failed(Some(true)))
            }
            ("UserRejectObservation", ..) => {
                turn.result(call_id, CallResult::text(&self.rejection_reason).refused(true))
            }
            ("Condensation", ..) => turn.say(Role::Summary, &self.summary),
            (kind, ..) if BOOKKEEPING.contains(&kind) => {}
            (kind, ..) if NOTICES.contains(&kind) => turn.describe(kind, &json::value(json)),
            (kind, ..) => turn.unknown(kind, &json::value(json)),
        }
    }

    fn write_action(&self, turn: &mut TurnWriter) {
        turn.say(Role::Reasoning, &self.reasoning_content);
        turn.say(Role::Assistant, &self.thought.text());
        let mut action =
            if self.action.is_null() { &self.tool_call["arguments"] } else { &self.action }.clone();
        // `kind` is the action's Python class, not an argument.
        action.as_object_mut().and_then(|arguments| arguments.remove("kind"));
        match (&*self.tool_name, action["message"].as_str(), action["thought"].as_str()) {
            ("finish", Some(message), _) => turn.say(Role::Assistant, message),
            ("think", _, Some(thought)) => turn.say(Role::Reasoning, thought),
            // Keys sent to a running program are not a command.
            (tool, ..) if action["is_input"] == true => {
                turn.start(
                    &self.tool_call_id,
                    vec![Message::new(Role::Call, tool_call::describe(tool, &action))],
                );
            }
            (tool, ..) => turn.call(&self.tool_call_id, tool, &action),
        }
    }
}

impl Observation<'_> {
    fn call_result(&self) -> CallResult {
        let created = matches!(self.prev_exist, Field::Bool(false)).then_some("");
        CallResult::text(&self.content.text())
            .exit_code(self.exit_code.get())
            .failed(self.is_error.0.then_some(true))
            .completed(!self.is_error.0)
            .running(self.exit_code.get() == Some(STILL_RUNNING))
            .files(self.old_content.text().or(created), self.new_content.text())
    }
}
