//! Hands each record of a file to the conversation that it belongs to.

use std::collections::HashMap;
use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::drafts::Drafts;
use super::layout::{self, Owner};
use super::record::{Progress, Record, is_unique};
use super::thread::Thread;
use crate::formats::anthropic::Block;
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::{LazySession, update};
use crate::formats::recent::Recent;
use crate::{Label, Labelled, ReadError, Reading, Title, TitleRank};

pub(super) fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    read_session(path, None, reading).map(drop)
}

/// For a transcript in which a reply is written several times as it streams.
pub(super) fn read_streamed(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    read_session(path, Some(Drafts::default()), reading).map(drop)
}

/// Returns the file's own session, for a fork to add what it keeps elsewhere.
pub(super) fn read_session(
    path: &Path,
    drafts: Option<Drafts>,
    reading: &mut Reading,
) -> Result<LazySession, ReadError> {
    let owner = Owner::of(path).ok_or_else(|| ReadError::Format("not a transcript".to_owned()))?;
    let mut main = match owner {
        Owner::Session(id) => Thread::session(id),
        Owner::Subagent(id) => Thread::subagent(id),
    };
    main.drafts = drafts;
    let threads = Threads { main, sidechains: Recent::default() };
    let mut transcript = Transcript { path, owner, threads, has_own_file: HashMap::new() };
    jsonl::read(path, &mut transcript, reading)?;
    transcript.threads.main.finish(reading);
    if let Some(title) = layout::side_title(path, owner) {
        transcript.offer_title(title.rank, &title.text, reading);
    }
    Ok(transcript.threads.main.session)
}

struct Transcript<'a> {
    path: &'a Path,
    owner: Owner<'a>,
    threads: Threads,
    /// By the id of each subagent that a `progress` record has named.
    has_own_file: HashMap<String, bool>,
}

#[derive(Serialize, Deserialize)]
struct Threads {
    main: Thread,
    sidechains: Recent<Sidechain, 16>,
}

/// A subagent whose records lie in the parent's file, mixed with those of other subagents. In 1.x only
/// `parentUuid` tells them apart. Later they are nested in `progress` records.
#[derive(Serialize, Deserialize)]
struct Sidechain {
    id: String,
    thread: Thread,
    /// Hashes of the uuids that its next record may follow.
    tips: Recent<u64, 16>,
    /// A hash of the uuid of the last remark that was read from [`Progress::normalized_messages`].
    last_remark: u64,
}

impl Sidechain {
    fn new(id: &str, thread: Thread) -> Self {
        Self { id: id.to_owned(), thread, tips: Recent::default(), last_remark: 0 }
    }

    fn take_progress(
        &mut self,
        progress: &Progress,
        transcript: &Path,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let is_remark = |record: &&Record| {
            let is_call = |block| matches!(block, Block::ToolUse { .. });
            &*record.r#type == "assistant"
                && record.conversation().is_some_and(|content| !content.blocks().any(is_call))
        };
        let remarks = Vec::from_iter(progress.normalized_messages.objects().filter(is_remark));
        let hash = |record: &&Record| xxh3_64(record.uuid.as_bytes());
        let known =
            remarks.iter().rposition(|it| hash(it) == self.last_remark).map_or(0, |it| it + 1);
        self.last_remark = remarks.last().map_or(self.last_remark, hash);
        (remarks.into_iter().skip(known).chain(progress.message.object()))
            .try_for_each(|record| self.thread.take(record, transcript, reading))
    }
}

