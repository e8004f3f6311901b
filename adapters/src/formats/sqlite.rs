//! The one place that opens an agent's SQLite file.
//!
//! No single way of opening is always safe: `mode=ro` creates or changes files beside a WAL
//! database, and `immutable=1` misses the rows that are still in the WAL file. [`OpenMode`] chooses
//! according to which files exist.
//!
//! A reader never blocks a commit to a WAL database. With a rollback journal it does, so there a
//! [`LockTimer`] stops a long query, which then runs again without a lock.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{array, thread};

use deja_platform::fs::{FileStatus, folder_lock, let_open_databases_be_moved, path_to_bytes};
use deja_platform::permissions::create_private_folder;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};
use tempfile::TempDir;

use crate::formats::lock_timer::LockTimer;
use crate::formats::{high_water, json, time};
use crate::{Environment, ReadError, Scan, Source};

/// The name prefix of a scratch folder that holds a copy of a database. The folder is locked while
/// in use.
pub const DATABASE_COPY_PREFIX: &str = "sqlite-";

/// Where the copy lies within that folder.
const COPY: &str = "private/db";

const BUSY_TIMEOUT: Duration = Duration::from_millis(250);

/// How many times a query is tried if the database's files keep changing.
const ATTEMPTS: usize = 5;

/// Two writes this close together can leave a file with the same modification time.
const CLOCK_TICK: Duration = Duration::from_millis(if cfg!(windows) { 16 } else { 10 });

/// Includes each database's WAL file in its stamp, since a commit may change no other file.
pub(crate) fn with_wal_files(mut scan: Scan) -> Scan {
    scan.sources.iter_mut().for_each(add_wal_file);
    scan
}

pub(crate) fn add_wal_file(source: &mut Source) {
    // If the database is a symlink, its WAL file is beside the link's target.
    if let Ok(database) = source.path.canonicalize() {
        source.add_log(&sibling(&database, "-wal"));
    }
    high_water::schedule_full_pass(source, Timestamp::now());
}

pub(crate) struct Database<'a> {
    path: PathBuf,
    scratch: &'a Path,
    opened: Option<OpenConnection>,
}

impl<'a> Database<'a> {
    pub(crate) fn open(path: &Path, environment: &'a Environment) -> Result<Self, ReadError> {
        Ok(Self { path: path.canonicalize()?, scratch: &environment.scratch, opened: None })
    }

    /// Whether reading requires copying the whole file first, which is too slow for a single
    /// look-up.
    pub(crate) fn needs_copy(&self) -> bool {
        OpenMode::choose(&self.path, &DatabaseFiles::of(&self.path))
            .is_ok_and(|it| it == OpenMode::Copy)
    }

    /// In bytes, with its WAL file.
    pub(crate) fn size(&self) -> u64 {
        let DatabaseFiles { database, wal, .. } = DatabaseFiles::of(&self.path);
        [database, wal].into_iter().flatten().map(|file| file.size).sum()
    }

    /// Runs `query` on a consistent snapshot, and retries if a writer interfered. Keep the query
    /// short: a long one may have to run without a lock, and then fails while the agent is busy.
    pub(crate) fn read<T>(
        &mut self,
        query: impl Fn(&Connection) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        for _ in 0..ATTEMPTS {
            let opened = match self.opened.take() {
                Some(opened) => opened,
                None => OpenConnection::new(&self.path, self.scratch)?,
            };
            let result = match opened.mode {
                OpenMode::RollbackJournal => (opened.under_short_lock(&query))
                    .or_else(|| opened.without_lock(&self.path, &query).transpose()),
                _ => Some(opened.in_transaction(&query)),
            };
            let Some(result) = result else { continue };
            let protected = result.is_ok() && opened.mode.takes_locks();
            if protected || DatabaseFiles::of(&self.path) == opened.files {
                self.opened = Some(opened);
                return result;
            }
        }
        Err(io::Error::other("the database kept changing while it was read").into())
    }
}

struct OpenConnection {
    connection: Connection,
    mode: OpenMode,
    timer: LockTimer,
    /// The files' state before the connection was opened.
    files: DatabaseFiles,
    /// Declared last, so that the copy is deleted only after the connection is closed.
    _copy: Option<(File, TempDir)>,
}

