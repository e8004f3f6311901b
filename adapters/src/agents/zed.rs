//! Zed's agent panel: one row for each thread, holding a JSON document that is usually compressed.
//! Rust enums appear in it as objects with a single key. Messages have no times.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::Usage;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, MAX_RECORD_BYTES, Text};
use crate::formats::marks;
use crate::formats::sqlite::{Database, Table, cells};
use crate::formats::tools::{self, CallResult};
use crate::layout::{Layout, StoreLocation};
use crate::{
    Details, Environment, Kind, Message, Parent, ReadError, Reading, Relation, Role, TitleRank,
};

pub(super) static ZED: Layout = Layout::new(
    &[StoreLocation {
        variables: &["DEJA_ZED_DB", "DEJA_ZED_ROOT", "FLATPAK_XDG_DATA_HOME/zed"],
        usual: &[
            "<xdg-data>/zed",
            "<linux>/.var/app/dev.zed.Zed/data/zed",
            "<macos>/Library/Application Support/Zed",
            "<localappdata>/Zed",
        ],
        files: &["threads/threads.db"],
    }],
    read,
);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Thread<'a> {
    model: Field<'a, Model<'a>>,
    cumulative_token_usage: Field<'a, Usage>,
    messages: Field<'a, RawMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Model<'a> {
    model: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    #[serde(rename = "User")]
    user: Field<'a, Body<'a>>,
    #[serde(rename = "Agent")]
    agent: Field<'a, Body<'a>>,
    // Before version 0.3.0.
    role: Text<'a>,
    text: Text<'a>,
    segments: Field<'a, Segment<'a>>,
    tool_uses: Field<'a, ToolUse<'a>>,
    tool_results: Field<'a, ToolResult<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Body<'a> {
    content: Field<'a, Item<'a>>,
    tool_results: Field<'a, HashMap<String, ToolResult<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound = "'de: 'a")]
struct Item<'a> {
    text: Text<'a>,
    thinking: Field<'a, Segment<'a>>,
    tool_use: Field<'a, ToolUse<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Segment<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolUse<'a> {
    id: Text<'a>,
    name: Text<'a>,
    input: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolResult<'a> {
    tool_use_id: Text<'a>,
    is_error: Flag,
    content: Field<'a, Item<'a>>,
    output: Value,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let threads = database.read(|connection| threads(connection, environment))?;
    marks::read_changed(threads, reading, |id, details, reading| {
        let Some(document) = database.read(|connection| document(connection, id))? else {
            return Ok(());
        };
        let document = json::repair(&document);
        let thread: Thread = serde_json::from_str(&document)?;
        let mut chat = Chat::new(id);
        let mut turn = chat.at(None, reading);
        let model = thread.model.object().and_then(|it| it.model.owned());
        *turn.details() = Details { model, ..details };
        turn.add_tokens(
            thread.cumulative_token_usage.object().map(Usage::usage).unwrap_or_default(),
        );
        thread.messages.objects().for_each(|message| message.write(&mut turn));
        Ok(())
    })
}

type Fingerprint = [Option<String>; 3];

fn threads(
    connection: &Connection,
    environment: &Environment,
) -> Result<Vec<(String, Fingerprint, Details)>, ReadError> {
    let table = Table::require(connection, "threads", &["id", "data_type", "data"])?;
    let columns = table.columns("id, summary, created_at, updated_at, parent_id, folder_paths");
    let mut statement =
        connection.prepare(&format!("SELECT {columns}, octet_length(data) FROM threads"))?;
    let rows = statement.query_map([], |row| {
        let [id, title, created, updated, parent, folders, size] = cells(row);
        let parent = parent.string().map(|id| Parent { id, relation: Relation::Subagent });
        let mut details = Details {
            cwd: folders.string().and_then(|it| it.lines().next().map(str::to_owned)),
            kind: parent.is_some().then_some(Kind::Subagent),
            parent,
            started: created.time(environment),
            updated: updated.time(environment),
            ..Details::default()
        };
        details.offer_title(TitleRank::Given, &title.text().unwrap_or_default());
        Ok(id.string().map(|id| (id, [title, updated, size].map(|it| it.string()), details)))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

fn document(connection: &Connection, id: &str) -> Result<Option<Vec<u8>>, ReadError> {
    let sql =
        "SELECT data_type IS 'zstd', CAST(coalesce(data, '') AS BLOB) FROM threads WHERE id = ?";
    let row: Option<(bool, Vec<u8>)> =
        connection.query_row(sql, [id], |row| row.try_into()).optional()?;
    let Some((true, compressed)) = row else { return Ok(row.map(|(_, plain)| plain)) };
    let mut plain = Vec::new();
    zstd::Decoder::new(&compressed[..])
        .and_then(|decoder| decoder.take(MAX_RECORD_BYTES).read_to_end(&mut plain))
        .map_err(|_| ReadError::Format("a thread's compressed data is corrupt".to_owned()))?;
    Ok(Some(plain))
}

impl RawMessage<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        if let Some(user) = self.user.object() {
            // Mentions, which hold whole files, split the prompt into pieces.
            turn.say(Role::User, &user.content.objects().map(|it| &*it.text).collect::<String>());
        } else if let Some(agent) = self.agent.object() {
            for item in agent.content.objects() {
                turn.say(Role::Reasoning, item.thinking.object().map_or("", |it| &it.text));
                turn.say(Role::Assistant, &item.text);
                if let Some(call) = item.tool_use.object() {
                    call.write(agent.tool_results.object().and_then(|it| it.get(&*call.id)), turn);
                }
            }
        } else {
            self.write_early(turn);
        }
    }

    fn write_early(&self, turn: &mut TurnWriter) {
        let speaker = match &*self.role {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            _ => return,
        };
        turn.say(speaker, &self.text);
        for segment in self.segments.objects() {
            let role = if &*segment.r#type == "thinking" { Role::Reasoning } else { speaker };
            turn.say(role, &segment.text);
        }
        self.tool_uses.objects().for_each(|call| call.write(None, turn));
        self.tool_results.objects().for_each(|it| turn.result(&it.tool_use_id, it.call_result()));
    }
}

impl ToolUse<'_> {
    fn write(&self, result: Option<&ToolResult>, turn: &mut TurnWriter) {
        let is_wrapped = matches!(self.input["type"].as_str(), Some("json" | "text"));
        let input = self.input.get("value").filter(|_| is_wrapped).unwrap_or(&self.input);
        // This tool's input only describes the change. The diff is in its result.
        if let ("edit_file", Some(path)) = (&*self.name, input["path"].as_str())
            && ["content", "edits", "old_text"].iter().all(|it| input[it].is_null())
        {
            let diff = result.and_then(|result| result.output["diff"].as_str());
            turn.push(Message::edit(path, diff.unwrap_or_default()));
        } else {
            turn.call(&self.id, &self.name, input);
        }
        if let Some(result) = result {
            turn.result(&self.id, result.call_result());
        }
    }
}

impl ToolResult<'_> {
    fn call_result(&self) -> CallResult {
        let texts = self.content.items().iter();
        let texts = texts.filter_map(|item| item.text().or_else(|| item.object()?.text.given()));
        let output = texts.collect::<Vec<_>>().join("\n");
        // Zed does not set `is_error` for `Command "make" failed with exit code 2.`
        let failure = output.strip_prefix("Command ").and_then(|it| it.split_once(" failed with "));
        let exit_code = failure.and_then(|(_, rest)| tools::exit_code_in(rest.lines().next()?));
        CallResult { output, exit_code, failed: Some(self.is_error.0), ..CallResult::default() }
    }
}
