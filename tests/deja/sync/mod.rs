//! One history across machines, each a scratch home, through a real PostgreSQL and a real `sshd`.

mod connecting;
mod formats;
mod hub;
mod kills;
mod model;
mod privacy;
mod ssh;

use serde_json::Value;

use crate::support::{Home, Postgres};

const SETTINGS: &str = ".config/deja/deja.toml";

fn machine(name: &str) -> Home {
    let mut home = Home::new();
    home.unset("DEJA_MACHINE");
    home.write(SETTINGS, format!("machine = '{name}'\n"));
    home
}

fn add_setting(home: &Home, line: &str) {
    let settings = std::fs::read_to_string(home.path(SETTINGS)).unwrap();
    home.write(SETTINGS, format!("{settings}{line}\n"));
}

/// A database in which an ordinary role may make its own schema.
struct Hub {
    server: Postgres,
    password: String,
}

impl Hub {
    fn start() -> Self {
        let hub = Self { server: Postgres::start(), password: format!("k{}", "w9Zt".repeat(3)) };
        let mut owner = hub.server.connect("postgres");
        owner.batch_execute(&format!("CREATE ROLE me LOGIN PASSWORD '{}'", hub.password)).unwrap();
        owner.batch_execute("CREATE DATABASE history OWNER me").unwrap();
        hub
    }

    fn dsn(&self) -> String {
        self.dsn_at(self.server.port)
    }

    fn dsn_at(&self, port: u16) -> String {
        format!("postgresql://me:{}@127.0.0.1:{port}/history", self.password)
    }

    fn machine(&self, name: &str) -> Home {
        let mut home = machine(name);
        home.set("DEJA_HUB", self.dsn());
        home
    }

    fn execute(&self, sql: &str) {
        self.server.connect("history").batch_execute(sql).unwrap();
    }

    /// All the records that it holds.
    fn text(&self) -> String {
        let sql = "SELECT coalesce(string_agg(record, '' ORDER BY id), '') FROM deja.records";
        self.server.connect("history").query_one(sql, &[]).unwrap().get(0)
    }
}

/// The sessions, messages and forgets that went each way.
#[derive(Debug, Default, PartialEq)]
struct Moved {
    sent: [u64; 3],
    received: [u64; 3],
}

#[track_caller]
fn sync_with(home: &Home, way: &[&str]) -> Moved {
    let report = home.json(&[&["sync"], way].concat())["peers"][0].take();
    assert_eq!(report["problems"], Value::Array(Vec::new()));
    let counts =
        |way: &str| ["sessions", "messages", "forgets"].map(|it| report[way][it].as_u64().unwrap());
    Moved { sent: counts("sent"), received: counts("received") }
}

#[track_caller]
fn sync(home: &Home) -> Moved {
    sync_with(home, &[])
}

#[track_caller]
fn sync_each<const N: usize>(homes: [&Home; N]) {
    for home in homes {
        sync(home);
    }
}
