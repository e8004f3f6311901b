//! The places in which a change would alter a survey: what the watcher must watch.

use std::path::{Path, PathBuf};

use deja_adapters::{Medium, Scan};

use super::Survey;
use super::survey::StoreSurvey;

#[derive(Default)]
pub struct LookedAt<'a> {
    /// Folders, paths that do not exist yet, and files that can change without a change in their folder.
    pub paths: Vec<&'a Path>,
    pub projects: Vec<&'a Path>,
    /// Whether there are stores besides, on a server or in a folder that does not answer.
    pub is_partial: bool,
}

impl Survey {
    pub fn looked_at(&self) -> LookedAt<'_> {
        let mut looked_at =
            LookedAt { paths: paths_of(&self.hcom).collect(), ..LookedAt::default() };
        let mut hung = Vec::new();
        for found in self.agents.iter().flat_map(|found| &found.stores) {
            looked_at.is_partial |= found.store.medium == Medium::Server;
            if found.has_timed_out() {
                looked_at.is_partial = true;
                hung.extend(found.scan.iter().flat_map(|it| &it.unlisted).map(|it| &it.path));
            }
            looked_at.paths.extend(found.looked_at());
        }
        let answers = |project: &&Path| !hung.iter().any(|folder| project.starts_with(folder));
        looked_at.projects =
            self.environment.projects.iter().map(PathBuf::as_path).filter(answers).collect();
        looked_at
    }
}

impl StoreSurvey {
    pub(super) fn looked_at(&self) -> impl Iterator<Item = &Path> {
        let missing = self.scan.is_none().then_some(self.store.root.as_path());
        self.scan.iter().flat_map(paths_of).chain(missing)
    }
}

pub(super) fn paths_of(scan: &Scan) -> impl Iterator<Item = &Path> {
    let elsewhere = scan.sources.iter().flat_map(|source| {
        source.has_hard_links.then_some(&source.path).into_iter().chain(source.distant_companions())
    });
    let paths = scan.folders.iter().chain(&scan.missing).chain(&scan.links);
    paths.chain(elsewhere).map(PathBuf::as_path)
}
