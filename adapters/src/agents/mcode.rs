//! MiniMax Code: a folder for each session, whose `messages.jsonl` has one message in pi's format
//! on each line. The working folder and the title are in a database that all sessions share.

use std::collections::HashSet;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;

use super::pi::{AgentMessage, Conversation, Entry};
use crate::formats::chat::Chat;
use crate::formats::json::{Field, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::sqlite::{Database, Table, cells};
use crate::formats::tags;
use crate::layout::{Layout, StoreLocation};
use crate::{Details, ReadError, Reading, Role, Scan, TitleRank};

const INJECTED: [&str; 3] = ["system-reminder", "background-task-finished", "plugin-hook-context"];
const SCHEDULED: [&str; 2] = ["[System CronTask", "[Cron Report"];

pub(super) static MCODE: Layout = Layout {
    resume: Some("mcode --session {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &["MINIMAX_DATA_DIR/v2/sessions"],
            usual: &["~/.minimax/v2/sessions"],
            files: &["*/*/*/*/messages.jsonl"],
        }],
        read,
    )
};

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let id = session_id(source)
        .ok_or_else(|| ReadError::Format("the folder's name holds no session id".to_owned()))?;
    let mut history = History {
        chat: Chat::new(&id),
        conversation: Conversation::default(),
        seen: HashSet::new(),
    };
    if let Some(details) = listed(source, &id, reading) {
        *history.chat.details(reading) = details;
    }
    // A compaction moves the older turns into `snapshots`.
    let is_log = |path: &Path| path.extension().is_some_and(|extension| extension == "jsonl");
    let mut snapshots = Scan::walk(&source.with_file_name("snapshots"), 1, is_log).sources;
    snapshots.sort_by(|a, b| a.path.cmp(&b.path));
    for snapshot in snapshots {
        if let Err(error) = jsonl::read(&snapshot.path, &mut history, reading) {
            reading.skip(error);
        }
    }
    jsonl::read(source, &mut history, reading)
}

fn session_id(source: &Path) -> Option<String> {
    let (_, encoded) = source.parent()?.file_name()?.to_str()?.split_once("session_")?;
    String::from_utf8(URL_SAFE_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?).ok()
}

fn listed(source: &Path, id: &str, reading: &Reading) -> Option<Details> {
    let query = |connection: &Connection| {
        let table = Table::require(connection, "local_runtime_sessions", &["session_id"])?;
        let columns = table.columns("project_workspace_dir, workspace_dir, title");
        let sql = format!("SELECT {columns} FROM local_runtime_sessions WHERE session_id = ?");
        let details = connection.query_row(&sql, [id], |row| {
            let [project, workspace, title] = cells(row);
            let cwd = project.string().or(workspace.string());
            let mut details = Details { cwd, ..Details::default() };
            details.offer_title(TitleRank::Given, &title.text().unwrap_or_default());
            Ok(details)
        });
        Ok(details.optional()?)
    };
    let path = source.ancestors().nth(6)?.join("sqlite/runtime-state.sqlite");
    Database::open(&path, reading.environment).ok()?.read(query).ok()?
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a, M: Deserialize<'de>")]
struct Line<'a, M> {
    #[serde(default)]
    message_id: Text<'a>,
    message: Option<M>,
}

/// What MiniMax adds to a user's message.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ExtraFields<'a> {
    genuine_user_query_text: Field<'a>,
    canonical_text_range: Field<'a, TextRange>,
    archon_compaction: Field<'a>,
}

/// In UTF-16 units.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TextRange {
    start_offset: Integer,
    end_offset: Integer,
}

impl ExtraFields<'_> {
    fn typed_text(&self, whole: &str) -> Option<String> {
        let in_range = || {
            let range = self.canonical_text_range.object()?;
            let range = range.start_offset.get::<usize>()?..range.end_offset.get()?;
            Some(String::from_utf16_lossy(whole.encode_utf16().collect::<Vec<_>>().get(range)?))
        };
        self.genuine_user_query_text.text().map(str::to_owned).or_else(in_range)
    }
}

struct History {
    chat: Chat,
    conversation: Conversation,
    /// The message ids seen so far. The turns that a compaction kept are also in a snapshot.
    seen: HashSet<String>,
}

impl Format for History {
    type Record<'a> = (Line<'a, AgentMessage<'a>>, &'a str);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(
        &mut self,
        (line, json): Self::Record<'_>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let is_new = line.message_id.owned().is_none_or(|id| self.seen.insert(id));
        let Some(message) = line.message.filter(|_| is_new) else { return Ok(()) };
        let time = message.timestamp.time(reading.environment);
        let turn = &mut self.chat.at(time, reading);
        if &*message.role != "user" {
            let entry = Entry { id: &line.message_id, json, message: &message };
            self.conversation.take(&entry, |_, text| text, turn);
            return Ok(());
        }
        let extra = serde_json::from_str::<Line<ExtraFields>>(json)?.message.unwrap_or_default();
        let whole = message.text();
        let typed = extra.typed_text(&whole).unwrap_or_else(|| whole.clone());
        let said = tags::without_outer(&typed, &INJECTED).trim();
        let role = match extra.archon_compaction {
            Field::Absent if SCHEDULED.iter().any(|it| said.starts_with(it)) => Role::Context,
            Field::Absent => Role::User,
            _ => Role::Summary,
        };
        turn.say(role, said);
        turn.expansion(&whole, said);
        Ok(())
    }
}
