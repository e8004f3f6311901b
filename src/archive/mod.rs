//! The archive: one SQLite file with everything that deja has seen. It is the user's data.
//!
//! This folder stores and loads, and has all the SQL for it. What to store is decided by its callers
//! and by [`merge`](crate::merge). Text gets in only as [`Redacted`](crate::redact::Redacted).

mod annotations;
mod blocks;
mod columns;
mod copies;
pub mod cost;
mod damage;
mod deja_vu;
mod edits;
mod file_contents;
mod filter;
#[cfg(test)]
mod growth_tests;
mod health;
mod lineage;
mod machines;
mod messages;
mod meta;
mod notes;
mod open;
mod peers;
mod privacy;
mod redact_again;
mod requests;
mod session_row;
mod sessions;
mod sources;
pub mod stats;
mod timeline;
mod tombstones;
mod upgrade;
mod values;
mod writer;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use blocks::BlockCache;
pub use damage::{Losses, is_damage};
pub use filter::{Filter, Notes, Project, unquoted};
pub use messages::{SessionFolders, SessionMessage};
pub use meta::Meta;
pub use open::is_busy;
pub use peers::{Peer, Shared};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension};
pub use sessions::Change;
pub use sources::{Location, ScannedSource, SourceState};
pub use timeline::TimelineRow;
pub use values::Field;
pub use writer::Writer;

use crate::redact::Redactor;

pub struct Archive {
    connection: Connection,
    file: PathBuf,
    access: open::Access,
    blocks: BlockCache,
    /// The patterns that are held back from the stored text.
    mask: Option<Redactor>,
    is_writing: Cell<bool>,
    losses: Losses,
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

    /// Until the result is dropped, every read sees the archive as it is now. Within another
    /// snapshot, that one holds.
    pub fn snapshot(&self) -> Result<impl Sized + '_> {
        let is_outermost = self.connection.is_autocommit();
        Ok(is_outermost.then(|| self.connection.unchecked_transaction()).transpose()?)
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

/// The path of one of SQLite's files beside a database, such as its `-wal`.
pub fn side_file(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
