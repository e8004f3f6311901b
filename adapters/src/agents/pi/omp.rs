//! oh-my-pi, whose stores depend on profiles and on a variable that it shares with pi.

use std::path::Path;

use super::{WITH_SUBAGENTS, family};
use crate::layout::{Layout, StoreLocation};
use crate::{Adapter, Deletion, Environment, Launch, ReadError, Reading, Scan, Store, Target};

const PROFILES: &str = "profiles";

static LAYOUT: Layout = family(
    &[StoreLocation { variables: &[], usual: &[], files: WITH_SUBAGENTS }],
    Some("omp --resume {id}"),
);

pub(in crate::agents) struct Omp;

impl Adapter for Omp {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        if let Some(store) = Store::named("DEJA_OMP_ROOT", environment) {
            return vec![store];
        }
        let name = environment.variable("PI_CONFIG_DIR").unwrap_or(".omp".as_ref());
        let home = environment.home.join(name);
        let mut stores = vec![
            Store::usual(home.join("agent/sessions")),
            Store { files: &["*/agent/sessions/**/*.jsonl"], ..Store::usual(home.join(PROFILES)) },
        ];
        stores.extend(environment.folders("<xdg-data>/omp/sessions").into_iter().map(Store::usual));
        if let Some(shared) = environment.path_variable("PI_CODING_AGENT_DIR")
            && !shared.starts_with(&home)
        {
            // Folders that start with two dashes are left to pi.
            let files = &["-/**/*.jsonl", "-[!-]*/**/*.jsonl"];
            stores.push(Store { files, ..Store::usual(shared.join("sessions")) });
        }
        stores
    }

    fn variables(&self) -> Vec<&'static str> {
        vec!["DEJA_OMP_ROOT", "PI_CONFIG_DIR", "PI_CODING_AGENT_DIR"]
    }

    fn scan(&self, store: &Store) -> Scan {
        LAYOUT.scan(store)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        LAYOUT.read(source, reading)
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        let mut launch = LAYOUT.resume(target, environment)?;
        if target.store.ends_with(PROFILES) {
            let profile = target.source.strip_prefix(target.store).ok()?.iter().next()?;
            launch.argv.extend(["--profile".to_owned(), profile.to_str()?.to_owned()]);
        }
        Some(launch)
    }

    fn deletion(&self, target: Target, environment: &Environment) -> Deletion {
        LAYOUT.deletion(target, environment)
    }
}
