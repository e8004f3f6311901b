//! What is on the disk now: every store of every agent, with its sources stamped.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::{
    AGENTS, Agent, Environment, Medium, SHARED_READERS_VERSION, Scan, Store, hcom,
};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Problem, projects};
use crate::archive::{Archive, Meta};
use crate::common::fingerprint;
use crate::common::logging::Timer;
use crate::config::Config;
use crate::redact::Redactor;

pub struct Survey {
    pub agents: Vec<AgentSurvey>,
    pub hcom: Scan,
    /// With every folder that may be a project.
    pub environment: Environment,
}

pub struct AgentSurvey {
    pub agent: &'static Agent,
    /// A hash of everything but the sources that shapes a reading.
    pub reader_fingerprint: u64,
    pub stores: Vec<StoreSurvey>,
}

pub struct StoreSurvey {
    pub store: Store,
    /// `None` if the root does not exist.
    pub scan: Option<Scan>,
}

/// The places in which a change would alter a survey.
#[derive(Default)]
pub struct LookedAt {
    pub folders: Vec<PathBuf>,
    /// Paths that do not exist yet.
    pub missing: Vec<PathBuf>,
    /// Links and side files, which can change without a change in `folders`.
    pub elsewhere: Vec<PathBuf>,
    pub projects: Vec<PathBuf>,
    pub has_servers: bool,
}

impl LookedAt {
    fn add(&mut self, scan: Scan) {
        self.folders.extend(scan.folders);
        self.missing.extend(scan.missing);
        self.elsewhere.extend(scan.links);
        self.elsewhere.extend(scan.sources.into_iter().flat_map(|it| it.distant_companions));
    }
}

impl Survey {
    pub fn new(config: &Config, archive: &Archive) -> Result<Self> {
        let _timer = Timer::start("listing the agents' files");
        let environment = Environment {
            projects: projects::find(config, archive)?,
            ..config.environment.clone()
        };
        let survey = |agent: &'static Agent| {
            let survey = |store| StoreSurvey::new(agent, store, &environment);
            let mut stores: Vec<_> =
                config.stores_in(&environment, agent).into_iter().map(survey).collect();
            // A session may have run in another user's folder, which is no store of this user's.
            stores.retain(|found| !found.is_in_closed_project(&environment));
            assign_overlaps(&mut stores);
            AgentSurvey { agent, reader_fingerprint: reader_fingerprint(agent, config), stores }
        };
        let agents = AGENTS.par_iter().map(survey).collect();
        Ok(Self { agents, hcom: hcom::scan(&environment), environment })
    }

    /// Whether the last refresh saw and stored exactly this.
    pub fn is_stored(&self, archive: &Archive) -> Result<bool> {
        for found in &self.agents {
            if archive.meta(Meta::Scan(found.agent.id))? != Some(found.digest()) {
                return Ok(false);
            }
        }
        super::names::are_stored(self, archive)
    }

    pub fn into_looked_at(self) -> LookedAt {
        let mut looked_at = LookedAt { projects: self.environment.projects, ..LookedAt::default() };
        looked_at.add(self.hcom);
        for StoreSurvey { store, scan } in self.agents.into_iter().flat_map(|found| found.stores) {
            looked_at.has_servers |= store.medium == Medium::Server;
            match scan {
                Some(scan) => looked_at.add(scan),
                None => looked_at.missing.push(store.root),
            }
        }
        looked_at
    }

    /// What cannot be read at all.
    pub fn problems(&self, archive: &Archive) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        for found in &self.agents {
            for store in &found.stores {
                problems.extend(store.problems(found.agent, archive)?);
            }
        }
        Ok(problems)
    }
}

impl AgentSurvey {
    /// A hash of the size and times of all the agent's files, whatever their order. If it has not
    /// changed there is nothing to read, and a search need not load the state of each file.
    pub fn digest(&self) -> u64 {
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
        present
            .map(of_store)
            .fold(self.reader_fingerprint ^ u64::from(self.stores.is_empty()), u64::wrapping_add)
    }
}

impl StoreSurvey {
    fn new(agent: &Agent, store: Store, environment: &Environment) -> Self {
        let root = store.root.clone();
        if store.medium == Medium::Server {
            let scan = Scan::server(root, agent.adapter.stamp_server(&store, environment));
            return Self { store, scan: Some(scan) };
        }
        let scan = match root.symlink_metadata() {
            // A link to nothing stands for a disk that is not mounted.
            Ok(link) if link.is_symlink() && !root.exists() => {
                Some(Scan::failed(root, ErrorKind::NotFound.into()))
            }
            Ok(_) => Some(agent.adapter.scan(&store)),
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                None
            }

            Err(cause) => Some(Scan::failed(root, cause)),
        };
        Self { store, scan }
    }

    fn is_in_closed_project(&self, environment: &Environment) -> bool {
        let is_closed =
            |project: &PathBuf| self.store.root.starts_with(project) && project.read_dir().is_err();
        self.scan.as_ref().is_some_and(|scan| !scan.unlisted.is_empty())
            && self.store.named_by.is_none()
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

pub(super) fn reader_fingerprint(agent: &Agent, config: &Config) -> u64 {
    let rules = Redactor::fingerprint(&config.privacy.patterns());
    fingerprint(&(
        SHARED_READERS_VERSION,
        agent.version,
        rules,
        config.settings.tool_output_limit as u64,
    ))
}

/// Where stores overlap, a source belongs to the first that lists it.
fn assign_overlaps(stores: &mut [StoreSurvey]) {
    let mut scans: Vec<&mut Scan> = stores.iter_mut().filter_map(|it| it.scan.as_mut()).collect();
    if scans.len() > 1 {
        let mut listed = HashSet::new();
        for scan in &mut scans {
            scan.sources.retain(|source| listed.insert(source.path.as_os_str().to_owned()));
        }
    }
}
