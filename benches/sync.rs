//! Times `deja sync` through a real PostgreSQL server on loopback, and an export and import, on the
//! history that the speed benchmark generates.
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "only Unix has the server"))]

#[allow(dead_code, reason = "the speed benchmark uses the rest")]
#[path = "speed/history.rs"]
mod history;
#[path = "../tests/deja/support/port.rs"]
mod port;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/deja/support/postgres.rs"]
#[cfg(unix)]
mod server;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fs, thread};

use history::History;
#[cfg(unix)]
use server::Postgres;
use tempfile::TempDir;

const CROWD: usize = 20;

struct Machine {
    home: TempDir,
    hub: String,
}

impl Machine {
    #[cfg(unix)]
    fn new(server: &Postgres, database: &str) -> Self {
        let socket = server.path("").display().to_string();
        let hub = format!("host={socket} port={} user=owner dbname={database}", server.port);
        Self { home: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), hub }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn run(&self, arguments: &[&str]) {
        let mut deja = Command::new(env!("CARGO_BIN_EXE_deja"));
        deja.args(arguments).env_clear().env("HOME", self.home.path()).env("DEJA_HUB", &self.hub);
        let output = deja.current_dir(&self.home).stdout(Stdio::null()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

fn time(figure: &str, work: impl FnOnce()) {
    let start = Instant::now();
    work();
    println!("{figure:52}{:>9.0} ms", start.elapsed().as_secs_f64() * 1e3);
}

fn all_at_once(machines: &[Machine]) {
    thread::scope(|scope| machines.iter().for_each(|it| drop(scope.spawn(|| it.run(&["sync"])))));
}

#[cfg(windows)]
fn main() {
    panic!("this benchmark needs the tests' PostgreSQL server, which runs on Unix only");
}

#[cfg(unix)]
fn main() {
    let server = Postgres::start();
    let mut owner = server.connect("postgres");
    // The tests' server is set up for speed. A hub would keep what it is given.
    for sql in [
        "CREATE DATABASE pair",
        "CREATE DATABASE crowd",
        "ALTER SYSTEM SET fsync = on",
        "SELECT pg_reload_conf()",
    ] {
        owner.batch_execute(sql).unwrap();
    }

    let [first, second, restored] = [(); 3].map(|()| Machine::new(&server, "pair"));
    let mut history = History::write(first.home.path(), 1);
    first.run(&["index"]);
    time("first sync, sending", || first.run(&["sync"]));
    time("first sync, receiving and indexing", || second.run(&["sync"]));
    time("empty sync", || first.run(&["sync"]));
    history.append_to_transcript();
    time("one new message, sending", || first.run(&["sync"]));
    time("one new message, receiving", || second.run(&["sync"]));
    let size: i64 = owner.query_one("SELECT pg_database_size('pair')", &[]).unwrap().get(0);
    println!("{:52}{:>9} MB", "the hub on disk", size >> 20);

    let backup = first.path("backup.jsonl").display().to_string();
    time("export", || first.run(&["export", "--all", "-o", &backup]));
    time("import", || restored.run(&["import", &backup]));

    // The same history, dealt out among many machines.
    let (backup, crowd) =
        (fs::read_to_string(backup).unwrap(), [(); CROWD].map(|()| Machine::new(&server, "crowd")));
    for (number, machine) in crowd.iter().enumerate() {
        let share: String = backup.split_inclusive('\n').skip(number).step_by(CROWD).collect();
        fs::write(machine.path("share.jsonl"), share).unwrap();
        machine.run(&["import", "share.jsonl"]);
    }
    time("20 machines, first sync at once", || all_at_once(&crowd));
    time("20 machines, fetching the rest at once", || all_at_once(&crowd));
    for (number, machine) in crowd.iter().enumerate() {
        let record = serde_json::json!({"harness": "claude", "id": number.to_string(), "messages": [{"role": "user", "text": "new"}]});
        fs::write(machine.path("new.jsonl"), record.to_string()).unwrap();
        machine.run(&["import", "new.jsonl"]);
    }
    time("20 machines, one new message each at once", || all_at_once(&crowd));
}
