//! What is on the disk now: every store of every agent, with its sources stamped.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{panic, thread};

use anyhow::Result;
use deja_adapters::{
    AGENTS, Agent, Environment, Medium, SHARED_READERS_VERSION, Scan, Source, Store, hcom,
};
use foldhash::HashSet;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::roots::{self, Root};
use super::{Problem, projects};
use crate::archive::Archive;
use crate::common::fingerprint;
use crate::common::logging::Timer;
use crate::config::Config;
use crate::redact::Redactor;

pub struct Survey {
    pub agents: Vec<AgentSurvey>,
    pub hcom: Scan,
    /// With every folder that may be a project, in order.
    pub environment: Environment,
    /// Whether it was brought up to date from an earlier one, and looked at the same places.
    pub is_update: bool,
}

pub struct AgentSurvey {
    pub agent: &'static Agent,
    /// A hash of everything but the sources that shapes a reading.
    pub reader_fingerprint: u64,
    pub stores: Vec<StoreSurvey>,
    /// A hash of the size and times of all the agent's files, whatever their order. If it has not
    /// changed there is nothing to read, and a search need not load the state of each file.
    pub digest: u64,
}

pub struct StoreSurvey {
    pub store: Store,
    /// `None` if the root does not exist.
    pub scan: Option<Scan>,
}

impl Survey {
    pub fn new(config: &Config, archive: &Archive) -> Result<Self> {
        Ok(Self::of_projects(config, projects::find(config, archive)?))
    }

    /// The same on another thread, while this one does some `work`.
    pub fn during(config: &Config, archive: &Archive, work: impl FnOnce()) -> Result<Self> {
        let projects = projects::find(config, archive)?;
        thread::scope(|scope| {
            let survey = scope.spawn(|| Self::of_projects(config, projects));
            work();
            Ok(survey.join().unwrap_or_else(|crash| panic::resume_unwind(crash)))
        })
    }

    fn of_projects(config: &Config, projects: Vec<PathBuf>) -> Self {
        let _timer = Timer::start("listing the agents' files");
        let environment = Environment { projects, ..config.environment.clone() };
        let stores = Vec::from_iter(AGENTS.iter().map(|it| config.stores_in(&environment, it)));
        let mut roots = roots::look_up(stores.iter().flatten(), &environment).into_iter();
        let stores = Vec::from_iter(
            stores.into_iter().map(|it| Vec::from_iter(it.into_iter().zip(roots.by_ref()))),
        );
        let settings = reader_settings(config);
        let survey = |(agent, stores): (&'static Agent, Vec<_>)| {
            let survey = |(store, root)| StoreSurvey::new(agent, store, root, &environment);
            let mut stores: Vec<_> = stores.into_iter().map(survey).collect();
            // A session may have run in another user's folder, which is no store of this user's.
            stores.retain(|found| !found.is_in_closed_project(&environment));
            AgentSurvey::new(agent, reader_fingerprint(agent, settings), stores)
        };
        let agents = AGENTS.par_iter().zip(stores).map(survey).collect();
        Self { agents, hcom: hcom::scan(&environment), environment, is_update: false }
    }

    /// Whether the last refresh saw and stored exactly this.
    pub fn is_stored(&self, archive: &Archive) -> Result<bool> {
        let digests = archive.scans()?;
        Ok(self.agents.iter().all(|found| digests.get(found.agent.id) == Some(&found.digest))
            && super::names::are_stored(self, archive)?)
    }

    /// Whether it looked into the folder of every session in the archive.
    pub fn covers_projects(&self, archive: &Archive) -> Result<bool> {
        let surveyed = HashSet::from_iter(&self.environment.projects);
        Ok(projects::known(archive)?.all(|folder| surveyed.contains(&folder)))
    }

    /// What cannot be read at all.
    pub fn problems(&self, archive: &Archive) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        for found in &self.agents {
            for store in &found.stores {
                problems.extend(store.problems(found.agent, archive)?);
            }
        }
        // Several agents may have looked into one folder that did not answer.
        let mut told = HashSet::default();
        problems.retain(|problem| told.insert(problem.to_string()));
        Ok(problems)
    }
}

impl AgentSurvey {
    fn new(agent: &'static Agent, reader_fingerprint: u64, stores: Vec<StoreSurvey>) -> Self {
        let mut found = Self { agent, reader_fingerprint, stores, digest: 0 };
        found.assign_overlaps();
        found.renew_digest();
        found
    }

