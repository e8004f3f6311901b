//! Where deja runs, where it keeps its files, and what the user has set.

mod exclusions;
#[cfg(test)]
mod exclusions_tests;
mod folders;
mod privacy;
pub mod scratch;
mod settings;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use deja_adapters::{Agent, Environment, Store};
pub use exclusions::{Exclusions, ProjectRule};
use foldhash::HashSetExt;
pub use privacy::Privacy;
pub use settings::Settings;

use crate::common::advice::Advice;
use crate::deja_vu::DejaVu;
use crate::model::{PrivacyKind, PrivacyRule};
use crate::redact::Redactor;

#[derive(Clone)]
pub struct Config {
    pub environment: Environment,
    pub settings: Settings,
    pub privacy: Privacy,
    pub exclusions: Exclusions,
    /// The projects whose sessions a sync never sends.
    pub private_projects: Vec<ProjectRule>,
    pub deja_vu: DejaVu,
    pub settings_file: PathBuf,
    pub data_folder: PathBuf,
    pub cache_folder: PathBuf,
}

impl Config {
    pub fn load() -> Result<Self> {
        let home = std::env::home_dir()
            .context("cannot find your home folder: set HOME, or USERPROFILE on Windows")?;
        let mut environment = Environment::new(home);
        environment.variables = std::env::vars_os().collect();
        // The current folder may have been removed under the shell.
        if let Ok(current_dir) = std::env::current_dir() {
            environment.current_dir = current_dir;
        }
        Self::load_in(environment)
    }

    pub fn load_in(mut environment: Environment) -> Result<Self> {
        let data_folder = folders::data(&environment);
        let cache_folder = folders::cache(&environment);
        let config_folder = folders::settings(&environment);
        let settings_file = environment
            .path_variable("DEJA_CONFIG")
            .unwrap_or_else(|| config_folder.join("deja.toml"));
        let settings = Settings::load(&settings_file)?;
        let deja_vu = DejaVu::load(&config_folder, &environment)?;
        let files_read =
            settings.iter().map(|_| &settings_file).chain(&deja_vu.files_read).cloned().collect();
        let settings = settings.unwrap_or_default();
        let rules =
            settings.privacy_rules(&settings_file).into_iter().chain(deja_vu.exclusions.clone());
        let privacy = Privacy::new(rules, files_read);
        environment.hermes_servers.clone_from(&settings.hermes_postgres);
        environment.projects = vec![environment.current_dir.clone()];
        environment.scratch = scratch::choose(&settings, &environment, &cache_folder);
        let mut config = Self {
            environment,
            settings,
            privacy,
            exclusions: Exclusions::default(),
            private_projects: Vec::new(),
            deja_vu,
            settings_file,
            data_folder,
            cache_folder,
        };
        config.obey(&BTreeSet::new());
        Ok(config)
    }

    /// Adds the rules that the archive has stored to those that this process can see.
    pub fn obey(&mut self, stored: &BTreeSet<PrivacyRule>) {
        self.privacy.join(stored);
        self.exclusions = Exclusions::new(&self.privacy, &self.environment);
        self.private_projects =
            ProjectRule::all(PrivacyKind::PrivateProjects, &self.privacy, &self.environment);
    }

    /// For a command that is there to refresh, and so should give a slow server its time.
    pub fn waiting_for_servers(mut self) -> Self {
        self.environment.waits_for_servers = true;
        self
    }

    /// The built-in rules and the user's patterns.
    pub fn redactor(&self) -> Result<Redactor> {
        self.redactor_of(&self.privacy.patterns())
    }

    pub fn redactor_of(&self, patterns: &[String]) -> Result<Redactor> {
        Redactor::new(patterns).with_context(|| format!("in {}", self.settings_file.display()))
    }

    /// The stores to read for an agent: its own, and those in the settings.
    pub fn stores(&self, agent: &Agent) -> Vec<Store> {
        self.stores_in(&self.environment, agent)
    }

