//! Kiro's CLI and current editor. There are three generations of format: Amazon Q's documents in a
//! database, a log for each CLI session, and a folder for each CLI or editor session.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;
use serde_json::Value;

use super::amazon_q::{self, Conversation};
use crate::formats::anthropic::Content;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::marks;
use crate::formats::paths::{folder_name, stem};
use crate::formats::raw_json::Raw;
use crate::formats::sqlite::{Database, Table, cells};
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{Details, Environment, ReadError, Reading, Role, Status, TitleRank};

pub(super) static KIRO: Layout = Layout {
    companions: &["{stem}.json", "session.json"],
    resume: Some("kiro-cli chat --resume-id {id}"),
    ..Layout::new(
        &[
            StoreLocation {
                variables: &["DEJA_KIRO_ROOT", "KIRO_HOME/sessions"],
                usual: &["~/.kiro/sessions"],
                files: &["cli/*.jsonl", "*/sess_*/messages.jsonl"],
            },
            StoreLocation {
                variables: &["DEJA_KIRO_DB"],
                usual: &["<data>/kiro-cli"],
                files: &["data.sqlite3"],
            },
        ],
        read,
    )
};

/// Events of a session's folder that have no words, or only the standing instructions.
const BOOKKEEPING: [&str; 5] =
    ["session_metadata", "session_start", "turn_end", "turn_start", "usage_summary"];
const NOTICES: [&str; 3] = ["interaction_resolved", "pending_interaction", "session_event"];

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if source.extension() != Some("jsonl".as_ref()) {
        read_database(source, reading)
    } else if source.ends_with("messages.jsonl") {
        let id = folder_name(source, 1);
        let chat = chat_with_details(&id, &source.with_file_name("session.json"), reading);
        jsonl::read(source, &mut Events(chat), reading)
    } else {
        let id = stem(source);
        let chat = chat_with_details(&id, &source.with_extension("json"), reading);
        let mut log = CliLog { chat, time: None, reply: Reply::default() };
        jsonl::read(source, &mut log, reading)?;
        log.reply.finish(&mut log.chat.at(log.time, reading));
        Ok(())
    }
}

/// The side file of either kind of log.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Description<'a> {
    title: Text<'a>,
    #[serde(alias = "workspacePaths")]
    cwd: Field<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
    #[serde(alias = "modelId")]
    model_id: Text<'a>,
    /// The model's id may be nested in here.
    #[serde(alias = "rts_model_state", alias = "model_info")]
    session_state: Field<'a, Description<'a>>,
}

fn chat_with_details(id: &str, description: &Path, reading: &mut Reading) -> Chat {
    let environment = reading.environment;
    let mut chat = Chat::new(id);
    if let Ok(document) = json::read_document(description)
        && let Ok(description) = serde_json::from_str::<Description>(&document)
    {
        let details = chat.details(reading);
        details.offer_title(TitleRank::Given, &description.title);
        details.cwd = description.cwd.items().first().and_then(Field::text).map(str::to_owned);
        details.started = description.created_at.time(environment);
        details.updated = description.updated_at.time(environment);
        details.model = std::iter::successors(Some(&description), |it| it.session_state.object())
            .find_map(|it| it.model_id.owned());
    }
    chat
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct CliLine<'a> {
    kind: Text<'a>,
    data: CliMessage<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct CliMessage<'a> {
    message_id: Text<'a>,
    content: Field<'a, Item<'a>>,
    meta: Field<'a, Meta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Meta<'a> {
    timestamp: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Item<'a> {
    kind: Text<'a>,
    data: Value,
}

struct CliLog {
    chat: Chat,
    /// The time of the latest prompt, since only prompts have one.
    time: Option<Timestamp>,
    reply: Reply,
}

/// One reply may come in several lines.
#[derive(Default)]
struct Reply {
    id: String,
    text: String,
}

impl Reply {
    fn finish(&mut self, turn: &mut TurnWriter) {
        turn.say_with_id(&self.id, Role::Assistant, &self.text);
        self.text.clear();
    }
}

impl Format for CliLog {
    type Record<'a> = Raw<'a, CliLine<'a>>;
    type State = ();

    fn take(
        &mut self,
        Raw { record: line, json }: Raw<CliLine>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let CliMessage { message_id, content, meta } = &line.data;
        let is_reply = &*line.kind == "AssistantMessage";
        if !is_reply || message_id.given() != Some(&self.reply.id) {
            self.reply.finish(&mut self.chat.at(self.time, reading));
            self.reply.id = message_id.to_string();
        }
        self.time =
            meta.object().and_then(|it| it.timestamp.time(reading.environment)).or(self.time);
        let mut turn = self.chat.at(self.time, reading);
        if !matches!(&*line.kind, "Prompt" | "AssistantMessage" | "ToolResults") {
            turn.keep_unknown_json(&line.kind, json);
            return Ok(());
        }
        for Item { kind, data } in content.objects() {
            let field = |name| data[name].as_str().unwrap_or_default();
            let text = data.as_str().unwrap_or_else(|| field("text"));
            match &**kind {
                "text" if is_reply => self.reply.text += text,
                "text" if &*line.kind == "Prompt" => turn.say(Role::User, text),
                "text" => turn.say(Role::Context, text),
                "thinking" => turn.say(Role::Reasoning, text),
                "toolUse" => {
                    self.reply.finish(&mut turn);
                    turn.call(field("toolUseId"), field("name"), &data["input"]);
                }
                "toolResult" => {
                    let parts = data["content"].as_array().into_iter().flatten();
                    let parts = parts.map(|it| &it["data"]);
                    amazon_q::write_result(field("toolUseId"), field("status"), parts, &mut turn);
                }
                "image" => {}
                kind => turn.keep_unknown_json(kind, &data.to_string()),
            }
        }
        Ok(())
    }
}

/// A line, or its payload. Early releases wrote no payload, and put a `role` on the line itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Event<'a> {
    timestamp: Field<'a>,
    payload: Field<'a, Event<'a>>,
    r#type: Text<'a>,
    role: Text<'a>,
    content: Content<'a>,
    operation_type: Text<'a>,
    tool_call_id: Text<'a>,
    tool_name: Text<'a>,
    args: Value,
    success: Field<'a>,
}

