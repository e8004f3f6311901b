//! Where deja runs, where it keeps its files, and what the user has set.

pub mod private;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use deja_adapters::Environment;
use rustix::fs::{Access, access};

pub use settings::Settings;

#[derive(Clone)]
pub struct Config {
    pub environment: Environment,
    pub settings: Settings,
    pub settings_file: PathBuf,
    pub data_folder: PathBuf,
    pub cache_folder: PathBuf,
}

impl Config {
    pub fn load() -> Result<Self> {
        let home = std::env::home_dir().context("cannot find your home folder: set HOME")?;
        let mut environment = Environment::new(home);
        environment.variables = std::env::vars_os().collect();
        // The current folder may have been removed under the shell.
        if let Ok(current_dir) = std::env::current_dir() {
            environment.current_dir = current_dir;
        }

        let folder = |own: &str, xdg: &str, usual: &str| {
            environment.path_variable(own).unwrap_or_else(|| xdg_folder(&environment, xdg, usual))
        };
        let data_folder = folder("DEJA_DATA_DIR", "XDG_DATA_HOME", ".local/share");
        let cache_folder = folder("DEJA_CACHE_DIR", "XDG_CACHE_HOME", ".cache");
        let settings_file = environment.path_variable("DEJA_CONFIG").unwrap_or_else(|| {
            xdg_folder(&environment, "XDG_CONFIG_HOME", ".config").join("deja.toml")
        });
        let settings = Settings::load(&settings_file)?;
        environment.scratch = cache_folder.join("tmp");
        Ok(Self { environment, settings, settings_file, data_folder, cache_folder })
    }

    pub fn archive_file(&self) -> PathBuf {
        self.data_folder.join("archive.sqlite")
    }

    pub fn index_folder(&self) -> PathBuf {
        self.cache_folder.join("tantivy")
    }

    /// The programs of this name on `PATH`, in the order in which a shell would try them.
    pub fn find_program(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let folders = std::env::split_paths(self.environment.variable("PATH").unwrap_or_default());
        let is_program = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
        folders.map(move |folder| folder.join(name)).filter(is_program)
    }
}

/// deja's folder under an XDG base folder. The specification says to ignore a relative value.
fn xdg_folder(environment: &Environment, variable: &str, usual: &str) -> PathBuf {
    let named = environment.variable(variable).map(Path::new).filter(|path| path.is_absolute());
    named.map_or_else(|| environment.home.join(usual), Path::to_owned).join("deja")
}
