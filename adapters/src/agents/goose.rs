//! Goose: `sessions.db`, and before 1.10 a JSON Lines file for each session, which starts with a
//! header. Both hold the same blocks. Goose keeps the files after importing them into the database,
//! and deja merges the two copies by id.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::openai;
use crate::formats::paths::stem;
use crate::formats::records::{self, Record, extents, utc};
use crate::formats::sqlite::{Cell, Database};
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{Environment, Kind, ReadError, Reading, Request, Role, TitleRank, Tokens, dated_id};

pub(super) static GOOSE: Layout = Layout {
    resume: Some("goose session --resume --session-id {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &[
                "DEJA_GOOSE_DB",
                "DEJA_GOOSE_ROOT/sessions",
                "GOOSE_PATH_ROOT/data/sessions",
            ],
            usual: &["<xdg-data>/goose/sessions", "<appdata>/Block/goose/data/sessions"],
            files: &["sessions.db", "*.jsonl"],
        }],
        read,
    )
};

/// How the message that follows a summary starts.
const COMPACTION_NOTICES: [&str; 2] =
    ["Your context was compacted", "The previous message contains a summary"];

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if source.extension().is_none_or(|extension| extension != "jsonl") {
        return read_database(source, reading);
    }
    let id = stem(source);
    jsonl::read(source, &mut Log(Chat::new(&id)), reading)
}

fn read_database(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let sessions = database.require("sessions", &["id", "created_at"])?;
    let messages = database
        .require("messages", &["id", "session_id", "role", "content_json", "created_timestamp"])?;
    let list = format!(
        "SELECT id, {}, {}, extent FROM sessions JOIN {} ON owner = id",
        utc("created_at"),
        sessions.columns(
            "name, description, user_set_name, working_dir, session_type, schedule_id, \
             model_config_json, archived_at, parent_session_id, accumulated_input_tokens, \
             accumulated_output_tokens, accumulated_cache_read_tokens, accumulated_cache_write_tokens, \
             accumulated_cost, updated_at"
        ),
        extents("messages", "session_id", "content_json"),
    );
    let transcript = format!(
        "SELECT role, content_json, {}, created_timestamp FROM messages \
         WHERE session_id = ? ORDER BY id",
        messages.column("metadata_json")
    );
    let ledger = database.find("usage_ledger")?.filter(|it| it.has("session_id")).map(|table| {
        let columns = table.columns("created_timestamp, model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost");
        format!("SELECT rowid, {columns} FROM usage_ledger WHERE session_id = ? ORDER BY rowid")
    });
    let sessions = database.records(&list, &[])?;
    let by_id = HashMap::<_, _>::from_iter(sessions.iter().map(|session| (session.id(), session)));
    let id = |session: &Record| session_id(session, environment);
    records::read_chats(&sessions, id, reading, |session, chat, reading| {
        describe(session, chat, reading);
        let [_, _, _, _, _, _, _, _, _, _, parent] = session.texts();
        if let Some(parent) = by_id.get(parent) {
            chat.details(reading).set_spawner(id(parent));
        }
        let requests =
            ledger.as_ref().map(|sql| database.records(sql, &[&session.id()])).transpose()?;
        add_requests(session, &requests.unwrap_or_default(), chat, reading);
        write_rows(&database.records(&transcript, &[&session.id()])?, chat, reading);
        Ok(())
    })
}

/// A counter id such as `20261225_1` repeats between machines, so the start time is added. An id
/// with a time of day was imported from a file, and must stay equal to that file's.
fn session_id(session: &Record, environment: &Environment) -> String {
    let ([_, started], id) = (session.cells(), session.id());
    let is_counted = id.split_once('_').is_some_and(|(day, counter)| {
        day.len() == "YYYYMMDD".len() && counter.len() < "HHMMSS".len()
    });
    dated_id(&id, started.time(environment).filter(|_| is_counted))
}

fn describe(session: &Record, chat: &mut Chat, reading: &mut Reading) {
    let [_, _, name, description, named, cwd, kind, schedule, model, archived] = session.cells();
    let details = chat.details(reading);
    let rank = if named.flag() == Some(true) { TitleRank::Given } else { TitleRank::Generated };
    details.offer_title(rank, &name.string().or(description.string()).unwrap_or_default());
    details.cwd = cwd.string();
    details.kind = match kind.text().as_deref() {
        Some("sub_agent") => Some(Kind::Subagent),
        Some("scheduled") => Some(Kind::Automation),
        _ => schedule.string().map(|_| Kind::Automation),
    };
    let model = model.text().and_then(|json| serde_json::from_str::<Value>(&json).ok());
    details.model = model.and_then(|model| Some(model["model_name"].as_str()?.to_owned()));
    details.archived = Some(archived.string().is_some());
}

