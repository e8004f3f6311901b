//! Brings a survey up to date by looking only at the files that the watcher has seen change.

use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::{Environment, Scan, hcom};
use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::Survey;
use super::looked_at::paths_of;
use super::survey::AgentSurvey;
use crate::archive::Archive;
use crate::common::logging::Timer;
use crate::config::Config;

/// Each is one of the paths that a survey [looked at](Survey::looked_at), or a file directly in one.
#[derive(Default)]
pub struct ChangedFiles {
    pub written: HashSet<PathBuf>,
    /// Those that appeared, went or got other attributes.
    pub replaced: HashSet<PathBuf>,
}

impl Survey {
    /// For the same stores as before. It is a new survey if other places would have to be watched.
    pub fn update(
        mut self,
        changed: &ChangedFiles,
        config: &Config,
        archive: &Archive,
    ) -> Result<Self> {
        let timer = Timer::start("looking at the changed files");
        let projects = std::mem::take(&mut self.environment.projects);
        self.environment = Environment { projects, ..config.environment.clone() };
        let hcom = hcom::scan(&self.environment);
        self.is_update = places(&hcom) == places(&self.hcom)
            && self.covers_projects(archive)?
            && self.agents.iter_mut().all(|found| found.update(changed));
        self.hcom = hcom;
        drop(timer);
        if self.is_update { Ok(self) } else { Self::new(config, archive) }
    }
}

impl AgentSurvey {
    /// Returns whether it still looks at the same places.
    fn update(&mut self, changed: &ChangedFiles) -> bool {
        let adapter = self.agent.adapter;
        let mut needs_scan = false;
        for scan in self.stores.iter_mut().filter_map(|found| found.scan.as_mut()) {
            // No event tells when what could not be listed is back.
            needs_scan |= !scan.unlisted.is_empty()
                || changed.replaced.iter().any(|file| has_looked_at(scan, file));
            for file in &changed.written {
                if !needs_scan && has_looked_at(scan, file) {
                    needs_scan = !(adapter.has_independent_sources() && restamp(scan, file));
                }
            }
        }
        if needs_scan {
            // All its stores, since a source that one loses may go to another.
            let before = self.places();
            for found in self.stores.iter_mut().filter(|found| found.scan.is_some()) {
                if !found.store.root.exists() {
                    return false;
                }
                log::debug!("scanning {} again", found.store.root.display());
                found.scan = Some(adapter.scan(&found.store));
            }
            self.assign_overlaps();
            if self.places() != before {
                return false;
            }
        }
        self.renew_digest();
        true
    }

    fn places(&self) -> u64 {
        self.stores.iter().flat_map(|found| &found.scan).map(places).fold(0, u64::wrapping_add)
    }
}

/// A hash of the paths that a scan looked at, whatever their order.
fn places(scan: &Scan) -> u64 {
    let hash = |path: &Path| xxh3_64(path.as_os_str().as_encoded_bytes());
    paths_of(scan).map(hash).fold(0, u64::wrapping_add)
}

fn has_looked_at(scan: &Scan, file: &Path) -> bool {
    let folder = file.parent();
    paths_of(scan).any(|path| Some(path) == folder || path == file)
}

/// Returns whether the file is one of the sources, and is still there.
fn restamp(scan: &mut Scan, file: &Path) -> bool {
    let source = scan.sources.iter_mut().find(|it| it.path.as_os_str() == file.as_os_str());
    source.is_some_and(|source| source.restamp())
}
