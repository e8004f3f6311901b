//! Hands each record of a file to the conversation that it belongs to.

use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::drafts::Drafts;
use super::layout::{self, Owner};
use super::record::Record;
use super::thread::Thread;
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::LazySession;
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
    let mut transcript = Transcript { path, owner, threads };
    jsonl::read(path, &mut transcript, reading)?;
    transcript.threads.main.settle_drafts(reading);
    if let Some(title) = layout::side_title(path, owner) {
        transcript.offer_title(title.rank, &title.text, reading);
    }
    Ok(transcript.threads.main.session)
}

struct Transcript<'a> {
    path: &'a Path,
    owner: Owner<'a>,
    threads: Threads,
}

#[derive(Serialize, Deserialize)]
struct Threads {
    main: Thread,
    sidechains: Recent<Sidechain, 16>,
}

/// A subagent of 1.x. Its records lie in the parent's file, mixed with those of other subagents,
/// and only `parentUuid` tells them apart.
#[derive(Serialize, Deserialize)]
struct Sidechain {
    thread: Thread,
    /// Hashes of the uuids that its next record may follow.
    tips: Recent<u64, 16>,
}

impl Format for Transcript<'_> {
    type Record<'a> = Record<'a>;
    type State = Threads;

    fn parse(json: &str) -> serde_json::Result<Record<'_>> {
        // Copies of requests are large, and have a `message` that would be decoded for nothing.
        if json.starts_with(r#"{"type":"api-request"#) {
            return serde_json::from_str(json).map(|IgnoredAny| Record::default());
        }
        serde_json::from_str(json)
    }

    fn take(&mut self, record: Record, reading: &mut Reading) -> serde_json::Result<()> {
        match &*record.r#type {
            "user" | "assistant" | "attachment" | "system" => {
                return match self.owner {
                    Owner::Session(_) if record.is_sidechain.0 => {
                        self.take_sidechain(&record, reading)
                    }
                    _ => self.threads.main.take(&record, self.path, reading),
                };
            }
            "custom-title" => self.offer_title(TitleRank::Given, &record.custom_title, reading),
            "ai-title" => self.offer_title(TitleRank::Generated, &record.ai_title, reading),
            "summary" if !record.summary.trim().is_empty() => reading.label(Label {
                of: Labelled::Message(record.leaf_uuid.to_owned()),
                title: Title { rank: TitleRank::Generated, text: record.summary.trim().to_owned() },
            }),
            _ => {}
        }
        Ok(())
    }

    fn state(&self) -> Option<&Threads> {
        // Drafts are text, which a bookmark cannot hold.
        let main = &self.threads.main;
        (main.session.has_begun() && main.drafts.is_none()).then_some(&self.threads)
    }

    fn restore(&mut self, threads: Threads) {
        self.threads = threads;
    }
}

impl Transcript<'_> {
    fn offer_title(&mut self, rank: TitleRank, text: &str, reading: &mut Reading) {
        self.threads.main.session.details(reading).offer_title(rank, text);
    }

    fn take_sidechain(&mut self, record: &Record, reading: &mut Reading) -> serde_json::Result<()> {
        let sidechains = &mut self.threads.sidechains;
        let known = match (record.agent_id.given(), record.parent_uuid.given()) {
            (Some(id), _) => sidechains.take(|chain| chain.thread.session.id == id),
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
            Sidechain { thread: Thread::subagent(&id), tips: Recent::default() }
        });
        chain.tips.add(xxh3_64(record.uuid.as_bytes()));
        let outcome = chain.thread.take(record, self.path, reading);
        sidechains.add(chain);
        outcome
    }
}
