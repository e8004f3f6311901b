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

    pub fn time_zone(&self) -> TimeZone {
        self.time_zone.clone().unwrap_or_else(TimeZone::system)
    }
}