    /// The same in another environment, such as one that knows more projects.
    pub fn stores_in(&self, environment: &Environment, agent: &Agent) -> Vec<Store> {
        if !self.reads(agent) {
            return Vec::new();
        }
        let mut stores = agent.adapter.stores(environment);
        let roots = self.settings.roots.iter().filter(|root| root.agent.0 == agent.id);
        stores.extend(roots.map(|root| root.store(&self.environment)));
        // The home folder can be a project too, and the settings can name a usual place.
        if stores.len() > 1 {
            let mut seen = foldhash::HashSet::with_capacity(stores.len());
            let is_first = Vec::from_iter(stores.iter().map(|store| seen.insert(&store.root)));
            let mut is_first = is_first.into_iter();
            stores.retain(|_| is_first.next() == Some(true));
        }
        stores
    }

    /// Whether the settings let deja read this agent's stores.
    pub fn reads(&self, agent: &Agent) -> bool {
        let only = &self.deja_vu.only_agents;
        !self.exclusions.hide_agent(agent.id)
            && (only.is_empty() || only.iter().any(|id| id == agent.id))
    }

    pub fn project_roots(&self) -> Vec<PathBuf> {
        let roots = self.settings.project_roots.iter().filter(|root| !root.as_os_str().is_empty());
        let roots = roots.map(|root| self.environment.resolve(root));
        roots.chain(self.environment.path_list("DEJA_PROJECT_ROOTS")).collect()
    }

    /// The name by which this machine's sessions are known.
    pub fn machine(&self) -> String {
        let given = self.variable_or("DEJA_MACHINE", self.settings.machine.as_deref());
        given.unwrap_or_else(deja_platform::host_name)
    }

    /// The hub's connection string, which may hold a password.
    pub fn hub(&self) -> Option<String> {
        self.variable_or("DEJA_HUB", self.settings.hub.as_deref())
    }

    /// Whether the user has named anything to sync with.
    pub fn has_peers(&self) -> bool {
        self.hub().is_some() || !self.settings.hosts.is_empty()
    }

    fn variable_or(&self, name: &str, setting: Option<&str>) -> Option<String> {
        let variable = self.environment.variable(name).map(|value| value.to_string_lossy());
        let value = variable.as_deref().or(setting)?.trim();
        (!value.is_empty()).then(|| value.to_owned())
    }

    pub fn archive_file(&self) -> PathBuf {
        self.data_folder.join("archive.sqlite")
    }

    pub fn backup_folder(&self) -> PathBuf {
        self.data_folder.join("backup")
    }

    /// It exists from the first run until a person has seen deja's welcome.
    pub fn welcome_file(&self) -> PathBuf {
        self.data_folder.join("welcome")
    }

    pub fn watch_lock(&self) -> PathBuf {
        self.data_folder.join("watch.lock")
    }

    pub fn watch_socket(&self) -> PathBuf {
        self.data_folder.join("watch.socket")
    }

    pub fn search_socket(&self) -> PathBuf {
        self.data_folder.join("search.socket")
    }

    pub fn index_folder(&self) -> PathBuf {
        self.cache_folder.join("index")
    }

    /// It exists while search by meaning is on.
    pub fn meaning_file(&self) -> PathBuf {
        self.data_folder.join("meaning.json")
    }

    pub fn embed_lock(&self) -> PathBuf {
        self.data_folder.join("embed.lock")
    }

    pub fn vector_folder(&self) -> PathBuf {
        self.cache_folder.join("vectors")
    }

    /// Files that quote the archive.
    pub fn excerpts_folder(&self) -> PathBuf {
        self.cache_folder.join("excerpts")
    }

    /// What hooks have given to which session.
    pub fn hooks_folder(&self) -> PathBuf {
        self.cache_folder.join("hooks")
    }

    /// The program that a shell would run, by a path that holds in any folder.
    pub fn require_program(&self, name: &str) -> Result<PathBuf, Advice> {
        let found = self.find_program(name).next().map(|path| self.environment.resolve(&path));
        found.ok_or_else(|| Advice::new(format!("`{name}` is not on your PATH")))
    }

    /// The programs of this name on `PATH`, in the order in which a shell would try them.
    pub fn find_program(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let (path, current_dir) =
            (self.environment.variable("PATH"), &self.environment.current_dir);
        which::which_in_all(name, path, current_dir).into_iter().flatten()
    }
}
