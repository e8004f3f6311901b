//! The tables are `session`, `message` and `part` in 1.x, and `session_v2` and `session_message` in
//! 2.x. The same file holds credentials, in tables that are never read.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rusqlite::{Connection, Row};

use super::session::{Session, StoredMessage};
use crate::formats::high_water::{Pass, SqliteRows};
use crate::formats::pages::Paged;
use crate::formats::paths::children;
use crate::formats::sqlite::{Cell, Database, Table, cells};
use crate::formats::{json, marks};
use crate::{Environment, ReadError, Reading};

/// Oldest first.
const SESSION_TABLES: [&str; 2] = ["session", "session_v2"];

/// One major version's message tables, and the queries that select a session's rows from them.
#[derive(Hash)]
struct Schema {
    message_table: &'static str,
    part_table: &'static str,
    messages: &'static str,
    parts: &'static str,
}

static V1: Schema = Schema {
    message_table: "message",
    part_table: "part",
    messages: "SELECT id, NULL, time_created, data FROM message
               WHERE session_id = ? ORDER BY time_created, id",
    parts: "SELECT message_id, data FROM part
            WHERE message_id IN (SELECT id FROM message WHERE session_id = ?) ORDER BY id",
};

static V2: Schema = Schema {
    message_table: "session_message",
    part_table: "session_part",
    messages: "SELECT id, type, time_created, data FROM session_message
               WHERE session_id = ? ORDER BY seq",
    parts: "SELECT message_id, data FROM session_part
            WHERE message_id IN (SELECT id FROM session_message WHERE session_id = ?)
            ORDER BY ordinal",
};

#[derive(Hash)]
struct ListedSession {
    session: Session,
    schema: &'static Schema,
    /// Its `time_updated` and the number of its last event. Either shows an edit to an old row.
    activity: [Option<i64>; 2],
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let pass = begin_pass(&mut database, reading)?;
    let sessions = list(&mut database, environment)?;
    marks::read_changed_in(
        &mut database,
        &pass,
        sessions,
        reading,
        |connection, id, listed| listed.schema.state_of_rows(connection, id),
        |database, id, listed, reading| {
            let messages =
                database.read(|connection| listed.schema.messages(connection, id, environment))?;
            listed.session.clone().write(&messages, reading);
            Ok(())
        },
    )
}

fn begin_pass(database: &mut Database, reading: &mut Reading) -> Result<Pass, ReadError> {
    let mut tables = Vec::new();
    for name in [V1.message_table, V1.part_table, V2.message_table, V2.part_table] {
        let Some(table) = database.find(name)? else { continue };
        if !table.has("session_id") {
            return Ok(Pass::Full);
        }
        let identity = table.column(if table.has("id") { "id" } else { "message_id" });
        tables.push(SqliteRows { table: name, session: "session_id", identity });
    }
    Pass::begin(database, &tables, reading)
}

/// Whether this database, or one in this folder, has the session. In doubt it returns `false`,
/// which is safe because the archive merges a session that is read twice.
pub(super) fn any_holds(root: &Path, id: &str, environment: &Environment) -> bool {
    let has_session = |connection: &Connection| {
        Ok(SESSION_TABLES.iter().any(|table| {
            let sql = format!("SELECT 1 FROM {table} WHERE id = ?");
            connection.query_row(&sql, [id], |_| Ok(())).is_ok()
        }))
    };
    children(root)
        .chain([root.to_owned()])
        .filter(|path| path.extension() == Some("db".as_ref()) && path.is_file())
        .filter_map(|path| Database::open(&path, environment).ok())
        .any(|mut database| !database.needs_copy() && database.read(has_session).unwrap_or(false))
}

