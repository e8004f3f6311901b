//! The folders in which an agent may keep a project's history. The home folder is never crawled.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::Environment;

use super::deadline;
use crate::archive::Archive;
use crate::common::git;
use crate::config::Config;

/// How far below each of the user's project roots deja looks, and at how many folders in all.
const DEPTH: usize = 3;
const MOST_FOLDERS: usize = 5000;
const NEVER_PROJECTS: [&str; 5] = ["node_modules", "target", "vendor", "venv", "__pycache__"];

/// In order: the current folder and its repository, those of known sessions, and those below the project roots.
pub(super) fn find(config: &Config, archive: &Archive) -> Result<Vec<PathBuf>> {
    let below = below(config.project_roots(), &config.environment);
    let all = BTreeSet::from_iter(here(&config.environment).chain(known(archive)?).chain(below));
    Ok(all.into_iter().collect())
}

/// Those in which a session ran.
pub(super) fn known(archive: &Archive) -> Result<impl Iterator<Item = PathBuf> + use<>> {
    Ok(archive.folders()?.into_iter().map(PathBuf::from).filter(|folder| folder.is_absolute()))
}

/// The current folder and its repository.
pub(super) fn here(environment: &Environment) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = environment.current_dir.clone();
    git::root(&folder, &environment.home).filter(|root| *root != folder).into_iter().chain([folder])
}

/// Level by level, so that the limit costs the deepest folders. A repository is not entered.
fn below(roots: Vec<PathBuf>, environment: &Environment) -> Vec<PathBuf> {
    let (mut found, mut level) = (roots.clone(), roots);
    for depth in 0..DEPTH {
        let room = MOST_FOLDERS.saturating_sub(found.len());
        if room == 0 {
            break;
        }
        let enter = move |folder: &Path, (): &()| match depth > 0 && folder.join(".git").exists() {
            true => Vec::new(),
            false => subfolders(folder).take(room).collect(),
        };
        // A folder that does not answer is reported when its stores are looked for.
        let folders = level.into_iter().map(|folder| (folder, ())).collect();
        let answers = deadline::look_into(folders, deadline::patience(environment), enter);
        level = answers.into_iter().flatten().flatten().take(room).collect();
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
