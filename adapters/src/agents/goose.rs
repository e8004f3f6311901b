//! Goose: `sessions.db`, and before 1.10 a JSON Lines file for each session, which starts with a
//! header. Both hold the same blocks. Goose keeps the files after importing them into the database,
//! and deja merges the two copies by id.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::formats::records::{self, Record, extents, utc};
use crate::formats::sqlite::Database;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{Environment, Kind, ReadError, Reading, Role, TitleRank, Tokens, dated_id};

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
             model_config_json, accumulated_input_tokens, accumulated_output_tokens, archived_at, \
             updated_at"
        ),
        extents("messages", "session_id", "content_json"),
    );
    let transcript = format!(
        "SELECT role, content_json, {}, created_timestamp FROM messages \
         WHERE session_id = ? ORDER BY id",
        messages.column("metadata_json")
    );
    let sessions = database.records(&list, &[])?;
    let id = |session: &Record| session_id(session, environment);
    records::read_chats(&sessions, id, reading, |session, chat, reading| {
        describe(session, chat, reading);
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
    let [_, _, name, description, named, cwd, kind, schedule, model, input, output, archived] =
        session.cells();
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
    let [input, output] = [input, output].map(|count| count.integer()?.try_into().ok());
    details.tokens = input.zip(output).map(|(input, output)| Tokens { input, output, cached: 0 });
}

fn write_rows(rows: &[Record], chat: &mut Chat, reading: &mut Reading) {
    // A summary is hidden like injected text, and can be recognised only by the notice after it.
    let mut hidden = String::new();
    for row in rows {
        let ([role, content, metadata], [_, _, _, time]) = (row.texts(), row.cells());
        let content = json::repair(content.as_bytes());
        let Some(blocks) = records::parse::<Blocks>(&content, reading) else { continue };
        let visibility: Visibility = serde_json::from_str(metadata).unwrap_or_default();
        let mut turn = chat.at(time.time(reading.environment), reading);
        let text = blocks.items().iter().find_map(|block| block.object()?.text.given());
        let previous = std::mem::take(&mut hidden);
        if role == "assistant"
            && COMPACTION_NOTICES.iter().any(|it| text.is_some_and(|text| text.starts_with(it)))
        {
            turn.say(Role::Summary, &previous);
        } else if visibility.user_visible == Some(false) {
            hidden.extend(text);
        } else {
            turn.active = visibility.agent_visible != Some(false);
            write(role, &blocks, &mut turn);
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Visibility {
    user_visible: Option<bool>,
    agent_visible: Option<bool>,
}

type Blocks<'a> = Field<'a, Block<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Block<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    tool_call: Value,
    tool_result: Value,
}

fn write(role: &str, blocks: &Blocks, turn: &mut TurnWriter) {
    for block in blocks.objects() {
        match &*block.r#type {
            "text" if role == "user" => turn.say(Role::User, &block.text),
            "text" => turn.say(Role::Assistant, &block.text),
            "thinking" => turn.say(Role::Reasoning, &block.thinking),
            "reasoning" => turn.say(Role::Reasoning, &block.text),
            "toolRequest" => {
                let call = &block.tool_call["value"];
                turn.call(&block.id, call["name"].as_str().unwrap_or(""), &call["arguments"]);
            }
            "toolResponse" => turn.result(&block.id, call_result(&block.tool_result)),
            _ => {}
        }
    }
}

fn call_result(result: &Value) -> CallResult {
    let Some(value) = result.get("value") else { return CallResult::value(&result["error"]) };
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
    CallResult::text(&texts.join("\n")).exit_code(exit_code.and_then(|code| code.try_into().ok()))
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
    content: Blocks<'a>,
}

impl Format for Log {
    type Record<'a> = Line<'a>;
    type State = ();

    fn take(&mut self, line: Line, reading: &mut Reading) -> serde_json::Result<()> {
        let mut turn = self.0.at(line.created.time(reading.environment), reading);
        if line.role.is_empty() {
            turn.details().offer_title(TitleRank::Generated, &line.description);
            turn.details().cwd = line.working_dir.owned();
            turn.add_tokens(Tokens {
                input: line.accumulated_input_tokens.or_zero(),
                output: line.accumulated_output_tokens.or_zero(),
                cached: 0,
            });
        }
        write(&line.role, &line.content, &mut turn);
        Ok(())
    }
}