fn list(
    database: &mut Database,
    environment: &Environment,
) -> Result<BTreeMap<String, ListedSession>, ReadError> {
    if database.find("session_v2")?.is_none() {
        database.require("session", &["id"])?;
    }
    let counts_events =
        database.find("event_sequence")?.is_some_and(|it| it.has("aggregate_id") && it.has("seq"));
    let mut sessions = BTreeMap::new();
    for (name, schema) in SESSION_TABLES.into_iter().zip([&V1, &V2]) {
        let Some(table) = database.find(name)?.filter(|it| it.has("id")) else { continue };
        database.require(schema.message_table, &["session_id", "data"])?;
        let last_event = match counts_events {
            true => format!("(SELECT seq FROM event_sequence WHERE aggregate_id = {name}.id)"),
            false => "NULL".to_owned(),
        };
        let columns = format!("{}, {last_event}", table.columns(SESSION_COLUMNS));
        let query = Paged { table: name, key: "id", columns: &columns };
        let rows = database.all_rows(query, |row| ListedSession::new(row, schema, environment))?;
        sessions.extend(rows.into_iter().flatten().map(|it| (it.session.id.clone(), it)));
    }
    Ok(sessions)
}

const SESSION_COLUMNS: &str = "id, title, directory, parent_id, fork_session_id, task_type,
    time_created, time_archived, revert, time_updated";

impl ListedSession {
    /// From [`SESSION_COLUMNS`] and the number of the last event; `None` without an id.
    fn new(row: &Row, schema: &'static Schema, environment: &Environment) -> Option<Self> {
        let [id, title, directory, parent, origin, task_type, rest @ ..] = cells::<11>(row);
        let [created, archived, revert, activity @ ..] = rest;
        // ZCode links a fork through `parent_id` too.
        let (spawned_by, forked_from) = match task_type.text().as_deref() {
            Some("fork") => (None, parent.string()),
            _ => (parent.string(), origin.string()),
        };
        let session = Session {
            id: id.string()?,
            title: title.string(),
            directory: directory.string(),
            spawned_by,
            forked_from,
            reverted_from: revert.text().and_then(|it| Session::first_reverted(&json::value(&it))),
            is_archived: archived.flag().unwrap_or(false),
            started: created.time(environment),
        };
        Some(Self { session, schema, activity: activity.map(Cell::integer) })
    }
}

impl Schema {
    /// A string for each table that changes when a row of the session is added, changed or removed.
    fn state_of_rows(
        &self,
        connection: &Connection,
        session: &str,
    ) -> Result<Vec<String>, ReadError> {
        let Self { message_table, part_table, .. } = self;
        let of_messages =
            format!("message_id IN (SELECT id FROM {message_table} WHERE session_id = ?)");
        let mut states = Vec::new();
        for (name, condition) in [(message_table, "session_id = ?"), (part_table, &of_messages)] {
            let Some(table) = Table::find(connection, name)? else { continue };
            let mut statement = connection.prepare_cached(&format!(
                "SELECT format('%d %d %d', count(*), max({}), total(octet_length(data)))
                 FROM {name} WHERE {condition}",
                table.column("time_updated")
            ))?;
            states.push(statement.query_row([session], |row| row.get(0))?);
        }
        Ok(states)
    }

    fn messages(
        &self,
        connection: &Connection,
        session: &str,
        environment: &Environment,
    ) -> Result<Vec<StoredMessage>, ReadError> {
        let mut parts = HashMap::<_, Vec<_>>::new();
        if Table::find(connection, self.part_table)?.is_some() {
            let mut statement = connection.prepare(self.parts)?;
            let mut rows = statement.query([session])?;
            while let Some(row) = rows.next()? {
                let [message, data] = cells(row);
                parts.entry(message.string()).or_default().extend(data.string());
            }
        }
        let mut statement = connection.prepare(self.messages)?;
        let messages = statement.query_map([session], |row| {
            let [id, role, created, data] = cells(row);
            Ok(StoredMessage {
                id: id.string().unwrap_or_default(),
                role: role.string(),
                time: created.time(environment),
                data: data.string().unwrap_or_default(),
                parts: parts.remove(&id.string()).unwrap_or_default(),
            })
        })?;
        Ok(messages.collect::<Result<_, _>>()?)
    }
}
