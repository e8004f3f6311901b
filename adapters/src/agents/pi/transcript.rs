//! One session's entries, in file order: every branch of its tree is kept, and those left behind are inactive.

use std::mem;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::conversation::{Conversation, Entry, StripInjected};
use super::record::SessionEntry;
use crate::formats::branches::{Inactive, Tree};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Text};
use crate::formats::jsonl::{self, Format};
use crate::{Kind, Parent, ReadError, Reading, Relation, Request, Role, TitleRank};

/// The types of entries, and of extensions' entries, that hold settings or repeats.
const BOOKKEEPING: [&str; 13] = [
    "leaf",
    "mode_change",
    "model-snapshot",
    "model_change",
    "openclaw.cache-ttl",
    "service_tier_change",
    "session_exit",
    "session_init",
    "thinking_level_change",
    "title_change",
    "tool_execution_start",
    "ttsr_injection",
    "usage",
];

pub(in crate::agents) struct Transcript<'p> {
    state: State,
    inactive: Inactive,
    /// The file's path, until its header has given the session's id.
    unnamed: Option<&'p Path>,
    strip_injected: StripInjected,
}

#[derive(Default, Serialize, Deserialize)]
pub(in crate::agents) struct State {
    chat: Chat,
    conversation: Conversation,
    /// The hash of the entries that were read as inactive.
    inactive: u64,
}

pub(in crate::agents) fn add_to_tree(json: &str, tree: &mut Tree) {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
    struct Link<'a> {
        r#type: Text<'a>,
        id: Text<'a>,
        parent_id: Text<'a>,
        first_kept_entry_id: Text<'a>,
    }

    let link: Link = serde_json::from_str(json).unwrap_or_default();
    if !link.id.is_empty() && &*link.r#type != "session" {
        // Only an explicit `null` starts a new root: the first version has no parents at all.
        let is_root = link.parent_id.is_empty() && json.contains("\"parentId\":null");
        tree.add(&link.id, (!is_root).then_some(&link.parent_id));
        tree.compact(&link.first_kept_entry_id);
    }
}

impl<'p> Transcript<'p> {
    /// Takes the session's id from the file's name, in case the header is damaged.
    pub(super) fn of_file(path: &'p Path) -> Self {
        Self { unnamed: Some(path), ..Self::named(id_in(&path.to_string_lossy()), strip_injected) }
    }

    /// For an agent that stores the session's id outside the transcript.
    pub(in crate::agents) fn named(id: &str, strip_injected: StripInjected) -> Self {
        let state = State { chat: Chat::new(id), ..State::default() };
        Self { state, inactive: Inactive::default(), unnamed: None, strip_injected }
    }

    /// Call it before the first entry is taken.
    pub(in crate::agents) fn set_tree(&mut self, tree: &Tree) {
        self.inactive = tree.inactive();
        self.state.inactive = self.inactive.hash();
    }

    pub(in crate::agents) fn read(
        &mut self,
        path: &Path,
        reading: &mut Reading,
    ) -> Result<(), ReadError> {
        let mut tree = Tree::default();
        jsonl::preview(path, reading.environment, |json| add_to_tree(json, &mut tree))?;
        self.set_tree(&tree);
        jsonl::read(path, self, reading)
    }

    pub(in crate::agents) fn chat(&mut self) -> &mut Chat {
        &mut self.state.chat
    }

    fn take_header(&mut self, header: &SessionEntry, reading: &mut Reading) {
        if let Some(path) = self.unnamed.take().filter(|_| !self.chat().has_begun()) {
            let mut details = mem::take(self.chat().details(reading));
            details.parent = parent(header, path);
            let is_subagent = |parent: &&Parent| parent.relation == Relation::Subagent;
            details.kind = details.parent.as_ref().filter(is_subagent).map(|_| Kind::Subagent);
            if let Some(id) = header.id.given() {
                self.state.chat = Chat::new(id);
            }
            *self.chat().details(reading) = details;
        }
        let started = header.timestamp.time(reading.environment);
        let details = self.chat().details(reading);
        details.cwd = details.cwd.take().or(header.cwd.owned());
        details.started = details.started.or(started);
        details.offer_title(TitleRank::Generated, &header.title);
    }
}

