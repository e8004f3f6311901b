//! Where Hermes keeps its databases, and how to point it at one of them.

use std::fs;
use std::path::{Path, PathBuf};

use super::servers;
use crate::formats::paths::children;
use crate::formats::sqlite;
use crate::{Environment, Launch, Medium, Platform, Scan, Store};

const HERMES_HOME: &str = "HERMES_HOME";
const HOME_OVERRIDE: &str = "DEJA_HERMES_HOME";
const PROFILES_OVERRIDE: &str = "DEJA_HERMES_PROFILES_ROOT";
const DATABASE_OVERRIDE: &str = "DEJA_HERMES_DB";
pub(super) const VARIABLES: [&str; 4] =
    [DATABASE_OVERRIDE, PROFILES_OVERRIDE, HOME_OVERRIDE, HERMES_HOME];

pub(super) const DATABASE: &str = "state.db";
const PROFILES: &str = "profiles";
const ROOT_PROFILE: &str = "default";

pub(super) fn stores(environment: &Environment) -> Vec<Store> {
    match Store::named(DATABASE_OVERRIDE, environment) {
        Some(store) => vec![match live_path(&store.root, environment) {
            Some(root) => Store { root, ..store },
            None => Store { backup: true, ..store },
        }],
        None => {
            let servers = servers::all(environment);
            // Listed first, because a file belongs to the first store that lists it.
            let left_behind = servers.iter().filter(|server| server.replaces_sqlite);
            let left_behind = left_behind
                .map(|server| Store { backup: true, ..Store::usual(server.home.join(DATABASE)) });
            let remote = servers.iter().map(|server| Store {
                medium: Medium::Server,
                ..Store::usual(server.label.clone())
            });
            left_behind.chain(live_stores(environment)).chain(remote).collect()
        }
    }
}

pub(super) fn scan(store: &Store) -> Scan {
    let root = &store.root;
    sqlite::with_wal_files(match store.named_by {
        Some(PROFILES_OVERRIDE) => scan_profiles(root),
        _ if root.is_file() => Scan::file(root.clone()),
        _ => Scan::file(root.join(DATABASE)).and(scan_profiles(&root.join(PROFILES))),
    })
}

/// The folders of the root and of each named profile, whether or not they hold a database.
pub(super) fn homes(environment: &Environment) -> Vec<PathBuf> {
    let mut named: Vec<PathBuf> = children(&profiles_folder(environment)).collect();
    named.sort();
    [home_of(None, environment)].into_iter().chain(named).collect()
}

pub(super) fn home_of(profile: Option<&str>, environment: &Environment) -> PathBuf {
    match profile.filter(|&name| name != ROOT_PROFILE) {
        Some(name) => profiles_folder(environment).join(name),
        None => named_root(environment)
            .map_or_else(|| usual_roots(environment).swap_remove(0), |store| store.root),
    }
}

fn profiles_folder(environment: &Environment) -> PathBuf {
    environment
        .path_variable(PROFILES_OVERRIDE)
        .unwrap_or_else(|| home_of(None, environment).join(PROFILES))
}

fn named_root(environment: &Environment) -> Option<Store> {
    Store::named(HOME_OVERRIDE, environment).or(inherited_root(environment))
}

/// The name of the profile that a database belongs to; the root has none.
pub(super) fn name<'a>(database: &'a Path, environment: &Environment) -> Option<&'a str> {
    let home = database.parent()?;
    let is_profile = root_above(home).is_some()
        || home.parent() == environment.path_variable(PROFILES_OVERRIDE).as_deref();
    home.file_name()?.to_str().filter(|_| is_profile)
}

/// `hermes` with these arguments, working on this database.
pub(super) fn launch(
    database: &Path,
    arguments: &[&str],
    environment: &Environment,
) -> Option<Launch> {
    let home = database.parent().filter(|_| database.ends_with(DATABASE))?;
    let name = name(database, environment).filter(|name| is_selectable(name));
    let (root, profile) = match (root_above(home), name) {
        (Some(root), Some(name)) => (root, Some(name)),
        (Some(_), None) => (home, None),
        (None, _) => (home, has_active_profile(home, environment).then_some(ROOT_PROFILE)),
    };
    let selection = profile.into_iter().flat_map(|name| ["-p", name]);
    let launch = Launch::new(["hermes"].into_iter().chain(selection).chain(arguments.to_vec()));
    let is_default_root = root == usual_roots(environment)[0]
        && inherited_root(environment).is_none_or(|inherited| inherited.root == root);
    Some(if is_default_root { launch } else { launch.with_path(HERMES_HOME, root) })
}

fn live_stores(environment: &Environment) -> Vec<Store> {
    let roots = match named_root(environment) {
        Some(root) => vec![root],
        None => usual_roots(environment).into_iter().map(Store::usual).collect(),
    };
    match Store::named(PROFILES_OVERRIDE, environment) {
        Some(profiles) => roots.into_iter().map(without_profiles).chain([profiles]).collect(),
        None => roots,
    }
}

fn without_profiles(store: Store) -> Store {
    // A root may have no database of its own, so only a missing folder is reported.
    let named_by = store.named_by.filter(|_| !store.root.exists());
    Store { root: store.root.join(DATABASE), named_by, ..store }
}

/// The path under which Hermes uses this file, if it does.
fn live_path(file: &Path, environment: &Environment) -> Option<PathBuf> {
    let file = file.canonicalize().ok()?;
    let usual = usual_roots(environment).into_iter().map(Store::usual);
    let stores = live_stores(environment).into_iter().chain(inherited_root(environment));
    let mut live = stores.chain(usual).flat_map(|store| scan(&store).sources);
    live.find(|live| live.path.canonicalize().is_ok_and(|path| path == file)).map(|live| live.path)
}

/// The current default, then any that older releases had.
fn usual_roots(environment: &Environment) -> Vec<PathBuf> {
    let mut roots = vec![environment.home.join(".hermes")];
    if environment.platform == Platform::Windows {
        roots.insert(0, environment.local_app_data().join("hermes"));
    }
    roots
}

/// The root that `HERMES_HOME` implies. A profile sets the variable to its own folder for the
/// processes that it starts.
fn inherited_root(environment: &Environment) -> Option<Store> {
    let store = Store::named(HERMES_HOME, environment)?;
    Some(Store { root: root_above(&store.root).unwrap_or(&store.root).to_owned(), ..store })
}

/// The `X` of `X/profiles/<name>`.
fn root_above(home: &Path) -> Option<&Path> {
    home.parent().filter(|folder| folder.ends_with(PROFILES))?.parent()
}

fn scan_profiles(folder: &Path) -> Scan {
    Scan::walk(folder, 2, |path| path.ends_with(DATABASE) && path.parent() != Some(folder))
}

/// Whether Hermes, without `-p`, would open a named profile instead of this root.
fn has_active_profile(root: &Path, environment: &Environment) -> bool {
    let inherited = environment.path_variable(HERMES_HOME);
    inherited.is_some_and(|home| root_above(&home) == Some(root))
        || fs::read_to_string(root.join("active_profile"))
            .is_ok_and(|name| !matches!(name.trim(), "" | ROOT_PROFILE))
}

/// Whether `hermes -p` accepts the name, and resolves it to the profile folder of that name.
fn is_selectable(name: &str) -> bool {
    const RESERVED: [&str; 6] = [ROOT_PROFILE, "hermes", "test", "tmp", "root", "sudo"];
    name.len() <= 64
        && !name.starts_with(['_', '-'])
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
        && !RESERVED.contains(&name)
}
