//! Auggie: one JSON document for each session, a list of round trips to the model.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::formats::anthropic::Usage;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::paths::stem;
use crate::formats::tags::element;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, Status, TitleRank};

pub(super) static AUGGIE: Layout = Layout {
    resume: Some("auggie --resume {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation { variables: &[], usual: &["~/.augment/sessions"], files: &["*.json"] }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Session<'a> {
    title: Text<'a>,
    custom_title: Text<'a>,
    agent_state: Field<'a, AgentState<'a>>,
    created: Field<'a>,
    modified: Field<'a>,
    chat_history: Field<'a, RoundTrip<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct AgentState<'a> {
    model_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RoundTrip<'a> {
    exchange: Field<'a, Exchange<'a>>,
    finished_at: Field<'a>,
    is_history_summary: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Exchange<'a> {
    request_message: Text<'a>,
    response_text: Text<'a>,
    request_nodes: Field<'a, Node<'a>>,
    response_nodes: Field<'a, Node<'a>>,
}

/// Each type of node has its payload under a key of its own.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Node<'a> {
    r#type: Integer,
    content: Text<'a>,
    text_node: Field<'a, Payload<'a>>,
    tool_result_node: Field<'a, Payload<'a>>,
    ide_state_node: Field<'a, Payload<'a>>,
    tool_use: Field<'a, Payload<'a>>,
    thinking: Field<'a, Payload<'a>>,
    token_usage: Field<'a, Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Payload<'a> {
    content: Text<'a>,
    summary: Text<'a>,
    tool_use_id: Text<'a>,
    tool_name: Text<'a>,
    input_json: Text<'a>,
    is_error: Flag,
    workspace_folders: Field<'a, Folder<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Folder<'a> {
    folder_root: Text<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let (document, environment) = (json::read_document(source)?, reading.environment);
    let session: Session = serde_json::from_str(&document)?;
    let mut chat = Chat::new(&stem(source));
    let details = chat.details(reading);
    details.offer_title(TitleRank::Given, &session.title);
    details.offer_title(TitleRank::Given, &session.custom_title);
    update(&mut details.model, session.agent_state.object().map_or("", |it| &it.model_id));
    details.started = session.created.time(environment);
    details.updated = session.modified.time(environment);
    for trip in session.chat_history.objects() {
        let Some(exchange) = trip.exchange.object() else { continue };
        let mut turn = chat.at(trip.finished_at.time(environment), reading);
        if trip.is_history_summary.0 {
            turn.say(Role::Summary, &exchange.reply());
        } else {
            exchange.write_request(&mut turn);
            exchange.write_response(&mut turn);
        }
        // A streamed reply may report its usage more than once.
        let nodes = exchange.response_nodes.objects();
        if let Some(usage) = nodes.filter_map(|node| node.token_usage.object()).last() {
            turn.add_tokens(usage.usage());
        }
    }
    Ok(())
}

impl Exchange<'_> {
    fn write_request(&self, turn: &mut TurnWriter) {
        let nodes = || self.request_nodes.objects();
        let states = nodes().filter_map(|node| node.ide_state_node.object());
        if let Some(folder) = states.flat_map(|state| state.workspace_folders.objects()).next() {
            turn.details().offer_cwd(&folder.folder_root);
        }
        for result in nodes().filter_map(|node| node.tool_result_node.object()) {
            let status = if result.is_error.0 { Status::Failed } else { Status::Ok };
            turn.result_with(&result.tool_use_id, call_result(&result.content), Some(status));
        }
        let texts =
            Vec::from_iter(nodes().filter_map(|node| node.text_node.object()?.content.given()))
                .into_iter();
        let prompt = plain_or_nodes(&self.request_message, texts.clone());
        turn.say(Role::User, &prompt);
        texts.filter(|text| !prompt.contains(text)).for_each(|text| turn.say(Role::Context, text));
    }

    fn write_response(&self, turn: &mut TurnWriter) {
        let nodes = || self.response_nodes.objects();
        for thought in nodes().filter_map(|node| node.thinking.object()) {
            turn.say(Role::Reasoning, thought.content.given().unwrap_or(&thought.summary));
        }
        turn.say(Role::Assistant, &self.reply());
        for call in nodes().filter_map(|node| node.tool_use.object()) {
            turn.call(&call.tool_use_id, &call.tool_name, &arguments(&call.input_json));
        }
    }

    fn reply(&self) -> String {
        let texts = self.response_nodes.objects().filter(|node| node.r#type.get() == Some(0));
        plain_or_nodes(&self.response_text, texts.filter_map(|node| node.content.given()))
    }
}

/// The plain string if there is one, since the text nodes only repeat it; otherwise the nodes'
/// text.
fn plain_or_nodes<'a>(plain: &Text, nodes: impl Iterator<Item = &'a str>) -> String {
    plain.owned().unwrap_or_else(|| nodes.collect::<Vec<_>>().join("\n"))
}

/// Gathers `old_str_1`, `new_str_1`, `old_str_2`... into a list of edits.
fn arguments(input: &str) -> Value {
    let Ok(arguments) = serde_json::from_str::<Value>(input) else { return input.into() };
    let edit = |number: u32| {
        let new = arguments.get(format!("new_str_{number}"))?;
        Some(json!({"old": arguments[format!("old_str_{number}")], "new": new}))
    };
    let edits: Vec<Value> = (1..).map_while(edit).collect();
    if edits.is_empty() { arguments } else { json!({"path": arguments["path"], "edits": edits}) }
}

fn call_result(result: &str) -> CallResult {
    let exit_code = element(result, "return-code").and_then(|code| code.trim().parse().ok());
    let output = exit_code.and(element(result, "output")).unwrap_or(result);
    CallResult::text(output.trim_matches('\n')).exit_code(exit_code)
}
