//! `store.db`: blobs named by their hashes. A protobuf root lists the messages, which are JSON.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use md5::Md5;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;
use serde_json::Value;

use super::turns::Turns;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::hashed_path::{hex, is_hash_of};
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::paths::folder_name;
use crate::formats::protobuf::Proto;
use crate::formats::raw_json::RawList;
use crate::formats::sqlite::{Database, Table};
use crate::formats::tools::CallResult;
use crate::formats::{tags, vscode};
use crate::{ReadError, Reading, Role, TitleRank};

// The fields of `ConversationStateStructure`, the root.
const MESSAGES: u64 = 1;
const WORKSPACE: u64 = 9;
const ARCHIVES: u64 = 13;
const BRANCH: u64 = 19;
// The fields of `ConversationSummaryArchive`, which holds what one compaction replaced.
const ARCHIVED_MESSAGES: u64 = 1;
const SUMMARY_MESSAGE: u64 = 4;

const UNTITLED: &str = "New Agent";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Meta<'a> {
    agent_id: Text<'a>,
    name: Text<'a>,
    created_at: Field<'a>,
    last_used_model: Text<'a>,
    latest_root_blob_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    content: RawList<'a, Part<'a>>,
    provider_options: Field<'a, Options<'a>>,
}

/// Either level of `{"cursor": {"isSummary": true}}`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Options<'a> {
    cursor: Field<'a, Options<'a>>,
    is_summary: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Part<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    tool_call_id: Text<'a>,
    tool_name: Text<'a>,
    args: Value,
    result: Value,
    is_error: Flag,
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut database = Database::open(source, reading.environment)?;
    let Some(meta) = database.read(meta)? else { return Ok(()) };
    let meta = json::repair(&meta);
    let meta: Meta = serde_json::from_str(&meta)?;
    let Some(root) = meta.latest_root_blob_id.given() else { return Ok(()) };
    let root = database.read(|connection| blob(connection, root))?;
    let root = root.ok_or_else(|| ReadError::Format("the root blob is missing".to_owned()))?;

    let folder = folder_name(source, 1);
    let mut chat = Chat::new(meta.agent_id.given().unwrap_or(&folder));
    let started = meta.created_at.time(reading.environment);
    let known = known_project(source, &reading.environment.projects);
    let details = chat.details(reading);
    details.started = started;
    details.model = meta.last_used_model.owned();
    details.cwd = vscode::uri_path(Proto(&root).text(WORKSPACE)).or(known);
    details.branch = Some(Proto(&root).text(BRANCH).to_owned()).filter(|it| !it.is_empty());
    if &*meta.name != UNTITLED {
        details.offer_title(TitleRank::Given, &meta.name);
    }

    let mut turns = Turns::default();
    for (id, active) in message_ids(Proto(&root), &mut database, reading)? {
        let Some(message) = database.read(|connection| blob(connection, &id))? else {
            reading.skip("a message's blob is missing");
            continue;
        };
        match serde_json::from_str::<RawMessage>(&json::repair(&message)) {
            Ok(message) => {
                if &*message.role == "user" {
                    message.texts().for_each(|text| turns.note_time(text));
                }
                let mut turn = chat.at(turns.time, reading);
                turn.active = active;
                message.write(&mut turns, &mut turn);
            }
            Err(error) => reading.skip(json::cause(&error)),
        }
    }
    Ok(())
}

/// The ids of all messages' blobs in order, each with whether it is still in the model's context.
fn message_ids(
    root: Proto,
    database: &mut Database,
    reading: &mut Reading,
) -> Result<Vec<(String, bool)>, ReadError> {
    let mut archives = Vec::new();
    for id in root.all(ARCHIVES) {
        match database.read(|connection| blob(connection, &hex(id.0)))? {
            Some(archive) => archives.push(archive),
            None => reading.skip("the blob of a compaction is missing"),
        }
    }
    let archives = archives.iter().map(|archive| Proto(archive));
    let archived = archives.clone().flat_map(|archive| archive.all(ARCHIVED_MESSAGES));
    let listed: HashSet<_> = archived.chain(root.all(MESSAGES)).map(|id| id.0).collect();
    let inactive = archives.flat_map(|archive| {
        let summary = archive.find(SUMMARY_MESSAGE).filter(|id| !listed.contains(id.0));
        archive.all(ARCHIVED_MESSAGES).chain(summary)
    });
    let active = root.all(MESSAGES).map(|id| (hex(id.0), true));
    Ok(inactive.map(|id| (hex(id.0), false)).chain(active).collect())
}

impl RawMessage<'_> {
    fn texts(&self) -> impl Iterator<Item = &str> {
        self.content.string().into_iter().chain(self.content.objects().map(|(it, _)| &*it.text))
    }

    fn write(&self, turns: &mut Turns, turn: &mut TurnWriter) {
        self.say(self.content.string().unwrap_or_default(), turns, turn);
        for (part, json) in self.content.objects() {
            match &*part.r#type {
                "text" => self.say(&part.text, turns, turn),
                "reasoning" => turns.reply(Role::Reasoning, &part.text, turn),
                "tool-call" => turn.call(&part.tool_call_id, &part.tool_name, &part.args),
                "tool-result" => {
                    let result = CallResult::value(&part.result);
                    turn.result(&part.tool_call_id, result.failed(part.is_error.0.then_some(true)));
                }
                "image" | "file" | "redacted-reasoning" => {}
                kind => turn.keep_unknown_json(kind, json),
            }
        }
    }

    fn say(&self, text: &str, turns: &mut Turns, turn: &mut TurnWriter) {
        let options = self.provider_options.object().and_then(|it| it.cursor.object());
        match &*self.role {
            _ if options.is_some_and(|it| it.is_summary.0) => turn.say(Role::Summary, text),
            "user" => {
                turn.details().offer_cwd(stated_workspace(text).unwrap_or_default());
                turns.prompt(text, turn);
            }
            "assistant" => turns.reply(Role::Assistant, text, turn),
            "tool" => turn.say(Role::Tool, text),
            "system" => {}
            _ => turn.say(Role::Context, text),
        }
    }
}

/// A chat lies below a folder that is named by the hash of its project's path.
fn known_project(source: &Path, projects: &[PathBuf]) -> Option<String> {
    let hash = folder_name(source, 2);
    let mut projects = projects.iter().filter_map(|project| project.to_str());
    projects.find(|project| is_hash_of::<Md5>(&hash, project)).map(str::to_owned)
}

fn stated_workspace(text: &str) -> Option<&str> {
    tags::element(text, "user_info")?.lines().find_map(|line| line.strip_prefix("Workspace Path: "))
}

/// The chat's metadata: JSON that is stored as hex.
fn meta(connection: &Connection) -> Result<Option<Vec<u8>>, ReadError> {
    Table::require(connection, "meta", &["key", "value"])?;
    let sql = "SELECT coalesce(unhex(value), CAST(value AS BLOB)) FROM meta WHERE key = '0'";
    Ok(connection.query_row(sql, [], |row| row.get(0)).optional()?.flatten())
}

fn blob(connection: &Connection, id: &str) -> Result<Option<Vec<u8>>, ReadError> {
    Table::require(connection, "blobs", &["id", "data"])?;
    let sql = "SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?";
    Ok(connection.query_row(sql, [id], |row| row.get(0)).optional()?.flatten())
}
