//! Warp: the prompts in `warp.sqlite`. Its table of exchanges holds no answers and no tool calls.

use std::path::Path;

use serde::Deserialize;

use crate::formats::json::{self, Field, Text};
use crate::formats::records::{self, Record, extents, utc};
use crate::formats::sqlite::Database;
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, Role};

pub(super) static WARP: Layout = Layout::new(
    &[
        StoreLocation {
            variables: &[],
            usual: &["<xdg-state>/warp-terminal", "<localappdata>/warp/Warp/data"],
            files: &["warp.sqlite"],
        },
        StoreLocation {
            variables: &[],
            usual: &[
                "<macos>/Library/Group Containers/2BBY89MBSN.dev.warp/Library/Application Support",
            ],
            files: &["dev.warp.Warp-Stable/warp.sqlite", "dev.warp.Warp-Preview/warp.sqlite"],
        },
    ],
    read,
);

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
    let list = format!("SELECT * FROM {}", extents("ai_queries", "conversation_id", "input"));
    let transcript = format!(
        "SELECT input, {}, {} FROM ai_queries WHERE conversation_id = ? ORDER BY start_ts, rowid",
        utc("start_ts"),
        queries.columns("working_directory, model_id"),
    );
    let sessions = database.records(&list, &[])?;
    records::read_chats(&sessions, Record::id, reading, |session, chat, reading| {
        for row in database.records(&transcript, &[&session.id()])? {
            let ([inputs], [_, time, cwd, model]) = (row.texts(), row.cells());
            let inputs = json::repair(inputs.as_bytes());
            let Some(inputs) = records::parse::<Field<Input>>(&inputs, reading) else { continue };
            let mut turn = chat.at(time.time(reading.environment), reading);
            let details = turn.details();
            details.cwd = details.cwd.take().or(cwd.string());
            details.model = model.string().or(details.model.take());
            for query in inputs.items().iter().filter_map(|it| it.object()?.query.object()) {
                turn.say(Role::User, &query.text);
            }
        }
        Ok(())
    })
}
