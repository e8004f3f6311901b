//! Zed's agent panel: one row for each thread, holding a JSON document that is usually compressed.
//! Rust enums appear in it as objects with a single key. Messages have no times.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::Usage;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, MAX_RECORD_BYTES, Text};
use crate::formats::raw_json::RawList;
use crate::formats::sqlite::{Database, Table, cells};
use crate::formats::tools::{self, CallResult};
use crate::formats::{diff, marks};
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

const REFUSALS: [&str; 2] = ["Permission to run tool denied", "Tool canceled by user"];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Thread<'a> {
    model: Field<'a, Model<'a>>,
    cumulative_token_usage: Field<'a, Usage>,
    /// The last request of each turn, by its prompt's id.
    request_token_usage: Field<'a, BTreeMap<String, Field<'a, Usage>>>,
    messages: RawList<'a, RawMessage<'a>>,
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
    #[serde(rename = "Compaction")]
    compaction: Field<'a, Item<'a>>,
    // Before version 0.3.0.
    context: Text<'a>,
    is_hidden: Flag,
    role: Text<'a>,
    text: Text<'a>,
    segments: Field<'a, Segment<'a>>,
    tool_uses: Field<'a, ToolUse<'a>>,
    tool_results: Field<'a, ToolResult<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Body<'a> {
    content: RawList<'a, Item<'a>>,
    tool_results: Field<'a, HashMap<String, ToolResult<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound = "'de: 'a")]
struct Item<'a> {
    text: Text<'a>,
    thinking: Field<'a, Segment<'a>>,
    tool_use: Field<'a, ToolUse<'a>>,
    mention: Field<'a, Mention<'a>>,
    summary: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Mention<'a> {
    uri: Value,
    content: Text<'a>,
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
        let (model, updated) =
            (thread.model.object().and_then(|it| it.model.owned()), details.updated);
        *chat.details(reading) = Details { model, ..details };
        thread.write(&mut chat.at(None, reading));
        thread.write_usage(id, &mut chat.at(updated, reading));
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

impl Thread<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        let messages = Vec::from_iter(self.messages.objects());
        let last_compaction = messages.iter().rposition(|(it, _)| it.compaction.is_set());
        for (index, (message, json)) in messages.into_iter().enumerate() {
            turn.active = last_compaction.is_none_or(|last| index >= last);
            if let Some(user) = message.user.object() {
                user.write_prompt(turn);
            } else if let Some(agent) = message.agent.object() {
                agent.write_reply(index, turn);
            } else if let Some(compaction) = message.compaction.object() {
                turn.say(Role::Summary, &compaction.summary);
            } else if !message.role.is_empty() {
                message.write_early(turn);
            } else {
                keep_unknown(json, turn);
            }
        }
    }

    fn write_usage(&self, id: &str, turn: &mut TurnWriter) {
        let sum = self.cumulative_token_usage.object().map(Usage::usage).unwrap_or_default();
        turn.request_with_id(id, sum);
        // Some releases leave the sum at zero.
        let by_turn = self.request_token_usage.object().filter(|_| sum == crate::Usage::default());
        for (prompt, usage) in by_turn.into_iter().flatten() {
            turn.request_with_id(prompt, usage.object().map(Usage::usage).unwrap_or_default());
        }
    }
}

/// For a message or an item whose only key is none of those that are read.
fn keep_unknown(json: &str, turn: &mut TurnWriter) {
    let variant = json.split('"').nth(1).unwrap_or_default();
    if !matches!(variant, "Text" | "Image" | "RedactedThinking") {
        turn.keep_unknown_json(variant, json);
    }
}

