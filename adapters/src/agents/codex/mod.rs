//! Codex: one rollout file for each thread, and an index of their titles.

mod calls;
mod inherited;
mod javascript;
mod markup;
mod output;
mod patches;
mod record;
mod requests;
mod rollout;
mod script;
mod titles;
mod tools;
mod transcript;
mod twins;
mod types;

use std::path::Path;

pub(super) use self::rollout::read_trae_rollout;
use crate::formats::paths::name;
use crate::{
    Adapter, Deletion, Environment, Holder, Launch, ReadError, Reading, Scan, Store, Target,
};

const ROOT_VARIABLE: &str = "DEJA_CODEX_ROOT";
const HOME_VARIABLE: &str = "CODEX_HOME";
const HOME: &str = ".codex";
const SESSIONS: &str = "sessions";
const ARCHIVED_SESSIONS: &str = "archived_sessions";
const TITLES: &str = "session_index.jsonl";
/// Down to `YYYY/MM/DD/<file>`.
const DEPTH: usize = 4;

pub(super) struct Codex;

impl Adapter for Codex {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let named = |variable| Store::named(variable, environment);
        let store = named(ROOT_VARIABLE).or_else(|| named(HOME_VARIABLE));
        vec![store.unwrap_or_else(|| Store::usual(environment.home.join(HOME)))]
    }

    fn variables(&self) -> Vec<&'static str> {
        vec![ROOT_VARIABLE, HOME_VARIABLE]
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some("CODEX_THREAD_ID")
    }

    fn has_independent_sources(&self) -> bool {
        true
    }

    fn scan(&self, store: &Store) -> Scan {
        let walk = |folder| Scan::walk(&store.root.join(folder), DEPTH, is_rollout);
        let mut scan = walk(SESSIONS).and(walk(ARCHIVED_SESSIONS));
        scan.prefer_uncompressed();
        scan.and(Scan::file(store.root.join(TITLES)))
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        if source.ends_with(TITLES) {
            titles::read(source, reading)
        } else if is_document(source) {
            rollout::read_document(source, reading)
        } else {
            rollout::read_lines(source, reading)
        }
    }

    fn holders(&self, store: &Store) -> Vec<Holder> {
        let locks = Scan::walk(&store.root.join("thread-writer-locks"), 1, |_| true).sources;
        let holder = |lock: &Path| {
            let process = deja_platform::process::lock_on(lock)?.owner;
            Some(Holder { session: lock.file_stem()?.to_str()?.to_owned(), process })
        };
        locks.iter().filter_map(|lock| holder(&lock.path)).collect()
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        (!is_document(target.source)).then(|| launch("resume", target, environment))
    }

    fn deletion(&self, target: Target, environment: &Environment) -> Deletion {
        if is_document(target.source) {
            return Deletion::RemoveSource;
        }
        Deletion::Command(launch("delete", target, environment))
    }
}

fn launch(verb: &str, target: Target, environment: &Environment) -> Launch {
    Launch::new(["codex", verb, target.id]).with_home(
        HOME_VARIABLE,
        target.store,
        HOME,
        environment,
    )
}

fn is_rollout(path: &Path) -> bool {
    let name = name(path);
    name.starts_with("rollout-")
        && [".jsonl", ".jsonl.zst", ".json"].iter().any(|ending| name.ends_with(ending))
}

/// The first, TypeScript, releases wrote one JSON document, which later ones cannot open.
fn is_document(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

fn is_archived(rollout: &Path) -> bool {
    let is_top = |folder: &&Path| folder.ends_with(SESSIONS) || folder.ends_with(ARCHIVED_SESSIONS);
    rollout.ancestors().find(is_top).is_some_and(|top| top.ends_with(ARCHIVED_SESSIONS))
}
