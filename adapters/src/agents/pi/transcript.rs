//! One session's entries, in file order: every branch of its tree is kept.

use std::mem;
use std::path::Path;

use super::conversation::{Conversation, StripInjected};
use super::record::SessionEntry;
use crate::formats::chat::Chat;
use crate::formats::jsonl::Format;
use crate::{Kind, Parent, Reading, Relation, Role, TitleRank};

pub(in crate::agents) struct Transcript<'p> {
    conversation: Conversation,
    /// The file's path, until its header has given the session's id.
    unnamed: Option<&'p Path>,
    strip_injected: StripInjected,
}

impl<'p> Transcript<'p> {
    /// Takes the session's id from the file's name, in case the header is damaged.
    pub(super) fn of_file(path: &'p Path) -> Self {
        Self { unnamed: Some(path), ..Self::named(id_in(&path.to_string_lossy()), strip_injected) }
    }

    /// For an agent that stores the session's id outside the transcript.
    pub(in crate::agents) fn named(id: &str, strip_injected: StripInjected) -> Self {
        Self { conversation: Conversation::new(id), unnamed: None, strip_injected }
    }

    pub(in crate::agents) fn chat(&mut self) -> &mut Chat {
        &mut self.conversation.chat
    }

    fn take_header(&mut self, header: &SessionEntry, reading: &mut Reading) {
        if let Some(path) = self.unnamed.take().filter(|_| !self.chat().has_begun()) {
            let mut details = mem::take(self.chat().details(reading));
            details.parent = parent(header, path);
            let is_subagent = |parent: &&Parent| parent.relation == Relation::Subagent;
            details.kind = details.parent.as_ref().filter(is_subagent).map(|_| Kind::Subagent);
            if let Some(id) = header.id.given() {
                self.conversation = Conversation::new(id);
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
    type Record<'a> = SessionEntry<'a>;
    type State = Conversation;

    fn take(&mut self, entry: SessionEntry, reading: &mut Reading) -> serde_json::Result<()> {
        let time = entry.timestamp.time(reading.environment);
        match (&*entry.r#type, entry.message.object()) {
            ("session", _) => self.take_header(&entry, reading),
            // omp keeps the current title in a slot before the header.
            ("title", _) => {
                self.chat().details(reading).offer_title(TitleRank::Given, &entry.title)
            }
            ("session_info", _) => {
                self.chat().details(reading).offer_title(TitleRank::Given, &entry.name);
            }
            ("compaction" | "branch_summary", _) => {
                self.chat().at(time, reading).say(Role::Summary, without_preamble(&entry.summary));
            }
            ("message", Some(message)) => {
                let time = time.or_else(|| message.timestamp.time(reading.environment));
                self.conversation.take(message, time, self.strip_injected, reading);
            }
            _ => {}
        }
        Ok(())
    }

    fn state(&self) -> Option<&Conversation> {
        self.conversation.chat.has_begun().then_some(&self.conversation)
    }

    fn restore(&mut self, conversation: Conversation) {
        self.conversation = conversation;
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