impl Body<'_> {
    fn write_prompt(&self, turn: &mut TurnWriter) {
        let pieces = self.content.objects().map(|(item, _)| match item.mention.object() {
            Some(mention) => format!("@{}", mention.name()),
            None => item.text.to_string(),
        });
        turn.push(Message::new(Role::User, String::from_iter(pieces)));
        for (item, json) in self.content.objects() {
            match item.mention.object() {
                Some(mention) => turn.say(Role::Context, &mention.content),
                None => keep_unknown(json, turn),
            }
        }
    }

    fn write_reply(&self, message_index: usize, turn: &mut TurnWriter) {
        for (index, (item, json)) in self.content.objects().enumerate() {
            let id = format!("{message_index}.{index}");
            if let Some(thinking) = item.thinking.object() {
                turn.say_with_id(id, Role::Reasoning, &thinking.text);
            } else if let Some(call) = item.tool_use.object() {
                call.write(self.tool_results.object().and_then(|it| it.get(&*call.id)), turn);
            } else if let Some(text) = item.text.given() {
                turn.say_with_id(id, Role::Assistant, text);
            } else {
                keep_unknown(json, turn);
            }
        }
    }
}

impl Mention<'_> {
    /// What was mentioned: a symbol, a thread, a file or an address, or else only its kind.
    fn name(&self) -> &str {
        let Some((kind, target)) = self.uri.as_object().and_then(|it| it.iter().next()) else {
            return self.uri.as_str().unwrap_or_default();
        };
        let keys = ["name", "abs_path", "path", "file_path", "url"];
        keys.into_iter().find_map(|key| target[key].as_str()).unwrap_or(kind)
    }
}

impl RawMessage<'_> {
    fn write_early(&self, turn: &mut TurnWriter) {
        let speaker = match &*self.role {
            "user" if !self.is_hidden.0 => Role::User,
            "assistant" => Role::Assistant,
            _ => Role::Context,
        };
        turn.say(speaker, &self.text);
        for segment in self.segments.objects() {
            let role = if &*segment.r#type == "thinking" { Role::Reasoning } else { speaker };
            turn.say(role, &segment.text);
        }
        turn.say(Role::Context, &self.context);
        self.tool_uses.objects().for_each(|call| call.write(None, turn));
        self.tool_results.objects().for_each(|result| result.write(&result.tool_use_id, turn));
    }
}

impl ToolUse<'_> {
    fn write(&self, result: Option<&ToolResult>, turn: &mut TurnWriter) {
        let is_wrapped = matches!(self.input["type"].as_str(), Some("json" | "text"));
        let input = self.input.get("value").filter(|_| is_wrapped).unwrap_or(&self.input);
        let output = |key| result.and_then(|result| result.output[key].as_str());
        // This tool's input only describes the change. The diff is in its result.
        if let ("edit_file", Some(path)) = (&*self.name, input["path"].as_str())
            && ["content", "edits", "old_text"].iter().all(|it| input[it].is_null())
        {
            let computed = || Some(diff::replaced(output("old_text")?, output("new_text")?));
            let diff = output("diff").map(str::to_owned).or_else(computed);
            turn.start(&self.id, vec![Message::edit(path, diff.unwrap_or_default())]);
        } else {
            turn.call(&self.id, &self.name, input);
        }
        if let Some(result) = result {
            result.write(&self.id, turn);
        }
    }
}

impl ToolResult<'_> {
    fn write(&self, call_id: &str, turn: &mut TurnWriter) {
        let texts = self.content.items().iter();
        let texts = texts.filter_map(|item| item.text().or_else(|| item.object()?.text.given()));
        let output = texts.collect::<Vec<_>>().join("\n");
        // Zed does not set `is_error` for `Command "make" failed with exit code 2.`
        let failure = output.strip_prefix("Command ").and_then(|it| it.split_once(" failed with "));
        let exit_code = failure.and_then(|(_, rest)| tools::exit_code_in(rest.lines().next()?));
        let is_refused = self.is_error.0 && REFUSALS.iter().any(|start| output.starts_with(start));
        let result = CallResult::text(&output).exit_code(exit_code).failed(Some(self.is_error.0));
        let [before, after] = ["old_text", "new_text"].map(|key| self.output[key].as_str());
        turn.result(call_id, result.refused(is_refused).files(before, after));
    }
}
