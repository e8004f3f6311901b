//! Every state that an agent's database can be in is read in full and left as it was.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::SystemTime;
use std::{env, fs};

use deja_adapters::{Earlier, ReadError, Store};
use rusqlite::Connection;

use crate::support::Home;

const ADD_SESSION: &str = "INSERT INTO sessions (id, source, started_at) VALUES ('new', 'cli', 0)";

/// A connection in another process. In ours, SQLite would share its index and locks with the reader.
struct Writer(Child);

impl Writer {
    fn start(database: &Path, sql: &str) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["sqlite::writer_process", "--exact", "--ignored", "--nocapture"]);
        command.env("WRITER_DATABASE", database).env("WRITER_SQL", sql);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut writer = Self(command.spawn().unwrap());
        let mut lines = BufReader::new(writer.0.stderr.as_mut().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "ready");
        writer
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "not a test: the body of the process that `Writer` starts"]
fn writer_process() {
    let Some(database) = env::var_os("WRITER_DATABASE") else { return };
    let connection = Connection::open(database).unwrap();
    connection.execute_batch(&env::var("WRITER_SQL").unwrap()).unwrap();
    io::stderr().write_all(b"ready\n").unwrap();
    io::stdin().read_line(&mut String::new()).unwrap();
}

/// A database of one session, in a folder whose name needs escaping in a URI.
fn database() -> (Home, PathBuf) {
    let home = Home::with("hermes/current");
    let name = if cfg!(windows) { "100%25 sûr #1" } else { "100%25 sûr? #1" };
    let folder = home.environment.home.join(name);
    fs::rename(home.environment.home.join(".hermes/profiles/work"), &folder).unwrap();
    (home, folder.join("state.db"))
}

fn files_beside(database: &Path) -> BTreeMap<PathBuf, (SystemTime, Vec<u8>)> {
    let folder = database.canonicalize().unwrap().with_file_name("");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let state = |path: &Path| (path.metadata().unwrap().modified().unwrap(), contents(path));
    paths.map(|path| (path.clone(), state(&path))).collect()
}

/// On Windows, a writer's locks forbid reading the bytes from 120 to 128 of its `-shm`.
fn contents(path: &Path) -> Vec<u8> {
    let (mut file, mut bytes) = (fs::File::open(path).unwrap(), Vec::new());
    if cfg!(windows) && path.to_string_lossy().ends_with("-shm") {
        (&file).take(120).read_to_end(&mut bytes).unwrap();
        file.seek_relative(9).unwrap();
    }
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

fn stamp(home: &Home, database: &Path) -> u64 {
    home.agent.adapter.scan(&Store::usual(database.to_owned())).sources[0].stamp
}

fn count_sessions_without_a_trace(home: &Home, database: &Path) -> Result<usize, ReadError> {
    let state = || (files_beside(database), stamp(home, database));
    let before = state();
    let outcome = home.read(database, &Earlier::default());
    assert!(state() == before, "the reading left a trace");
    outcome.map(|(sessions, _)| sessions.len())
}

#[test]
fn a_closed_database_gets_no_side_files() {
    let (home, database) = database();
    assert_eq!(count_sessions_without_a_trace(&home, &database).unwrap(), 1);
}

#[test]
fn rows_in_the_log_of_a_live_or_killed_writer_are_read() {
    let (home, database) = database();
    let writer = Writer::start(&database, ADD_SESSION);
    assert_eq!(count_sessions_without_a_trace(&home, &database).unwrap(), 2);
    drop(writer);
    assert_eq!(count_sessions_without_a_trace(&home, &database).unwrap(), 2);
    assert!(!home.environment.scratch.exists());
}

#[test]
fn uncommitted_rows_are_not_read() {
    let (home, database) = database();
    let _writer = Writer::start(&database, &format!("BEGIN IMMEDIATE; {ADD_SESSION}"));
    assert_eq!(count_sessions_without_a_trace(&home, &database).unwrap(), 1);
}

#[test]
fn a_log_without_its_index_is_read_from_a_copy_that_is_then_removed() {
    let (home, database) = database();
    drop(Writer::start(&database, ADD_SESSION));
    fs::remove_file(database.with_extension("db-shm")).unwrap();
    assert_eq!(count_sessions_without_a_trace(&home, &database).unwrap(), 2);
    assert_eq!(fs::read_dir(&home.environment.scratch).unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn the_log_of_a_linked_database_is_stamped_and_read() {
    let (home, database) = database();
    let link = home.environment.home.join("link.db");
    std::os::unix::fs::symlink(&database, &link).unwrap();
    let before = stamp(&home, &link);
    let _writer = Writer::start(&database, ADD_SESSION);
    assert_ne!(stamp(&home, &link), before);
    assert_eq!(count_sessions_without_a_trace(&home, &link).unwrap(), 2);
}

#[test]
fn a_log_beside_an_emptied_database_survives() {
    let (home, database) = database();
    drop(Writer::start(&database, ADD_SESSION));
    fs::write(&database, "").unwrap();
    assert!(count_sessions_without_a_trace(&home, &database).is_err());
}

#[test]
fn a_locked_rollback_database_is_read_later() {
    let (home, database) = database();
    let writer = Writer::start(&database, "PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE");
    assert!(count_sessions_without_a_trace(&home, &database).unwrap_err().is_transient());
    drop(writer);
    assert_eq!(count_sessions_without_a_trace(&home, &database).unwrap(), 1);
}

#[test]
fn a_file_that_is_no_database_is_a_lasting_error() {
    let (home, database) = database();
    fs::write(&database, [0x5a; 8192]).unwrap();
    assert!(!count_sessions_without_a_trace(&home, &database).unwrap_err().is_transient());
}
