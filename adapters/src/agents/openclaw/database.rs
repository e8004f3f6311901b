//! `agent/openclaw-agent.sqlite`. It also holds credentials, so only three tables are read.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, Row};

use super::{SessionInfo, started};
use crate::agents::pi::add_to_tree;
use crate::formats::branches::Tree;
use crate::formats::json::{self, MAX_RECORD_BYTES};
use crate::formats::sqlite::{Database, Table, cells};
use crate::formats::{jsonl, marks};
use crate::{Environment, ReadError, Reading, dated_id};

/// One transcript of a session key, which OpenClaw calls a window.
#[derive(Hash)]
struct Window {
    uuid: String,
    started: Option<Timestamp>,
    /// Changes whenever the transcript's events do.
    revision: [Option<i64>; 3],
    info: SessionInfo,
}

enum Event {
    Plain(String),
    Compressed(Vec<u8>),
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let mut windows = database.read(|connection| windows(connection, environment))?;
    resolve_parent_ids(&mut windows);
    let sessions = windows.iter().map(|it| (dated_id(&it.info.key, it.started), it, it));
    marks::read_changed(sessions, reading, |id, window, reading| {
        let mut transcript = window.info.transcript(id, reading);
        let (mut entries, mut tree) = (Vec::new(), Tree::default());
        for event in database.read(|connection| events(connection, &window.uuid))? {
            let Ok(bytes) = event.into_bytes() else {
                reading.skip("an event's compressed data is corrupt");
                continue;
            };
            let entry = json::repair(&bytes).into_owned();
            add_to_tree(&entry, &mut tree);
            entries.push(entry);
        }
        transcript.set_tree(&tree);
        entries.iter().for_each(|entry| jsonl::read_embedded(entry, &mut transcript, reading));
        Ok(())
    })
}

/// Whether the database in an agent's folder has this transcript.
pub(super) fn holds(agent: &Path, uuid: &str, environment: &Environment) -> bool {
    let query = |connection: &Connection| {
        let sql = "SELECT 1 FROM transcript_events WHERE session_id = ?";
        Ok(connection.prepare(sql)?.exists([uuid])?)
    };
    Database::open(&agent.join("agent/openclaw-agent.sqlite"), environment)
        .and_then(|mut database| database.read(query))
        .unwrap_or(false)
}

fn windows(connection: &Connection, environment: &Environment) -> Result<Vec<Window>, ReadError> {
    // The database is also there, for other uses, in releases that keep transcripts in files.
    if Table::find(connection, "transcript_events")?.is_none() {
        return Ok(Vec::new());
    }
    let table = Table::require(connection, "session_windows", &["session_id", "session_key"])?;
    let nodes = nodes(connection)?;
    let events = "FROM transcript_events WHERE session_id = w.session_id";
    let sql = format!(
        "SELECT session_id, session_key, {}, (SELECT count(*) {events}), (SELECT max(seq) {events}),
                (SELECT event_json {events} ORDER BY seq LIMIT 1)
         FROM session_windows w",
        table.columns("display_name, channel, spawned_by, transcript_updated_at")
    );
    let window = |row: &Row| {
        let [uuid, key, name, channel, spawned_by, updated, count, last, header] = cells(row);
        let (uuid, key) = (uuid.string()?, key.string()?);
        let node = nodes.get(&key).cloned().unwrap_or_default();
        Some(Window {
            uuid,
            started: started(&header.text().unwrap_or_default(), environment),
            revision: [updated.integer(), count.integer(), Some(last.integer()?)],
            info: SessionInfo {
                key,
                title: node.title.or(name.string()),
                channel: channel.string(),
                archived: node.archived,
                spawned_by: spawned_by.string().or(node.spawned_by),
            },
        })
    };
    let mut statement = connection.prepare(&sql)?;
    let windows = statement.query_map([], |row| Ok(window(row)))?;
    Ok(windows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// The details that all transcripts of a session key share, by key.
fn nodes(connection: &Connection) -> Result<HashMap<String, SessionInfo>, ReadError> {
    let Some(table) = Table::find(connection, "session_nodes")? else {
        return Ok(HashMap::new());
    };
    let columns = table.columns("session_key, label, display_name, spawned_by, archived_at");
    let mut statement = connection.prepare(&format!("SELECT {columns} FROM session_nodes"))?;
    let nodes = statement.query_map([], |row| {
        let [key, label, name, spawned_by, archived_at] = cells(row);
        let info = SessionInfo {
            title: label.string().or(name.string()),
            archived: Some(archived_at.integer().is_some()),
            spawned_by: spawned_by.string(),
            ..SessionInfo::default()
        };
        Ok((key.string().unwrap_or_default(), info))
    })?;
    Ok(nodes.collect::<Result<_, _>>()?)
}

/// Replaces each parent's key with the id of the parent's transcript at the time the child started.
fn resolve_parent_ids(windows: &mut [Window]) {
    let mut starts = HashMap::<String, Vec<Timestamp>>::new();
    for window in &*windows {
        starts.entry(window.info.key.clone()).or_default().extend(window.started);
    }
    for Window { started, info, .. } in windows {
        let Some(parent) = &mut info.spawned_by else { continue };
        let starts = starts.get(parent).into_iter().flatten().copied();
        *parent = dated_id(parent, starts.filter(|&start| Some(start) <= *started).max());
    }
}

fn events(connection: &Connection, uuid: &str) -> Result<Vec<Event>, ReadError> {
    let table = Table::require(connection, "transcript_events", &["event_json"])?;
    let mut statement = connection.prepare(&format!(
        "SELECT event_json, {} FROM transcript_events WHERE session_id = ? ORDER BY seq",
        table.column("event_zstd")
    ))?;
    let events = statement.query_map([uuid], |row| {
        let [plain] = cells(row);
        let compressed = || Event::Compressed(row.get(1).unwrap_or_default());
        Ok(plain.string().map_or_else(compressed, Event::Plain))
    })?;
    Ok(events.collect::<Result<_, _>>()?)
}

impl Event {
    fn into_bytes(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Plain(text) => Ok(text.into_bytes()),
            Self::Compressed(frame) => {
                let mut bytes = Vec::new();
                zstd::Decoder::new(&frame[..])?.take(MAX_RECORD_BYTES).read_to_end(&mut bytes)?;
                Ok(bytes)
            }
        }
    }
}