impl Format for Transcript<'_> {
    type Record<'a> = (SessionEntry<'a>, &'a str);
    type State = State;

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(
        &mut self,
        (entry, json): (SessionEntry, &str),
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        if &*entry.r#type == "session" {
            self.take_header(&entry, reading);
            return Ok(());
        }
        let (environment, message) = (reading.environment, entry.message.object());
        let time =
            entry.timestamp.time(environment).or_else(|| message?.timestamp.time(environment));
        let turn = &mut self.state.chat.at(time, reading);
        turn.active = !self.inactive.contains(&entry.id);
        // A fork copies both. An id alone is too short to be unique.
        let id = &entry
            .id
            .given()
            .zip(time)
            .map(|(id, time)| format!("{id}@{time}"))
            .unwrap_or_default();
        for usage in entry.usage.objects() {
            turn.add_request(Request { model: entry.model.owned(), ..usage.request(id) });
        }
        match (&*entry.r#type, message) {
            // omp keeps the current title in a slot before the header.
            ("title", _) => turn.details().offer_title(TitleRank::Given, &entry.title),
            ("session_info", _) => turn.details().offer_title(TitleRank::Given, &entry.name),
            ("compaction" | "branch_summary", _) => {
                turn.say(Role::Summary, without_preamble(&entry.summary))
            }
            ("message", Some(message)) => {
                self.state.conversation.take(
                    &Entry { id, json, message },
                    self.strip_injected,
                    turn,
                );
            }
            ("custom_message", _) => turn.say(Role::Context, &entry.content.text()),
            (kind, _) if [kind, &entry.custom_type].iter().any(|it| BOOKKEEPING.contains(it)) => {}
            ("custom", _) => turn.describe(&entry.custom_type, &json::value(json)["data"]),
            ("context_edit", _) => turn.describe("replacement", &json::value(json)["replacement"]),
            ("label", _) => turn.describe("label", &json::value(json)["label"]),
            (kind, _) => turn.unknown(kind, &json::value(json)),
        }
        Ok(())
    }

    fn state(&self) -> Option<&State> {
        self.state.chat.has_begun().then_some(&self.state)
    }

    fn can_restore(&self, state: &State) -> bool {
        state.inactive == self.state.inactive
    }

    fn restore(&mut self, state: State) {
        self.state = state;
    }
}

fn parent(header: &SessionEntry, path: &Path) -> Option<Parent> {
    let folders = || path.iter().rev().skip(1).filter_map(|name| name.to_str());
    let named = header.parent_session.given().or(header.branched_from.given()).map(id_in);
    let (id, relation) = if header.rlm_depth.or_zero() > 0 {
        // Prime's file names need not be ids, but the folder above `sub-<n>` is one.
        let owner = folders().nth(1).filter(|_| folders().nth(2) == Some("session-artifacts"));
        (owner.or(named)?, Relation::Subagent)
    } else if let Some(owner) = folders().take(3).find(|name| is_session_name(name)) {
        (id_in(owner), Relation::Subagent)
    } else {
        (named?, Relation::Fork)
    };
    Some(Parent { id: id.to_owned(), relation })
}

fn is_session_name(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_digit()) && name.contains("Z_")
}

/// The id in `<folder>/<time>_<id>.jsonl`, a path that any system may have written.
fn id_in(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path).trim_end_matches(".jsonl");
    name.split_once("Z_").map_or(name, |(_, id)| id)
}

fn without_preamble(summary: &str) -> &str {
    const PREAMBLE: &str = "The user explored a different conversation branch before returning \
                            here.\nSummary of that exploration:";
    summary.strip_prefix(PREAMBLE).unwrap_or(summary).trim()
}

/// Skills and attached files are expanded before the user's own words.
fn strip_injected(role: Role, mut text: &str) -> &str {
    const EXPANSIONS: [(&str, &str); 2] =
        [("<skill name=\"", "</skill>"), ("<file name=\"", "</file>")];
    while role == Role::User
        && let Some((_, rest)) =
            EXPANSIONS.iter().find_map(|(open, close)| text.strip_prefix(open)?.split_once(close))
    {
        text = rest.trim_start();
    }
    text
}
