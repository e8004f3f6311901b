//! Compares a survey with the archive: what must be read, and what is gone.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use deja_adapters::{Agent, Earlier};

use super::survey::{AgentSurvey, StoreSurvey, Survey};
use crate::archive::{Archive, Meta, ScannedSource, Writer};
use crate::merge::Reread;
use crate::model::SourceId;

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
        for found in &survey.agents {
            if archive.meta(Meta::Scan(found.agent.id))? != Some(found.digest()) {
                plan.compare(found, archive)?;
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
            for StoreSurvey { store, .. } in
                found.stores.iter().filter(|it| it.proves_absence(&it.store.root))
            {
                let is_due = writer.has_unfinished_source(agent, &store.root, false)?;
                reads_again |= is_due;
                retry |= is_due || writer.has_unfinished_source(agent, &store.root, true)?;
            }
            writer.set_meta(Meta::Scan(agent), (!retry).then(|| found.digest()))?;
        }
        Ok(reads_again)
    }

    fn compare(&mut self, found: &'a AgentSurvey, archive: &Archive) -> Result<()> {
        let (agent, reader_fingerprint) = (found.agent, found.reader_fingerprint);
        let mut known = archive.sources(agent.id)?;

        for surveyed in &found.stores {
            let store = &surveyed.store;
            for source in surveyed.scan.iter().flat_map(|scan| &scan.sources) {
                let (mut earlier, mut reread, mut reason) = (Earlier::default(), None, "it is new");
                if let Some(state) = known.remove(source.path.as_os_str()) {
                    let unchanged = state.stamp == Some(source.stamp);
                    let same_store = state.store.as_os_str() == store.root.as_os_str();
                    if state.reader_fingerprint != Some(reader_fingerprint)
                        || state.backup != store.backup
                    {
                        let file = if unchanged { Reread::SameFile } else { Reread::ChangedFile };
                        (reread, reason) = (Some(file), "the adapter or the settings have changed");
                    } else if unchanged && same_store {
                        continue;
                    } else {
                        (earlier, reason) = (archive.earlier_reading(state.id)?, "it has changed");
                    }
                }
                log::debug!("{}: reading {}, because {reason}", agent.id, source.path.display());
                let scanned = ScannedSource { agent: agent.id, store, source, reader_fingerprint };
                self.jobs.push(Job { agent, scanned, earlier, reread });
            }
        }
        let gone = known.iter().filter(|(path, state)| {
            let mut stores = found.stores.iter().filter(|it| it.store.root == state.store);
            stores.any(|store| store.proves_absence(Path::new(path)))
        });
        self.changed.push((found, gone.map(|(_, state)| state.id).collect()));
        Ok(())
    }
}
