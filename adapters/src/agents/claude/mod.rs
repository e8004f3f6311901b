//! Claude Code: one JSON Lines transcript for each session and each subagent.

mod calls;
mod context;
mod drafts;
mod edits;
mod forks;
mod layout;
mod markup;
mod queue;
mod record;
mod record_types;
mod requests;
mod running;
mod thread;
mod tool_result;
mod tools;
mod transcript;

use std::path::Path;

use serde::Deserialize;

pub(super) use self::forks::{CHERRY_STUDIO, COWORK, IFLOW, OPENCLAUDE, QODER};
use self::layout::Owner;
use crate::formats::json;
use crate::{
    Adapter, Deletion, Environment, Holder, Launch, Purge, ReadError, Reading, Scan, Store, Target,
};

/// Names the `projects` folder itself, for deja alone.
const PROJECTS_VARIABLE: &str = "DEJA_CLAUDE_ROOT";
const HOME_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const HOME: &str = ".claude";
/// Used by a few 1.0 releases.
const OLD_HOME: &str = ".config/claude";
const PROJECTS: &str = "projects";
const SETTINGS: &str = "settings.json";
const USUAL_CLEANUP_DAYS: u64 = 30;
/// It has no way to turn the clean-up off, so people set ten years or more.
const NEVER_DAYS: u64 = 3650;

pub(super) struct Claude;

impl Adapter for Claude {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let named = |variable| Store::named(variable, environment);
        match named(PROJECTS_VARIABLE).or_else(|| named(HOME_VARIABLE)) {
            Some(store) => vec![store],
            None => [HOME, OLD_HOME].map(|home| Store::usual(environment.home.join(home))).into(),
        }
    }

    fn variables(&self) -> Vec<&'static str> {
        vec![PROJECTS_VARIABLE, HOME_VARIABLE]
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some("CLAUDE_CODE_SESSION_ID")
    }

    fn has_independent_sources(&self) -> bool {
        true
    }

    fn scan(&self, store: &Store) -> Scan {
        match store.named_by {
            Some(PROJECTS_VARIABLE) => layout::scan(&store.root),
            _ => layout::scan(&store.root.join(PROJECTS)),
        }
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        transcript::read(source, reading)
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        if Owner::of(target.source)? != Owner::Session(target.id) {
            return None;
        }
        let launch = Launch::new(["claude", "--resume", target.id]);
        let projects = target.source.ancestors().nth(2).filter(|path| path.ends_with(PROJECTS));
        Some(match projects.and_then(Path::parent) {
            Some(home) => launch.with_home(HOME_VARIABLE, home, HOME, environment),
            None => launch,
        })
    }

    fn deletion(&self, target: Target, _: &Environment) -> Deletion {
        match Owner::of(target.source) {
            // A subagent that is recorded within its parent's transcript.
            Some(Owner::Session(id)) if id != target.id => Deletion::EditSource,
            _ => Deletion::RemoveSource,
        }
    }

    fn holders(&self, store: &Store) -> Vec<Holder> {
        running::holders(&match store.named_by {
            Some(PROJECTS_VARIABLE) => store.root.with_file_name("sessions"),
            _ => store.root.join("sessions"),
        })
    }

    fn purges(&self, store: &Store, _: &Environment) -> Vec<Purge> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Settings {
            cleanup_period_days: u64,
        }

        let is_projects = store.named_by == Some(PROJECTS_VARIABLE);
        let file = if is_projects {
            store.root.with_file_name(SETTINGS)
        } else {
            store.root.join(SETTINGS)
        };
        let settings = json::read_file(&file)
            .ok()
            .flatten()
            .and_then(|bytes| serde_json::from_str(&json::repair(&bytes)).ok());
        let days = settings.map_or(USUAL_CLEANUP_DAYS, |it: Settings| it.cleanup_period_days);
        let remedy = format!("set \"cleanupPeriodDays\": 36500 in {}", file.display());
        Vec::from_iter((days < NEVER_DAYS).then_some(Purge { days, remedy }))
    }
}
