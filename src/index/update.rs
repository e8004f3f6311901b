//! Brings the index up to the archive.

use std::mem;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use deja_adapters::{Kind, Role};
use rayon::prelude::*;

use super::builder::Builder;
use super::document::{DocumentKey, DocumentKind, SessionFacts};
use super::manifest::{FORMAT, Manifest, SegmentFile};
use super::plan::{Plan, Task};
use super::segment::Head;
use super::{Damaged, Reader, discard, echo, usable_manifest};
use crate::archive::{Archive, Change, SessionMessage, Writer};
use crate::common::files;
use crate::common::logging::Timer;
use crate::model::SessionNumber;

/// What the indexing threads may use together. More would give fewer, larger segments.
const MEMORY_BUDGET: usize = 128 << 20;
const MOST_THREADS: usize = 4;
/// Less work than this is not worth a second thread, and the second segment that it makes.
const TOKENS_PER_THREAD: usize = 1 << 20;

/// Indexes what the archive has gained, and erases what it has lost. A damaged index is built again.
pub fn catch_up(
    folder: &Path,
    writer: &Writer,
    open: impl FnOnce() -> Result<Arc<Reader>, Damaged>,
) -> Result<()> {
    let Some(manifest) = usable_manifest(folder, writer)? else {
        return discard(folder).and_then(|()| rebuild(folder, writer));
    };
    let context = || format!("cannot update the search index in {}", folder.display());
    // A run that failed may have left segments, even one with the words of a forgotten session.
    manifest.remove_unlisted(folder).with_context(context)?;
    if manifest.position == writer.position()? {
        return Ok(());
    }
    match open() {
        Ok(index) => {
            update(folder, writer, &index, manifest.position.revision).with_context(context)
        }
        Err(_) => rebuild(folder, writer),
    }
}

/// Indexes the whole archive again. Searches use the old index until the new one is complete.
pub fn rebuild(folder: &Path, writer: &Writer) -> Result<()> {
    update(folder, writer, &Reader::default(), 0)
        .with_context(|| format!("cannot build the search index in {}", folder.display()))
}

fn update(folder: &Path, writer: &Writer, index: &Reader, indexed_revision: i64) -> Result<()> {
    let _timer = Timer::start("indexing");
    files::create_folder(folder)?;
    let position = writer.position()?;
    let Plan { kept: mut segments, tasks } = Plan::new(index, indexed_revision, writer)?;

    let shares = share_out(&tasks);
    let budget = MEMORY_BUDGET / shares.len().max(2);
    let build = |archive: &Archive, tasks: &[Task]| {
        let (builder, written) = Default::default();
        let revision = position.revision;
        Indexer { folder, archive, revision, budget, builder, written, previous: None }.run(tasks)
    };
    if shares.len() > 1 {
        let open = writer.unmasked_opener();
        let written = shares.into_par_iter().map(|tasks| build(&open()?, tasks));
        segments.extend(written.collect::<Result<Vec<_>>>()?.concat());
    } else {
        segments.extend(build(writer, &tasks)?);
    }
    Manifest { format: FORMAT, position, segments }.write(folder)
}

/// Splits the tasks evenly among as many threads as they are worth.
fn share_out(tasks: &[Task]) -> Vec<&[Task]> {
    let tokens: usize = tasks.iter().map(Task::tokens).sum();
    let threads = match tokens / TOKENS_PER_THREAD {
        0 | 1 => 1,
        useful => useful.min(rayon::current_num_threads()).min(MOST_THREADS),
    };
    let (share, mut done) = (tokens / threads + 1, 0);
    let ends_share = |task: &Task| {
        let before = done / share;
        done += task.tokens();
        done / share > before
    };
    tasks.split_inclusive(ends_share).collect()
}

/// One thread's work.
struct Indexer<'a> {
    folder: &'a Path,
    archive: &'a Archive,
    revision: i64,
    budget: usize,
    builder: Builder,
    written: Vec<SegmentFile>,
    /// The last message added: its session and number, and whether it asked deja.
    previous: Option<(SessionNumber, u32, bool)>,
}

impl Indexer<'_> {
    fn run(mut self, tasks: &[Task]) -> Result<Vec<SegmentFile>> {
        for Task { session, positions } in tasks {
            self.builder.add_head(head(session), &session.title);
            for range in positions {
                self.archive
                    .each_sound_message(session.number, range.clone(), |row| self.add(row))?;
            }
        }
        self.write_segment()?;
        Ok(self.written)
    }

    fn add(
        &mut self,
        SessionMessage { session, message, is_copy, .. }: SessionMessage,
    ) -> Result<()> {
        let asks = echo::asks_deja(&message);
        let answers = message.role == Role::Tool
            && self.is_question(session, message.call.unwrap_or(message.number - 1))?;
        self.previous = Some((session, message.number, asks));
        let is_echo =
            asks || answers || (message.role != Role::Context && echo::quotes_deja(&message));
        let kind = if is_echo { DocumentKind::Echo } else { DocumentKind::Message(message.role) };
        let key = DocumentKey::new(session, message.number - 1, kind);
        self.builder.add(if is_copy { key.as_copy() } else { key }, &super::indexed_text(message));
        if self.builder.memory() >= self.budget { self.write_segment() } else { Ok(()) }
    }

    /// Whether the message with this number asked deja.
    fn is_question(&self, session: SessionNumber, number: u32) -> Result<bool> {
        Ok(match (self.previous, number.checked_sub(1)) {
            (Some((same, before, asked)), _) if (same, before) == (session, number) => asked,
            (_, Some(before)) => {
                self.archive.message(session, before)?.is_some_and(|it| echo::asks_deja(&it))
            }
            (_, None) => false,
        })
    }

    fn write_segment(&mut self) -> Result<()> {
        if !self.builder.is_empty() {
            self.written.push(mem::take(&mut self.builder).write(self.folder, self.revision)?);
        }
        Ok(())
    }
}

fn head(session: &Change) -> Head {
    let facts = SessionFacts {
        started: session.started.unwrap_or_default().as_second(),
        updated: session.updated.unwrap_or_default().as_second(),
        bytes: session.text_bytes,
        conversation_bytes: session.conversation_bytes,
        conversation_messages: session.conversation_messages,
        job: session.opening.unwrap_or_default() as u32,
        is_chat: session.kind == Kind::Chat,
        is_note: session.kind == Kind::Note,
        family: session.family,
    };
    Head { session: session.number, facts, length: session.length, rewritten: session.rewritten }
}