impl OpenConnection {
    fn new(path: &Path, scratch: &Path) -> Result<Self, ReadError> {
        // A second write in the same clock tick would change neither the source's stamp nor
        // `DatabaseFiles`, so wait for the tick to end before reading.
        thread::sleep(DatabaseFiles::of(path).rest_of_tick());
        let files = DatabaseFiles::of(path);
        let mode = OpenMode::choose(path, &files)?;
        let copy = (mode == OpenMode::Copy).then(|| private_copy(path, scratch)).transpose()?;
        let path =
            copy.as_ref().map_or_else(|| path.to_owned(), |(_, copy)| copy.path().join(COPY));
        let mut connection = connect(&path, mode)?;
        let timer = LockTimer::attach(&mut connection)?;
        Ok(Self { connection, mode, timer, files, _copy: copy })
    }

    fn in_transaction<T>(
        &self,
        query: impl Fn(&Connection) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        let transaction = self.connection.unchecked_transaction()?;
        query(&transaction)
    }

    /// `None` if the query had to be stopped.
    fn under_short_lock<T>(
        &self,
        query: impl Fn(&Connection) -> Result<T, ReadError>,
    ) -> Option<Result<T, ReadError>> {
        // The timer is off again before the transaction ends, which must not be stopped.
        self.in_transaction(|connection| self.timer.limit(|| query(connection)).transpose())
            .transpose()
    }

    /// `None` if the agent wrote meanwhile, in which case the query may have seen half of a commit.
    fn without_lock<T>(
        &self,
        path: &Path,
        query: impl Fn(&Connection) -> Result<T, ReadError>,
    ) -> Result<Option<T>, ReadError> {
        // Taken under a lock, so no commit is under way. SQLite's count of commits does not depend
        // on the file system's clock; the files also show a write that was rolled back.
        let state = || {
            self.in_transaction(|connection| {
                let commits: i64 =
                    connection.query_row("PRAGMA data_version", [], |it| it.get(0))?;
                Ok((commits, DatabaseFiles::of(path)))
            })
        };
        let before = state()?;
        let result = query(&connect(path, OpenMode::Immutable)?);
        (state()? == before).then_some(result).transpose()
    }
}

fn connect(path: &Path, mode: OpenMode) -> Result<Connection, ReadError> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let_open_databases_be_moved();
    let connection = Connection::open_with_flags(uri(path, mode.parameters()), flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OpenMode {
    /// Both `-wal` and `-shm` exist: join as one more reader, without writing to `-shm`.
    SharedWal,
    /// `-wal` exists without `-shm`, which SQLite would create: read a private copy instead.
    Copy,
    /// A WAL database that nobody has open.
    Immutable,
    RollbackJournal,
}

impl OpenMode {
    fn choose(path: &Path, files: &DatabaseFiles) -> io::Result<Self> {
        Ok(match files {
            // SQLite would delete a WAL file that it finds beside an empty database.
            DatabaseFiles { database: Some(FileState { size: 0, .. }), .. } => Self::Immutable,
            DatabaseFiles { wal: Some(_), has_shm: true, .. } => Self::SharedWal,
            DatabaseFiles { wal: Some(FileState { size: 1.., .. }), .. } => Self::Copy,
            _ if is_in_wal_mode(path)? => Self::Immutable,
            _ => Self::RollbackJournal,
        })
    }

    fn parameters(self) -> &'static str {
        match self {
            Self::SharedWal => "mode=ro&readonly_shm=1",
            Self::Immutable => "immutable=1",
            Self::Copy | Self::RollbackJournal => "mode=ro",
        }
    }

    fn takes_locks(self) -> bool {
        matches!(self, Self::SharedWal | Self::RollbackJournal)
    }
}

/// The state of a database's files, in enough detail to notice a write.
#[derive(PartialEq, Eq)]
struct DatabaseFiles {
    database: Option<FileState>,
    wal: Option<FileState>,
    has_shm: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileState {
    inode: u64,
    size: u64,
    modified: SystemTime,
}

impl DatabaseFiles {
    fn of(database: &Path) -> Self {
        let state = |path: &Path| {
            let file = walkdir::metadata(path).ok()?;
            Some(FileState {
                inode: FileStatus::from(&file).id,
                size: file.len(),
                modified: file.modified().ok()?,
            })
        };
        Self {
            database: state(database),
            wal: state(&sibling(database, "-wal")),
            has_shm: sibling(database, "-shm").exists(),
        }
    }

