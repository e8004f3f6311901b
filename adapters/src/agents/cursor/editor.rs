//! `state.vscdb`: one JSON value for each chat ("composer") and one for each message ("bubble").

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row};
use serde::Deserialize;
use serde_json::Value;

use super::turns::Turns;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::high_water::{Pass, SqliteRows};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::marks;
use crate::formats::pages::Paged;
use crate::formats::paths::children;
use crate::formats::sqlite::{Cell, Database, cells};
use crate::formats::tools::CallResult;
use crate::formats::vscode::{self, Uri};
use crate::{Environment, Message, ReadError, Reading, Role, Status, TitleRank, Usage};

const OLDEST_CHATS: &str = "workbench.panel.aichat.view.aichat.chatdata";
const WORKSPACE_CHATS: &str = "composer.composerData";

const TABLE: &str = "cursorDiskKV";

/// Cursor replaces a row to update it, so an edited bubble is a new row too.
const BUBBLES: SqliteRows = SqliteRows {
    table: TABLE,
    session: "iif(key GLOB 'bubbleId:*', substr(key, 10, instr(substr(key, 10), ':') - 1), NULL)",
    identity: "key",
};

/// It uses a key range, because LIKE would not use the index.
const STATE_OF_BUBBLES: &str = "
    SELECT format('%d %d %d', count(*), max(rowid), total(octet_length(value))) FROM cursorDiskKV
    WHERE key >= 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ';'";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Listing<'a> {
    all_composers: Field<'a, Composer<'a>>,
    tabs: Field<'a, Tab<'a>>,
}

/// A chat of the oldest kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Tab<'a> {
    tab_id: Text<'a>,
    chat_title: Text<'a>,
    last_send_time: Field<'a>,
    bubbles: Field<'a, Bubble<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Composer<'a> {
    composer_id: Text<'a>,
    name: Text<'a>,
    created_at: Field<'a>,
    last_updated_at: Field<'a>,
    model_config: Field<'a, Detail<'a>>,
    workspace_identifier: Field<'a, Detail<'a>>,
    full_conversation_headers_only: Field<'a, Detail<'a>>,
    /// Early chats store their messages here instead of under separate keys.
    conversation: Field<'a, Bubble<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Bubble<'a> {
    r#type: Field<'a>,
    text: Text<'a>,
    raw_text: Text<'a>,
    thinking: Field<'a, Detail<'a>>,
    model_info: Field<'a, Detail<'a>>,
    token_count: Field<'a, Detail<'a>>,
    created_at: Field<'a>,
    timestamp: Field<'a>,
    timing_info: Field<'a, Detail<'a>>,
    tool_former_data: Field<'a, Tool<'a>>,
    workspace_project_dir: Text<'a>,
    workspace_uris: Field<'a>,
}

/// The small objects within a composer or a bubble, each of which has one or two of these fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Detail<'a> {
    bubble_id: Text<'a>,
    model_name: Text<'a>,
    text: Text<'a>,
    uri: Field<'a, Uri<'a>>,
    client_start_time: Field<'a>,
    input_tokens: Integer,
    output_tokens: Integer,
}

/// A tool call. Its arguments, result and error are JSON in strings.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Tool<'a> {
    name: Text<'a>,
    status: Text<'a>,
    user_decision: Text<'a>,
    raw_args: Text<'a>,
    params: Text<'a>,
    result: Text<'a>,
    error: Text<'a>,
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    if let Some(listing) = vscode::item(&mut database, OLDEST_CHATS)? {
        match serde_json::from_str::<Listing>(&listing) {
            Ok(listing) => listing.tabs.objects().for_each(|tab| tab.write(source, reading)),
            Err(error) => reading.skip(json::cause(&error)),
        }
    }
    if database.find(TABLE)?.is_none() {
        return Ok(());
    }
    let projects = LazyCell::new(|| projects(source, environment));
    let read_chat = |database: &mut Database, id: &str, _: &_, reading: &mut Reading| {
        // Before its bubbles, so that none which it lists has yet to be written.
        let Some(composer) = database.read(|connection| composer(connection, id))? else {
            return Ok(());
        };
        let composer: Composer = serde_json::from_str(&composer)?;
        let mut chat = Chat::new(id);
        composer.write(&bubbles(database, id)?, &mut chat, reading);
        let cwd = &mut chat.details(reading).cwd;
        *cwd = cwd.take().or_else(|| projects.get(id).cloned());
        Ok(())
    };
    let pass = Pass::begin(&mut database, &[BUBBLES], reading)?;
    let chats = composers(&mut database)?;
    marks::read_changed_in(&mut database, &pass, chats, reading, state_of_bubbles, read_chat)
}

