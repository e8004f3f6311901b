//! Tells whether two processes, such as a search and the watcher, look at the same stores.
//!
//! A search does this in place of a survey, so it must cost next to nothing. Most agents' stores follow
//! from the base folders alone, and are not even named.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use anyhow::Result;
use deja_adapters::{AGENTS, Agent, Environment, hcom};
use xxhash_rust::xxh3::Xxh3;

use super::{projects, survey};
use crate::archive::{Archive, Position};
use crate::config::Config;

/// Two processes that have the same fingerprint look at the same stores, in the same way, for the
/// same state of the same archive.
pub fn fingerprint(config: &Config, archive: &Archive) -> Result<u64> {
    let Position { archive: identity, revision, .. } = archive.position()?;
    let here = stores_only_here(config, archive)?;
    Ok(crate::common::fingerprint(&(stores_fingerprint(config), here, identity, revision)))
}

/// A hash of which stores there are outside projects, where projects are looked for, and how all are read.
pub fn stores_fingerprint(config: &Config) -> u64 {
    let environment = Environment { projects: Vec::new(), ..config.environment.clone() };
    let mut hasher = Xxh3::new();
    (environment.base_folders(), hcom::database(&environment), config.project_roots())
        .hash(&mut hasher);
    survey::reader_settings(config).hash(&mut hasher);
    for agent in AGENTS.iter().filter(|agent| config.reads(agent)) {
        (agent.id, agent.version).hash(&mut hasher);
        if !has_only_usual_stores(agent, config) {
            for store in config.stores_in(&environment, agent) {
                (store.root, store.backup, store.named_by).hash(&mut hasher);
            }
        }
    }
    hasher.finish()
}

fn has_only_usual_stores(agent: &Agent, config: &Config) -> bool {
    let is_set = |name| config.environment.variable(name).is_some();
    !agent.adapter.finds_stores_on_disk()
        && !agent.adapter.variables().into_iter().any(is_set)
        && config.settings.roots.iter().all(|root| root.agent.0 != agent.id)
}

/// The stores in the current folder and its repository, of which another process may know nothing.
fn stores_only_here(config: &Config, archive: &Archive) -> Result<Vec<PathBuf>> {
    let mut here = Vec::from_iter(projects::here(&config.environment));
    let found = stores_within(&here, config);
    if found.is_empty() {
        return Ok(found);
    }
    // Every process looks into the folders of known sessions.
    for folder in projects::known(archive)? {
        here.retain(|project| *project != folder);
    }
    Ok(stores_within(&here, config))
}

/// The stores that exist, and are only looked for if these folders count as projects.
fn stores_within(projects: &[PathBuf], config: &Config) -> Vec<PathBuf> {
    let without = Environment { projects: Vec::new(), ..config.environment.clone() };
    let with = Environment { projects: projects.to_vec(), ..without.clone() };
    let mut roots = Vec::new();
    for agent in AGENTS.iter().filter(|agent| agent.adapter.has_project_stores()) {
        let anyway = config.stores_in(&without, agent);
        let added = config.stores_in(&with, agent).into_iter().filter(|it| !anyway.contains(it));
        roots.extend(added.map(|store| store.root).filter(|root| root.exists()));
    }
    roots
}
