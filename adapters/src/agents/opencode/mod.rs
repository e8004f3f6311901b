//! OpenCode and its forks: a SQLite database for each release channel, and the tree of JSON files
//! that came before it. Upgrades copy sessions and leave the old ones, so the newest copy is read.

mod database;
mod record;
mod session;
mod tree;

use std::path::{Path, PathBuf};

use super::cline::tasks::{self, WithTasks};
use crate::formats::paths::folder_name;
use crate::layout::{Layout, StoreLocation};
use crate::{Adapter, Deletion, Environment, Launch, ReadError, Reading, Scan, Store, Target};

pub(super) static OPENCODE: Fork = Fork {
    layout: Layout {
        resume: Some("opencode --session {id}"),
        ..layout(&[StoreLocation {
            variables: &["DEJA_OPENCODE_DB"],
            usual: &["<xdg-data>/opencode"],
            files: &["opencode.db", "opencode-*.db", tree::SESSIONS, tree::PROJECT_SESSIONS],
        }])
    },
    database_variable: "OPENCODE_DB",
};

pub(super) static KILO: WithTasks = WithTasks {
    current: &Fork {
        layout: Layout {
            resume: Some("kilo --session {id}"),
            ..layout(&[StoreLocation {
                variables: &["DEJA_KILO_DB"],
                usual: &["<xdg-data>/kilo"],
                files: &["kilo.db", "kilo-*.db", tree::SESSIONS],
            }])
        },
        database_variable: "KILO_DB",
    },
    tasks: Layout {
        read: read_kilo_task,
        ..tasks::layout(&[StoreLocation {
            variables: &["DEJA_KILO_ROOTS/tasks"],
            usual: &["<editors>/globalStorage/kilocode.kilo-code/tasks"],
            files: tasks::FILES,
        }])
    },
};

pub(super) static MIMO: Fork = Fork {
    layout: Layout {
        resume: Some("mimo -s {id}"),
        ..layout(&[StoreLocation {
            variables: &["DEJA_MIMO_DB", "MIMOCODE_HOME"],
            usual: &["<xdg-data>/mimocode"],
            files: &["mimocode.db", "mimocode-*.db", tree::SESSIONS],
        }])
    },
    database_variable: "MIMOCODE_DB",
};

pub(super) static ZCODE: Layout = layout(&[StoreLocation {
    variables: &["DEJA_ZCODE_DB"],
    usual: &["~/.zcode/cli/db"],
    files: &["db.sqlite"],
}]);

pub(super) static ICODEMATE: Layout = layout(&[StoreLocation {
    variables: &[],
    usual: &["<xdg-data>/icodemate"],
    files: &["icodemate.db", tree::SESSIONS],
}]);

const fn layout(locations: &'static [StoreLocation]) -> Layout {
    Layout { refine: tree::with_messages, ..Layout::new(locations, read) }
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if tree::is_json(source) {
        tree::read(source, reading)
    } else {
        database::read(source, reading)
    }
}

/// Kilo 7 imports the tasks of its older extension, under ids made from theirs.
fn read_kilo_task(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let digest = sha1_smol::Sha1::from(folder_name(source, 1).as_bytes()).digest();
    let imported = format!("ses_migrated_{:.26}", digest.to_string());
    let is_imported = (KILO.current.stores(reading.environment).iter())
        .any(|store| database::any_holds(&store.root, &imported, reading.environment));
    if is_imported { Ok(()) } else { tasks::read(source, reading) }
}

/// OpenCode or a fork of it. The layout has one location, whose first file is the default database.
pub(super) struct Fork {
    layout: Layout,
    /// Names another database, absolutely or relative to the data folder.
    database_variable: &'static str,
}

impl Fork {
    /// The database that `database_variable` names, if it is set.
    fn named_database(&self, folder: &Path, environment: &Environment) -> Option<PathBuf> {
        let name = environment.variable(self.database_variable).filter(|it| *it != ":memory:")?;
        Some(folder.join(name))
    }
}

impl Adapter for Fork {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let mut stores = self.layout.stores(environment);
        if let [folder] = &stores[..]
            && !folder.named_by.is_some_and(|name| name.starts_with("DEJA_"))
            && let Some(named) = self.named_database(&folder.root, environment)
            && !self.scan(folder).sources.iter().any(|source| source.path == named)
        {
            stores.push(Store { named_by: Some(self.database_variable), ..Store::usual(named) });
        }
        stores
    }

    fn variables(&self) -> Vec<&'static str> {
        [self.layout.variables(), vec![self.database_variable]].concat()
    }

    fn scan(&self, store: &Store) -> Scan {
        self.layout.scan(store)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        self.layout.read(source, reading)
    }

    /// Passes the database's path unless the agent would open it anyway. Given an id that is not in
    /// its database, OpenCode would start a new session.
    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        let mut launch = self.layout.resume(target, environment)?;
        if target.source == target.store {
            launch.env.clear();
        }
        let location = self.layout.locations.first()?;
        let folder = environment.folders(location.usual.first()?).pop()?;
        let default = folder.join(location.files.first()?);
        let active = self.named_database(&folder, environment).unwrap_or(default);
        Some(match tree::is_json(target.source) || target.source == active {
            true => launch,
            false => launch.with_path(self.database_variable, target.source),
        })
    }

    fn deletion(&self, target: Target, environment: &Environment) -> Deletion {
        self.layout.deletion(target, environment)
    }
}
