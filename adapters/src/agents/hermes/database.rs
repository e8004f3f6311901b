//! Fetches rows from a `state.db`. Hermes adds columns without always raising its schema version,
//! so every query is built from the columns that are there.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row};

use super::rows::{
    self, Backend, MESSAGE_COLUMNS, MessageRow, RowStats, SESSION_COLUMNS, SessionRow,
};
use super::usage::{USAGE_COLUMNS, USAGE_TABLE, UsageRow};
use crate::formats::sqlite::{Cell, Database, Table, cells};
use crate::{Environment, ReadError};

/// Keeps each transaction short while row statistics are collected.
const ROWS_PER_TRANSACTION: usize = 20_000;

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
}

impl Backend for StateDb<'_> {
    const STATS_DETECT_EVERY_EDIT: bool = false;

    fn sessions(&mut self) -> Result<Vec<Option<SessionRow>>, ReadError> {
        let sql = format!(
            "SELECT {}, coalesce(octet_length({}), octet_length({})) FROM sessions",
            self.sessions.columns(SESSION_COLUMNS),
            self.sessions.column("system_prompt"),
            self.sessions.column("system_prompt_hash"),
        );
        self.database.read(|connection| {
            let mut statement = connection.prepare(&sql)?;
            let rows =
                statement.query_map([], |row| Ok(SessionRow::new(cells(row), self.environment)))?;
            let mut sessions = rows.collect::<Result<Vec<_>, _>>()?;
            // Damage to that table must not cost the sessions, which have sums of their own.
            let usage = usage_rows(connection, self.environment).unwrap_or_default();
            rows::attach_usage(&mut sessions, usage);
            Ok(sessions)
        })
    }

    fn row_stats(&mut self) -> Result<HashMap<String, RowStats>, ReadError> {
        // `octet_length` reads only a row's header, never the pages that its text spills into.
        let lengths = ["content", "tool_calls", "reasoning", "display_kind"]
            .map(|name| format!("octet_length({})", self.messages.column(name)));
        let sql = format!(
            "SELECT rowid, session_id, {} FROM messages WHERE rowid > ?
             ORDER BY rowid LIMIT {ROWS_PER_TRANSACTION}",
            lengths.join(", "),
        );
        let mut stats_by_session = HashMap::new();
        let mut after = Some(i64::MIN);
        while let Some(id) = after {
            let runs = self.database.read(|connection| stats_of_runs(connection, &sql, id))?;
            after = runs.last().map(|(_, run)| run.last_id);
            for (session, run) in runs {
                stats_by_session.entry(session).or_insert(RowStats::EMPTY).add(run);
            }
        }
        for (session, fingerprint) in self.inactive_rows()? {
            stats_by_session.entry(session).and_modify(|stats| stats.fingerprint ^= fingerprint);
        }
        Ok(stats_by_session)
    }

    fn messages(
        &mut self,
        session: &str,
        stats: Option<RowStats>,
    ) -> Result<Vec<MessageRow>, ReadError> {
        // If the index on `session_id` is missing, the rowid bounds avoid a scan of the whole
        // table.
        if let Some(stats) = stats {
            let rows = self.messages_between(session, stats.first_id, stats.last_id)?;
            if rows.len() == stats.rows {
                return Ok(rows);
            }
        }
        self.messages_between(session, i64::MIN, i64::MAX)
    }

    fn system_prompt(&mut self, session: &str) -> Result<Option<String>, ReadError> {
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
}

impl StateDb<'_> {
    /// A fingerprint of each session's inactive rows. It is a separate query so that an index can
    /// answer it. In the table, `active` is stored after a row's text, which SQLite would have to
    /// read through.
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
                let [_, columns @ ..] = cells::<14>(row);
                Ok((row.get(0)?, MessageRow::new(columns, self.environment)))
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })?;
        // Sorted here, because `ORDER BY` could write unredacted text to a temporary file.
        rows.sort_unstable_by_key(|(id, _)| *id);
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }
}

fn usage_rows(
    connection: &Connection,
    environment: &Environment,
) -> Result<Vec<(String, UsageRow)>, ReadError> {
    let Some(table) = Table::find(connection, USAGE_TABLE)? else { return Ok(Vec::new()) };
    let mut statement = connection
        .prepare(&format!("SELECT {} FROM {USAGE_TABLE}", table.columns(USAGE_COLUMNS)))?;
    let rows = statement.query_map([], |row| Ok(UsageRow::new(cells(row), environment)))?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// The statistics of each run of consecutive rows that belong to one session.
fn stats_of_runs(
    connection: &Connection,
    sql: &str,
    after: i64,
) -> Result<Vec<(String, RowStats)>, ReadError> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query([after])?;
    let mut runs: Vec<(String, RowStats)> = Vec::new();
    while let Some(row) = rows.next()? {
        let [_, session, lengths @ ..] = cells::<6>(row);
        let session = session.text().unwrap_or_default();
        let stats = RowStats::of_row(row.get(0)?, lengths);
        match runs.last_mut() {
            Some((current, run)) if *current == session => run.add(stats),
            _ => runs.push((session.into_owned(), stats)),
        }
    }
    Ok(runs)
}
