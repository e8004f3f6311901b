//! Hermes Agent: one SQLite or PostgreSQL database for the root and one for each named profile.
//!
//! `database` or `postgres` fetches `rows`, and `refresh` picks those that are new. They become
//! `turn`s, lose the copies that `compaction` made, and end as the messages of a `transcript`.

mod compaction;
mod content;
mod database;
mod details;
pub(crate) mod export;
mod postgres;
mod profiles;
mod purge;
mod refresh;
mod rows;
mod running;
mod servers;
mod settings;
mod tools;
mod transcript;
mod turn;
mod user_text;

use std::io;
use std::path::{Path, PathBuf};

use self::database::StateDb;
use self::postgres::PostgresDb;
use self::servers::Server;
use crate::{
    Adapter, Deletion, Environment, Holder, Launch, Purge, ReadError, Reading, Scan, Store, Target,
    is_server,
};

pub(super) struct Hermes;

impl Adapter for Hermes {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        profiles::stores(environment)
    }

    fn scan(&self, store: &Store) -> Scan {
        profiles::scan(store)
    }

    fn stamp_server(&self, store: &Store, environment: &Environment) -> io::Result<u64> {
        postgres::stamp(Server::find(&store.root, environment)?.dsn()?, environment)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        if is_server(source) {
            let environment = reading.environment;
            let server = Server::find(source, environment)?;
            let sqlite = server.home.join(profiles::DATABASE);
            return refresh::read(
                PostgresDb::open(server.dsn()?, environment)?,
                profiles::name(&sqlite, environment),
                reading,
            );
        }
        let database = StateDb::open(source, reading.environment)?;
        refresh::read(database, profiles::name(source, reading.environment), reading)
    }

    fn holds(&self, target: Target, environment: &Environment) -> Result<bool, ReadError> {
        match is_server(target.source) {
            true => {
                PostgresDb::open(Server::find(target.source, environment)?.dsn()?, environment)?
                    .holds(target.id)
            }
            false => database::holds(target.source, target.id, environment),
        }
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        // Hermes would take such an id for a flag.
        if target.id.starts_with('-') {
            return None;
        }
        profiles::launch(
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
        profiles::launch(&profile_database(target, environment), arguments, environment)
            .map_or(Deletion::EditSource, Deletion::Command)
    }

    fn holders(&self, store: &Store) -> Vec<Holder> {
        profiles::scan(store)
            .sources
            .iter()
            .flat_map(|source| running::holders(&source.path))
            .collect()
    }

    fn purges(&self, store: &Store, environment: &Environment) -> Vec<Purge> {
        profiles::scan(store)
            .sources
            .iter()
            .filter_map(|source| purge::of(&source.path, environment))
            .collect()
    }
}

/// The `state.db` of the profile that the session belongs to, by which Hermes is pointed at it.
fn profile_database(target: Target, environment: &Environment) -> PathBuf {
    let server =
        is_server(target.source).then(|| Server::find(target.source, environment).ok()).flatten();
    server.map_or_else(|| target.source.to_owned(), |server| server.home.join(profiles::DATABASE))
}
