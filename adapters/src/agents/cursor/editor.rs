//! `state.vscdb`: one JSON value for each chat ("composer") and one for each message ("bubble").

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::Value;

use super::turns::Turns;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::marks;
use crate::formats::paths::children;
use crate::formats::sqlite::{Database, Table, cells};
use crate::formats::tools::CallResult;
use crate::formats::vscode::{self, Uri};
use crate::{Environment, Message, ReadError, Reading, Role, Status, TitleRank, Usage};

const OLDEST_CHATS: &str = "workbench.panel.aichat.view.aichat.chatdata";
const WORKSPACE_CHATS: &str = "composer.composerData";

// These queries use key ranges, because LIKE would not use the index. The rowid shows changes,
// because Cursor replaces a row to update it.
const COMPOSERS: &str = "
    SELECT substr(chat.key, 14), format('%d %d %s', chat.rowid, octet_length(chat.value), (
        SELECT format('%d %d %d', count(*), max(rowid), total(octet_length(value)))
        FROM cursorDiskKV
        WHERE key >= 'bubbleId:' || substr(chat.key, 14) || ':'
          AND key < 'bubbleId:' || substr(chat.key, 14) || ';'))
    FROM cursorDiskKV chat
    WHERE chat.key >= 'composerData:' AND chat.key < 'composerData;'";
const COMPOSER: &str = "SELECT key, value FROM cursorDiskKV WHERE key = 'composerData:' || ?1
    OR key >= 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ';'";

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
    let projects = LazyCell::new(|| projects(source, environment));
    marks::read_changed(database.read(composers)?, reading, |id, (), reading| {
        let values = database.read(|connection| values(connection, id))?;
        let Some(composer) = values.get(&format!("composerData:{id}")) else { return Ok(()) };
        let mut chat = Chat::new(id);
        serde_json::from_str::<Composer>(composer)?.write(&values, &mut chat, reading);
        let cwd = &mut chat.details(reading).cwd;
        *cwd = cwd.take().or_else(|| projects.get(id).cloned());
        Ok(())
    })
}

fn composers(connection: &Connection) -> Result<Vec<(String, Option<String>, ())>, ReadError> {
    if Table::find(connection, "cursorDiskKV")?.is_none() {
        return Ok(Vec::new());
    }
    let mut statement = connection.prepare(COMPOSERS)?;
    let rows = statement.query_map([], |row| {
        let [id, state] = cells(row);
        Ok(id.string().map(|id| (id, state.string(), ())))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// A composer and its bubbles, by key.
fn values(connection: &Connection, id: &str) -> Result<HashMap<String, String>, ReadError> {
    let mut statement = connection.prepare_cached(COMPOSER)?;
    let rows = statement.query_map([id], |row| {
        let [key, value] = cells(row);
        Ok(key.string().zip(value.json()))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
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
    fn write(&self, values: &HashMap<String, String>, chat: &mut Chat, reading: &mut Reading) {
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
            match values.get(&key).map(|bubble| serde_json::from_str::<Bubble>(bubble)) {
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
