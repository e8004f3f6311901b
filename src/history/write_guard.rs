//! Keeps a file that the user asks for out of the agents' stores, and out of deja's own.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use deja_adapters::{AGENTS, Medium, ProtectedStore};

use super::History;
use crate::common::advice::Advice;
use crate::common::files::with_links_followed;
use crate::common::paths::{is_same, is_within};
use crate::refresh::Survey;

impl History {
    /// Where writing to the path would land, unless that is in a store.
    pub fn writable_path(&self, path: &Path) -> Result<PathBuf> {
        let path = with_links_followed(&self.environment().resolve(path));
        let refuse = |owner: &str| {
            Advice::new(format!("{} is among the files of {owner}", path.display()))
                .hint("deja writes no file there; name another place")
        };
        let own_folders = [&self.config.data_folder, &self.config.cache_folder];
        if own_folders.iter().any(|folder| is_within(&path, &with_links_followed(folder))) {
            bail!(refuse("deja"));
        }
        // Its links are not followed, since that would touch it.
        for store in ProtectedStore::all(self.environment()) {
            if is_within(&path, &store.root) {
                bail!(refuse(deja_adapters::agent(store.agent).map_or(store.agent, |it| it.name)));
            }
        }
        let survey = Survey::new(&self.config, &self.archive)?;
        for found in &survey.agents {
            let scans = found.stores.iter().filter_map(|store| store.scan.as_ref());
            // A source may be a link to a file outside its store.
            if path.exists()
                && scans
                    .flat_map(|it| &it.sources)
                    .any(|it| is_same(&with_links_followed(&it.path), &path))
            {
                bail!(refuse(found.agent.name));
            }
        }
        for agent in AGENTS {
            // The settings may hide an agent, whose store is still its own.
            let stores = agent
                .adapter
                .stores(&survey.environment)
                .into_iter()
                .chain(self.config.stores_in(&survey.environment, agent));
            let mut roots = stores
                .filter(|it| it.medium == Medium::Disk)
                .map(|it| with_links_followed(&it.root));
            if roots.any(|root| is_in_store(&path, &root)) {
                bail!(refuse(agent.name));
            }
        }
        Ok(path)
    }
}

/// Some agents keep worktrees below their store's root, and those are the user's.
fn is_in_store(path: &Path, root: &Path) -> bool {
    let mut between = path.ancestors().take_while(|folder| !is_same(folder, root));
    let is_side_file = ["-wal", "-shm", "-journal"].iter().any(|suffix| {
        let mut side_file = root.as_os_str().to_owned();
        side_file.push(suffix);
        is_same(path, Path::new(&side_file))
    });
    is_side_file || (is_within(path, root) && !between.any(|folder| folder.join(".git").exists()))
}
