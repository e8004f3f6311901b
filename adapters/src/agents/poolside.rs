//! Poolside's `pool`: an event log for each session. An event's payload lies under its type's name.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::Chat;
use crate::formats::event_log::EventLog;
use crate::formats::json::{Field, Flag, Text};
use crate::formats::lazy_session::update;
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, ReadError, Reading, Role};

pub(super) static POOLSIDE: Layout = Layout {
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &[],
            usual: &[
                "<xdg-state>/poolside/trajectories",
                "<macos>/Library/Application Support/poolside/trajectories",
                "<appdata>/poolside/trajectories",
            ],
            files: &["trajectory-*.ndjson"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    r#type: Text<'a>,
    timestamp: Field<'a>,
    session_start: Field<'a, Payload<'a>>,
    session_input: Field<'a, Payload<'a>>,
    assistant_message_end: Field<'a, Payload<'a>>,
    thought_end: Field<'a, Payload<'a>>,
    tool_call_parsed: Field<'a, Payload<'a>>,
    tool_call_result: Field<'a, Payload<'a>>,
    tool_call_inference_start: Field<'a, Payload<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Payload<'a> {
    workspace: Text<'a>,
    working_directories: Field<'a>,
    prompt: Text<'a>,
    assistant_message: Text<'a>,
    thought: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    args: Value,
    observation: Value,
    is_error: Flag,
    chat_completion_request: Field<'a, Request<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Request<'a> {
    model: Text<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let name = stem(source);
    Poolside::read(source, name.trim_start_matches("trajectory-"), Details::default(), reading)
}

struct Poolside;

impl EventLog for Poolside {
    type Event<'a> = Line<'a>;

    /// The other events of a reply, a thought or a call are its streamed pieces, or repeat the conversation.
    fn unknown_type<'e>(line: &'e Line) -> Option<&'e str> {
        let known =
            ["assistant_message.", "session.input", "session.start", "thought.", "tool_call."];
        line.r#type.given().filter(|kind| !known.iter().any(|start| kind.starts_with(start)))
    }

    fn write(line: &Line, chat: &mut Chat, reading: &mut Reading) {
        let mut turn = chat.at(line.timestamp.time(reading.environment), reading);
        if let Some(start) = line.session_start.object() {
            let first = start.working_directories.items().iter().find_map(Field::text);
            turn.details().offer_cwd(first.unwrap_or(&start.workspace));
        } else if let Some(input) = line.session_input.object() {
            turn.say(Role::User, &input.prompt);
        } else if let Some(end) = line.assistant_message_end.object() {
            turn.say(Role::Assistant, &end.assistant_message);
        } else if let Some(end) = line.thought_end.object() {
            turn.say(Role::Reasoning, &end.thought);
        } else if let Some(call) = line.tool_call_parsed.object() {
            turn.call(&call.id, &call.name, &call.args);
        } else if let Some(result) = line.tool_call_result.object() {
            turn.result(
                &result.id,
                CallResult::value(&result.observation)
                    .failed(result.is_error.0.then_some(true))
                    .completed(!result.is_error.0),
            );
        } else if let Some(inference) = line.tool_call_inference_start.object()
            && let Some(request) = inference.chat_completion_request.object()
        {
            update(&mut turn.details().model, &request.model);
        }
    }
}