impl Format for Transcript<'_> {
    type Record<'a> = Record<'a>;
    type State = Threads;

    fn parse(json: &str) -> serde_json::Result<Record<'_>> {
        // Copies of requests are large, and have a `message` that would be decoded for nothing.
        if json.starts_with(r#"{"type":"api-request"#) {
            return serde_json::from_str(json).map(|IgnoredAny| Record::default());
        }
        serde_json::from_str(json).map(|record: Record| record.with_json(json))
    }

    fn take(&mut self, record: Record, reading: &mut Reading) -> serde_json::Result<()> {
        match &*record.r#type {
            // Left unread by `parse`.
            "" if record.json.is_empty() => {}
            "progress" => return self.take_progress(&record, reading),
            "relocated" => {
                let details = self.threads.main.session.details(reading);
                update(&mut details.cwd, &record.relocated_cwd);
                details.has_moved |= !record.relocated_cwd.is_empty();
            }
            "custom-title" => self.offer_title(TitleRank::Given, &record.custom_title, reading),
            "ai-title" => self.offer_title(TitleRank::Generated, &record.ai_title, reading),
            "summary" if record.summary.trim().is_empty() => {}
            "summary" => reading.label(Label {
                of: Labelled::Message(record.leaf_uuid.to_owned()),
                title: Title { rank: TitleRank::Generated, text: record.summary.trim().to_owned() },
            }),
            _ if record.is_sidechain.0 && matches!(self.owner, Owner::Session(_)) => {
                return self.take_sidechain(&record, reading);
            }
            kind => {
                let is_turn = matches!(kind, "user" | "assistant" | "attachment" | "system");
                if is_turn || !record.cwd.is_empty() {
                    self.threads.main.note_details(&record, reading);
                }
                return self.threads.main.take(&record, self.path, reading);
            }
        }
        Ok(())
    }

    fn state(&self) -> Option<&Threads> {
        self.threads.main.can_be_saved().then_some(&self.threads)
    }

    fn restore(&mut self, threads: Threads) {
        self.threads = threads;
    }
}

impl Transcript<'_> {
    fn offer_title(&mut self, rank: TitleRank, text: &str, reading: &mut Reading) {
        self.threads.main.session.details(reading).offer_title(rank, text);
    }

    /// Adds a subagent's turn to the session, unless the subagent's own file gives a fuller account. All
    /// other progress is repeated by a later result.
    fn take_progress(&mut self, record: &Record, reading: &mut Reading) -> serde_json::Result<()> {
        let has_turn = |progress: &&Progress| progress.message.object().is_some();
        let Some(progress) = record.data.object().filter(has_turn) else { return Ok(()) };
        let id = [&*progress.agent_id, &*record.parent_call].into_iter().find(|id| is_unique(id));
        let id =
            id.map_or_else(|| format!("{}-sidechain", self.threads.main.session.id), str::to_owned);
        let has_own_file = self.has_own_file.entry(id.clone());
        if *has_own_file.or_insert_with(|| layout::has_subagent_file(self.path, &id)) {
            return Ok(());
        }
        let known = self.threads.sidechains.take(|chain| chain.id == id);
        let nested = || Sidechain::new(&id, Thread::nested_in(&self.threads.main.session.id));
        let mut chain = known.unwrap_or_else(nested);
        let outcome = chain.take_progress(progress, self.path, reading);
        self.threads.sidechains.add(chain);
        outcome
    }

    fn take_sidechain(&mut self, record: &Record, reading: &mut Reading) -> serde_json::Result<()> {
        let sidechains = &mut self.threads.sidechains;
        let known = match (record.agent_id.given(), record.parent_uuid.given()) {
            (Some(id), _) => sidechains.take(|chain| chain.id == id),
            (None, Some(parent)) => {
                let parent = xxh3_64(parent.as_bytes());
                // Where the chain is broken, the subagent that spoke last is the best guess.
                sidechains
                    .take(|chain| chain.tips.any(|&tip| tip == parent))
                    .or_else(|| sidechains.take(|_| true))
            }
            (None, None) => None,
        };
        let mut chain = known.unwrap_or_else(|| {
            let id = record.agent_id.given().or(record.uuid.given()).map(str::to_owned);
            let id = id.unwrap_or_else(|| format!("{}-sidechain", self.threads.main.session.id));
            Sidechain::new(&id, Thread::subagent(&id))
        });
        chain.tips.add(xxh3_64(record.uuid.as_bytes()));
        chain.thread.note_details(record, reading);
        let outcome = chain.thread.take(record, self.path, reading);
        sidechains.add(chain);
        outcome
    }
}