/// Later releases have a ledger of requests. What the session's totals hold beyond it is given as one.
fn add_requests(session: &Record, ledger: &[Record], chat: &mut Chat, reading: &mut Reading) {
    let count = |cell: Cell| cell.integer().and_then(|it| it.try_into().ok()).unwrap_or(0_u64);
    let dollars = |cell: Cell| cell.text().and_then(|it| it.parse::<f64>().ok());
    let [_, started, .., input, output, read, written, cost] = session.cells::<16>();
    let (mut rest, mut unlisted_cost) = ([input, output, read, written].map(count), dollars(cost));
    for row in ledger {
        let [_, time, model, input, output, read, written, cost] = row.cells();
        let (counts, cost) = ([input, output, read, written].map(count), dollars(cost));
        rest = std::array::from_fn(|at| rest[at].saturating_sub(counts[at]));
        unlisted_cost = unlisted_cost.map(|total| total - cost.unwrap_or(0.0));
        let request = Request {
            model: model.string(),
            usage: openai::usage(counts),
            cost,
            ..Request::default()
        };
        chat.at(time.time(reading.environment), reading).add_request(request);
    }
    if rest != [0; 4] {
        let id = format!("total of {}", chat.id());
        let request =
            Request { id, usage: openai::usage(rest), cost: unlisted_cost, ..Request::default() };
        chat.at(started.time(reading.environment), reading).add_request(request);
    }
}

fn write_rows(rows: &[Record], chat: &mut Chat, reading: &mut Reading) {
    for (index, row) in rows.iter().enumerate() {
        let ([role, content, metadata], [_, _, _, time]) = (row.texts(), row.cells());
        let content = json::repair(content.as_bytes());
        let Some(blocks) = records::parse::<Value>(&content, reading) else { continue };
        let visibility: Visibility = serde_json::from_str(metadata).unwrap_or_default();
        let mut turn = chat.at(time.time(reading.environment), reading);
        turn.active = visibility.agent_visible != Some(false);
        let role = match visibility.user_visible {
            // A summary is hidden like injected text, and can be recognised only by the notice after it.
            Some(false) if rows.get(index + 1).is_some_and(is_compaction_notice) => Role::Summary,
            Some(false) => Role::Context,
            _ if is_compaction_notice(row) => Role::Context,
            _ => speaker(role),
        };
        write(role, &blocks, &mut turn);
    }
}

fn is_compaction_notice(row: &Record) -> bool {
    let [role, content] = row.texts();
    let opens = |notice: &&str| {
        content.contains(notice)
            && json::value(content)[0]["text"].as_str().is_some_and(|text| text.starts_with(notice))
    };
    role == "assistant" && COMPACTION_NOTICES.iter().any(opens)
}

fn speaker(role: &str) -> Role {
    if role == "user" { Role::User } else { Role::Assistant }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Visibility {
    user_visible: Option<bool>,
    agent_visible: Option<bool>,
}

fn write(role: Role, blocks: &Value, turn: &mut TurnWriter) {
    for block in blocks.as_array().into_iter().flatten() {
        let text = |key: &str| block[key].as_str().unwrap_or_default();
        match text("type") {
            "text" => turn.say(role, text("text")),
            "thinking" => turn.say(Role::Reasoning, text("thinking")),
            "reasoning" => turn.say(Role::Reasoning, text("text")),
            "toolRequest" | "frontendToolRequest" => match block["toolCall"].get("value") {
                Some(call) => {
                    turn.call(text("id"), call["name"].as_str().unwrap_or(""), &call["arguments"])
                }
                None => turn.call(text("id"), "invalid call", &block["toolCall"]["error"]),
            },
            "toolResponse" => turn.result(text("id"), call_result(&block["toolResult"])),
            "contextLengthExceeded"
            | "conversationCompacted"
            | "summarizationRequested"
            | "systemNotification" => {
                turn.say(Role::Context, text("msg"));
            }
            "actionRequired" | "image" | "redactedThinking" | "toolConfirmationRequest" => {}
            kind => turn.unknown(kind, block),
        }
    }
}

fn call_result(result: &Value) -> CallResult {
    let Some(value) = result.get("value") else {
        return CallResult::value(&result["error"]).failed(Some(true));
    };
    // Earlier releases hold a bare list, with one copy of the output for the model and one to show.
    let is_for_model = |part: &&Value| {
        let audience = part["annotations"]["audience"].as_array();
        audience.is_none_or(|audience| audience.iter().any(|it| it == "assistant"))
    };
    let parts = value.get("content").unwrap_or(value).as_array().into_iter().flatten();
    let texts: Vec<_> = parts
        .filter(is_for_model)
        .filter_map(|part| part.get("resource").unwrap_or(part)["text"].as_str())
        .collect();
    let exit_code = value["structuredContent"]["exit_code"].as_i64();
    CallResult::text(&texts.join("\n"))
        .exit_code(exit_code.and_then(|code| code.try_into().ok()))
        .failed((value["isError"] == true).then_some(true))
        .completed(value["isError"] == false)
}

struct Log(Chat);

/// The header or a message.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    description: Text<'a>,
    working_dir: Text<'a>,
    accumulated_input_tokens: Integer,
    accumulated_output_tokens: Integer,
    role: Text<'a>,
    created: Field<'a>,
    content: Value,
}

impl Format for Log {
    type Record<'a> = Line<'a>;
    type State = ();

    fn take(&mut self, line: Line, reading: &mut Reading) -> serde_json::Result<()> {
        let mut turn = self.0.at(line.created.time(reading.environment), reading);
        if line.role.is_empty() {
            turn.details().offer_title(TitleRank::Generated, &line.description);
            turn.details().cwd = line.working_dir.owned();
            turn.details().tokens = Some(Tokens {
                input: line.accumulated_input_tokens.or_zero(),
                output: line.accumulated_output_tokens.or_zero(),
                cached: 0,
            });
        }
        write(speaker(&line.role), &line.content, &mut turn);
        Ok(())
    }
}
