//! CodeArts Desktop: a folder for each launch of the app, and in it a folder for each session.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::ai_sdk::speaker;
use crate::formats::chat::Chat;
use crate::formats::event_log::EventLog;
use crate::formats::json::{Field, Text, side_file};
use crate::formats::lazy_session::update;
use crate::formats::paths::folder_name;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{Details, ReadError, Reading, Role, TitleRank};

const META: &str = "meta.json";

pub(super) static CODEARTS: Layout = Layout {
    companions: &[META],
    ..Layout::new(
        &[StoreLocation {
            variables: &["CODEARTS_HOME/kernel/sessions"],
            usual: &["~/.codearts/kernel/sessions"],
            files: &["*/*/history.jsonl"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Meta<'a> {
    title: Text<'a>,
    working_directory: Text<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    role: Text<'a>,
    timestamp: Field<'a>,
    reasoning_content: Text<'a>,
    model_ref: Text<'a>,
    content: Field<'a, Content<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound = "'de: 'a")]
struct Content<'a> {
    #[serde(alias = "SinglePart")]
    multi_part: Field<'a, Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound = "'de: 'a")]
struct Part<'a> {
    text: Field<'a, Payload<'a>>,
    tool_call: Field<'a, Payload<'a>>,
    tool_result: Field<'a, Payload<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Payload<'a> {
    text: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    /// Which of these names the app uses is not confirmed.
    #[serde(alias = "args", alias = "input")]
    arguments: Value,
    tool_call_id: Text<'a>,
    result: Value,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let meta = side_file(source, META);
    let meta: Meta = serde_json::from_str(&meta).unwrap_or_default();
    let mut initial_details = Details {
        cwd: meta.working_directory.owned(),
        started: meta.created_at.time(reading.environment),
        updated: meta.updated_at.time(reading.environment),
        ..Details::default()
    };
    initial_details.offer_title(TitleRank::Given, &meta.title);
    CodeArts::read(source, &folder_name(source, 1), initial_details, reading)
}

struct CodeArts;

impl EventLog for CodeArts {
    type Event<'a> = Line<'a>;

    fn write(line: &Line, chat: &mut Chat, reading: &mut Reading) {
        // What comes before the conversation in another role is the system prompt.
        let role = speaker(&line.role.to_ascii_lowercase());
        let Some(role) = role.or(chat.has_begun().then_some(Role::Context)) else { return };
        let mut turn = chat.at(line.timestamp.time(reading.environment), reading);
        update(&mut turn.details().model, &line.model_ref);
        turn.say(Role::Reasoning, &line.reasoning_content);
        for part in line.content.objects().flat_map(|content| content.multi_part.objects()) {
            if let Some(payload) = part.text.object() {
                turn.say(role, &payload.text);
            } else if let Some(call) = part.tool_call.object() {
                turn.call(&call.id, &call.name, &call.arguments);
            } else if let Some(end) = part.tool_result.object() {
                turn.result(&end.tool_call_id, CallResult::value(&end.result["tool_output"]));
            }
        }
    }
}
