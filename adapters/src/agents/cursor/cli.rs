//! `store.db`: blobs named by their hashes. A protobuf root lists the messages, which are JSON.

use std::iter;
use std::path::{Path, PathBuf};

use md5::Md5;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;
use serde_json::Value;

use super::typed_text;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::hashed_path::{hex, is_hash_of};
use crate::formats::json::{self, Field, Text};
use crate::formats::paths::folder_name;
use crate::formats::sqlite::{Database, Table};
use crate::formats::tools::CallResult;
use crate::formats::{tags, vscode};
use crate::{ReadError, Reading, Role, TitleRank};

const MESSAGE_FIELD: u64 = 1;
const WORKSPACE_FIELD: u64 = 9;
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
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    content: Field<'a, Part<'a>>,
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
    details.cwd = fields(&root)
        .find(|&(number, _)| number == WORKSPACE_FIELD)
        .and_then(|(_, uri)| vscode::uri_path(str::from_utf8(uri).ok()?))
        .or(known);
    if &*meta.name != UNTITLED {
        details.offer_title(TitleRank::Given, &meta.name);
    }

    for (_, hash) in fields(&root).filter(|&(number, _)| number == MESSAGE_FIELD) {
        let id = hex(hash);
        let Some(message) = database.read(|connection| blob(connection, &id))? else {
            reading.skip("a message's blob is missing");
            continue;
        };
        match serde_json::from_str::<RawMessage>(&json::repair(&message)) {
            Ok(message) => message.write(&mut chat.at(None, reading)),
            Err(error) => reading.skip(json::cause(&error)),
        }
    }
    Ok(())
}

impl RawMessage<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        for item in self.content.items() {
            let Some(part) = item.object() else {
                self.say(item.text().unwrap_or_default(), turn);
                continue;
            };
            match &*part.r#type {
                "text" => self.say(&part.text, turn),
                "reasoning" => turn.say(Role::Reasoning, &part.text),
                "tool-call" => turn.call(&part.tool_call_id, &part.tool_name, &part.args),
                "tool-result" => turn.result(&part.tool_call_id, CallResult::value(&part.result)),
                _ => {}
            }
        }
    }

    fn say(&self, text: &str, turn: &mut TurnWriter) {
        match &*self.role {
            "user" => {
                if let Some(cwd) = stated_workspace(text) {
                    turn.details().cwd.get_or_insert_with(|| cwd.to_owned());
                }
                turn.say(Role::User, typed_text(text));
            }
            "assistant" => turn.say(Role::Assistant, text),
            "tool" => turn.say(Role::Tool, text),
            _ => {}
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

/// The length-delimited fields of a protobuf message, with their numbers. Stops at invalid data.
fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    iter::from_fn(move || {
        loop {
            let tag = varint(&mut bytes)?;
            match tag & 0b111 {
                0 => _ = varint(&mut bytes)?,
                1 => bytes = bytes.get(8..)?,
                5 => bytes = bytes.get(4..)?,
                2 => {
                    let length = usize::try_from(varint(&mut bytes)?).ok()?;
                    return Some((tag >> 3, bytes.split_off(..length)?));
                }
                _ => return None,
            }
        }
    })
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let groups = bytes.split_off(..=last)?.iter();
    Some(groups.rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}
