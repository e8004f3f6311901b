//! ZeroClaw keeps the text of its chats in SQLite, where the table `sessions` has a row for each
//! message. Earlier releases wrote JSON Lines.

use std::hash::Hash;
use std::path::Path;

use rusqlite::Connection;

use crate::formats::chat::Chat;
use crate::formats::jsonl::{self, Format};
use crate::formats::marks;
use crate::formats::openai::ChatMessage;
use crate::formats::paths::stem;
use crate::formats::sqlite::{Database, Table, cells};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, Environment, Message, ReadError, Reading, Role, TitleRank, dated_id, own_id};

pub(super) static ZEROCLAW: Layout = Layout {
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["ZEROCLAW_CONFIG_DIR/data", "ZEROCLAW_DATA_DIR", "ZEROCLAW_WORKSPACE"],
            usual: &["~/.zeroclaw/data", "~/.zeroclaw/workspace"],
            files: &["sessions/sessions.db", "sessions/*.jsonl"],
        }],
        read,
    )
};

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if source.extension().is_some_and(|extension| extension == "jsonl") {
        let chat = Chat::new(&stem(source));
        return jsonl::read(source, &mut Transcript(chat), reading);
    }
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let sessions = database.read(|connection| sessions(connection, environment))?;
    marks::read_changed(sessions, reading, |id, details, reading| {
        let messages = database.read(|connection| messages(connection, own_id(id), environment))?;
        *reading.details(id) = details;
        messages.into_iter().for_each(|message| reading.push(id, message));
        Ok(())
    })
}

fn sessions(
    connection: &Connection,
    environment: &Environment,
) -> Result<Vec<(String, impl Hash + use<>, Details)>, ReadError> {
    Table::require(
        connection,
        "sessions",
        &["id", "session_key", "role", "content", "created_at"],
    )?;
    let metadata = Table::require(connection, "session_metadata", &["session_key", "created_at"])?;
    let mut statement = connection.prepare(&format!(
        "SELECT session_key, coalesce(created_at, earliest), {}, newest, bytes
         FROM (SELECT session_key, min(created_at) AS earliest, max(id) AS newest,
                      sum(octet_length(content)) AS bytes
               FROM sessions WHERE role IN ('user', 'assistant') GROUP BY session_key)
         LEFT JOIN session_metadata USING (session_key)",
        metadata.columns("name, agent_alias, channel_id"),
    ))?;
    let rows = statement.query_map([], |row| {
        let [key, created, name, alias, channel, newest, bytes] = cells(row);
        let started = created.time(environment);
        let mut details = Details {
            started,
            profile: alias.string(),
            channel: channel.string(),
            ..Details::default()
        };
        details.offer_title(TitleRank::Given, &name.text().unwrap_or_default());
        let state = (name.string(), newest.integer(), bytes.integer());
        Ok(key.text().map(|key| (dated_id(&key, started), state, details)))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

fn messages(
    connection: &Connection,
    key: &str,
    environment: &Environment,
) -> Result<Vec<Message>, ReadError> {
    let mut statement = connection.prepare(
        "SELECT role, content, created_at FROM sessions WHERE session_key = ? ORDER BY id",
    )?;
    let rows = statement.query_map([key], |row| {
        let [role, content, created] = cells(row);
        let role = match role.text().as_deref() {
            Some("user") => Role::User,
            Some("assistant") => Role::Assistant,
            Some("tool") => Role::Tool,
            Some("system") => return Ok(None),
            _ => Role::Context,
        };
        Ok(content.text().map(|text| Message::new(role, text).at(created.time(environment))))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

struct Transcript(Chat);

impl Format for Transcript {
    type Record<'a> = ChatMessage<'a>;
    type State = ();

    fn take(&mut self, message: ChatMessage, reading: &mut Reading) -> serde_json::Result<()> {
        message.write(&mut self.0.at(None, reading), |text| text);
        Ok(())
    }
}
