//! Codebuff and Freebuff: a folder for each chat, `<project>/chats/<start time>`, whose files are
//! rewritten whole.

use std::path::Path;

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Text, side_file};
use crate::formats::paths::folder_name;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role};

const RUN_STATE: &str = "run-state.json";

pub(super) static CODEBUFF: Layout = Layout {
    companions: &[RUN_STATE],
    delete: Removal::Folder,
    ..Layout::new(
        &[StoreLocation {
            variables: &[],
            usual: &["~/.config/manicode/projects"],
            files: &["*/chats/*/chat-messages.json"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    id: Text<'a>,
    variant: Text<'a>,
    content: Text<'a>,
    timestamp: Field<'a>,
    blocks: Field<'a, Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Block<'a> {
    r#type: Text<'a>,
    content: Text<'a>,
    text_type: Text<'a>,
    tool_call_id: Text<'a>,
    tool_name: Text<'a>,
    input: Value,
    output: Value,
    agent_type: Text<'a>,
    initial_prompt: Text<'a>,
    questions: Field<'a, Question<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Question<'a> {
    question: Text<'a>,
}

/// Any level of `{"sessionState": {"fileContext": {"cwd": …}}}`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RunState<'a> {
    session_state: Field<'a, RunState<'a>>,
    file_context: Field<'a, RunState<'a>>,
    cwd: Text<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let (document, environment) = (json::read_document(source)?, reading.environment);
    let messages: Vec<Field<RawMessage>> = serde_json::from_str(&document)?;
    let (project, name) = (folder_name(source, 3), folder_name(source, 1));
    let started = start_time(&name);
    // A chat's name is unique only within its project.
    let mut chat = Chat::new(&format!("{name}-{project}"));
    let details = chat.details(reading);
    details.cwd = cwd_of(source);
    details.started = started;

    let mut latest = started;
    for message in messages.iter().filter_map(Field::object) {
        let by_clock =
            || next_occurrence(message.timestamp.text()?, latest?, &environment.time_zone());
        latest = message.timestamp.time(environment).or_else(by_clock).or(latest);
        let mut turn = chat.at(latest, reading);
        match &*message.variant {
            "user" => turn.say(Role::User, &message.content),
            "ai" if message.blocks.items().is_empty() => {
                turn.say(Role::Assistant, &message.content)
            }
            "ai" => {
                for (index, block) in message.blocks.objects().enumerate() {
                    block.write(message.id.given().map(|id| format!("{id}/{index}")), &mut turn);
                }
            }
            _ => turn.say(Role::Context, &message.content),
        }
    }
    Ok(())
}

impl Block<'_> {
    fn write(&self, id: Option<String>, turn: &mut TurnWriter) {
        match &*self.r#type {
            "text" if &*self.text_type == "reasoning" => {
                turn.say_growing(id, Role::Reasoning, &self.content)
            }
            "text" | "plan" => turn.say_growing(id, Role::Assistant, &self.content),
            "tool" => {
                turn.call(&self.tool_call_id, &self.tool_name, &self.input);
                turn.result(&self.tool_call_id, CallResult::value(&self.output));
            }
            "agent" => {
                let task = json!({"type": &*self.agent_type, "prompt": &*self.initial_prompt});
                turn.call("", "agent", &task);
                turn.result("", CallResult::text(&self.content));
            }
            "ask-user" => {
                self.questions.objects().for_each(|it| turn.say(Role::Assistant, &it.question));
            }
            "image" | "mode-divider" => {}
            kind => turn.unknown(kind, &self.content.given().into()),
        }
    }
}

fn cwd_of(source: &Path) -> Option<String> {
    let state = side_file(source, RUN_STATE);
    let state: RunState = serde_json::from_str(&state).ok()?;
    state.session_state.object()?.file_context.object()?.cwd.owned()
}

fn start_time(chat_name: &str) -> Option<Timestamp> {
    TimeZone::UTC.to_timestamp(DateTime::strptime("%Y-%m-%dT%H-%M-%S%.fZ", chat_name).ok()?).ok()
}

/// The first moment, from `since` on, at which the local clock shows a time such as `03:04 PM`.
fn next_occurrence(clock: &str, since: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let clock: String = clock.split_whitespace().collect();
    let time =
        Time::strptime("%I:%M%p", &clock).or_else(|_| Time::strptime("%H:%M", &clock)).ok()?;
    let local = zone.to_datetime(since);
    let is_past = (time.hour(), time.minute()) < (local.hour(), local.minute());
    let date = if is_past { local.date().tomorrow().ok()? } else { local.date() };
    Some(zone.to_timestamp(date.to_datetime(time)).ok()?.max(since))
}