/// The rowid and the length of a chat's own row.
type ComposerState = [Option<i64>; 2];

fn composers(database: &mut Database) -> Result<Vec<(String, ComposerState)>, ReadError> {
    let columns = "substr(key, 14), rowid, octet_length(value)";
    let rows = database.rows_under(
        Paged { table: TABLE, key: "key", columns },
        "composerData",
        |row| {
            let [id, state @ ..] = cells::<3>(row);
            Some((id.string()?, state.map(Cell::integer)))
        },
    )?;
    Ok(rows.into_iter().rev().flatten().collect())
}

fn state_of_bubbles(
    connection: &Connection,
    id: &str,
    _: &ComposerState,
) -> Result<String, ReadError> {
    Ok(connection.prepare_cached(STATE_OF_BUBBLES)?.query_row([id], |row| row.get(0))?)
}

fn composer(connection: &Connection, id: &str) -> Result<Option<String>, ReadError> {
    let sql = "SELECT value FROM cursorDiskKV WHERE key = 'composerData:' || ?";
    let value = |row: &Row| Ok(cells::<1>(row)[0].json());
    Ok(connection.prepare_cached(sql)?.query_row([id], value).optional()?.flatten())
}

/// A chat's bubbles, by key.
fn bubbles(database: &mut Database, id: &str) -> Result<HashMap<String, String>, ReadError> {
    let query = Paged { table: TABLE, key: "key", columns: "key, value" };
    let rows = database.rows_under(query, &format!("bubbleId:{id}"), |row| {
        let [key, value] = cells(row);
        key.string().zip(value.json())
    })?;
    Ok(rows.into_iter().flatten().collect())
}

/// The project of each chat that a workspace lists as its own.
fn projects(global: &Path, environment: &Environment) -> HashMap<String, String> {
    let chats_of = |database: &Path| {
        let project = vscode::project(database)?;
        let mut database = Database::open(database, environment).ok()?;
        let listing = vscode::item(&mut database, WORKSPACE_CHATS).ok()??;
        let listing: Listing = serde_json::from_str(&listing).ok()?;
        let ids = listing.all_composers.objects().filter_map(|chat| chat.composer_id.owned());
        Some(ids.map(|id| (id, project.clone())).collect::<Vec<_>>())
    };
    let user = global.ancestors().nth(2).unwrap_or(global);
    let workspaces = children(&user.join("workspaceStorage"));
    workspaces.filter_map(|it| chats_of(&it.join("state.vscdb"))).flatten().collect()
}

impl Tab<'_> {
    fn write(&self, source: &Path, reading: &mut Reading) {
        let Some(mut chat) = self.tab_id.given().map(Chat::new) else { return };
        let updated = self.last_send_time.time(reading.environment);
        let details = chat.details(reading);
        details.offer_title(TitleRank::Given, &self.chat_title);
        details.cwd = vscode::project(source);
        details.updated = updated;
        let mut turns = Turns::default();
        self.bubbles.objects().for_each(|bubble| bubble.write(&mut turns, &mut chat, reading));
    }
}

