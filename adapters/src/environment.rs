//! The machine as adapters see it. It is a value, so that a test can be another user or system.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Linux,
    MacOs,
    Windows,
}

impl Platform {
    pub const CURRENT: Self = if cfg!(target_os = "macos") {
        Self::MacOs
    } else if cfg!(windows) {
        Self::Windows
    } else {
        Self::Linux
    };
}

#[derive(Clone)]
pub struct Environment {
    pub home: PathBuf,
    pub current_dir: PathBuf,
    pub platform: Platform,
    pub variables: HashMap<OsString, OsString>,
    /// A private folder for scratch files. It is made on first use.
    pub scratch: PathBuf,
    /// The zone of times that an agent wrote without one; the system's if unset.
    pub time_zone: Option<TimeZone>,
    pub hermes_servers: Vec<HermesServer>,
    /// Whether a slow server is waited for, and one that has just failed is tried again.
    pub is_patient: bool,
}

/// A PostgreSQL database with Hermes's sessions, from deja's settings.
#[derive(Clone, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HermesServer {
    pub dsn: String,
    pub profile: Option<String>,
}

impl Environment {
    /// A machine with no variables set.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self {
            current_dir: home.clone(),
            platform: Platform::CURRENT,
            variables: HashMap::new(),
            scratch: home.join(".cache/deja/tmp"),
            time_zone: None,
            hermes_servers: Vec::new(),
            is_patient: false,
            home,
        }
    }

    /// A variable's value; blank means unset.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        (!value.as_encoded_bytes().trim_ascii().is_empty()).then_some(value)
    }

    /// The absolute path that a variable names.
    pub fn path_variable(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(|value| self.resolve(Path::new(value)))
    }

    /// Expands a leading `~`, starts a relative path at the current folder and drops a final slash.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let absolute = match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.current_dir.join(path),
        };
        absolute.components().collect()
    }

    /// An XDG base folder. The specification says to ignore a relative value.
    pub fn xdg_folder(&self, variable: &str, usual: &str) -> PathBuf {
        let named = self.variable(variable).map(Path::new).filter(|path| path.is_absolute());
        named.map_or_else(|| self.home.join(usual), Path::to_owned)
    }

    pub fn time_zone(&self) -> TimeZone {
        self.time_zone.clone().unwrap_or_else(TimeZone::system)
    }
}
