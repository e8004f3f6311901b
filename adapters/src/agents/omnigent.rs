//! Omnigent: `chat.db`, with items like those of OpenAI's Responses API. Depending on the release,
//! ids are text or bytes, and the types of items are names or numbers.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::TurnWriter;
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::records::{self, Record, extents};
use crate::formats::sqlite::{Database, Table};
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, Request, Role, TitleRank, Usage};

pub(super) static OMNIGENT: Layout = Layout {
    resume: Some("omnigent run --resume {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_OMNIGENT_DB", "DEJA_OMNIGENT_ROOT", "OMNIGENT_DATA_DIR"],
            usual: &["~/.omnigent"],
            files: &["chat.db"],
        }],
        read,
    )
};

const METADATA: &str = "omnigent_conversation_metadata";

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut database = Database::open(source, reading.environment)?;
    let conversations = database.require("conversations", &["id"])?;
    let items = database.require(
        "conversation_items",
        &["conversation_id", "position", "type", "data", "created_at"],
    )?;
    let metadata = database.find(METADATA)?;
    let key = |table: &Table, id: &str| match table.has("workspace_id") {
        true => format!("workspace_id, {id}"),
        false => id.to_owned(),
    };
    let (details_table, join) = match &metadata {
        Some(table) => (table, format!("LEFT JOIN {METADATA} USING ({})", key(table, "id"))),
        None => (&conversations, String::new()),
    };
    let list = format!(
        "SELECT {}, conversations.rowid, {}, {}, {}, hex({}), extent \
         FROM conversations {join} JOIN {} ON owner = id",
        as_text("id"),
        conversations.column("title"),
        as_text(conversations.column("parent_conversation_id")),
        details_table.columns("workspace, git_branch"),
        details_table.column("session_usage"),
        extents("conversation_items", "conversation_id", "data"),
    );
    let transcript = format!(
        "SELECT type, data, created_at FROM conversation_items \
         WHERE ({}) = (SELECT {} FROM conversations WHERE rowid = ?) ORDER BY position",
        key(&items, "conversation_id"),
        key(&items, "id"),
    );
    let sessions = database.records(&list, &[])?;
    records::read_chats(&sessions, Record::id, reading, |session, chat, reading| {
        let ([_, row, title], [_, _, _, parent, cwd, branch, usage]) =
            (session.texts(), session.cells());
        let details = chat.details(reading);
        details.offer_title(TitleRank::Given, title);
        details.cwd = cwd.string();
        details.branch = branch.string();
        let usage = usage.string().and_then(|hex| session_usage(&hex));
        if let Some(id) = parent.string() {
            details.set_spawner(id);
        }
        for row in database.records(&transcript, &[row])? {
            let ([kind, data], [_, _, time]) = (row.texts(), row.cells());
            let data = json::repair(data.as_bytes());
            if let Some(item) = records::parse::<Item>(&data, reading) {
                item.write(kind, &data, &mut chat.at(time.time(reading.environment), reading));
            }
        }
        for (model, sums) in
            usage.iter().filter_map(|usage| usage["by_model"].as_object()).flatten()
        {
            let count = |name: &str| sums[name].as_u64().unwrap_or(0);
            let usage = Usage {
                input: count("input_tokens"),
                output: count("output_tokens"),
                cache_read: count("cache_read_input_tokens"),
                cache_write: count("cache_creation_input_tokens"),
                cache_write_1h: 0,
            };
            chat.at(None, reading).add_request(Request {
                id: model.clone(),
                model: Some(model.clone()),
                usage,
                ..Request::default()
            });
        }
        Ok(())
    })
}

/// A session's sums: JSON, which the bytes 0 and 1 mark as compressed.
fn session_usage(hex: &str) -> Option<Value> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    let bytes: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
    match bytes.strip_prefix(&[0, 1]) {
        Some(frame) => serde_json::from_slice(&zstd::bulk::decompress(frame, 1 << 20).ok()?).ok(),
        None => serde_json::from_slice(&bytes).ok(),
    }
}

fn as_text(id: &str) -> String {
    format!("iif(typeof({id}) = 'blob', lower(hex({id})), {id})")
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Item<'a> {
    role: Text<'a>,
    content: TextParts<'a>,
    summary: TextParts<'a>,
    model: Text<'a>,
    is_meta: Flag,
    call_id: Text<'a>,
    name: Text<'a>,
    arguments: Value,
    #[serde(alias = "input")]
    command: Text<'a>,
    #[serde(alias = "stdout")]
    output: Value,
}

type TextParts<'a> = Field<'a, TextPart<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct TextPart<'a> {
    text: Text<'a>,
}

fn joined(parts: &TextParts) -> String {
    let texts = parts
        .items()
        .iter()
        .filter_map(|it| it.text().or(it.object().and_then(|it| it.text.given())));
    texts.collect::<Vec<_>>().join("\n")
}

impl Item<'_> {
    fn write(&self, kind: &str, json: &str, turn: &mut TurnWriter) {
        match (kind, &*self.role) {
            _ if self.is_meta.0 => turn.say(Role::Context, &joined(&self.content)),
            ("1" | "message", "user") => turn.say(Role::User, &joined(&self.content)),
            ("1" | "message", "assistant") => {
                let details = turn.details();
                details.model = self.model.owned().or(details.model.take());
                turn.say(Role::Assistant, &joined(&self.content));
            }
            ("2" | "function_call", _) => turn.call(&self.call_id, &self.name, &self.arguments),
            ("3" | "function_call_output", _) => {
                // A command's result is JSON in a string.
                let report = self
                    .output
                    .as_str()
                    .map(json::value)
                    .filter(|it| it.get("exit_code").is_some());
                let is_written = self
                    .output
                    .as_str()
                    .is_some_and(|it| json::value(it)["bytes_written"].is_number());
                turn.result(
                    &self.call_id,
                    CallResult::value(report.as_ref().unwrap_or(&self.output))
                        .completed(is_written),
                )
            }
            ("4" | "reasoning", _) => turn.say(Role::Reasoning, &joined(&self.summary)),
            ("6" | "compaction", _) => turn.say(Role::Summary, &joined(&self.summary)),
            ("11" | "terminal_command", _) => {
                turn.command(&self.command, &CallResult::value(&self.output).output, None);
            }
            ("1" | "message", _) => turn.system(&joined(&self.content)),
            // A terminal or the like was opened or closed.
            ("8", _) => {}
            _ => turn.unknown(kind, &json::value(json)),
        }
    }
}
