//! Compares a survey with the archive: what must be read, and what is gone.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use deja_adapters::{Agent, Earlier, Source, Store};

use super::survey::{AgentSurvey, StoreSurvey, Survey};
use crate::archive::{Archive, Meta, ScannedSource, SourceState, Writer};
use crate::merge::Reread;
use crate::model::SourceId;

/// How many of an agent's newest sources are compared before all of them are.
const NEWEST: usize = 32;

/// One source to read.
pub struct Job<'a> {
    pub agent: &'static Agent,
    pub scanned: ScannedSource<'a>,
    pub earlier: Earlier,
    pub reread: Option<Reread>,
}

pub struct Plan<'a> {
    /// Newest first.
    pub jobs: Vec<Job<'a>>,
    /// The agents whose stores changed, each with the sources that it has lost.
    changed: Vec<(&'a AgentSurvey, Vec<SourceId>)>,
}

impl<'a> Plan<'a> {
    pub fn new(survey: &'a Survey, archive: &Archive) -> Result<Self> {
        let mut plan = Self { jobs: Vec::new(), changed: Vec::new() };
        let digests = archive.scans()?;
        for found in &survey.agents {
            match digests.get(found.agent.id) {
                Some(&stored) if stored == found.digest => {}
                Some(&stored) if plan.compare_newest(found, stored, archive)? => {}
                _ => plan.compare_all(found, archive)?,
            }
        }
        plan.jobs.sort_by_key(|job| Reverse(job.scanned.source.modified));
        Ok(plan)
    }

    /// Splits the jobs into runs of about `bytes`, then twice that, and so on.
    pub fn rounds(&self, mut bytes: u64) -> impl Iterator<Item = &[Job<'a>]> {
        let mut rest = &self.jobs[..];
        std::iter::from_fn(move || {
            let mut so_far = 0;
            let fits = |job: &&Job| {
                let room = so_far < bytes;
                so_far += job.scanned.source.size;
                room
            };
            let round = rest.split_off(..rest.iter().take_while(fits).count())?;
            bytes = bytes.saturating_mul(2);
            (!round.is_empty()).then_some(round)
        })
    }

    /// Says that the archive no longer matches an earlier survey, in case this run is cut short.
    pub fn begin(&self, writer: &Writer) -> Result<()> {
        self.changed
            .iter()
            .try_for_each(|(found, _)| writer.set_meta(Meta::Scan(found.agent.id), None))
    }

    /// Records what is gone. This comes after the reading, so that a session that has only moved
    /// never looks deleted. Returns whether it calls for some sources to be read again.
    pub fn conclude(&self, writer: &Writer) -> Result<bool> {
        let mut reads_again = false;
        for (found, gone) in &self.changed {
            let agent = found.agent.id;
            gone.iter().try_for_each(|&source| writer.remove_source(agent, source))?;

            let mut own_stores = found.stores.iter().filter(|it| !it.store.backup).peekable();
            let mut all_read = own_stores.peek().is_some();
            for store in own_stores {
                all_read &= store.problems(found.agent, writer)?.is_empty();
            }
            if all_read {
                writer.mark_backed_up_as_deleted(agent)?;
            }
            let mut retry = false;
            for (root, has_failed) in writer.unfinished_stores(agent)? {
                let is_listed =
                    |it: &StoreSurvey| it.store.root == root && it.proves_absence(&root);
                if found.stores.iter().any(is_listed) {
                    reads_again |= !has_failed;
                    retry = true;
                }
            }
            writer.set_meta(Meta::Scan(agent), (!retry).then_some(found.digest))?;
        }
        Ok(reads_again)
    }

    /// Plans from the newest sources alone, and returns whether that was enough.
    ///
    /// A digest is a sum of stamps. If the stored one becomes the new one when a few stamps are
    /// exchanged, nothing else has changed, and the state of the other sources need not be loaded.
    fn compare_newest(
        &mut self,
        found: &'a AgentSurvey,
        mut digest: u64,
        archive: &Archive,
    ) -> Result<bool> {
        let mut states = Vec::new();
        for (store, source) in newest_sources(found) {
            let state = archive.source(found.agent.id, &source.path)?;
            let stored_stamp = state.as_ref().and_then(|state| state.stamp).unwrap_or(0);
            digest = digest.wrapping_sub(stored_stamp).wrapping_add(source.stamp);
            states.push((store, source, state));
            if digest == found.digest {
                log::debug!("{}: only its newest files have changed", found.agent.id);
                for (store, source, state) in states {
                    self.jobs.extend(Job::if_due(found, store, source, state, archive)?);
                }
                self.changed.push((found, Vec::new()));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn compare_all(&mut self, found: &'a AgentSurvey, archive: &Archive) -> Result<()> {
        let mut known = archive.sources(found.agent.id)?;
        for (store, source) in found.sources() {
            let state = known.remove(source.path.as_os_str());
            self.jobs.extend(Job::if_due(found, store, source, state, archive)?);
        }
        let gone = known.iter().filter(|(path, state)| {
            let mut stores = found.stores.iter().filter(|it| it.store.root == state.store);
            stores.any(|store| store.proves_absence(Path::new(path)))
        });
        self.changed.push((found, gone.map(|(_, state)| state.id).collect()));
        Ok(())
    }
}

impl<'a> Job<'a> {
    /// `None` if the source is as its last reading left it.
    fn if_due(
        &AgentSurvey { agent, reader_fingerprint, .. }: &AgentSurvey,
        store: &'a Store,
        source: &'a Source,
        state: Option<SourceState>,
        archive: &Archive,
    ) -> Result<Option<Self>> {
        let (mut earlier, mut reread, mut reason) = (Earlier::default(), None, "it is new");
        if let Some(state) = state {
            let unchanged = state.stamp == Some(source.stamp);
            let same_store = state.store.as_os_str() == store.root.as_os_str();
            if state.reader_fingerprint != Some(reader_fingerprint) || state.backup != store.backup
            {
                let file = if unchanged { Reread::SameFile } else { Reread::ChangedFile };
                (reread, reason) = (Some(file), "the adapter or the settings have changed");
            } else if unchanged && same_store {
                return Ok(None);
            } else {
                (earlier, reason) = (archive.earlier_reading(state.id)?, "it has changed");
            }
        }
        log::debug!("{}: reading {}, because {reason}", agent.id, source.path.display());
        let scanned = ScannedSource { agent: agent.id, store, source, reader_fingerprint };
        Ok(Some(Self { agent, scanned, earlier, reread }))
    }
}

/// Newest first.
fn newest_sources(found: &AgentSurvey) -> Vec<(&Store, &Source)> {
    let mut newest: Vec<(&Store, &Source)> = Vec::with_capacity(NEWEST + 1);
    for (store, source) in found.sources() {
        if newest.get(NEWEST - 1).is_none_or(|(_, last)| last.modified < source.modified) {
            let at = newest.partition_point(|(_, it)| it.modified >= source.modified);
            newest.insert(at, (store, source));
            newest.truncate(NEWEST);
        }
    }
    newest
}
