//! `deja.toml`. Every key is documented in `docs/settings.md`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::{Environment, HermesServer, Store};
use serde::{Deserialize, Deserializer};

use crate::common::files::read_if_present;
use crate::model::{PrivacyKind, PrivacyRule};
use crate::prices::Price;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub roots: Vec<Root>,
    pub hermes_postgres: Vec<HermesServer>,
    pub project_roots: Vec<PathBuf>,
    exclude_agents: Vec<AgentId>,
    exclude_projects: Vec<String>,
    redact_patterns: Vec<String>,
    pub tool_output_limit: usize,
    pub temp_dir: Option<PathBuf>,
    pub terminal: Option<String>,
    pub machine: Option<String>,
    pub hub: Option<String>,
    pub hosts: Vec<String>,
    private_projects: Vec<String>,
    pub prices: Vec<Price>,
}

/// A store besides those that deja finds by itself.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Root {
    pub agent: AgentId,
    path: PathBuf,
    #[serde(default)]
    backup: bool,
}

#[derive(Clone, Copy)]
pub struct AgentId(pub &'static str);

impl Default for Settings {
    fn default() -> Self {
        Self {
            roots: Vec::new(),
            hermes_postgres: Vec::new(),
            project_roots: Vec::new(),
            exclude_agents: Vec::new(),
            exclude_projects: Vec::new(),
            redact_patterns: Vec::new(),
            tool_output_limit: 64 << 10,
            temp_dir: None,
            terminal: None,
            machine: None,
            hub: None,
            hosts: Vec::new(),
            private_projects: Vec::new(),
            prices: Vec::new(),
        }
    }
}

impl Settings {
    pub(super) fn privacy_rules(&self, file: &Path) -> Vec<PrivacyRule> {
        let agents = Vec::from_iter(self.exclude_agents.iter().map(|agent| agent.0.to_owned()));
        let settings = [
            (PrivacyKind::ExcludeAgents, &agents),
            (PrivacyKind::ExcludeProjects, &self.exclude_projects),
            (PrivacyKind::PrivateProjects, &self.private_projects),
            (PrivacyKind::RedactPatterns, &self.redact_patterns),
        ];
        let rules = settings
            .into_iter()
            .flat_map(|(kind, texts)| texts.iter().map(move |text| (kind, text)));
        rules.map(|(kind, text)| PrivacyRule::new(kind, text, Some(file.to_owned()))).collect()
    }

    /// `None` if there is no such file.
    pub fn load(file: &Path) -> Result<Option<Self>> {
        let Some(text) = read_if_present(file)? else { return Ok(None) };
        // The parser's own message quotes the line, which may hold a password.
        toml::from_str(&text).map(Some).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            let message = match error.message().split_once("string \"") {
                Some((start, rest)) => {
                    format!("{start}string{}", rest.rsplit('"').next().unwrap_or_default())
                }
                None => error.message().to_owned(),
            };
            anyhow::anyhow!("{}, line {line}: {message}", file.display())
        })
    }
}

impl Root {
    pub fn store(&self, environment: &Environment) -> Store {
        let root = environment.resolve(&self.path);
        Store { named_by: Some("the setting `roots`"), backup: self.backup, ..Store::usual(root) }
    }
}

impl<'de> Deserialize<'de> for AgentId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        deja_adapters::agent(&name).map(|agent| Self(agent.id)).ok_or_else(|| {
            serde::de::Error::custom(format!(
                "there is no agent `{name}`; `deja sources --all` lists them"
            ))
        })
    }
}
