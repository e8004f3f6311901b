//! Fetches rows from a `state.db`. Hermes adds columns without always raising its schema version,
//! so every query is built from the columns that are there.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row};
use xxhash_rust::xxh3::xxh3_64;

use super::rows::{MessageRow, SessionRow, State};
use crate::formats::sqlite::{Cell, Database, Table, cells};
use crate::{Environment, ReadError};

/// Bounds how long one transaction of the survey lasts.
const SURVEY_ROWS: usize = 20_000;

/// What can be learnt of a session's messages without loading them.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    /// Differs when a row comes, goes, changes its length, or stops or starts being active.
    pub fingerprint: u64,
    pub bytes: u64,
    pub last_id: i64,
    first_id: i64,
    rows: usize,
}

impl Outline {
    pub const EMPTY: Self =
        Self { fingerprint: 0, bytes: 0, last_id: i64::MIN, first_id: i64::MAX, rows: 0 };

    fn of_row(id: i64, lengths: [Cell; 4]) -> Self {
        let [a, b, c, d] = lengths.map(|length| length.integer().unwrap_or(0));
        let fingerprint = xxh3_64([id, a, b, c, d].map(i64::to_le_bytes).as_flattened());
        let bytes = (a + b + c + d).unsigned_abs();
        Self { fingerprint, bytes, last_id: id, first_id: id, rows: 1 }
    }

    fn add(&mut self, other: Self) {
        self.fingerprint = self.fingerprint.wrapping_add(other.fingerprint);
        self.bytes += other.bytes;
        self.last_id = self.last_id.max(other.last_id);
        self.first_id = self.first_id.min(other.first_id);
        self.rows += other.rows;
    }
}

pub(super) fn holds(path: &Path, id: &str, environment: &Environment) -> Result<bool, ReadError> {
    Database::open(path, environment)?.read(|connection| {
        Ok(connection.prepare("SELECT 1 FROM sessions WHERE id = ?")?.exists([id])?)
    })
}

pub(super) struct StateDb<'a> {
    database: Database<'a>,
    environment: &'a Environment,
    sessions: Table,
    messages: Table,
    /// Newer releases keep each distinct system prompt once, in a table of its own.
    shares_prompts: bool,
}

impl<'a> StateDb<'a> {
    pub fn open(path: &Path, environment: &'a Environment) -> Result<Self, ReadError> {
        let mut database = Database::open(path, environment)?;
        let (sessions, messages, prompts) = database.read(|connection| {
            Ok((
                Table::require(connection, "sessions", &["id"])?,
                Table::require(connection, "messages", &["session_id", "role", "content"])?,
                Table::find(connection, "system_prompts")?,
            ))
        })?;
        let shares_prompts = sessions.has("system_prompt_hash")
            && prompts.is_some_and(|prompts| prompts.has("hash") && prompts.has("prompt"));
        Ok(Self { database, environment, sessions, messages, shares_prompts })
    }

