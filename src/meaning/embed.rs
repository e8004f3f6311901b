//! Makes the vectors that are missing, newest session first. Each batch is saved, so a kill loses little.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::passages::Passage;
use super::setting::Setting;
use super::shard::EmbeddedSession;
use super::store;
use crate::archive::Archive;
use crate::common::files::{FileLock, LockTimeout};
use crate::model::SessionNumber;
use crate::refresh::Context;

/// About a second of work.
const PASSAGES_PER_THREAD: usize = 32;
/// The watcher holds the lock for only a moment.
const SHORT_WAIT: LockTimeout = LockTimeout::After(Duration::from_millis(100));

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// On all cores, after any other process that is embedding.
    Complete,
    /// On all cores, unless another process is embedding.
    UnlessBusy,
    /// On one core, and only until another process starts. It looks at the sessions that have changed
    /// since this revision, which saves reading every file of vectors.
    Background { since: i64 },
}

/// A session that waits for vectors, as it was at this revision or later.
struct Job {
    session: SessionNumber,
    revision: i64,
    passages: Vec<Passage>,
}

/// Returns how many passages the model has read. It does nothing while search by meaning is off.
pub fn embed(context: Context, effort: Effort) -> Result<usize> {
    let Context { config, archive, progress, .. } = context;
    let Some(setting) = Setting::read(config)? else { return Ok(0) };
    let timeout = if effort == Effort::Complete { LockTimeout::Never } else { SHORT_WAIT };
    let lock = || FileLock::acquire(&config.embed_lock(), timeout, || progress.waiting());
    let Some(held) = lock()? else { return Ok(0) };
    let (threads, held, since) = match effort {
        Effort::Background { since } => {
            drop(held);
            (1, None, since)
        }
        _ => (rayon::current_num_threads(), Some(held), 0),
    };

    let (_, waiting) = store::survey(config, archive, since)?;
    let (total, mut waiting, mut embedded) = (waiting.len(), waiting.into_iter(), 0);
    while waiting.len() > 0 && (held.is_some() || lock()?.is_some()) {
        progress.embedded(total - waiting.len(), total);
        let jobs = next_batch(archive, &mut waiting, threads * PASSAGES_PER_THREAD)?;
        let mut known = store::known_vectors(config, with_copies(archive, &jobs)?.into_iter());
        let passages = jobs.iter().flat_map(|job| &job.passages).map(|it| (it.digest(), &*it.text));
        let new = BTreeMap::from_iter(passages.filter(|(digest, _)| !known.contains_key(digest)));
        if !new.is_empty() {
            let texts = Vec::from_iter(new.values().copied());
            known.extend(new.into_keys().zip(setting.model()?.embed_all(&texts, threads)?));
            embedded += texts.len();
        }
        let done = jobs.iter().map(|Job { session, revision, passages }| {
            let passages = store::with_vectors(passages, &known);
            (*session, EmbeddedSession { revision: *revision, passages })
        });
        // Not `Context::writer`, which would apply this process's settings: by now they may be out of date.
        match archive.writer(LockTimeout::Never, || progress.waiting())? {
            Some(writer) if config.meaning_file().exists() => {
                store::add(config, &writer, done.collect())?;
            }
            _ => break,
        }
    }
    Ok(embedded)
}

fn next_batch(
    archive: &Archive,
    waiting: impl Iterator<Item = (SessionNumber, i64)>,
    enough_passages: usize,
) -> Result<Vec<Job>> {
    let (mut jobs, mut count) = (Vec::new(), 0);
    for (session, revision) in waiting {
        let passages = store::read_passages(archive, session)?;
        count += passages.len();
        jobs.push(Job { session, revision, passages });
        if count >= enough_passages {
            break;
        }
    }
    Ok(jobs)
}

/// The sessions that may already have vectors for these jobs: their own, and their copies and forks.
fn with_copies(archive: &Archive, jobs: &[Job]) -> Result<Vec<SessionNumber>> {
    let mut sessions = Vec::new();
    for job in jobs {
        sessions.push(job.session);
        if let Some(session) = archive.session(job.session)? {
            sessions.extend(archive.copies_of(&session)?.iter().map(|copy| copy.number));
        }
    }
    Ok(sessions)
}
