//! What a user told deja-vu to forget or leave out. Its files are only ever read.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use deja_adapters::Environment;
use serde::Deserialize;

use crate::common::files::read_if_present;

#[derive(Clone, Default)]
pub struct DejaVu {
    /// The `agent:id` lines of its file of them, and of that file's mirror; `None` for one that is missing.
    pub tombstones: [Option<BTreeSet<String>>; 2],
    /// Lowercase, as are the agents.
    pub excluded_projects: Vec<String>,
    pub excluded_agents: Vec<String>,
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
        let ConfigFile { index } = toml::from_str(&read_if_present(&file)?.unwrap_or_default())
            .map_err(|error| anyhow!(error.message().to_owned()))
            .with_context(|| format!("cannot read deja-vu's {}", file.display()))?;

        let mirror = (environment.path_variable("DEJA_INDEX_DIR"))
            .or_else(|| Some(environment.resolve(Path::new(index.dir.as_ref()?))))
            .unwrap_or_else(|| environment.home.join(".cache/deja/index.db"));

        let mut projects = listed("DEJA_EXCLUDE_PROJECTS", environment);
        let mut agents = listed("DEJA_EXCLUDE_HARNESSES", environment);
        projects.extend(index.exclude_projects.iter().map(|it| it.to_lowercase()));
        agents.extend(index.exclude_harnesses.iter().map(|it| it.to_lowercase()));
        let excluded = read_if_present(&folder.join("exclude"))?.unwrap_or_default().to_lowercase();
        for line in entries(&excluded) {
            match line.strip_prefix("harness:") {
                Some(agent) => agents.push(agent.trim().to_owned()),
                None => projects.push(line.to_owned()),
            }
        }

        let ours = |agents: &[String]| agents.iter().map(|it| our_agent(it).to_owned()).collect();
        Ok(Self {
            tombstones: [tombstones(folder)?, tombstones(&mirror)?],
            excluded_projects: projects,
            excluded_agents: ours(&agents),
            only_agents: ours(&listed("DEJA_STORES", environment)),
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