    fn rest_of_tick(&self) -> Duration {
        let files = [self.database, self.wal].into_iter().flatten();
        let age = files.filter_map(|file| file.modified.elapsed().ok()).min();
        age.map_or(Duration::ZERO, |age| CLOCK_TICK.saturating_sub(age))
    }
}

/// Not to be called while connected: closing any handle on a file drops the process's locks on it.
fn is_in_wal_mode(path: &Path) -> io::Result<bool> {
    const WRITE_VERSION: usize = 18;
    let mut header = Vec::new();
    File::open(path)?.take(100).read_to_end(&mut header)?;
    Ok(header.get(WRITE_VERSION) == Some(&2))
}

/// Copies the database and its WAL file into a new folder. The copy is not redacted, so only its
/// owner may reach it.
fn private_copy(database: &Path, scratch: &Path) -> io::Result<(File, TempDir)> {
    create_private_folder(scratch)?;
    let folder = tempfile::Builder::new().prefix(DATABASE_COPY_PREFIX).tempdir_in(scratch)?;
    let in_use = folder_lock(folder.path())?;
    in_use.lock()?;
    let copy = folder.path().join(COPY);
    create_private_folder(copy.parent().unwrap_or(&copy))?;
    for suffix in ["", "-wal"] {
        // On Windows, `fs::copy` would keep the agent from writing meanwhile.
        let mut original = File::open(sibling(database, suffix))?;
        io::copy(&mut original, &mut File::create(sibling(&copy, suffix))?)?;
    }
    Ok((in_use, folder))
}

fn sibling(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

fn uri(path: &Path, parameters: &str) -> String {
    const SPECIAL: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#');
    let path = percent_encode(path_to_bytes(path), SPECIAL);
    format!("file:{path}?{parameters}")
}

/// The columns that a table has in this release of the agent.
pub(crate) struct Table {
    columns: Vec<String>,
}

impl Table {
    /// Fails, naming the cause, if the table or a `required` column is missing.
    pub(crate) fn require(
        connection: &Connection,
        name: &str,
        required: &[&str],
    ) -> Result<Self, ReadError> {
        let table = Self::find(connection, name)?
            .ok_or_else(|| ReadError::Format(format!("the database has no `{name}` table")))?;
        match required.iter().find(|column| !table.has(column)) {
            Some(column) => {
                Err(ReadError::Format(format!("the `{name}` table has no `{column}` column")))
            }
            None => Ok(table),
        }
    }

    pub(crate) fn find(connection: &Connection, name: &str) -> Result<Option<Self>, ReadError> {
        let mut statement = connection.prepare_cached("SELECT name FROM pragma_table_info(?)")?;
        let columns: Vec<String> =
            statement.query_map([name], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok((!columns.is_empty()).then_some(Self { columns }))
    }

    pub(crate) fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|name| name.eq_ignore_ascii_case(column))
    }

    /// The column for use in SQL, or `NULL` if the table lacks it.
    pub(crate) fn column<'a>(&self, name: &'a str) -> &'a str {
        if self.has(name) { name } else { "NULL" }
    }

    /// [`Self::column`] for a comma-separated list.
    pub(crate) fn columns(&self, names: &str) -> String {
        names.split(',').map(|name| self.column(name.trim())).collect::<Vec<_>>().join(", ")
    }
}

/// The first `N` values of a row, to be taken apart with a pattern.
pub(crate) fn cells<'a, const N: usize>(row: &'a Row) -> [Cell<'a>; N] {
    array::from_fn(|index| Cell::at(row, index))
}

/// A value of any type, since SQLite does not enforce a column's declared type.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a>(ValueRef<'a>);

impl<'a> Cell<'a> {
    pub(super) fn at(row: &'a Row, index: usize) -> Self {
        Self(row.get_ref(index).unwrap_or(ValueRef::Null))
    }

