//! Fetches rows from a `state.db`. Hermes adds columns without always raising its schema version,
//! so every query is built from the columns that are there.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{OptionalExtension, Row};

use super::rows::{
    self, Backend, MESSAGE_COLUMNS, MessageRow, RowStats, SESSION_COLUMNS, SessionRow,
};
use super::usage::{USAGE_COLUMNS, USAGE_TABLE, UsageRow};
use crate::formats::high_water::{Pass, SqliteRows};
use crate::formats::pages::Paged;
use crate::formats::sqlite::{Cell, Database, Table, cells};
use crate::{Environment, ReadError, Reading};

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

    fn begin_pass(&mut self, reading: &mut Reading) -> Result<Pass, ReadError> {
        let identity = "octet_length(content)";
        let messages = SqliteRows { table: "messages", session: "session_id", identity };
        Pass::begin(&mut self.database, &[messages], reading)
    }

    fn sessions(&mut self) -> Result<Vec<Option<SessionRow>>, ReadError> {
        let columns = format!(
            "{}, coalesce(octet_length({}), octet_length({}))",
            self.sessions.columns(SESSION_COLUMNS),
            self.sessions.column("system_prompt"),
            self.sessions.column("system_prompt_hash"),
        );
        // Ids begin with the time, so a parent is read after its child, and says why it ended.
        let query = Paged { table: "sessions", key: "id", columns: &columns };
        let mut sessions =
            self.database.all_rows(query, |row| SessionRow::new(cells(row), self.environment))?;
        let without_id = self.database.records("SELECT 1 FROM sessions WHERE id IS NULL", &[])?;
        sessions.extend(without_id.iter().map(|_| None));
        match self.usage_rows() {
            Ok(usage) => rows::attach_usage(&mut sessions, usage),
            Err(error) if error.is_transient() => return Err(error),
            // Damage to that table must not cost the sessions, which have sums of their own.
            Err(_) => {}
        }
        Ok(sessions)
    }

    fn row_stats(&mut self) -> Result<HashMap<String, RowStats>, ReadError> {
        let columns = format!("{}, session_id", self.stats_columns());
        let query = Paged { table: "messages", key: "rowid", columns: &columns };
        let mut stats_by_session = HashMap::new();
        self.database.each_row(
            query,
            |row| (cells::<6>(row)[5].string().unwrap_or_default(), stats_of_row(row)),
            |(session, row)| stats_by_session.entry(session).or_insert(RowStats::EMPTY).add(row),
        )?;
        for (session, stats) in &mut stats_by_session {
            self.add_inactive_rows(session, stats)?;
        }
        Ok(stats_by_session)
    }

    fn row_stats_of(&mut self, session: &str) -> Result<RowStats, ReadError> {
        let sql = format!("SELECT {} FROM messages WHERE session_id = ?", self.stats_columns());
        let mut stats = self.database.read(|connection| {
            let mut statement = connection.prepare_cached(&sql)?;
            let (mut rows, mut stats) = (statement.query([session])?, RowStats::EMPTY);
            while let Some(row) = rows.next()? {
                stats.add(stats_of_row(row));
            }
            Ok(stats)
        })?;
        self.add_inactive_rows(session, &mut stats)?;
        Ok(stats)
    }

    fn messages(
        &mut self,
        session: &str,
        stats: Option<RowStats>,
    ) -> Result<Vec<MessageRow>, ReadError> {
        // If the index on `session_id` is missing, the rowid bounds avoid a scan of the whole
        // table. Without rows there are no bounds: Hermes may have moved them all meanwhile.
        if let Some(stats) = stats.filter(|stats| stats.rows > 0) {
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
    /// For [`stats_of_row`]. `octet_length` reads only a row's header, never the pages that its text
    /// spills into.
    fn stats_columns(&self) -> String {
        let lengths = ["content", "tool_calls", "reasoning", "display_kind"]
            .map(|name| format!("octet_length({})", self.messages.column(name)));
        format!("rowid, {}", lengths.join(", "))
    }

    /// Makes the fingerprint depend on which rows are inactive. It is a separate query so that an
    /// index can answer it. In the table, `active` is stored after a row's text, which SQLite would
    /// have to read through.
    fn add_inactive_rows(&mut self, session: &str, stats: &mut RowStats) -> Result<(), ReadError> {
        if self.messages.has("active") {
            let sql = "SELECT total(rowid) FROM messages
                       WHERE session_id = ? AND active = 0 AND rowid BETWEEN ? AND ?";
            let values = (session, stats.first_id, stats.last_id);
            let sum: f64 = self.database.read(|connection| {
                Ok(connection.prepare_cached(sql)?.query_row(values, |row| row.get(0))?)
            })?;
            stats.fingerprint ^= sum.to_bits();
        }
        Ok(())
    }

    fn usage_rows(&mut self) -> Result<Vec<(String, UsageRow)>, ReadError> {
        let Some(table) = self.database.find(USAGE_TABLE)? else { return Ok(Vec::new()) };
        // In one transaction, because the table has no key of one column to go on from. Its rows
        // are few and small.
        let sql = format!("SELECT {} FROM {USAGE_TABLE}", table.columns(USAGE_COLUMNS));
        self.database.read(|connection| {
            let mut statement = connection.prepare(&sql)?;
            let rows =
                statement.query_map([], |row| Ok(UsageRow::new(cells(row), self.environment)))?;
            Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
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

fn stats_of_row(row: &Row) -> RowStats {
    let [id, lengths @ ..] = cells::<5>(row);
    RowStats::of_row(id.integer().unwrap_or_default(), lengths)
}