struct Events(Chat);

impl Format for Events {
    type Record<'a> = Raw<'a, Event<'a>>;
    type State = ();

    fn take(
        &mut self,
        Raw { record: line, json }: Raw<Event>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let mut turn = self.0.at(line.timestamp.time(reading.environment), reading);
        let event = line.payload.object().unwrap_or(&line);
        let text = event.content.text();
        match (event.role.given().unwrap_or(&event.r#type), &*event.operation_type) {
            ("user", _) => turn.say(Role::User, &text),
            ("assistant", "Say" | "") => turn.say(Role::Assistant, &text),
            ("tool_call", _) => turn.call(&event.tool_call_id, &event.tool_name, &event.args),
            ("assistant", "Reasoning") => turn.say(Role::Reasoning, &text),
            ("assistant", _) => turn.say(Role::Context, &text),
            ("tool_result", _) => {
                let status = match event.success {
                    Field::Bool(worked) => Some(if worked { Status::Ok } else { Status::Failed }),
                    _ => None,
                };
                turn.result_with(&event.tool_call_id, CallResult::text(&text), status);
            }
            (kind, _) if BOOKKEEPING.contains(&kind) => {}
            (kind, _) if NOTICES.contains(&kind) => turn.keep_json(kind, json),
            (kind, _) => turn.keep_unknown_json(kind, json),
        }
        Ok(())
    }
}

fn read_database(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    const NEWEST: &str = "SELECT value FROM conversations_v2 WHERE conversation_id = ?
        ORDER BY updated_at DESC LIMIT 1";
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let conversations = database.read(|connection| conversations(connection, environment))?;
    marks::read_changed(conversations, reading, |id, details, reading| {
        let document = database.read(|connection| {
            let value = connection.query_row(NEWEST, [id], |row| Ok(cells::<1>(row)[0].json()));
            Ok(value.optional()?.flatten().unwrap_or_default())
        })?;
        let mut chat = Chat::new(id);
        *chat.details(reading) = details;
        serde_json::from_str::<Conversation>(&document)?.write(&mut chat, reading);
        Ok(())
    })
}

type Fingerprint = [Option<String>; 2];

/// Lists the sessions in `conversations_v2`. No other table is read, because some hold credentials.
fn conversations(
    connection: &Connection,
    environment: &Environment,
) -> Result<Vec<(String, Fingerprint, Details)>, ReadError> {
    if Table::find(connection, "conversations_v2")?.is_none() {
        return Ok(Vec::new());
    }
    let required = ["key", "conversation_id", "value", "updated_at"];
    let created = Table::require(connection, "conversations_v2", &required)?.column("created_at");
    // Beside max(), SQLite takes the other columns from the row that has it.
    let mut statement = connection.prepare(&format!(
        "SELECT conversation_id, key, {created}, max(updated_at), octet_length(value)
         FROM conversations_v2 GROUP BY conversation_id"
    ))?;
    let rows = statement.query_map([], |row| {
        let [id, cwd, created, updated, size] = cells(row);
        let details = Details {
            cwd: cwd.string(),
            started: created.time(environment),
            updated: updated.time(environment),
            ..Details::default()
        };
        Ok(id.string().map(|id| (id, [updated.string(), size.string()], details)))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}
