//! OpenClaw and QClaw: entries in pi's format, in a database for each agent or, earlier, in files.
//!
//! A conversation has a key such as `agent:main:main`. Each reset starts a new transcript under the
//! same key, so deja's session id is the key plus the transcript's start time.

mod database;
mod files;
mod markup;

use std::path::Path;

use jiff::Timestamp;

use super::pi::{SessionEntry, Transcript};
use crate::formats::paths::{children, name};
use crate::layout::{Layout, StoreLocation};
use crate::{
    Adapter, Deletion, Details, Environment, Kind, Launch, Parent, ReadError, Reading, Relation,
    Scan, Store, Target, TitleRank,
};

const RESET: &str = ".jsonl.reset.";
const FILES: &[&str] =
    &["*/agent/openclaw-agent.sqlite", "*/sessions/*.jsonl", "*/sessions/*.jsonl.reset.*"];

static LAYOUT: Layout = Layout {
    refine: without_copies,
    resume: Some("openclaw chat --session {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &[
                "DEJA_OPENCLAW_ROOT",
                "OPENCLAW_STATE_DIR/agents",
                "OPENCLAW_HOME/.openclaw/agents",
            ],
            usual: &["~/.openclaw/agents", "~/.clawdbot/agents", "~/.kimi_openclaw/agents"],
            files: FILES,
        }],
        read,
    )
};

pub(super) static QCLAW: Layout = Layout {
    refine: without_copies,
    ..Layout::new(
        &[StoreLocation { variables: &[], usual: &["~/.qclaw/agents"], files: FILES }],
        read,
    )
};

pub(super) struct OpenClaw;

impl Adapter for OpenClaw {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let mut stores = LAYOUT.stores(environment);
        if stores.iter().any(|store| store.root == environment.home.join(".openclaw/agents")) {
            let profiles =
                children(&environment.home).filter(|it| name(it).starts_with(".openclaw-"));
            stores.extend(profiles.map(|profile| Store::usual(profile.join("agents"))));
        }
        stores
    }

    fn variables(&self) -> Vec<&'static str> {
        LAYOUT.variables()
    }

    fn finds_stores_on_disk(&self) -> bool {
        true
    }

    fn scan(&self, store: &Store) -> Scan {
        LAYOUT.scan(store)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        read(source, reading)
    }

    /// Only a key's current transcript can be resumed.
    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        let is_current = target.id.contains(':') && !name(target.source).contains(RESET);
        LAYOUT.resume(target, environment).filter(|_| is_current)
    }

    fn deletion(&self, _: Target, _: &Environment) -> Deletion {
        Deletion::InAgent
    }
}

fn without_copies(_: &Store, mut scan: Scan) -> Scan {
    let is_copy = |name: &str| name.contains(".trajectory.") || name.contains(".checkpoint.");
    scan.sources.retain(|source| !is_copy(name(&source.path)));
    scan
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    match source.extension().is_some_and(|extension| extension == "sqlite") {
        true => database::read(source, reading),
        false => files::read(source, reading),
    }
}

/// A transcript's start time, from its first entry. Moving into the database does not change it.
fn started(header: &str, environment: &Environment) -> Option<Timestamp> {
    serde_json::from_str::<SessionEntry>(header).ok()?.timestamp.time(environment)
}

/// What OpenClaw keeps about a session outside its transcript.
#[derive(Clone, Default, Hash)]
struct SessionInfo {
    key: String,
    title: Option<String>,
    channel: Option<String>,
    archived: Option<bool>,
    /// The id of the session that spawned it.
    spawned_by: Option<String>,
}

impl SessionInfo {
    fn transcript(&self, id: &str, reading: &mut Reading) -> Transcript<'static> {
        let mut transcript = Transcript::named(id, markup::strip_injected);
        self.describe(transcript.chat().details(reading));
        transcript
    }

    fn describe(&self, details: &mut Details) {
        details.offer_title(TitleRank::Given, self.title.as_deref().unwrap_or_default());
        details.channel.clone_from(&self.channel);
        details.archived = self.archived;
        details.parent =
            self.spawned_by.clone().map(|id| Parent { id, relation: Relation::Subagent });
        details.kind = match self.key.split(':').nth(2) {
            Some("subagent") => Some(Kind::Subagent),
            Some("cron" | "hook") => Some(Kind::Automation),
            _ => self.spawned_by.as_ref().map(|_| Kind::Subagent),
        };
    }
}
