//! Fetches rows from PostgreSQL, all in one read-only transaction. Hermes's PostgreSQL backends
//! differ in their columns and types, so each value is selected as text and decoded as if it came
//! from SQLite.

use std::collections::HashMap;
use std::io;

use deja_postgres::Dsn;
use jiff::Timestamp;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::rows::{
    self, Backend, MESSAGE_COLUMNS, MessageRow, RowStats, SESSION_COLUMNS, SessionRow,
};
use super::usage::{USAGE_COLUMNS, USAGE_TABLE, UsageRow};
use crate::formats::high_water::{Pass, RowHead, RowSource, SECONDS_BETWEEN_FULL_PASSES};
use crate::formats::pages::PAGE_ROWS;
use crate::formats::postgres::Snapshot;
use crate::formats::sqlite::Cell;
use crate::{Environment, ReadError, Reading};

/// A number that changes whenever anything is committed on the server, and once a day, so that a
/// full pass need not wait for the next commit.
pub(super) fn stamp(dsn: &Dsn, environment: &Environment) -> io::Result<u64> {
    let day = (Timestamp::now().as_second() / SECONDS_BETWEEN_FULL_PASSES).cast_unsigned();
    let mut stamp = 0;
    let read = Snapshot::open(dsn, environment)?.query(
        "SELECT txid_current_snapshot()::text",
        None,
        |row| {
            let [state] = row.cells();
            stamp = xxh3_64_with_seed(state.text().unwrap_or_default().as_bytes(), day);
        },
    );
    read.map(|()| stamp).map_err(io::Error::other)
}

pub(super) struct PostgresDb<'a> {
    snapshot: Snapshot,
    environment: &'a Environment,
    sessions: Table,
    messages: Table,
}

/// The type of each column, by name.
struct Table(HashMap<String, String>);

impl Table {
    /// The columns that meet the condition. The name is left unqualified, so that a `search_path` in
    /// the connection string applies.
    fn select(snapshot: &Snapshot, name: &str, condition: &str) -> Result<Self, ReadError> {
        let sql = format!(
            "SELECT attname::text, atttypid::regtype::text FROM pg_attribute
             WHERE attrelid = to_regclass($1) AND NOT attisdropped AND {condition}"
        );
        let mut columns = HashMap::new();
        snapshot.query(&sql, Some(name), |row| {
            let [name, kind] = row.cells().map(Cell::string);
            columns.extend(name.zip(kind));
        })?;
        Ok(Self(columns))
    }

    fn require(snapshot: &Snapshot, name: &str, required: &str) -> Result<Self, ReadError> {
        let table = Self::select(snapshot, name, "true")?;
        match table.find(required) {
            Some(_) => Ok(table),
            None => Err(ReadError::Format(format!(
                "the database has no `{name}` table with a column `{required}`"
            ))),
        }
    }

    fn find<'n>(&self, name: &'n str) -> Option<(&'n str, &str)> {
        // One plugin has other names for these.
        let other_name = match name {
            "id" if !self.0.contains_key("role") => "session_id",
            "started_at" => "created_at",
            _ => name,
        };
        [name, other_name].into_iter().find_map(|name| Some((name, self.0.get(name)?.as_str())))
    }

    /// The column as text, with a time in seconds and a flag as a number.
    fn column(&self, name: &str) -> String {
        match self.find(name) {
            Some((name, kind)) if kind.starts_with("timestamp") => {
                format!("extract(epoch FROM t.\"{name}\")::text")
            }
            Some((name, "boolean")) => format!("t.\"{name}\"::int::text"),
            Some((name, _)) => format!("t.\"{name}\"::text"),
            None => "NULL::text".to_owned(),
        }
    }

    fn columns(&self, names: &str) -> String {
        names.split(',').map(|name| self.column(name.trim())).collect::<Vec<_>>().join(", ")
    }
}

impl<'a> PostgresDb<'a> {
    pub fn open(dsn: &Dsn, environment: &'a Environment) -> Result<Self, ReadError> {
        let snapshot = Snapshot::open(dsn, environment)?;
        let sessions = Table::require(&snapshot, "sessions", "id")?;
        let messages = Table::require(&snapshot, "messages", "session_id")?;
        Ok(Self { snapshot, environment, sessions, messages })
    }

    /// The condition `column = $1`. The parameter is cast to the column's type, so that the
    /// column's index can be used.
    fn is_parameter(table: &Table, name: &str) -> String {
        table
            .find(name)
            .map_or("false".to_owned(), |(name, kind)| format!("t.\"{name}\" = $1::{kind}"))
    }

    /// Empty if the table is missing, or if the role may read only sessions and messages.
    fn usage_rows(&self) -> Result<Vec<(String, UsageRow)>, ReadError> {
        let is_readable = "has_table_privilege(attrelid, 'SELECT')";
        let table = Table::select(&self.snapshot, USAGE_TABLE, is_readable)?;
        let mut rows = Vec::new();
        if table.find("session_id").is_some() {
            let sql = format!("SELECT {} FROM {USAGE_TABLE} t", table.columns(USAGE_COLUMNS));
            self.snapshot.query(&sql, None, |row| {
                rows.extend(UsageRow::new(row.cells(), self.environment))
            })?;
        }
        Ok(rows)
    }

