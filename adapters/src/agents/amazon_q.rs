//! Amazon Q Developer CLI: the latest conversation of each folder, as a JSON document in a database
//! that also holds credentials. Rust enums are serialised in it as objects with a single key.

use std::path::Path;

use rusqlite::Connection;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Text};
use crate::formats::lazy_session::update;
use crate::formats::marks;
use crate::formats::sqlite::{Database, Table, cells};
use crate::formats::tools::{self, CallResult};
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, Role, Status};

pub(super) static AMAZON_Q: Layout = Layout {
    resume: Some("q chat --resume"),
    ..Layout::new(
        &[StoreLocation { variables: &[], usual: &["<data>/amazon-q"], files: &["data.sqlite3"] }],
        read,
    )
};

/// Prompts that the CLI writes in the user's name.
const STOCK_PROMPTS: [&str; 2] = [
    "The user interrupted the tool execution.",
    "I deny this tool request. Ask a follow up question",
];
const REFUSAL: &str = "Tool use was cancelled by the user";

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Conversation<'a> {
    conversation_id: Text<'a>,
    model: Text<'a>,
    /// The summary's text, or a pair whose first item is that text.
    latest_summary: Field<'a>,
    model_info: Field<'a, Request<'a>>,
    history: Option<Vec<Exchange<'a>>>,
    /// The exchanges that are still sent to the model.
    valid_history_range: Field<'a>,
}

/// Before July 2025 it was a pair of the first two fields, which serde reads by position.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Exchange<'a> {
    user: Field<'a, User<'a>>,
    assistant: Field<'a, Variant<'a>>,
    request_metadata: Field<'a, Request<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct User<'a> {
    /// The output of hooks.
    additional_context: Text<'a>,
    timestamp: Field<'a>,
    content: Field<'a, Variant<'a>>,
}

/// The variants differ only in which of the fields they have.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Variant<'a> {
    #[serde(rename = "Prompt", alias = "ToolUseResults", alias = "CancelledToolUses")]
    #[serde(alias = "Response", alias = "ToolUse")]
    body: Body<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Body<'a> {
    prompt: Text<'a>,
    tool_use_results: Field<'a, ToolResult<'a>>,
    content: Text<'a>,
    tool_uses: Field<'a, ToolUse<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolUse<'a> {
    id: Text<'a>,
    name: Text<'a>,
    args: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolResult<'a> {
    tool_use_id: Text<'a>,
    content: Field<'a, Output>,
    status: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    #[serde(rename = "Text", alias = "Json")]
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Request<'a> {
    model_id: Text<'a>,
    request_start_timestamp_ms: Field<'a>,
    stream_end_timestamp_ms: Field<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    for (cwd, document) in Database::open(source, reading.environment)?.read(documents)? {
        let conversation: Conversation = match serde_json::from_str(&document) {
            Ok(conversation) => conversation,
            Err(error) => {
                reading.skip(json::cause(&error));
                continue;
            }
        };
        let row = conversation.conversation_id.owned().map(|id| (id, &document, cwd));
        marks::read_changed(row, reading, |id, cwd, reading| {
            let mut chat = Chat::new(id);
            chat.details(reading).cwd = Some(cwd);
            conversation.write(&mut chat, reading);
            Ok(())
        })?;
    }
    Ok(())
}

fn documents(connection: &Connection) -> Result<Vec<(String, String)>, ReadError> {
    Table::require(connection, "conversations", &["key", "value"])?;
    let mut statement = connection.prepare("SELECT key, value FROM conversations")?;
    let rows = statement.query_map([], |row| {
        let [cwd, document] = cells(row);
        Ok(cwd.string().zip(document.json()))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

impl Conversation<'_> {
    pub(super) fn write(&self, chat: &mut Chat, reading: &mut Reading) {
        let environment = reading.environment;
        chat.details(reading).model =
            self.model.owned().or_else(|| self.model_info.object()?.model_id.owned());
        if let Some(summary) = self.latest_summary.items().first().and_then(Field::text) {
            chat.at(None, reading).say(Role::Summary, summary);
        }
        let first_active = match self.valid_history_range.items() {
            [Field::Number(first), _] => *first as usize,
            _ => 0,
        };
        for (index, exchange) in self.history.iter().flatten().enumerate() {
            let request = exchange.request_metadata.object();
            let sent = request.and_then(|it| it.request_start_timestamp_ms.time(environment));
            let answered = request.and_then(|it| it.stream_end_timestamp_ms.time(environment));
            let user = exchange.user.object();
            let asked = user.and_then(|it| it.timestamp.time(environment)).or(sent);
            chat.at(asked, reading)
                .say(Role::Context, user.map_or("", |it| &it.additional_context));
            let halves = [
                (user.and_then(|it| it.content.object()), asked),
                (exchange.assistant.object(), answered.or(asked)),
            ];
            for (half, time) in halves {
                if let Some(Variant { body }) = half {
                    let mut turn = chat.at(time, reading);
                    turn.active = index >= first_active;
                    body.write(&mut turn);
                }
            }
            update(&mut chat.details(reading).model, request.map_or("", |it| &it.model_id));
        }
    }
}

impl Body<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        for result in self.tool_use_results.objects() {
            let parts = result.content.objects().map(|it| &it.value);
            write_result(&result.tool_use_id, &result.status, parts, turn);
        }
        let is_stock = STOCK_PROMPTS.iter().any(|start| self.prompt.starts_with(start));
        turn.say(if is_stock { Role::Context } else { Role::User }, &self.prompt);
        turn.say(Role::Assistant, &self.content);
        self.tool_uses.objects().for_each(|call| turn.call(&call.id, &call.name, &call.args));
    }
}

/// A command's `exit_status` is `"2"` here and `"exit status: 2"` in Kiro.
pub(super) fn write_result<'a>(
    call_id: &str,
    status: &str,
    parts: impl Iterator<Item = &'a Value>,
    turn: &mut TurnWriter,
) {
    let parts: Vec<Value> = parts.cloned().collect();
    let exit = parts.iter().find_map(|part| part["exit_status"].as_str());
    let exit_code = exit.and_then(|it| it.parse().ok().or_else(|| tools::exit_code_in(it)));
    let result = CallResult::value(&parts.into()).exit_code(exit_code);
    let status = match &*status.to_ascii_lowercase() {
        _ if result.output.starts_with(REFUSAL) => Some(Status::Refused),
        "error" => Some(Status::Failed),
        "success" => Some(Status::Ok),
        _ => None,
    };
    turn.result_with(call_id, result, status);
}
