//! The tables are `session`, `message` and `part` in 1.x, and `session_v2` and `session_message` in
//! 2.x. The same file holds credentials, in tables that are never read.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rusqlite::Connection;

use super::session::{Session, StoredMessage};
use crate::formats::paths::children;
use crate::formats::sqlite::{Database, Table, cells};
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

#[derive(Clone, Hash)]
struct ListedSession {
    session: Session,
    schema: &'static Schema,
    /// The fingerprint of the session's rows in each table.
    fingerprints: [Option<String>; 3],
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let sessions = database.read(|connection| list(connection, environment))?;
    let sessions = sessions.into_iter().map(|(id, listed)| (id, listed.clone(), listed));
    marks::read_changed(sessions, reading, |id, listed, reading| {
        let messages =
            database.read(|connection| listed.schema.messages(connection, id, environment))?;
        listed.session.write(&messages, reading);
        Ok(())
    })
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
    connection: &Connection,
    environment: &Environment,
) -> Result<BTreeMap<String, ListedSession>, ReadError> {
    if Table::find(connection, "session_v2")?.is_none() {
        Table::require(connection, "session", &["id"])?;
    }
    let fingerprints = [
        table_fingerprints(connection, V1.message_table)?,
        table_fingerprints(connection, V1.part_table)?,
        table_fingerprints(connection, V2.message_table)?,
    ];
    let mut sessions = BTreeMap::new();
    for (name, schema) in SESSION_TABLES.into_iter().zip([&V1, &V2]) {
        let Some(table) = Table::find(connection, name)? else { continue };
        Table::require(connection, schema.message_table, &["session_id", "data"])?;
        let columns = table.columns(
            "id, title, directory, parent_id, fork_session_id, task_type, time_created, time_archived, revert",
        );
        let mut statement = connection.prepare(&format!("SELECT {columns} FROM {name}"))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let [id, title, directory, parent, origin, task_type, created, archived, revert] =
                cells(row);
            let Some(id) = id.string() else { continue };
            // ZCode links a fork through `parent_id` too.
            let (spawned_by, forked_from) = match task_type.text().as_deref() {
                Some("fork") => (None, parent.string()),
                _ => (parent.string(), origin.string()),
            };
            let session = Session {
                id: id.clone(),
                title: title.string(),
                directory: directory.string(),
                spawned_by,
                forked_from,
                reverted_from: revert
                    .text()
                    .and_then(|it| Session::first_reverted(&json::value(&it))),
                is_archived: archived.flag().unwrap_or(false),
                started: created.time(environment),
            };
            let fingerprints =
                fingerprints.each_ref().map(|by_session| by_session.get(&id).cloned());
            sessions.insert(id, ListedSession { session, schema, fingerprints });
        }
    }
    Ok(sessions)
}

/// For each session, a string that changes when one of its rows in this table is added, changed or
/// removed.
fn table_fingerprints(
    connection: &Connection,
    name: &str,
) -> Result<HashMap<String, String>, ReadError> {
    let Some(table) = Table::find(connection, name)? else { return Ok(HashMap::new()) };
    let [session, updated] = ["session_id", "time_updated"].map(|column| table.column(column));
    let mut statement = connection.prepare(&format!(
        "SELECT {session}, format('%d %d %d', count(*), max({updated}), total(octet_length(data)))
         FROM {name} GROUP BY 1"
    ))?;
    let rows = statement.query_map([], |row| {
        Ok(cells::<2>(row).map(|cell| cell.string().unwrap_or_default()).into())
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

impl Schema {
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
