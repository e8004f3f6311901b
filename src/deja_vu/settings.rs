//! What a user told deja-vu to forget or leave out. Its files are only ever read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use deja_adapters::Environment;
use serde::Deserialize;

use crate::common::files::read_if_present;
use crate::model::PrivacyKind::{DejaVuExclude, ExcludeAgents};
use crate::model::PrivacyRule;

#[derive(Clone, Default)]
pub struct DejaVu {
    /// The `agent:id` lines of its file of them, and of that file's mirror; `None` for one that is missing.
    pub tombstones: [Option<BTreeSet<String>>; 2],
    pub exclusions: Vec<PrivacyRule>,
    /// Those of its files with exclusions that exist.
    pub files_read: Vec<PathBuf>,
    /// If not empty, no other agent's stores are read.
    pub only_agents: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigFile {
    index: IndexSection,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IndexSection {
    dir: Option<String>,
    exclude_projects: Vec<String>,
    exclude_harnesses: Vec<String>,
}

impl DejaVu {
    /// `folder` is the one that holds its settings.
    pub fn load(folder: &Path, environment: &Environment) -> Result<Self> {
        let file = environment
            .path_variable("DEJA_CONFIG_FILE")
            .unwrap_or_else(|| folder.join("config.toml"));
        let settings = read_if_present(&file)?;
        let ConfigFile { index } = toml::from_str(settings.as_deref().unwrap_or_default())
            .map_err(|error| anyhow!(error.message().to_owned()))
            .with_context(|| format!("cannot read deja-vu's {}", file.display()))?;

        let mirror = (environment.path_variable("DEJA_INDEX_DIR"))
            .or_else(|| Some(environment.resolve(Path::new(index.dir.as_ref()?))))
            .unwrap_or_else(|| environment.home.join(".cache/deja/index.db"));

        let (list, mut rules) = (folder.join("exclude"), Vec::new());
        let mut exclude = |kind, name: &str, file: Option<&PathBuf>| {
            let name = name.trim().to_lowercase();
            let name = if kind == ExcludeAgents { our_agent(&name) } else { &name };
            rules.push(PrivacyRule::new(kind, name, file.cloned()));
        };
        listed("DEJA_EXCLUDE_PROJECTS", environment)
            .iter()
            .for_each(|it| exclude(DejaVuExclude, it, None));
        listed("DEJA_EXCLUDE_HARNESSES", environment)
            .iter()
            .for_each(|it| exclude(ExcludeAgents, it, None));
        index.exclude_projects.iter().for_each(|it| exclude(DejaVuExclude, it, Some(&file)));
        index.exclude_harnesses.iter().for_each(|it| exclude(ExcludeAgents, it, Some(&file)));
        let excluded = read_if_present(&list)?;
        for line in entries(&excluded.as_deref().unwrap_or_default().to_lowercase()) {
            match line.strip_prefix("harness:") {
                Some(agent) => exclude(ExcludeAgents, agent, Some(&list)),
                None => exclude(DejaVuExclude, line, Some(&list)),
            }
        }

        let files = [settings.map(|_| file), excluded.map(|_| list)];
        Ok(Self {
            tombstones: [tombstones(folder)?, tombstones(&mirror)?],
            exclusions: rules,
            files_read: files.into_iter().flatten().collect(),
            only_agents: listed("DEJA_STORES", environment)
                .iter()
                .map(|it| our_agent(it).to_owned())
                .collect(),
        })
    }
}

fn tombstones(folder: &Path) -> Result<Option<BTreeSet<String>>> {
    let Some(text) = read_if_present(&folder.join("tombstones"))? else { return Ok(None) };
    // A line with a NUL stands for a note, not a session.
    let keys = entries(&text).filter(|line| line.contains(':') && !line.contains('\0'));
    Ok(Some(keys.map(our_spelling).collect()))
}

/// The items of a variable that holds a list, in lower case.
fn listed(variable: &str, environment: &Environment) -> Vec<String> {
    let value = environment.variable(variable).unwrap_or_default().to_string_lossy().to_lowercase();
    value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// deja-vu has other names for two agents, and adds to or takes from three agents' ids.
fn our_spelling(key: &str) -> String {
    match key.split_once(':').map(|(agent, id)| (our_agent(agent), id)) {
        Some((agent @ ("cline" | "roo" | "kilo"), id)) => {
            format!("{agent}:{}", id.split_once("-task-").map_or(id, |(_, id)| id))
        }
        Some(("deepseek", id)) => format!("deepseek:session-{}", id.trim_start_matches("session-")),
        Some((agent, id)) => format!("{agent}:{id}"),
        None => key.to_owned(),
    }
}

fn our_agent(agent: &str) -> &str {
    match agent {
        "copilot-chat" => "vscode-copilot",
        "kilocode" => "kilo",
        _ => agent,
    }
}

fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}
