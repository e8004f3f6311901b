//! Warp: `warp.sqlite` has the latest 200 conversations whole, as protobuf tasks. Of older ones, and in
//! releases before those tables, it has only the prompts.

mod tasks;
mod tools;

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::Connection;
use serde::Deserialize;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Text};
use crate::formats::records::{self, Record, extents, utc};
use crate::formats::sqlite::Database;
use crate::layout::{Layout, StoreLocation};
use crate::{Parent, ReadError, Reading, Relation, Role};

pub(super) static WARP: Layout = Layout::new(
    &[
        StoreLocation {
            variables: &[],
            usual: &[
                "<xdg-state>/warp-terminal",
                "<xdg-state>/warp-terminal-preview",
                "<localappdata>/warp/Warp/data",
                "<localappdata>/warp/WarpPreview/data",
                // Used if the group container below is not writable.
                "<macos>/Library/Application Support/dev.warp.Warp-Stable",
                "<macos>/Library/Application Support/dev.warp.Warp-Preview",
            ],
            files: &["warp.sqlite", "tui/warp.sqlite"],
        },
        // The group container on macOS is read only if the user names it; see `ProtectedStore`.
        StoreLocation {
            variables: &["DEJA_WARP_ROOT"],
            usual: &[],
            files: &[
                "dev.warp.Warp-Stable/warp.sqlite",
                "dev.warp.Warp-Stable/tui/warp.sqlite",
                "dev.warp.Warp-Preview/warp.sqlite",
                "dev.warp.Warp-Preview/tui/warp.sqlite",
            ],
        },
    ],
    read,
);

/// The id of a conversation's spawner, and of the one that it was forked from.
const LINEAGE: &str = "
    WITH valid AS (SELECT conversation_id AS id, conversation_data AS data
                   FROM agent_conversations WHERE json_valid(conversation_data))
    SELECT data ->> 'parent_conversation_id',
        (SELECT id FROM valid WHERE id <> own.id AND
            data ->> 'server_conversation_token' = own.data ->> 'forked_from_server_conversation_token')
    FROM valid AS own WHERE id = ?";

/// Without a query, it is a step that the agent took by itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound = "'de: 'a")]
struct Input<'a> {
    query: Field<'a, Query<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Query<'a> {
    text: Text<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut database = Database::open(source, reading.environment)?;
    let queries = database.require("ai_queries", &["conversation_id", "start_ts", "input"])?;
    let has_tasks = database.find("agent_tasks")?.is_some();
    let mut list = format!("SELECT * FROM {}", extents("ai_queries", "conversation_id", "input"));
    if has_tasks {
        list = format!(
            "SELECT owner, group_concat(extent) FROM ({list} UNION ALL SELECT * FROM {}) GROUP BY owner",
            extents("agent_tasks", "conversation_id", "task")
        );
    }
    let exchanges = format!(
        "SELECT input, {}, {} FROM ai_queries WHERE conversation_id = ? ORDER BY start_ts, rowid",
        utc("start_ts"),
        queries.columns("working_directory, model_id"),
    );
    let sessions = database.records(&list, &[])?;
    records::read_chats(&sessions, Record::id, reading, |session, chat, reading| {
        let id = session.id();
        let mut prompts = Prompts::read(&database.records(&exchanges, &[&id])?, chat, reading);
        if !has_tasks {
            prompts.write_all(chat, reading);
            return Ok(());
        }
        set_lineage(&database.records(LINEAGE, &[&id])?, chat, reading);
        let tasks = database.read(|connection| encoded_tasks(connection, &id))?;
        if !tasks.is_empty() {
            tasks::write(&tasks, &mut prompts, chat, reading);
        } else if !prompts.listed.is_empty() {
            // Warp has purged the replies. They were not taken back, so they must stay active.
            reading.continue_session(&id);
            prompts.write_all(chat, reading);
        }
        Ok(())
    })
}

fn encoded_tasks(connection: &Connection, conversation: &str) -> Result<Vec<Vec<u8>>, ReadError> {
    let sql = "SELECT CAST(coalesce(task, '') AS BLOB) FROM agent_tasks
               WHERE conversation_id = ? ORDER BY rowid";
    let mut statement = connection.prepare_cached(sql)?;
    Ok(statement.query_map([conversation], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn set_lineage(rows: &[Record], chat: &mut Chat, reading: &mut Reading) {
    let Some([spawner, original]) = rows.first().map(Record::cells) else { return };
    let details = chat.details(reading);
    details.parent = original.string().map(|id| Parent { id, relation: Relation::Fork });
    if let Some(id) = spawner.string() {
        details.set_spawner(id);
    }
}

/// Gives a prompt the same id and time whether it is read from a task or from `ai_queries`.
#[derive(Default)]
struct Prompts {
    listed: Vec<(String, Option<Timestamp>)>,
    /// How often each text has been written.
    counts: HashMap<String, usize>,
}

impl Prompts {
    fn read(exchanges: &[Record], chat: &mut Chat, reading: &mut Reading) -> Self {
        let mut prompts = Self::default();
        for row in exchanges {
            let ([inputs], [_, time, cwd, model]) = (row.texts(), row.cells());
            let inputs = json::repair(inputs.as_bytes());
            let Some(inputs) = records::parse::<Field<Input>>(&inputs, reading) else { continue };
            let time = time.time(reading.environment);
            let details = chat.details(reading);
            details.cwd = details.cwd.take().or(cwd.string());
            details.model = model.string().or(details.model.take());
            let queries = inputs.objects().filter_map(|it| it.query.object()?.text.owned());
            prompts.listed.extend(queries.map(|text| (text, time)));
        }
        prompts
    }

    fn time_of_next(&self, text: &str) -> Option<Timestamp> {
        let mut equal = self.listed.iter().filter(|(listed, _)| listed == text);
        equal.nth(self.counts.get(text).copied().unwrap_or(0))?.1
    }

    fn write(&mut self, text: &str, turn: &mut TurnWriter) {
        let count = self.counts.entry(text.to_owned()).or_default();
        *count += 1;
        turn.say_with_id(format_args!("prompt {count}"), Role::User, text);
    }

    fn write_all(&mut self, chat: &mut Chat, reading: &mut Reading) {
        for (text, time) in self.listed.clone() {
            self.write(&text, &mut chat.at(time, reading));
        }
    }
}
