//! The archive: one SQLite file with everything that deja has seen. It is the user's data.
//!
//! This folder stores and loads, and has all the SQL for it. What to store is decided by its callers
//! and by [`merge`](crate::merge). Text gets in only as [`Redacted`](crate::redact::Redacted).

mod annotations;
mod columns;
mod compression;
mod deja_vu;
mod edits;
mod filter;
mod health;
mod lineage;
mod machines;
mod messages;
mod meta;
mod peers;
mod redact_again;
mod session_row;
mod sessions;
mod sources;
pub mod stats;
mod tombstones;
mod writer;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use compression::DamagedText;
pub use filter::{Filter, Project};
pub use messages::{SessionFolders, SessionMessage};
pub use meta::Meta;
pub use peers::{Peer, Shared};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Transaction, TransactionBehavior};
pub use sessions::Change;
pub use sources::{Location, ScannedSource};
pub use writer::Writer;

use crate::common::advice::Advice;
use crate::common::files::{FileLock, LockTimeout, create_folder};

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
        create_folder(file.parent().unwrap_or(file))?;
        let connection = Connection::open(file)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.set_prepared_statement_cache_capacity(96);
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
        let sql = "SELECT (SELECT value FROM facts WHERE name = ?) AS archive,
                          (SELECT value FROM facts WHERE name = ?) AS revision,
                          (SELECT seq FROM sqlite_sequence WHERE name = 'messages') AS message";
        let names = [Meta::Identity, Meta::Revision].map(|key| key.to_string());
        Ok(self.connection.prepare_cached(sql)?.query_row(names, |row| {
            let number = |column| row.get::<_, Option<i64>>(column).map(Option::unwrap_or_default);
            Ok(Position {
                archive: number("archive")?,
                revision: number("revision")?,
                message: number("message")?,
            })
        })?)
    }

    /// Until the result is dropped, every read sees the archive as it is now.
    pub fn snapshot(&self) -> Result<impl Sized + '_> {
        Ok(self.connection.unchecked_transaction()?)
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
        let _lock =
            FileLock::acquire(&self.file.with_extension("setup-lock"), LockTimeout::Never, || ())?;
        self.connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")?;
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        for step in &MIGRATIONS[self.format()?..] {
            transaction.execute_batch(step)?;
        }
        let (name, random) = (Meta::Identity.to_string(), RandomState::new().hash_one(&self.file));
        transaction
            .execute("INSERT OR IGNORE INTO facts VALUES (?, ?)", (&name, random.cast_signed()))?;
        transaction.execute(
            "INSERT OR IGNORE INTO machines (number, id, name)
             SELECT 0, printf('%016x', value), '' FROM facts WHERE name = ?",
            [name],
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

    /// Runs a query for one column.
    fn column<T: FromSql>(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<T>> {
        self.all(sql, parameters, |row| row.get(0))
    }

    /// Whether a query gives any row.
    fn exists(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(parameters)?)
    }

    /// Runs a query for at most one value.
    fn value<T: FromSql>(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Option<T>> {
        let mut select = self.connection.prepare_cached(sql)?;
        Ok(select.query_row(parameters, |row| row.get(0)).optional()?)
    }
}

/// Whether an error means that the archive's file is damaged.
pub fn is_damage(error: &anyhow::Error) -> bool {
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
    error.chain().any(|cause| {
        let code = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        matches!(code, Some(DatabaseCorrupt | NotADatabase)) || cause.is::<DamagedText>()
    })
}
