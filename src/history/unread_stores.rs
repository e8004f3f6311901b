//! Points to history that deja reads only if the user names it: that of the Windows side under WSL, and
//! what macOS guards with a consent prompt.

use std::fs;
use std::path::{Path, PathBuf};

use deja_adapters::{AGENTS, Agent, Environment, Medium, Platform, ProtectedStore, Store};

use super::History;
use super::checkup::Finding;
use crate::common::paths::is_within;
use crate::config::Config;

/// Where WSL shows the users' folders of Windows, unless it was set up otherwise.
const USUAL_USERS_FOLDER: &str = "/mnt/c/Users";

impl History {
    pub fn unread_stores(&self) -> Vec<Finding> {
        let config = &self.config;
        let on_windows = windows_homes(&config.environment).into_iter();
        on_windows
            .filter_map(|home| on_windows_side(&home, config))
            .chain(protected(config))
            .collect()
    }
}

/// Under WSL, the user's home folder on the Windows side.
fn windows_homes(environment: &Environment) -> Vec<PathBuf> {
    if environment.platform != Platform::Linux || environment.variable("WSL_DISTRO_NAME").is_none()
    {
        return Vec::new();
    }
    // WSL adds the `PATH` of Windows to its own, and that has folders under the user's `AppData`.
    let home_above = |folder: &PathBuf| {
        Some(folder.ancestors().find(|it| it.ends_with("AppData"))?.parent()?.to_owned())
    };
    if let Some(home) = environment.path_list("PATH").iter().find_map(home_above) {
        return vec![home];
    }
    // Windows does not let one user look into another's folder.
    let users = fs::read_dir(USUAL_USERS_FOLDER).into_iter().flatten().flatten();
    users.map(|user| user.path()).filter(|home| home.join("AppData").is_dir()).collect()
}

fn on_windows_side(home: &Path, config: &Config) -> Option<Finding> {
    let windows = Environment { platform: Platform::Windows, ..Environment::new(home) };
    let (mut names, mut roots) = (Vec::new(), Vec::new());
    for agent in AGENTS.iter().filter(|agent| config.reads(agent)) {
        let has_history = |store: &Store| !agent.adapter.scan(store).sources.is_empty();
        for store in agent.adapter.stores(&windows) {
            let is_there = store.medium == Medium::Disk && store.root.exists();
            if is_there && !is_named(&store.root, agent, config) && has_history(&store) {
                names.push(agent.name);
                roots.push((agent.id, store.root));
            }
        }
    }
    names.dedup();
    (!roots.is_empty()).then(|| Finding {
        problem: format!(
            "the Windows side, {}, has history that deja does not read: {}",
            home.display(),
            names.join(", ")
        ),
        remedy: how_to_add(&roots, config),
    })
}

fn protected(config: &Config) -> impl Iterator<Item = Finding> {
    ProtectedStore::all(&config.environment).into_iter().filter_map(move |store| {
        let agent = deja_adapters::agent(store.agent).filter(|agent| config.reads(agent))?;
        (store.is_agent_installed() && !is_named(&store.root, agent, config)).then(|| Finding {
            problem: format!(
                "deja does not read {}'s history, because macOS would ask for your consent",
                agent.name
            ),
            remedy: format!(
                "{}; then run `deja index` in a terminal, and allow the access",
                how_to_add(&[(agent.id, store.root)], config)
            ),
        })
    })
}

/// Whether the user has named this store, or a part of it.
fn is_named(root: &Path, agent: &Agent, config: &Config) -> bool {
    config.stores(agent).iter().any(|store| is_within(&store.root, root))
}

fn how_to_add(roots: &[(&str, PathBuf)], config: &Config) -> String {
    // A JSON string is one in TOML too.
    let entry = |(agent, root): &(&str, PathBuf)| {
        format!("{{ agent = \"{agent}\", path = {} }}", serde_json::json!(root.to_string_lossy()))
    };
    let entries = Vec::from_iter(roots.iter().map(entry)).join(", ");
    let file = config.settings_file.display();
    match config.settings.roots.is_empty() {
        true => format!("put `roots = [{entries}]` at the top of {file}"),
        false => format!("add `{entries}` to `roots` in {file}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warp_on_macos_is_pointed_to_until_the_user_names_it() {
        let home = tempfile::tempdir().unwrap();
        let config = |platform| {
            Config::load_in(Environment { platform, ..Environment::new(home.path()) }).unwrap()
        };
        fs::create_dir(home.path().join(".warp")).unwrap();
        assert_eq!(protected(&config(Platform::Linux)).count(), 0);

        let on_macos = config(Platform::MacOs);
        let remedy = protected(&on_macos).next().unwrap().remedy;
        assert!(remedy.contains("Group Containers"), "{remedy}");
        fs::create_dir_all(on_macos.settings_file.parent().unwrap()).unwrap();
        fs::write(&on_macos.settings_file, remedy.split('`').nth(1).unwrap()).unwrap();
        assert_eq!(protected(&config(Platform::MacOs)).count(), 0);
    }
}
