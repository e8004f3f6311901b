//! The archive: one SQLite file with everything that deja has seen. It is the user's data.
//!
//! This folder stores and loads, and has all the SQL for it. What to store is decided by its callers
//! and by [`merge`](crate::merge). Text gets in only as [`Redacted`](crate::redact::Redacted).

mod annotations;
mod blocks;
mod columns;
mod copies;
mod deja_vu;
mod edits;
mod file_contents;
mod filter;
mod health;
mod lineage;
mod machines;
mod messages;
mod meta;
mod peers;
mod redact_again;
mod requests;
mod session_row;
mod sessions;
mod sources;
pub mod stats;
mod tombstones;
mod upgrade;
mod writer;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use blocks::{BlockCache, DamagedText};
pub use filter::{Filter, Project};
pub use messages::{SessionFolders, SessionMessage};
pub use meta::Meta;
pub use peers::{Peer, Shared};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, OptionalExtension};
pub use sessions::Change;
pub use sources::{Location, ScannedSource};
pub use writer::Writer;

use crate::common::files::create_folder;

pub struct Archive {
    connection: Connection,
    file: PathBuf,
    blocks: BlockCache,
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
        let archive = Self { connection, file: file.to_owned(), blocks: BlockCache::default() };
        if archive.format()? < upgrade::FORMAT {
            archive.upgrade()?;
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
        let archive = Self { connection, file: file.to_owned(), blocks: BlockCache::default() };
        Ok((archive.format()? == upgrade::FORMAT).then_some(archive))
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
