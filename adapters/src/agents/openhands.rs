//! OpenHands keeps a folder for each conversation: its state, and one file for each event.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Add;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::Content;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::openai::{self, ChatMessage};
use crate::formats::tool_call;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, Tokens};

const EVENTS: &str = "events";
/// The exit code of a command that has not ended.
const STILL_RUNNING: i32 = -1;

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
    details.tokens = state.stats.tokens();

    for (_, path) in numbered_events(&source.with_file_name(EVENTS))? {
        let written = json::read_document(&path).and_then(|text| {
            let event: Event = serde_json::from_str(&text)?;
            let time = event.timestamp.time(reading.environment);
            event.write(&mut chat.at(time, reading));
            Ok(())
        });
        match written {
            Err(error) if !error.is_transient() => reading.skip(error),
            written => written?,
        }
    }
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
#[serde(default)]
struct Stats {
    #[serde(alias = "service_to_metrics")]
    usage_to_metrics: HashMap<String, Metrics>,
}

#[derive(Deserialize)]
struct Metrics {
    accumulated_token_usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    prompt_tokens: Integer,
    completion_tokens: Integer,
    cache_read_tokens: Integer,
}

impl Stats {
    fn tokens(&self) -> Option<Tokens> {
        self.usage_to_metrics
            .values()
            .filter_map(|metrics| metrics.accumulated_token_usage.as_ref())
            .map(|it| openai::tokens(it.prompt_tokens, it.completion_tokens, it.cache_read_tokens))
            .reduce(Tokens::add)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Event<'a> {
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
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Observation<'a> {
    #[serde(alias = "output")]
    content: Content<'a>,
    exit_code: Integer,
}

impl Event<'_> {
    fn write(mut self, turn: &mut TurnWriter) {
        match (&*self.kind, &self.llm_message, &self.observation) {
            ("MessageEvent", Some(message), _) if &*self.source != "environment" => {
                message.write(turn, |text| text);
            }
            ("ActionEvent", ..) => self.write_action(turn),
            ("ObservationEvent", _, Some(observation))
                if !matches!(&*self.tool_name, "finish" | "think") =>
            {
                let exit_code = observation.exit_code.get().filter(|&code| code != STILL_RUNNING);
                let call_result =
                    CallResult::text(&observation.content.text()).exit_code(exit_code);
                turn.result(&self.tool_call_id, call_result);
            }
            ("AgentErrorEvent", ..) => {
                turn.result(&self.tool_call_id, CallResult::text(&self.error))
            }
            ("Condensation", ..) => turn.say(Role::Summary, &self.summary),
            _ => {}
        }
    }

    fn write_action(&mut self, turn: &mut TurnWriter) {
        turn.say(Role::Reasoning, &self.reasoning_content);
        turn.say(Role::Assistant, &self.thought.text());
        // `kind` is the action's Python class, not an argument.
        self.action.as_object_mut().and_then(|arguments| arguments.remove("kind"));
        let argument = |name: &str| self.action[name].as_str().unwrap_or_default();
        match &*self.tool_name {
            "finish" => turn.say(Role::Assistant, argument("message")),
            "think" => turn.say(Role::Reasoning, argument("thought")),
            // Keys sent to a running program are not a command.
            tool if self.action["is_input"] == true => {
                turn.say(Role::Call, &tool_call::describe(tool, &self.action));
            }
            tool => turn.call(&self.tool_call_id, tool, &self.action),
        }
    }
}
