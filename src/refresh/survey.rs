//! What is on the disk now: every store of every agent, with its sources stamped.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::{
    AGENTS, Agent, Environment, Medium, SHARED_READERS_VERSION, Scan, Skipped, Store, hcom,
};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::projects;
use crate::archive::{Archive, Meta};
use crate::common::fingerprint;
use crate::common::logging::Timer;
use crate::common::wording::counted;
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
    pub has_servers: bool,
}

/// History that could not be read, or a setting that waits for the user.
#[derive(Clone, Debug)]
pub enum Problem {
    MissingRoot {
        root: PathBuf,
        named_by: &'static str,
    },
    Unreadable {
        path: PathBuf,
        cause: String,
    },
    Damaged {
        path: PathBuf,
        skipped: Skipped,
    },
    HeldPattern {
        pattern: String,
    },
    UnseenSettings {
        file: PathBuf,
    },
    /// The archive was lost, and has got these sessions back from the backup.
    Restored {
        sessions: usize,
    },
}

impl Problem {
    pub fn of_settings(config: &Config) -> Vec<Self> {
        let files =
            BTreeSet::from_iter(config.privacy.unseen().filter_map(|rule| rule.file.clone()));
        let held =
            config.privacy.held_patterns().into_iter().map(|pattern| Self::HeldPattern { pattern });
        held.chain(files.into_iter().map(|file| Self::UnseenSettings { file })).collect()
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
        let Scan { folders, missing, .. } = self.hcom;
        let mut looked_at = LookedAt { folders, missing, has_servers: false };
        for StoreSurvey { store, scan } in self.agents.into_iter().flat_map(|found| found.stores) {
            looked_at.has_servers |= store.medium == Medium::Server;
            match scan {
                Some(scan) => {
                    looked_at.folders.extend(scan.folders);
                    looked_at.missing.extend(scan.missing);
                }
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

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MissingRoot { root, named_by } => {
                write!(out, "{named_by} names {}, which does not exist", root.display())
            }
            Self::HeldPattern { pattern } => write!(
                out,
                "the redaction pattern `{pattern}` would mask much of the archive for good, so it only hides text for now; correct it, or run `deja index --apply-settings`"
            ),
            Self::UnseenSettings { file } => write!(
                out,
                "the privacy settings of {} still hold, though deja is not reading that file; `deja index --apply-settings` ends them",
                file.display()
            ),
            Self::Restored { sessions } => write!(
                out,
                "the archive was emptied or replaced; {} that only deja held came back from its backup, and what was forgotten stays so",
                counted(*sessions, "session")
            ),
            Self::Unreadable { path, cause } => {
                write!(out, "cannot read {}: {cause}", path.display())
            }
            Self::Damaged { path, skipped: Skipped { count, first_cause } } => {
                let records = if *count == 1 { "record" } else { "records" };
                write!(out, "skipped {count} damaged {records} in {}", path.display())?;
                first_cause.iter().try_for_each(|cause| write!(out, " ({cause})"))
            }
        }
    }
}

impl serde::Serialize for Problem {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
