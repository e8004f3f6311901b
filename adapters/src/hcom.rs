//! hcom launches agents under short names. It stores no conversations, only which session each name
//! refers to and how that session was launched.

use std::collections::HashSet;
use std::path::PathBuf;

use deja_platform::process::Process;
use jiff::Timestamp;
use rusqlite::Connection;
use serde::Deserialize;

use crate::formats::json::Text;
use crate::formats::sqlite::{self, Cell, Database, Table, cells};
use crate::{Environment, ReadError, Scan};

/// An agent that hcom runs, or has run.
pub struct Named {
    pub name: String,
    pub tag: Option<String>,
    pub agent: String,
    /// `None` until the agent has reported one.
    pub session: Option<String>,
    /// The agent's command-line arguments. Not redacted, so they may hold a credential.
    pub arguments: Vec<String>,
    pub time: Option<Timestamp>,
    /// `None` unless the agent is running.
    pub process: Option<Process>,
}

impl Named {
    /// `tag-name`, as hcom shows it.
    pub fn full_name(&self) -> String {
        self.tag.as_ref().map_or_else(|| self.name.clone(), |tag| format!("{tag}-{}", self.name))
    }
}

pub fn database(environment: &Environment) -> PathBuf {
    environment
        .path_variable("HCOM_DIR")
        .unwrap_or_else(|| environment.home.join(".hcom"))
        .join("hcom.db")
}

pub fn scan(environment: &Environment) -> Scan {
    sqlite::with_wal_files(Scan::file(database(environment)))
}

/// The latest use of each name, oldest first.
pub fn read(environment: &Environment) -> Result<Vec<Named>, ReadError> {
    let path = database(environment);
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let uses = Database::open(&path, environment)?.read(|connection| {
        let mut uses = stopped(connection, environment)?;
        uses.extend(running(connection, environment)?);
        Ok(uses)
    })?;
    let mut seen = HashSet::new();
    let mut latest: Vec<_> =
        uses.into_iter().rev().filter(|it| seen.insert(it.name.clone())).collect();
    latest.reverse();
    Ok(latest)
}

fn running(connection: &Connection, environment: &Environment) -> Result<Vec<Named>, ReadError> {
    let table = Table::require(connection, "instances", &["name"])?;
    let columns = table.columns(
        "name, tag, tool, session_id, launch_args, created_at, status, pid, \
         launch_context, origin_device_id",
    );
    let mut select = connection.prepare(&format!("SELECT {columns} FROM instances"))?;
    let rows = select.query_map([], |row| {
        let [name, tag, tool, session, arguments, time, status, pid, context, device] = cells(row);
        let runs_here =
            status.text().is_none_or(|status| status != "inactive") && device.string().is_none();
        let process = pid.integer().and_then(|pid| {
            Some(Process { pid: pid.try_into().ok()?, start: process_start(context) })
        });
        Ok(Named {
            name: name.string().unwrap_or_default(),
            tag: tag.string(),
            agent: tool.string().unwrap_or_default(),
            session: session.string(),
            arguments: parse_arguments(&arguments.string().unwrap_or_default()),
            time: time.time(environment),
            process: process.filter(|process| runs_here && process.is_alive()),
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn stopped(connection: &Connection, environment: &Environment) -> Result<Vec<Named>, ReadError> {
    #[derive(Default, Deserialize)]
    #[serde(default, bound = "'de: 'a")]
    struct Event<'a> {
        action: Text<'a>,
        snapshot: Snapshot<'a>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, bound = "'de: 'a")]
    struct Snapshot<'a> {
        tool: Text<'a>,
        session_id: Text<'a>,
        tag: Text<'a>,
        launch_args: Text<'a>,
    }

    let mut select = connection
        .prepare("SELECT instance, timestamp, data FROM events WHERE type = 'life' ORDER BY id")?;
    let rows = select.query_map([], |row| {
        let [name, time, data] = cells(row);
        let data = data.string().unwrap_or_default();
        let Event { action, snapshot } = serde_json::from_str(&data).unwrap_or_default();
        Ok((&*action == "stopped").then(|| Named {
            name: name.string().unwrap_or_default(),
            tag: snapshot.tag.owned(),
            agent: snapshot.tool.to_owned(),
            session: snapshot.session_id.owned(),
            arguments: parse_arguments(&snapshot.launch_args),
            time: time.time(environment),
            process: None,
        }))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

fn parse_arguments(json: &str) -> Vec<String> {
    serde_json::from_str(json).unwrap_or_default()
}

/// When the process started: the last part of `linux:<boot id>:<start>`.
fn process_start(context: Cell) -> Option<i64> {
    #[derive(Deserialize)]
    struct Context {
        pid_identity: String,
    }
    let Context { pid_identity } = serde_json::from_str(&context.text()?).ok()?;
    pid_identity.strip_prefix("linux:")?.rsplit(':').next()?.parse().ok()
}
