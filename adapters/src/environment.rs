//! The machine as adapters see it. It is a value, so that a test can be another user or system.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use deja_postgres::Dsn;
use jiff::tz::TimeZone;

const EDITORS: [&str; 7] = [
    "Code",
    "Code - Insiders",
    "Code - OSS",
    "VSCodium",
    "VSCodium - Insiders",
    "Cursor",
    "Windsurf",
];
const EDITOR_SERVERS: [&str; 5] = [
    ".vscode-server",
    ".vscode-server-insiders",
    ".vscodium-server",
    ".cursor-server",
    ".windsurf-server",
];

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
    /// Folders that may be projects, in which some agents keep their history.
    pub projects: Vec<PathBuf>,
    pub hermes_servers: Vec<HermesServer>,
    /// Whether a slow server is waited for, and one that has just failed is tried again.
    pub waits_for_servers: bool,
}

/// A PostgreSQL database with Hermes's sessions, from deja's settings.
#[derive(Clone, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HermesServer {
    pub dsn: String,
    pub profile: Option<String>,
}

impl Environment {
    /// The variables that move the base folders of [`folders`](Self::folders).
    pub const FOLDER_VARIABLES: [&str; 6] = [
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "XDG_STATE_HOME",
        "XDG_CACHE_HOME",
        "APPDATA",
        "LOCALAPPDATA",
    ];

    /// A machine with no variables set.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self {
            current_dir: home.clone(),
            platform: Platform::CURRENT,
            variables: HashMap::new(),
            scratch: home.join(".cache/deja/tmp"),
            time_zone: None,
            projects: Vec::new(),
            hermes_servers: Vec::new(),
            waits_for_servers: false,
            home,
        }
    }

    /// A variable's value; blank means unset. Windows ignores the case of names, and has `Path` for `PATH`.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let in_any_case = || self.variables.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        let value = match self.variables.get(OsStr::new(name)) {
            None if self.platform == Platform::Windows => in_any_case()?.1,
            exact => exact?,
        };
        (!value.as_encoded_bytes().trim_ascii().is_empty()).then_some(value)
    }

    /// The absolute path that a variable names.
    pub fn path_variable(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(|value| self.resolve(Path::new(value)))
    }

    /// The absolute paths in a variable that holds a list, like `PATH`.
    pub fn path_list(&self, name: &str) -> Vec<PathBuf> {
        let value = self.variable(name).unwrap_or_default();
        let listed: Vec<PathBuf> = match (self.platform, value.to_str()) {
            (Platform::Windows, Some(text)) => split_windows_list(text),
            _ => std::env::split_paths(value).collect(),
        };
        listed.iter().filter(|it| !it.as_os_str().is_empty()).map(|it| self.resolve(it)).collect()
    }

    /// The folder that a variable names, or else the usual one under the home folder.
    pub fn named_folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.path_variable(variable).unwrap_or_else(|| self.home.join(usual))
    }

    /// Expands a leading `~`, starts a relative path at the current folder and drops a final slash.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let absolute = match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.current_dir.join(path),
        };
        absolute.components().collect()
    }

    /// An XDG base folder.
    pub fn xdg_folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.xdg_variable(variable).map_or_else(|| self.home.join(usual), Path::to_owned)
    }

    /// The folder in an XDG variable. The specification says to ignore a relative value.
    pub fn xdg_variable(&self, variable: &str) -> Option<&Path> {
        self.variable(variable).map(Path::new).filter(|path| path.is_absolute())
    }

    /// On Windows, the folder for applications' data that does not roam with the user.
    pub fn local_app_data(&self) -> PathBuf {
        self.named_folder("LOCALAPPDATA", "AppData/Local")
    }

    /// On Windows, the folder for applications' data that roams.
    pub fn app_data(&self) -> PathBuf {
        self.named_folder("APPDATA", "AppData/Roaming")
    }

    /// The folders that a path such as `<config>/zed` stands for here. Its base is one of:
    ///
    /// - `~`, or `<xdg-config>`, `<xdg-data>`, `<xdg-state>`, `<xdg-cache>`, on every system;
    /// - `<config>` or `<data>`, the system's own folder for applications;
    /// - `<linux>`, `<macos>`, `<windows>`: the home folder, on that system only;
    /// - `<appdata>`, `<localappdata>`, on Windows only;
    /// - `<editors>`, the `User` folder of VS Code and of each of its variants;
    /// - `<projects>`, each folder that may be a project.
    pub fn folders(&self, path: &str) -> Vec<PathBuf> {
        let (base, rest) = path.split_once('/').unwrap_or((path, ""));
        let within = |base: &Path| if rest.is_empty() { base.to_owned() } else { base.join(rest) };
        let bases = match (base, self.platform) {
            ("~", _)
            | ("<linux>", Platform::Linux)
            | ("<macos>", Platform::MacOs)
            | ("<windows>", Platform::Windows) => return vec![within(&self.home)],
            ("<config>" | "<data>", Platform::MacOs) => {
                vec![self.home.join("Library/Application Support")]
            }
            ("<config>" | "<appdata>", Platform::Windows) => vec![self.app_data()],
            ("<data>" | "<localappdata>", Platform::Windows) => vec![self.local_app_data()],
            ("<config>" | "<xdg-config>", _) => vec![self.xdg_folder("XDG_CONFIG_HOME", ".config")],
            ("<data>" | "<xdg-data>", _) => vec![self.xdg_folder("XDG_DATA_HOME", ".local/share")],
            ("<xdg-state>", _) => vec![self.xdg_folder("XDG_STATE_HOME", ".local/state")],
            ("<xdg-cache>", _) => vec![self.xdg_folder("XDG_CACHE_HOME", ".cache")],
            ("<editors>", _) => {
                let local =
                    EDITORS.iter().flat_map(|name| self.folders(&format!("<config>/{name}/User")));
                local
                    .chain(EDITOR_SERVERS.map(|name| self.home.join(name).join("data/User")))
                    .chain(self.folders("<xdg-data>/code-server/User"))
                    .collect()
            }
            ("<projects>", _) => return self.projects.iter().map(|it| within(it)).collect(),
            _ => Vec::new(),
        };
        bases.iter().map(|base| within(base)).collect()
    }

    /// What the home folder and [`FOLDER_VARIABLES`](Self::FOLDER_VARIABLES) come to.
    pub fn base_folders(&self) -> Vec<PathBuf> {
        let bases =
            ["~", "<config>", "<data>", "<xdg-config>", "<xdg-data>", "<xdg-state>", "<xdg-cache>"];
        bases.into_iter().flat_map(|base| self.folders(base)).collect()
    }

    /// A PostgreSQL connection string, completed from the `PG*` variables.
    pub fn parse_dsn(&self, text: &str) -> Option<Dsn> {
        Dsn::parse(text, &self.home, |name| self.variable(name))
    }

    pub fn time_zone(&self) -> TimeZone {
        self.time_zone.clone().unwrap_or_else(TimeZone::system)
    }
}

/// Splits at `;`, except within double quotes, which are dropped.
fn split_windows_list(list: &str) -> Vec<PathBuf> {
    let mut is_quoted = false;
    let entries = list.split(|letter| {
        is_quoted ^= letter == '"';
        letter == ';' && !is_quoted
    });
    entries.map(|entry| entry.replace('"', "").into()).collect()
}