    pub fn sources(&self) -> impl Iterator<Item = (&Store, &Source)> {
        self.stores.iter().flat_map(|StoreSurvey { store, scan }| {
            scan.iter().flat_map(|scan| &scan.sources).map(move |source| (store, source))
        })
    }

    /// Where stores overlap, a source belongs to the first that lists it.
    pub(super) fn assign_overlaps(&mut self) {
        let scans = self.stores.iter_mut().filter_map(|it| it.scan.as_mut());
        let mut scans = Vec::from_iter(scans.filter(|scan| !scan.sources.is_empty()));
        if scans.len() > 1 {
            let mut listed = HashSet::default();
            for scan in &mut scans {
                scan.sources.retain(|source| listed.insert(source.path.as_os_str().to_owned()));
            }
        }
    }

    pub(super) fn renew_digest(&mut self) {
        let of_store = |found: &StoreSurvey| {
            let flags =
                u64::from(found.store.backup) | u64::from(found.store.named_by.is_some()) << 1;
            let hash = |path: &Path| xxh3_64_with_seed(path.as_os_str().as_encoded_bytes(), flags);
            let contents = found.scan.iter().flat_map(|scan| {
                let unlisted = scan.unlisted.iter().map(|unlisted| hash(&unlisted.path));
                scan.sources.iter().map(|source| source.stamp).chain(unlisted).chain([1])
            });
            contents.fold(hash(&found.store.root), u64::wrapping_add)
        };
        // Stores that do not exist are left out: which are looked for depends on the current folder.
        let present = self
            .stores
            .iter()
            .filter(|found| found.scan.is_some() || found.store.named_by.is_some());
        self.digest = present
            .map(of_store)
            .fold(self.reader_fingerprint ^ u64::from(self.stores.is_empty()), u64::wrapping_add);
    }
}

impl StoreSurvey {
    fn new(agent: &Agent, store: Store, root: Root, environment: &Environment) -> Self {
        let scan = match root {
            Root::Missing => None,
            Root::Unknown { path, cause } => Some(Scan::failed(path, cause)),
            Root::Present if store.medium == Medium::Server => {
                let stamp = agent.adapter.stamp_server(&store, environment);
                Some(Scan::server(store.root.clone(), stamp))
            }
            Root::Present => Some(agent.adapter.scan(&store)),
        };
        Self { store, scan }
    }

    /// Whether a folder did not answer in time. Nothing else should touch it, lest it hang.
    pub fn has_timed_out(&self) -> bool {
        let mut unlisted = self.scan.iter().flat_map(|scan| &scan.unlisted);
        unlisted.any(|it| it.cause.kind() == ErrorKind::TimedOut)
    }

    fn is_in_closed_project(&self, environment: &Environment) -> bool {
        let is_closed =
            |project: &PathBuf| self.store.root.starts_with(project) && project.read_dir().is_err();
        self.scan.as_ref().is_some_and(|scan| !scan.unlisted.is_empty())
            && self.store.named_by.is_none()
            && !self.has_timed_out()
            && environment.projects.iter().any(is_closed)
    }

    /// Whether a source that this survey did not find is certainly gone.
    pub fn proves_absence(&self, source: &Path) -> bool {
        match &self.scan {
            Some(scan) => !scan.unlisted.iter().any(|unlisted| source.starts_with(&unlisted.path)),
            None => self.store.named_by.is_none(),
        }
    }

    pub fn problems(&self, agent: &Agent, archive: &Archive) -> Result<Vec<Problem>> {
        let root = &self.store.root;
        let Some(scan) = &self.scan else {
            let missing = |named_by| Problem::MissingRoot { root: root.clone(), named_by };
            return Ok(self.store.named_by.map(missing).into_iter().collect());
        };
        let unlisted = scan.unlisted.iter().map(|it| (it.path.clone(), it.cause.to_string()));
        let unreadable = unlisted.chain(archive.failures(agent.id, root)?);
        Ok(unreadable.map(|(path, cause)| Problem::Unreadable { path, cause }).collect())
    }
}

fn reader_fingerprint(agent: &Agent, (shared, rules, output_limit): ReaderSettings) -> u64 {
    fingerprint(&(shared, agent.version, rules, output_limit))
}

/// What shapes the readings of all agents.
type ReaderSettings = (u32, u64, u64);

pub(super) fn reader_settings(config: &Config) -> ReaderSettings {
    let rules = Redactor::fingerprint(&config.privacy.patterns());
    (SHARED_READERS_VERSION, rules, config.settings.tool_output_limit as u64)
}
