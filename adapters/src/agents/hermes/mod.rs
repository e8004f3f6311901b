//! Hermes Agent: one SQLite or PostgreSQL database for the root and one for each named profile.
//!
//! `database` or `postgres` fetches `rows`, and `refresh` picks those that are new. They become
//! `turn`s, lose the copies that `compaction` made, and end as the messages of a `transcript`.

mod background;
mod compaction;
mod content;
mod database;
mod details;
pub(crate) mod export;
mod files;
mod postgres;
mod purge;
mod refresh;
mod results;
mod rows;
mod running;
mod servers;
mod settings;
mod stores;
mod tools;
mod transcript;
mod turn;
mod usage;
mod user_text;

use std::io;
use std::path::{Path, PathBuf};

use self::database::StateDb;
use self::postgres::PostgresDb;
use self::servers::Server;
use crate::{
    Adapter, Deletion, Environment, Holder, Launch, Medium, Purge, ReadError, Reading, Scan, Store,
    Target,
};

pub(super) struct Hermes;

impl Adapter for Hermes {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        stores::stores(environment)
    }

    fn variables(&self) -> Vec<&'static str> {
        [&stores::VARIABLES[..], &["HERMES_STATE_BACKEND", servers::DSN_VARIABLE]].concat()
    }

    fn finds_stores_on_disk(&self) -> bool {
        true
    }

    fn scan(&self, store: &Store) -> Scan {
        stores::scan(store)
    }

    fn stamp_server(&self, store: &Store, environment: &Environment) -> io::Result<u64> {
        postgres::stamp(Server::find(&store.root, environment)?.dsn()?, environment)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        let database = StateDb::open(source, reading.environment)?;
        refresh::read(database, stores::name(source, reading.environment), reading)
    }

    fn read_server(&self, server: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        let environment = reading.environment;
        let server = Server::find(server, environment)?;
        let sqlite = server.home.join(stores::DATABASE);
        let profile = stores::name(&sqlite, environment);
        refresh::read(PostgresDb::open(server.dsn()?, environment)?, profile, reading)
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some("HERMES_SESSION_ID")
    }

    fn may_lack_sessions(&self, _: &Path) -> bool {
        true
    }

    fn resumes_continuation(&self) -> bool {
        true
    }

    fn holds(&self, target: Target, environment: &Environment) -> Result<bool, ReadError> {
        match target.medium {
            Medium::Server => {
                PostgresDb::open(Server::find(target.source, environment)?.dsn()?, environment)?
                    .holds(target.id)
            }
            Medium::Disk => database::holds(target.source, target.id, environment),
        }
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        // Hermes would take such an id for a flag.
        if target.id.starts_with('-') {
            return None;
        }
        stores::launch(
            &profile_database(target, environment),
            &["--resume", target.id],
            environment,
        )
    }

    fn deletion(&self, target: Target, environment: &Environment) -> Deletion {
        let arguments: &[&str] = if target.id.starts_with('-') {
            &["sessions", "delete", "--", target.id]
        } else {
            &["sessions", "delete", target.id]
        };
        stores::launch(&profile_database(target, environment), arguments, environment)
            .map_or(Deletion::EditSource, Deletion::Command)
    }

    fn holders(&self, store: &Store) -> Vec<Holder> {
        stores::scan(store)
            .sources
            .iter()
            .flat_map(|source| running::holders(&source.path))
            .collect()
    }

    fn purges(&self, store: &Store, environment: &Environment) -> Vec<Purge> {
        stores::scan(store)
            .sources
            .iter()
            .filter_map(|source| purge::of(&source.path, environment))
            .collect()
    }
}

/// The `state.db` of the profile that the session belongs to, by which Hermes is pointed at it.
fn profile_database(target: Target, environment: &Environment) -> PathBuf {
    let server = (target.medium == Medium::Server)
        .then(|| Server::find(target.source, environment).ok())
        .flatten();
    server.map_or_else(|| target.source.to_owned(), |server| server.home.join(stores::DATABASE))
}