    /// Rows can commit out of id order, so the fingerprint covers every row and not only the last.
    fn row_stats_where(
        &self,
        condition: &str,
        parameter: Option<&str>,
    ) -> Result<HashMap<String, RowStats>, ReadError> {
        // `xmin` changes with every update, which avoids reading the text. A view has no `xmin`.
        let version = if self.messages.find("xmin").is_some() { "t.xmin::text" } else { "t::text" };
        let id = self.messages.column("id");
        let sql = format!(
            "SELECT session_id::text, count(*) || ' ' || sum(hashtextextended(concat({id}, ' ', {version}), 0))
             FROM messages t WHERE {condition} GROUP BY session_id"
        );
        let mut stats_by_session = HashMap::new();
        self.snapshot.query(&sql, parameter, |row| {
            let [session, state] = row.cells().map(|cell| cell.string().unwrap_or_default());
            stats_by_session.insert(
                session,
                RowStats { fingerprint: xxh3_64(state.as_bytes()), ..RowStats::EMPTY },
            );
        })?;
        Ok(stats_by_session)
    }

    pub fn holds(&self, session: &str) -> Result<bool, ReadError> {
        let sql = format!(
            "SELECT 'x'::text FROM sessions t WHERE {}",
            Self::is_parameter(&self.sessions, "id")
        );
        let mut holds = false;
        self.snapshot.query(&sql, Some(session), |_| holds = true)?;
        Ok(holds)
    }
}

/// Its one table is `messages`. A row that commits late has a lower id than rows that were seen. It
/// is found if it is among the recent rows, or by its session's `message_count`.
impl RowSource for PostgresDb<'_> {
    type Table<'t> = ();

    fn bytes(&mut self) -> Result<u64, ReadError> {
        let mut bytes = None;
        let sql = "SELECT pg_total_relation_size(to_regclass('messages'))::text";
        self.snapshot.query(sql, None, |row| [bytes] = row.cells().map(Cell::integer))?;
        Ok(bytes.map_or(0, i64::unsigned_abs))
    }

    fn rows_from(&mut self, (): (), id: i64) -> Result<Option<Vec<RowHead>>, ReadError> {
        if !matches!(self.messages.find("id"), Some(("id", "bigint" | "integer"))) {
            return Ok(None);
        }
        let sql = format!(
            "SELECT t.id::text, t.session_id::text, concat(t.session_id, ' ', {}) FROM messages t
             WHERE t.id <= $1::bigint ORDER BY t.id DESC LIMIT {PAGE_ROWS}",
            self.messages.column("timestamp")
        );
        let mut rows = Vec::new();
        self.snapshot.query(&sql, Some(&id.to_string()), |row| {
            let [id, session, identity] = row.cells();
            let identity = xxh3_64(identity.text().unwrap_or_default().as_bytes());
            rows.extend(id.integer().map(|id| RowHead { id, identity, session: session.string() }));
        })?;
        Ok(Some(rows))
    }
}

impl Backend for PostgresDb<'_> {
    const STATS_DETECT_EVERY_EDIT: bool = true;

    fn begin_pass(&mut self, reading: &mut Reading) -> Result<Pass, ReadError> {
        Pass::begin(self, &[()], reading)
    }

    fn sessions(&mut self) -> Result<Vec<Option<SessionRow>>, ReadError> {
        let (columns, prompt) =
            (self.sessions.columns(SESSION_COLUMNS), self.sessions.column("system_prompt"));
        let sql = format!("SELECT {columns}, octet_length({prompt})::text FROM sessions t");
        let mut sessions = Vec::new();
        self.snapshot.query(&sql, None, |row| {
            sessions.push(SessionRow::new(row.cells(), self.environment))
        })?;
        rows::attach_usage(&mut sessions, self.usage_rows()?);
        Ok(sessions)
    }

    fn row_stats(&mut self) -> Result<HashMap<String, RowStats>, ReadError> {
        self.row_stats_where("true", None)
    }

    fn row_stats_of(&mut self, session: &str) -> Result<RowStats, ReadError> {
        let condition = Self::is_parameter(&self.messages, "session_id");
        let stats = self.row_stats_where(&condition, Some(session))?;
        Ok(stats.into_values().next().unwrap_or(RowStats::EMPTY))
    }

    fn messages(
        &mut self,
        session: &str,
        _: Option<RowStats>,
    ) -> Result<Vec<MessageRow>, ReadError> {
        let order = self
            .messages
            .find("id")
            .or(self.messages.find("timestamp"))
            .map_or("role", |(name, _)| name);
        let sql = format!(
            "SELECT {} FROM messages t WHERE {} ORDER BY t.\"{order}\"",
            self.messages.columns(MESSAGE_COLUMNS),
            Self::is_parameter(&self.messages, "session_id"),
        );
        let mut rows = Vec::new();
        self.snapshot.query(&sql, Some(session), |row| {
            rows.push(MessageRow::new(row.cells(), self.environment))
        })?;
        Ok(rows)
    }

    fn system_prompt(&mut self, session: &str) -> Result<Option<String>, ReadError> {
        let (prompt, condition) =
            (self.sessions.column("system_prompt"), Self::is_parameter(&self.sessions, "id"));
        let mut found = None;
        self.snapshot.query(
            &format!("SELECT {prompt} FROM sessions t WHERE {condition}"),
            Some(session),
            |row| {
                [found] = row.cells().map(Cell::string);
            },
        )?;
        Ok(found)
    }
}
