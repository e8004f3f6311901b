//! Kimi Code, the Python kimi-cli that it replaced, and the desktop app Kimi Work. A session is a
//! folder, with a `state.json` and a `wire.jsonl` of events for each of its agents.

mod record;
mod undo;
mod wire;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use md5::Md5;
use serde::Deserialize;

use self::wire::Wire;
use crate::formats::chat::Chat;
use crate::formats::hashed_path::is_hash_of;
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::jsonl;
use crate::formats::paths::name;
use crate::layout::{Layout, StoreLocation};
use crate::{Details, Parent, ReadError, Reading, Relation, Scan, Store, TitleRank};

const STATE_FILES: &[&str] = &["state.json", "../../state.json"];
const UNTITLED: [&str; 2] = ["New Session", "Untitled"];

const KIMI_CODE: StoreLocation = StoreLocation {
    variables: &["DEJA_KIMI_ROOT", "KIMI_CODE_HOME"],
    usual: &["~/.kimi-code"],
    files: &["sessions/*/*/agents/*/wire.jsonl"],
};
const KIMI_CLI: StoreLocation = StoreLocation {
    variables: &["KIMI_SHARE_DIR"],
    usual: &["~/.kimi"],
    files: &[
        "sessions/**/wire.jsonl",
        "sessions/*/*/context.jsonl",
        "sessions/*/*-????????????.jsonl",
    ],
};
const DESKTOP: StoreLocation = StoreLocation {
    variables: &["DEJA_KIMI_WORK_ROOT"],
    usual: &[
        "<config>/kimi-desktop/daimon-share/daimon/runtime/kimi-code/home",
        "<linux>/.local/share/kimi-desktop/daimon-share/daimon/runtime/kimi-code/home",
    ],
    // Its other folders hold the app's internal tasks.
    files: &["sessions/*/conv-*/**/wire.jsonl"],
};

pub(super) static KIMI: Layout = Layout {
    companions: STATE_FILES,
    refine: prefer_events,
    resume: Some("kimi --session {id}"),
    ..Layout::new(&[KIMI_CODE, KIMI_CLI], read)
};

pub(super) static KIMI_WORK: Layout =
    Layout { companions: STATE_FILES, ..Layout::new(&[DESKTOP], read) };

/// `context.jsonl` has no timestamps and loses old messages, so it is read only if there are no
/// events.
fn prefer_events(_: &Store, mut scan: Scan) -> Scan {
    let events = scan.sources.iter().filter(|it| it.path.ends_with("wire.jsonl") && it.size > 0);
    let copies: HashSet<_> = events.map(|it| it.path.with_file_name("context.jsonl")).collect();
    scan.sources.retain(|source| !copies.contains(&source.path));
    scan
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let (folder, subagent) = locate(source);
    let session = name(&folder);
    let id = subagent.map_or_else(|| session.to_owned(), |agent| format!("{session}:{agent}"));
    let state = json::read_document(&folder.join("state.json")).unwrap_or_default();
    let state: State = serde_json::from_str(&state).unwrap_or_default();

    let mut chat = Chat::new(&id);
    let started = state.created_at.time(reading.environment);
    let details = chat.details(reading);
    details.cwd = state.cwd.owned().or(state.work_dir.owned()).or_else(|| listed_cwd(&folder));
    if subagent.is_some() {
        details.set_spawner(session);
    } else {
        details.started = started;
        state.describe(details);
    }
    let mut wire =
        Wire::new(chat, subagent.is_some(), undo::inactive_lines(source, reading.environment)?);
    jsonl::read(source, &mut wire, reading)?;
    wire.flush_reply(reading);
    Ok(())
}

/// The session's folder, and the subagent whose file this is.
fn locate(source: &Path) -> (PathBuf, Option<&str>) {
    let above = |levels| source.ancestors().nth(levels).unwrap_or(source);
    match (name(above(2)), name(above(1)), name(source)) {
        ("agents" | "subagents", agent, _) => (above(3).into(), (agent != "main").then_some(agent)),
        (_, _, "wire.jsonl" | "context.jsonl") => (above(1).into(), None),
        // The first releases had no folder, only `<id>.jsonl` with the context.
        _ => (source.with_extension(""), None),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct State<'a> {
    cwd: Text<'a>,
    work_dir: Text<'a>,
    created_at: Field<'a>,
    title: Text<'a>,
    is_custom_title: Flag,
    #[serde(rename = "custom_title")]
    custom_title: Text<'a>,
    forked_from: Text<'a>,
    archived: Flag,
}

impl State<'_> {
    fn describe(&self, details: &mut Details) {
        if !UNTITLED.contains(&&*self.title) {
            let rank = if self.is_custom_title.0 { TitleRank::Given } else { TitleRank::Generated };
            details.offer_title(rank, &self.title);
        }
        details.offer_title(TitleRank::Given, &self.custom_title);
        details.parent = self.forked_from.owned().map(|id| Parent { id, relation: Relation::Fork });
        details.archived = Some(self.archived.0);
    }
}

/// The working folder according to the store's own lists.
fn listed_cwd(session: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Projects {
        work_dirs: Vec<Project>,
    }
    #[derive(Deserialize)]
    struct Project {
        path: String,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Indexed {
        session_id: String,
        work_dir: String,
    }

    let root = session.ancestors().nth(3)?;
    if let Some(projects) = json::read_side_file::<Projects>(&root.join("kimi.json")) {
        // A remote project's hash has its host in front.
        let hash = name(session.parent()?).rsplit('_').next()?;
        let mut paths = projects.work_dirs.into_iter().map(|project| project.path);
        return paths.find(|path| is_hash_of::<Md5>(hash, path));
    }
    let index = json::read_document(&root.join("session_index.jsonl")).ok()?;
    let mut entries = index.lines().filter_map(|line| serde_json::from_str::<Indexed>(line).ok());
    entries.rfind(|entry| entry.session_id == name(session)).map(|entry| entry.work_dir)
}
