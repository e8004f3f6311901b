//! The archive: one SQLite file with everything that deja has seen. It is the user's data.
//!
//! All of deja's own SQL is in this folder. Text gets in only as [`Redacted`](crate::redact::Redacted).

mod activity;
mod annotations;
mod arrival;
mod deja_vu;
mod exclude;
mod filter;
mod forget;
mod header;
mod health;
mod intake;
mod lineage;
mod machines;
mod merge;
mod messages;
mod peers;
mod record;
mod redact_again;
mod sessions;
mod sources;
pub mod stats;
mod turn;
mod verdicts;
mod writer;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Transaction, TransactionBehavior};

pub use annotations::{LONGEST_TAG, is_tag};
pub use arrival::{Arrival, Reception};
pub use filter::{Filter, Project};
pub use forget::Tombstone;
pub use header::{Header, Ledger};
pub use intake::{Ending, Intake, PackedPart};
pub use machines::Machine;
pub use messages::{Message, Row, Workplace};
pub use peers::{Lack, Peer, Receipt};
pub use record::{Entry, FORMAT_VERSION, Record};
pub use sessions::{Change, Model, Session, SessionId, printable};
pub use sources::{Location, Origin, SourceId};
pub use verdicts::Verdict;
pub use writer::{Patience, Writer};

use crate::advice::Advice;
use crate::config::private;

/// Step `n` takes an archive from format `n` to format `n + 1`.
const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql")];

/// "deja" in ASCII.
const APPLICATION_ID: u32 = 0x6465_6a61;

pub struct Archive {
    connection: Connection,
    file: PathBuf,
}

/// A point in an archive's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Position {
    /// Tells this archive from one that has taken its place.
    pub archive: i64,
    /// Grows with every change to a session.
    pub revision: i64,
    /// The highest message id so far.
    pub message: i64,
}

impl Archive {
    /// Opens the archive, creating or upgrading it as needed. A damaged one is left as it is.
    pub fn open(file: &Path) -> Result<Self> {
        private::create_folder(file.parent().unwrap_or(file))?;
        let connection = Connection::open(file)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.set_prepared_statement_cache_capacity(64);
        filter::register_functions(&connection)?;
        let archive = Self { connection, file: file.to_owned() };
        if archive.format()? < MIGRATIONS.len() {
            archive.migrate()?;
        }
        Ok(archive)
    }

    /// Opens it only to read, if it is there in today's format.
    pub fn peek(file: &Path) -> Result<Option<Self>> {
        if !file.exists() {
            return Ok(None);
        }
        // A read-only connection would leave SQLite's side files behind.
        let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(Duration::from_millis(100))?;
        connection.pragma_update(None, "query_only", true)?;
        filter::register_functions(&connection)?;
        let archive = Self { connection, file: file.to_owned() };
        Ok((archive.format()? == MIGRATIONS.len()).then_some(archive))
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn position(&self) -> Result<Position> {
        let sql = "SELECT (SELECT value FROM facts WHERE name = 'identity'),
                          (SELECT value FROM facts WHERE name = 'revision'),
                          (SELECT seq FROM sqlite_sequence WHERE name = 'messages')";
        Ok(self.connection.prepare_cached(sql)?.query_row([], |row| {
            let number = |column| row.get::<_, Option<i64>>(column).map(Option::unwrap_or_default);
            Ok(Position { archive: number(0)?, revision: number(1)?, message: number(2)? })
        })?)
    }

    /// Until the result is dropped, every read sees the archive as it is now.
    pub fn snapshot(&self) -> Result<impl Sized + '_> {
        Ok(self.connection.unchecked_transaction()?)
    }

    pub fn fact(&self, name: &str) -> Result<Option<u64>> {
        let mut select =
            self.connection.prepare_cached("SELECT value FROM facts WHERE name = ?")?;
        Ok(select.query_row([name], |row| row.get(0)).optional()?.map(i64::cast_unsigned))
    }

    fn format(&self) -> Result<usize> {
        let sql = "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
                   FROM pragma_user_version, pragma_application_id";
        let (format, application, tables): (usize, u32, usize) =
            self.connection.query_row(sql, [], |row| row.try_into())?;
        if tables > 0 && application != APPLICATION_ID {
            bail!(
                Advice::new(format!("{} is not a deja archive", self.file.display()))
                    .hint("move it away, or set DEJA_DATA_DIR to another folder")
            );
        }
        if format > MIGRATIONS.len() {
            bail!(
                Advice::new(format!("{} was written by a newer deja", self.file.display()))
                    .hint("upgrade deja; the archive has not been changed")
            );
        }
        Ok(format)
    }

    fn migrate(&self) -> Result<()> {
        // Changing the journal mode fails, without waiting, while another process does the same.
        let turn = private::open_lock(&self.file.with_extension("setup-lock"))?;
        turn.lock()?;
        self.connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")?;
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        for step in &MIGRATIONS[self.format()?..] {
            transaction.execute_batch(step)?;
        }
        transaction.execute(
            "INSERT OR IGNORE INTO facts VALUES ('identity', ?)",
            [RandomState::new().hash_one(&self.file).cast_signed()],
        )?;
        transaction.execute(
            "INSERT OR IGNORE INTO machines (number, id, name)
             SELECT 0, printf('%016x', value), '' FROM facts WHERE name = 'identity'",
            [],
        )?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
        Ok(transaction.commit()?)
    }

    /// Runs a query and converts each row.
    fn all<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        convert: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut select = self.connection.prepare_cached(sql)?;
        Ok(select.query_map(parameters, convert)?.collect::<Result<_, _>>()?)
    }

    /// Runs a query for at most one value.
    fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Option<T>> {
        let mut select = self.connection.prepare_cached(sql)?;
        Ok(select.query_row(parameters, |row| row.get(0)).optional()?)
    }
}

/// Whether an error means that the archive's file is damaged.
pub fn is_damage(error: &anyhow::Error) -> bool {
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
    error.chain().any(|cause| {
        let code = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        matches!(code, Some(DatabaseCorrupt | NotADatabase)) || cause.is::<turn::DamagedText>()
    })
}
