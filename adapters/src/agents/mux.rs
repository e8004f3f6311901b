//! Mux, renamed Xum: a folder for each workspace. A compaction moves lines from `chat.jsonl` to
//! `chat-archive.jsonl`, so the two are read together and whole.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::ai_sdk::{Parts, speaker};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::openai;
use crate::formats::paths::folder_name;
use crate::formats::subagents::subagent_details;
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, Role, Scan, Store, Usage};

const ARCHIVE: &str = "chat-archive.jsonl";
const HOMES: &[&str] = &["~/.xum", "~/.mux", "~/.cmux"];

pub(super) static MUX: Layout = Layout {
    companions: &[ARCHIVE],
    refine: |store, scan| if is_link_to_other_home(store) { Scan::default() } else { scan },
    ..Layout::new(
        &[StoreLocation {
            variables: &["XUM_ROOT", "MUX_ROOT"],
            usual: HOMES,
            files: &["sessions/*/chat.jsonl", "sessions/*/subagent-transcripts/*/chat.jsonl"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    id: Text<'a>,
    role: Text<'a>,
    parts: Parts<'a>,
    metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metadata<'a> {
    timestamp: Field<'a>,
    model: Text<'a>,
    synthetic: Flag,
    compacted: Field<'a>,
    usage: Value,
    #[serde(rename = "providerMetadata")]
    provider_metadata: Value,
}

impl Metadata<'_> {
    /// The sums of a reply's steps. An input smaller than its cached part is from a release that counted
    /// the cache apart.
    fn usage(&self) -> Usage {
        let written = &self.provider_metadata["anthropic"]["cacheCreationInputTokens"];
        let counts = [
            &self.usage["inputTokens"],
            &self.usage["outputTokens"],
            &self.usage["cachedInputTokens"],
            written,
        ];
        let counts @ [input, _, read, written] = counts.map(|count| count.as_u64().unwrap_or(0));
        let usage = openai::usage(counts);
        if input < read.saturating_add(written) { Usage { input, ..usage } } else { usage }
    }
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Config<'a> {
    projects: Vec<(Text<'a>, Project<'a>)>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Project<'a> {
    workspaces: Field<'a, Workspace<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Workspace<'a> {
    id: Text<'a>,
}

/// Each time the product was renamed, it left a symlink between its old home and the new one.
fn is_link_to_other_home(store: &Store) -> bool {
    let names = || HOMES.iter().map(|home| home.trim_start_matches("~/"));
    let Ok(target) = store.root.read_link() else { return false };
    let target = store.root.with_file_name(target);
    store.named_by.is_none() && names().any(|name| store.root.with_file_name(name) == target)
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut initial_details = subagent_details(source, 2, "subagent-transcripts");
    initial_details.cwd = project_of(source, if initial_details.parent.is_some() { 3 } else { 1 });
    let mut chat = Chat::new(&folder_name(source, 1));
    *chat.details(reading) = initial_details;
    let mut history = History { chat, seen: HashSet::new(), is_active: false };
    let archive = source.with_file_name(ARCHIVE);
    if archive.is_file() {
        jsonl::read(&archive, &mut history, reading)?;
    }
    history.is_active = true;
    jsonl::read(source, &mut history, reading)
}

/// The project of the workspace whose folder lies `levels` above the source.
fn project_of(source: &Path, levels: usize) -> Option<String> {
    let workspace = folder_name(source, levels);
    let config =
        json::read_document(&source.ancestors().nth(levels + 2)?.join("config.json")).ok()?;
    let Config { projects } = serde_json::from_str(&config).ok()?;
    let has_workspace =
        |project: &Project| project.workspaces.objects().any(|it| *it.id == *workspace);
    projects.iter().find(|(_, project)| has_workspace(project))?.0.owned()
}

struct History {
    chat: Chat,
    /// A line that is being moved is in both files.
    seen: HashSet<String>,
    is_active: bool,
}

impl Format for History {
    type Record<'a> = Line<'a>;
    type State = ();

    fn take(&mut self, line: Line, reading: &mut Reading) -> serde_json::Result<()> {
        let Line { id, role, parts, metadata } = line;
        let role = match metadata.compacted.is_set() {
            true => Some(Role::Summary),
            false if metadata.synthetic.0 => Some(Role::Context),
            // What comes before the conversation in another role is the system prompt.
            false => speaker(&role).or(self.chat.has_begun().then_some(Role::Context)),
        };
        if let Some(role) = role
            && id.owned().is_none_or(|id| self.seen.insert(id))
        {
            let mut turn = self.chat.at(metadata.timestamp.time(reading.environment), reading);
            turn.active = self.is_active;
            update(&mut turn.details().model, &metadata.model);
            turn.add_tokens(metadata.usage());
            parts.write(&mut turn, role, str::trim);
        }
        Ok(())
    }
}
