//! Where deja keeps its own files on each system.

use std::path::PathBuf;

use deja_adapters::{Environment, Platform, with_native_separators};

pub(super) fn data(environment: &Environment) -> PathBuf {
    let usual = || usual(environment, "XDG_DATA_HOME", ".local/share", "data");
    environment.path_variable("DEJA_DATA_DIR").unwrap_or_else(usual)
}

pub(super) fn cache(environment: &Environment) -> PathBuf {
    let usual = || usual(environment, "XDG_CACHE_HOME", ".cache", "cache");
    environment.path_variable("DEJA_CACHE_DIR").unwrap_or_else(usual)
}

/// The same on every system, so that one set of dotfiles serves them all.
pub(super) fn settings(environment: &Environment) -> PathBuf {
    with_native_separators(environment.xdg_folder("XDG_CONFIG_HOME", ".config").join("deja"))
}

/// On Windows it is not in the roaming profile, which is copied to a server at each sign-out.
fn usual(environment: &Environment, xdg: &str, in_home: &str, on_windows: &str) -> PathBuf {
    with_native_separators(match (environment.platform, environment.xdg_variable(xdg)) {
        (Platform::Windows, None) => environment.local_app_data().join("deja").join(on_windows),
        _ => environment.xdg_folder(xdg, in_home).join("deja"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_windows_has_folders_of_its_own() {
        let home = std::env::temp_dir();
        let folders = |platform, variables: &[(&str, &str)]| {
            let mut environment = Environment { platform, ..Environment::new(&home) };
            let variables = variables.iter().map(|(name, it)| (name.into(), home.join(it).into()));
            environment.variables.extend(variables);
            [data, cache, settings].map(|folder| folder(&environment))
        };
        let in_home = |paths: [&str; 3]| paths.map(|path| home.join(path));
        for platform in [Platform::Linux, Platform::MacOs] {
            assert_eq!(
                folders(platform, &[("LOCALAPPDATA", "local")]),
                in_home([".local/share/deja", ".cache/deja", ".config/deja"])
            );
        }
        assert_eq!(
            folders(Platform::Windows, &[]),
            in_home(["AppData/Local/deja/data", "AppData/Local/deja/cache", ".config/deja"])
        );
        assert_eq!(
            folders(Platform::Windows, &[("LocalAppData", "local"), ("XDG_CACHE_HOME", "xdg")]),
            in_home(["local/deja/data", "xdg/deja", ".config/deja"])
        );
    }
}