    pub(crate) fn of_text(text: Option<&'a str>) -> Self {
        Self(text.map_or(ValueRef::Null, ValueRef::from))
    }

    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        match self.0 {
            ValueRef::Null => None,
            ValueRef::Integer(number) => Some(number.to_string().into()),
            ValueRef::Real(number) => Some(number.to_string().into()),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(match str::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(_) => String::from_utf8_lossy(bytes),
            }),
        }
    }

    /// The text, unless it is blank.
    pub(crate) fn string(self) -> Option<String> {
        self.text().filter(|text| !text.trim().is_empty()).map(Cow::into_owned)
    }

    /// The text, [repaired](json::repair) for parsing as JSON.
    pub(crate) fn json(self) -> Option<String> {
        Some(json::repair(self.text()?.as_bytes()).into_owned())
    }

    pub(crate) fn integer(self) -> Option<i64> {
        match self.0 {
            ValueRef::Integer(number) => Some(number),
            _ => self.text()?.trim().parse().ok(),
        }
    }

    pub(crate) fn flag(self) -> Option<bool> {
        self.integer().map(|number| number != 0)
    }

    pub(crate) fn time(self, environment: &Environment) -> Option<Timestamp> {
        match self.0 {
            ValueRef::Integer(number) => time::from_number(number as f64),
            ValueRef::Real(number) => time::from_number(number),
            _ => time::from_text(&self.text()?, environment),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::formats::lock_timer::LONGEST_LOCK;
    use crate::formats::pages::{PAGE_ROWS, Paged};

    /// A database with a rollback journal and the keys 1 to 2,000, and a writer that never waits.
    fn agent() -> (TempDir, PathBuf, Connection) {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("db");
        let agent = Connection::open(&path).unwrap();
        agent.busy_timeout(Duration::ZERO).unwrap();
        let sql = "CREATE TABLE t (key UNIQUE ON CONFLICT REPLACE);
            WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
            INSERT INTO t SELECT i FROM n";
        agent.execute_batch(sql).unwrap();
        (folder, path, agent)
    }

    /// Counts the rows, taking longer than a lock may last, and calls `near_end` on the way.
    fn count_slowly(connection: &Connection, near_end: impl Fn()) -> Result<usize, ReadError> {
        let mut statement = connection.prepare("SELECT key FROM t")?;
        let (mut rows, mut count) = (statement.query([])?, 0);
        while rows.next()?.is_some() {
            count += 1;
            match count {
                500 => thread::sleep(LONGEST_LOCK * 2),
                1500 => near_end(),
                _ => {}
            }
        }
        Ok(count)
    }

    #[test]
    fn a_long_query_gives_up_its_lock_and_starts_again_after_a_commit() {
        let (folder, path, agent) = agent();
        let environment = Environment::new(folder.path());
        let change = RefCell::new(Some("DELETE FROM t WHERE key <= 100"));
        let commit = || change.take().map_or((), |sql| agent.execute_batch(sql).unwrap());
        let mut database = Database::open(&path, &environment).unwrap();
        assert_eq!(database.read(|connection| count_slowly(connection, commit)).unwrap(), 1900);
    }

    #[test]
    fn a_long_query_on_a_busy_database_is_put_off() {
        let (folder, path, agent) = agent();
        let environment = Environment::new(folder.path());
        let commit = || agent.execute_batch("INSERT INTO t VALUES (1)").unwrap();
        let mut database = Database::open(&path, &environment).unwrap();
        let error = database.read(|connection| count_slowly(connection, commit)).unwrap_err();
        assert!(error.is_transient());
    }

    #[test]
    fn the_agent_can_move_and_delete_a_database_that_is_being_read() {
        let (folder, path, agent) = agent();
        drop(agent);
        let environment = Environment::new(folder.path());
        let mut database = Database::open(&path, &environment).unwrap();
        database.read(|connection| Table::find(connection, "t")).unwrap().unwrap();
        std::fs::rename(&path, path.with_extension("old")).unwrap();
        std::fs::remove_file(path.with_extension("old")).unwrap();
    }

    #[test]
    fn the_agent_can_write_between_pages_and_no_row_is_missed() {
        let (folder, path, agent) = agent();
        let environment = Environment::new(folder.path());
        let mut database = Database::open(&path, &environment).unwrap();
        let mut keys = Vec::new();
        let take = |key| {
            keys.push(key);
            if keys.len() % PAGE_ROWS == 0 {
                let sql = "INSERT INTO t SELECT key FROM t ORDER BY random(); VACUUM";
                agent.execute_batch(sql).unwrap();
            }
        };
        let query = Paged { table: "t", key: "key", columns: "key" };
        database.each_row(query, |row| Cell::at(row, 0).integer().unwrap(), take).unwrap();
        assert_eq!(keys, Vec::from_iter((1..=2000).rev()));
    }
}