    /// Every session; `None` stands for a row without an id.
    pub fn sessions(&mut self) -> Result<Vec<Option<SessionRow>>, ReadError> {
        let sql = format!(
            "SELECT {}, coalesce(octet_length({}), octet_length({})) FROM sessions",
            self.sessions.columns(SESSION_COLUMNS),
            self.sessions.column("system_prompt"),
            self.sessions.column("system_prompt_hash"),
        );
        self.database.read(|connection| {
            let mut statement = connection.prepare(&sql)?;
            let rows = statement.query_map([], |row| Ok(session_row(row, self.environment)))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// The outline of every session that has messages, by id.
    pub fn survey(&mut self) -> Result<HashMap<String, Outline>, ReadError> {
        // `octet_length` reads only a row's header, never the pages that its text spills into.
        let lengths = ["content", "tool_calls", "reasoning", "display_kind"]
            .map(|name| format!("octet_length({})", self.messages.column(name)));
        let sql = format!(
            "SELECT rowid, session_id, {} FROM messages WHERE rowid > ?
             ORDER BY rowid LIMIT {SURVEY_ROWS}",
            lengths.join(", "),
        );
        let mut outlines = HashMap::new();
        let mut after = Some(i64::MIN);
        while let Some(id) = after {
            let runs = self.database.read(|connection| survey_runs(connection, &sql, id))?;
            after = runs.last().map(|(_, run)| run.last_id);
            for (session, run) in runs {
                outlines.entry(session).or_insert(Outline::EMPTY).add(run);
            }
        }
        for (session, fingerprint) in self.inactive_rows()? {
            outlines.entry(session).and_modify(|outline| outline.fingerprint ^= fingerprint);
        }
        Ok(outlines)
    }

    /// A session's messages, in the order in which they were written.
    pub fn messages(
        &mut self,
        session: &str,
        outline: Option<Outline>,
    ) -> Result<Vec<MessageRow>, ReadError> {
        // Should the index on `session_id` be missing, the bounds save a scan of the whole table.
        if let Some(outline) = outline {
            let rows = self.messages_between(session, outline.first_id, outline.last_id)?;
            if rows.len() == outline.rows {
                return Ok(rows);
            }
        }
        self.messages_between(session, i64::MIN, i64::MAX)
    }

    pub fn system_prompt(&mut self, session: &str) -> Result<Option<String>, ReadError> {
        let shared = if self.shares_prompts {
            "(SELECT prompt FROM system_prompts WHERE hash = system_prompt_hash)"
        } else {
            "NULL"
        };
        let own = self.sessions.column("system_prompt");
        let sql = format!("SELECT {own}, {shared} FROM sessions WHERE id = ?");
        self.database.read(|connection| {
            let prompt = |row: &Row| Ok(cells::<2>(row).into_iter().find_map(Cell::string));
            Ok(connection.prepare_cached(&sql)?.query_row([session], prompt).optional()?.flatten())
        })
    }

    /// A fingerprint of each session's inactive rows. Asked on its own, an index answers this; in
    /// the table, `active` lies behind all of a row's text.
    fn inactive_rows(&mut self) -> Result<Vec<(String, u64)>, ReadError> {
        if !self.messages.has("active") {
            return Ok(Vec::new());
        }
        self.database.read(|connection| {
            let mut statement = connection.prepare(
                "SELECT session_id, total(rowid) FROM messages WHERE active = 0 GROUP BY session_id",
            )?;
            let sums = statement.query_map([], |row| {
                let [session] = cells(row);
                Ok((session.string().unwrap_or_default(), row.get::<_, f64>(1)?.to_bits()))
            })?;
            Ok(sums.collect::<Result<_, _>>()?)
        })
    }

    fn messages_between(
        &mut self,
        session: &str,
        first_id: i64,
        last_id: i64,
    ) -> Result<Vec<MessageRow>, ReadError> {
        let sql = format!(
            "SELECT rowid, {} FROM messages WHERE session_id = ? AND rowid BETWEEN ? AND ?",
            self.messages.columns(MESSAGE_COLUMNS),
        );
        let mut rows: Vec<(i64, MessageRow)> = self.database.read(|connection| {
            let mut statement = connection.prepare_cached(&sql)?;
            let rows = statement.query_map((session, first_id, last_id), |row| {
                Ok((row.get(0)?, message_row(row, self.environment)))
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })?;
        // `ORDER BY` could spill unredacted text into a temporary file.
        rows.sort_unstable_by_key(|(id, _)| *id);
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }
}

/// An outline for each run of consecutive rows that belong to one session.
fn survey_runs(
    connection: &Connection,
    sql: &str,
    after: i64,
) -> Result<Vec<(String, Outline)>, ReadError> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query([after])?;
    let mut runs: Vec<(String, Outline)> = Vec::new();
    while let Some(row) = rows.next()? {
        let [_, session, lengths @ ..] = cells::<6>(row);
        let session = session.text().unwrap_or_default();
        let outline = Outline::of_row(row.get(0)?, lengths);
        match runs.last_mut() {
            Some((current, run)) if *current == session => run.add(outline),
            _ => runs.push((session.into_owned(), outline)),
        }
    }
    Ok(runs)
}

const SESSION_COLUMNS: &str = "id, source, chat_type, title, title_source, parent_session_id,
    started_at, ended_at, end_reason, model, model_config, cwd, git_repo_root, git_branch,
    archived, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens";

fn session_row(row: &Row, environment: &Environment) -> Option<SessionRow> {
    let [id, source, chat_type, title, title_source, parent_id, rest @ ..] = cells::<20>(row);
    let [started, ended, end_reason, model, model_config, cwd, root, branch, rest @ ..] = rest;
    let [archived, input, output, cache_read, cache_write, prompt_length] = rest;
    let count = |cell: Cell| cell.integer().and_then(|count| count.try_into().ok()).unwrap_or(0);
    Some(SessionRow {
        id: id.string()?,
        source: source.string(),
        chat_type: chat_type.string(),
        title: title.string(),
        title_source: title_source.string(),
        parent_id: parent_id.string(),
        started: started.time(environment),
        ended: ended.time(environment),
        end_reason: end_reason.string(),
        model: model.string(),
        model_config: model_config.string(),
        cwd: cwd.string(),
        git_repo_root: root.string(),
        git_branch: branch.string(),
        archived: archived.flag().unwrap_or(false),
        input_tokens: count(input),
        output_tokens: count(output),
        cache_read_tokens: count(cache_read),
        cache_write_tokens: count(cache_write),
        has_system_prompt: prompt_length.integer().is_some(),
    })
}

const MESSAGE_COLUMNS: &str = "role, content, reasoning, reasoning_content, tool_calls,
    tool_call_id, timestamp, active, compacted, _compressed_summary, display_kind, message_uid";

fn message_row(row: &Row, environment: &Environment) -> MessageRow {
    let [_, role, content, reasoning, reasoning_content, tool_calls, rest @ ..] = cells::<13>(row);
    let [tool_call_id, time, active, compacted, is_summary, display_kind, uid] = rest;
    MessageRow {
        role: role.string().unwrap_or_default(),
        content: content.string().unwrap_or_default(),
        reasoning: reasoning.string().or_else(|| reasoning_content.string()),
        tool_calls: tool_calls.string(),
        tool_call_id: tool_call_id.string(),
        time: time.time(environment),
        state: State::new(active.flag(), compacted.flag()),
        is_summary: is_summary.flag().unwrap_or(false),
        hidden: display_kind.text().is_some_and(|kind| kind == "hidden"),
        uid: uid.string(),
    }
}
