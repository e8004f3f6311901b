//! Devin CLI stores OpenAI-style messages in SQLite, as trees of nodes. It rebuilds its chain of
//! messages during a session, so most nodes are stale copies. A message that is not on the main
//! chain was compacted away, rewound or part of a subagent's run, and is inactive.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::marks;
use crate::formats::openai::{self, ChatMessage};
use crate::formats::sqlite::{Database, Table, cells};
use crate::layout::{Layout, StoreLocation};
use crate::{Details, Environment, ReadError, Reading, Role, TitleRank};

pub(super) static DEVIN: Layout = Layout {
    resume: Some("devin --resume {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_DEVIN_DB"],
            usual: &[
                "<xdg-data>/devin/cli",
                "<macos>/Library/Application Support/devin/cli",
                "<appdata>/devin/cli",
            ],
            files: &["sessions.db"],
        }],
        read,
    )
};

struct Session {
    details: Details,
    last_node: Option<i64>,
}

struct Node {
    message: String,
    time: Option<Timestamp>,
    active: bool,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let sessions = database.read(|connection| sessions(connection, environment))?;
    marks::read_changed(sessions, reading, |id, session, reading| {
        let chain =
            database.read(|connection| chain(connection, id, session.last_node, environment))?;
        let mut chat = Chat::new(id);
        *chat.details(reading) = session.details;
        write(&chain, &mut chat, reading);
        Ok(())
    })
}

fn sessions(
    connection: &Connection,
    environment: &Environment,
) -> Result<Vec<(String, impl Hash + use<>, Session)>, ReadError> {
    let table = Table::require(connection, "sessions", &["id"])?;
    Table::require(
        connection,
        "message_nodes",
        &["session_id", "node_id", "parent_node_id", "chat_message"],
    )?;
    let mut statement = connection.prepare(&format!(
        "SELECT id, {}, (SELECT max(node_id) FROM message_nodes WHERE session_id = sessions.id)
         FROM sessions WHERE {} IS NOT 1",
        table.columns(
            "title, working_directory, model, created_at, last_activity_at, main_chain_id"
        ),
        table.column("hidden"),
    ))?;
    let rows = statement.query_map([], |row| {
        let [id, title, cwd, model, created, updated, main_chain, newest] = cells(row);
        let mut details = Details {
            cwd: cwd.string(),
            model: model.string(),
            started: created.time(environment),
            updated: updated.time(environment),
            ..Details::default()
        };
        details.offer_title(TitleRank::Generated, &title.text().unwrap_or_default());
        let last_node = main_chain.integer().or(newest.integer());
        let state = (title.string(), details.updated, last_node, newest.integer());
        Ok(id.string().map(|id| (id, state, Session { details, last_node })))
    })?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// The nodes from the root down to `last`, with the messages that they lack among them, by time.
fn chain(
    connection: &Connection,
    session: &str,
    last: Option<i64>,
    environment: &Environment,
) -> Result<Vec<Node>, ReadError> {
    let mut links: HashMap<_, _> = connection
        .prepare("SELECT node_id, parent_node_id FROM message_nodes WHERE session_id = ?")?
        .query_map([session], |row| {
            let [node, parent] = cells(row);
            Ok((node.integer(), parent.integer()))
        })?
        .collect::<Result<_, _>>()?;
    let mut statement = connection.prepare(&format!(
        "SELECT chat_message, {} FROM message_nodes WHERE session_id = ? AND node_id = ?",
        Table::require(connection, "message_nodes", &[])?.column("created_at"),
    ))?;
    let mut node = |id: i64, active| {
        statement.query_row((session, id), |row| {
            let [message, created] = cells(row);
            let message = json::repair(message.text().unwrap_or_default().as_bytes()).into_owned();
            Ok(Node { message, time: created.time(environment), active })
        })
    };
    let (mut main, mut next) = (Vec::new(), last);
    // Each link is followed once, so a cycle ends.
    while let (Some(id), Some(parent)) = (next, links.remove(&next)) {
        main.push(node(id, true)?);
        next = parent;
    }
    let mut seen: HashSet<_> = main.iter().map(Node::identity).collect();
    let mut nodes = Vec::new();
    for id in BTreeSet::from_iter(links.into_keys().flatten()) {
        let other = node(id, false)?;
        if seen.insert(other.identity()) {
            while let Some(earlier) = main.pop_if(|next| next.time < other.time) {
                nodes.push(earlier);
            }
            nodes.push(other);
        }
    }
    nodes.extend(main.into_iter().rev());
    Ok(nodes)
}

impl Node {
    /// The same for all copies of a message.
    fn identity(&self) -> u64 {
        let extra: ExtraFields = serde_json::from_str(&self.message).unwrap_or_default();
        marks::hash(extra.message_id.given().unwrap_or(&self.message))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ExtraFields<'a> {
    message_id: Text<'a>,
    thinking: Field<'a, Thinking<'a>>,
    metadata: Field<'a, Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Thinking<'a> {
    thinking: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    is_user_input: Flag,
    extensions: Value,
}

impl ExtraFields<'_> {
    fn is_typed(&self) -> bool {
        self.metadata.object().is_some_and(|metadata| metadata.is_user_input.0)
    }

    fn exit_code(&self) -> Option<i32> {
        let exit = &self.metadata.object()?.extensions["chisel/terminal_output"]["exit"];
        exit["exit_code"].as_i64()?.try_into().ok()
    }
}

fn write(chain: &[Node], chat: &mut Chat, reading: &mut Reading) {
    let mut messages: Vec<(ChatMessage, ExtraFields, _)> = Vec::new();
    for node in chain {
        match openai::with_extra_fields(&node.message) {
            Ok((message, extra)) => messages.push((message, extra, node)),
            Err(error) => reading.skip(json::cause(&error)),
        }
    }
    // Some releases may never set `is_user_input`. Rely on it only if some message has it, or every
    // prompt would be taken for context.
    let marks_input = messages.iter().any(|(_, extra, _)| extra.is_typed());
    let mut seen = HashSet::new();
    for (message, extra, node) in &messages {
        let is_copy = extra.message_id.given().is_some_and(|id| !seen.insert(id));
        let is_injected = &*message.role == "user" && marks_input && !extra.is_typed();
        if is_copy {
            continue;
        }
        let mut turn = chat.at(node.time, reading);
        turn.active = node.active;
        if is_injected {
            turn.say(Role::Context, &message.content.text());
            continue;
        }
        if let Some(thinking) = extra.thinking.object() {
            turn.say(Role::Reasoning, &thinking.thinking);
        }
        message.write_as(&mut turn, &message.content.text(), extra.exit_code());
    }
}
