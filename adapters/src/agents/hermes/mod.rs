//! Hermes Agent: one SQLite database for the root and one for each named profile.
//!
//! `database` fetches `rows`, and `refresh` picks those that are new. They become `turn`s, lose the
//! copies that `compaction` made, and end as the messages of a `transcript`.

mod compaction;
mod content;
mod database;
mod details;
mod profiles;
mod refresh;
mod rows;
mod tools;
mod transcript;
mod turn;
mod user_text;

use std::path::Path;

use self::database::StateDb;
use crate::{Adapter, Deletion, Environment, Launch, ReadError, Reading, Scan, Store, Target};

pub(super) struct Hermes;

impl Adapter for Hermes {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        profiles::stores(environment)
    }

    fn scan(&self, store: &Store) -> Scan {
        profiles::scan(store)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        let database = StateDb::open(source, reading.environment)?;
        refresh::read(database, profiles::name(source, reading.environment), reading)
    }

    fn holds(&self, target: Target, environment: &Environment) -> Result<bool, ReadError> {
        database::holds(target.source, target.id, environment)
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        // Hermes would take such an id for a flag.
        if target.id.starts_with('-') {
            return None;
        }
        profiles::launch(target.source, &["--resume", target.id], environment)
    }

    fn deletion(&self, target: Target, environment: &Environment) -> Deletion {
        let arguments: &[&str] = if target.id.starts_with('-') {
            &["sessions", "delete", "--", target.id]
        } else {
            &["sessions", "delete", target.id]
        };
        profiles::launch(target.source, arguments, environment)
            .map_or(Deletion::RemoveSource, Deletion::Command)
    }
}