impl Composer<'_> {
    fn write(&self, bubbles: &HashMap<String, String>, chat: &mut Chat, reading: &mut Reading) {
        let environment = reading.environment;
        let details = chat.details(reading);
        details.offer_title(TitleRank::Given, &self.name);
        details.started = self.created_at.time(environment);
        details.updated = self.last_updated_at.time(environment);
        details.model = self.model_config.object().and_then(|it| it.model_name.owned());
        let workspace = self.workspace_identifier.object().and_then(|it| it.uri.object());
        details.cwd = workspace.and_then(Uri::path).map(str::to_owned);

        let mut turns = Turns::default();
        let headers = &self.full_conversation_headers_only;
        if headers.items().is_empty() {
            self.conversation.objects().for_each(|bubble| bubble.write(&mut turns, chat, reading));
        }
        for header in headers.objects() {
            let key = format!("bubbleId:{}:{}", chat.id(), &*header.bubble_id);
            match bubbles.get(&key).map(|bubble| serde_json::from_str::<Bubble>(bubble)) {
                Some(Ok(bubble)) => bubble.write(&mut turns, chat, reading),
                Some(Err(error)) => reading.skip(json::cause(&error)),
                None => {}
            }
        }
    }
}

impl Bubble<'_> {
    fn write(&self, turns: &mut Turns, chat: &mut Chat, reading: &mut Reading) {
        let mut turn = chat.at(self.time(reading.environment), reading);
        let details = turn.details();
        details.cwd = details.cwd.take().or_else(|| self.project());
        if let Some(model) = self.model_info.object() {
            update(&mut details.model, &model.model_name);
        }
        if let Some(count) = self.token_count.object() {
            let (input, output) = (count.input_tokens.or_zero(), count.output_tokens.or_zero());
            turn.add_tokens(Usage { input, output, ..Usage::default() });
        }
        let text = self.text.given().unwrap_or(&self.raw_text);
        if matches!(self.r#type, Field::Number(1.0)) || self.r#type.text() == Some("user") {
            return turns.prompt(text, &mut turn);
        }
        if let Some(thinking) = self.thinking.object() {
            turns.reply(Role::Reasoning, &thinking.text, &mut turn);
        }
        turns.reply(Role::Assistant, text, &mut turn);
        if let Some(tool) = self.tool_former_data.object().filter(|tool| !tool.name.is_empty()) {
            tool.write(&mut turn);
        }
    }

    fn time(&self, environment: &Environment) -> Option<Timestamp> {
        let start = self.timing_info.object().map(|timing| &timing.client_start_time);
        [&self.created_at, &self.timestamp]
            .into_iter()
            .chain(start)
            .find_map(|it| it.time(environment))
    }

    fn project(&self) -> Option<String> {
        let first_uri = || vscode::uri_path(self.workspace_uris.items().first()?.text()?);
        vscode::uri_path(&self.workspace_project_dir).or_else(first_uri)
    }
}

impl Tool<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        let decode = |text: &str| {
            serde_json::from_str(&json::repair(text.as_bytes()))
                .unwrap_or_else(|_| Value::from(text))
        };
        let [raw, params, result, error] =
            [&self.raw_args, &self.params, &self.result, &self.error].map(|text| decode(text));
        let chunks = result["diff"]["chunks"].as_array().into_iter().flatten();
        let diffs: Vec<&str> = chunks.filter_map(|chunk| chunk["diffString"].as_str()).collect();
        let status = self.status(&result);
        if let Some(path) = params["relativeWorkspacePath"].as_str()
            && (!diffs.is_empty() || self.name.starts_with("edit_file"))
        {
            turn.start("", vec![Message::edit(path, diffs.join("\n@@\n"))]);
            return turn.result_with("", CallResult::value(&error), status);
        }
        let has_raw = raw.as_object().is_some_and(|arguments| !arguments.is_empty());
        turn.call("", &self.name, if has_raw || self.params.is_empty() { &raw } else { &params });
        let output = if self.result.is_empty() { &error } else { &result };
        turn.result_with("", CallResult::value(output), status);
    }

    fn status(&self, result: &Value) -> Option<Status> {
        let is_rejected = &*self.user_decision == "rejected" || result["rejected"] == true;
        match &*self.status {
            _ if is_rejected => Some(Status::Refused),
            "cancelled" => Some(Status::Refused),
            "error" => Some(Status::Failed),
            "completed" => Some(Status::Ok),
            _ => None,
        }
    }
}
