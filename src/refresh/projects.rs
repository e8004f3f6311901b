//! The folders in which an agent may keep a project's history. The home folder is never crawled.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::Environment;

use crate::archive::Archive;
use crate::common::git;
use crate::config::Config;

/// How far below each of the user's project roots deja looks, and at how many folders in all.
const DEPTH: usize = 3;
const MOST_FOLDERS: usize = 5000;
const NEVER_PROJECTS: [&str; 5] = ["node_modules", "target", "vendor", "venv", "__pycache__"];

/// The current folder and its repository, those of known sessions, and those below the project roots.
pub(super) fn find(config: &Config, archive: &Archive) -> Result<Vec<PathBuf>> {
    let known =
        archive.folders()?.into_iter().map(PathBuf::from).filter(|folder| folder.is_absolute());
    let here = here(&config.environment);
    let all: BTreeSet<PathBuf> = here.chain(known).chain(below(config.project_roots())).collect();
    Ok(all.into_iter().collect())
}

/// The current folder and its repository.
pub(super) fn here(environment: &Environment) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = environment.current_dir.clone();
    git::root(&folder, &environment.home).filter(|root| *root != folder).into_iter().chain([folder])
}

/// Level by level, so that the limit costs the deepest folders. A repository is not entered.
fn below(roots: Vec<PathBuf>) -> Vec<PathBuf> {
    let (mut found, mut level) = (roots.clone(), roots);
    for depth in 0..DEPTH {
        let entered = level.iter().filter(|folder| depth == 0 || !folder.join(".git").exists());
        level = entered
            .flat_map(|folder| subfolders(folder))
            .take(MOST_FOLDERS.saturating_sub(found.len()))
            .collect();
        found.extend_from_slice(&level);
    }
    found
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let may_be_project = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let is_passed_over = name.as_encoded_bytes().starts_with(b".")
            || NEVER_PROJECTS.iter().any(|it| name == *it);
        !is_passed_over && entry.file_type().is_ok_and(|kind| kind.is_dir())
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(may_be_project)
        .map(|entry| entry.path())
}
