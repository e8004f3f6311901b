//! The variables that another deja needs in order to see what this one sees.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use deja_adapters::{AGENTS, Environment};

/// Variables that move deja's files or narrow what it keeps. None can hold a password.
const OWN_PATHS: &str = "DEJA_CONFIG DEJA_DATA_DIR DEJA_CACHE_DIR DEJA_TEMP_DIR DEJA_INDEX_DIR
    DEJA_CONFIG_FILE HCOM_DIR";
const OWN_VALUES: &str = "DEJA_MACHINE DEJA_EXCLUDE_PROJECTS DEJA_EXCLUDE_HARNESSES DEJA_STORES
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME";

/// The variables that matter to a deja that is started without this shell's: a service, or an
/// agent's MCP server. Nor does it start in this folder, so paths are made absolute.
pub fn variables(environment: &Environment) -> BTreeMap<String, String> {
    let paths = |name: &str, is_wanted: fn(&PathBuf) -> bool| {
        std::env::join_paths(environment.path_list(name).into_iter().filter(is_wanted)).ok()
    };
    let mut variables = BTreeMap::new();
    let mut add = |name: &str, value: Option<OsString>| {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            variables.insert(name.to_owned(), value.to_string_lossy().into_owned());
        }
    };
    let of_agents = AGENTS.iter().flat_map(|agent| agent.adapter.variables());
    // Windows always sets these two, and deja finds their usual places without them.
    let usual = Environment::new(&environment.home);
    let is_usual = |name: &str| match name {
        "APPDATA" => environment.app_data() == usual.app_data(),
        "LOCALAPPDATA" => environment.local_app_data() == usual.local_app_data(),
        _ => false,
    };
    for name in of_agents.chain(Environment::FOLDER_VARIABLES).filter(|name| !is_usual(name)) {
        // Only paths that exist, so that a connection string is never written down.
        add(name, paths(name, |path| path.exists()));
    }
    add("DEJA_PROJECT_ROOTS", paths("DEJA_PROJECT_ROOTS", |_| true));
    for name in OWN_PATHS.split_whitespace() {
        add(name, environment.path_variable(name).map(OsString::from));
    }
    for name in OWN_VALUES.split_whitespace() {
        add(name, environment.variable(name).map(OsString::from));
    }
    variables
}
