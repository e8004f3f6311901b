//! Opens the archive's file, if need be only to read it.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use deja_platform::permissions;
use rusqlite::{Connection, OpenFlags};

use super::blocks::BlockCache;
use super::damage::{Losses, is_damage};
use super::{Archive, filter, side_file, upgrade};
use crate::common::files::create_folder;

/// How long a statement waits for another connection's lock.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Write,
    /// Its disk or folder cannot be written to.
    Read,
    /// The end of the file is gone, and a write would make that worse.
    CutShort,
}

/// Whether another connection held a lock for longer than this one would wait.
pub fn is_busy(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<rusqlite::Error>());
    causes.any(|cause| cause.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy))
}

impl Archive {
    /// Opens the archive, creating or upgrading it as needed. A damaged one is left as it is.
    pub fn open(file: &Path) -> Result<Self> {
        let folder = file.parent().unwrap_or(file);
        create_folder(folder)?;
        let error = match Self::open_to_write(file) {
            Ok(archive) => return Ok(archive),
            Err(error) => error,
        };
        let to_read = match () {
            () if is_damage(&error) => Self::open_cut_short(file),
            // SQLite cannot make its side files there. Without a log, the file alone has everything.
            () if !permissions::is_writable(folder) && !side_file(file, "-wal").exists() => {
                Self::open_immutable(file)
            }
            () => return Err(error),
        };
        to_read
            .ok()
            .filter(|archive| {
                archive.format().is_ok_and(|it| it == upgrade::FORMAT) && archive.position().is_ok()
            })
            .ok_or(error)
    }

    /// Opens it only to read, if it is there in today's format.
    pub fn peek(file: &Path) -> Result<Option<Self>> {
        if !file.exists() {
            return Ok(None);
        }
        // A read-only connection would leave SQLite's side files behind.
        let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let archive = Self::new(connection, file, Access::Write)?;
        archive.connection.busy_timeout(Duration::from_millis(100))?;
        archive.connection.pragma_update(None, "query_only", true)?;
        Ok((archive.format()? == upgrade::FORMAT).then_some(archive))
    }

    /// Makes more connections, for other threads. They mask the same text, and report to the same losses.
    pub fn opener(&self) -> impl Fn() -> Result<Self> + Sync + use<> {
        let (file, mask, losses) = (self.file.clone(), self.mask.clone(), self.losses.clone());
        move || Ok(Self { mask: mask.clone(), losses: losses.clone(), ..Self::open(&file)? })
    }

    /// The same for the writer's helpers, which must see what is stored.
    pub fn unmasked_opener(&self) -> impl Fn() -> Result<Self> + Sync + use<> {
        let open = self.opener();
        move || Ok(Self { mask: None, ..open()? })
    }

    pub fn is_writable(&self) -> bool {
        self.access == Access::Write
    }

    fn open_to_write(file: &Path) -> Result<Self> {
        let archive = Self::new(Connection::open(file)?, file, Access::Write)?;
        if archive.format()? < upgrade::FORMAT {
            archive.upgrade()?;
        }
        // A reader seldom wants a page twice, and reusing memory is quicker than getting more.
        archive.connection.execute_batch("PRAGMA cache_size = 32")?;
        Ok(archive)
    }

    fn open_cut_short(file: &Path) -> Result<Self> {
        let archive = Self::new(Connection::open(file)?, file, Access::CutShort)?;
        // Only with a writable schema does SQLite read a file that is shorter than its header says.
        archive.connection.execute_batch("PRAGMA writable_schema = ON; PRAGMA query_only = ON")?;
        archive.losses.add(None);
        Ok(archive)
    }

    fn open_immutable(file: &Path) -> Result<Self> {
        let path =
            file.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Self::new(
            Connection::open_with_flags(format!("file:{path}?immutable=1"), flags)?,
            file,
            Access::Read,
        )
    }

    fn new(connection: Connection, file: &Path, access: Access) -> Result<Self> {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(96);
        filter::register_functions(&connection)?;
        Ok(Self {
            connection,
            file: file.to_owned(),
            access,
            blocks: BlockCache::default(),
            mask: None,
            is_writing: Cell::new(false),
            losses: Losses::default(),
        })
    }
}
