//! What deja needs to know about an agent.

use std::io;
use std::path::{Path, PathBuf};

use deja_platform::process::Process;

use crate::{Earlier, Environment, ReadError, Reading, Scan, own_id};

/// Raise it when the code in `formats/` reads differently for many agents: all sources are read again.
pub const SHARED_READERS_VERSION: u32 = 3;

/// One row of the registry.
pub struct Agent {
    /// The name in `--agent`, in ids and in JSON.
    pub id: &'static str,
    pub name: &'static str,
    /// Raise it when the adapter reads differently: every source is then read again.
    pub version: u32,
    pub evidence: Evidence,
    /// Some or all of its [requests](crate::Request) are sums of several.
    pub records_sums: bool,
    pub adapter: &'static dyn Adapter,
}

impl Agent {
    pub(crate) const fn new(
        id: &'static str,
        name: &'static str,
        evidence: Evidence,
        adapter: &'static dyn Adapter,
    ) -> Self {
        Self { id, name, version: 1, evidence, records_sums: false, adapter }
    }

    /// For a row of the registry whose adapter has changed: `Agent::new(..).version(2)`.
    pub const fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    pub(crate) const fn recording_sums(self) -> Self {
        Self { records_sums: true, ..self }
    }

    /// Reads one source, wherever it is.
    pub fn read(
        &self,
        medium: Medium,
        source: &Path,
        reading: &mut Reading,
    ) -> Result<(), ReadError> {
        match medium {
            Medium::Disk => self.adapter.read(source, reading),
            Medium::Server => self.adapter.read_server(source, reading),
        }
    }
}

/// What an adapter's knowledge of its format rests on, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Evidence {
    /// It was run on a store that the agent wrote.
    Tested,
    /// A description taken from the agent's source code.
    Source,
    /// A description on which other readers of the format agree.
    Readers,
    /// A description from one other reader.
    OneReader,
}

pub trait Adapter: Sync {
    /// Where the agent keeps history on this machine, whether or not those places exist.
    fn stores(&self, environment: &Environment) -> Vec<Store>;

    /// The variables that move those places, besides [`Environment::FOLDER_VARIABLES`].
    fn variables(&self) -> Vec<&'static str>;

    /// Whether [`stores`](Self::stores) uses [`Environment::projects`].
    fn has_project_stores(&self) -> bool {
        false
    }

    /// Whether [`stores`](Self::stores) looks at the disk, even if none of the variables is set.
    fn finds_stores_on_disk(&self) -> bool {
        false
    }

    /// Whether a write to a source changes nothing in a scan but that source's stamp, size and time.
    /// If not, the watcher scans the whole store again.
    fn has_independent_sources(&self) -> bool {
        false
    }

    /// Lists and stamps the sources of a store that exists. Runs before every search.
    fn scan(&self, store: &Store) -> Scan;

    /// For a store on a server, which is its own one source: a number that differs whenever it may
    /// have changed. Runs before every search, in place of [`scan`](Self::scan).
    fn stamp_server(&self, _store: &Store, _environment: &Environment) -> io::Result<u64> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Reads one source. Damage within it is told to [`Reading::skip`] and is not an error.
    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError>;

    /// The same for a store on a server.
    fn read_server(&self, _server: &Path, _reading: &mut Reading) -> Result<(), ReadError> {
        Err(io::Error::from(io::ErrorKind::Unsupported).into())
    }

    /// Whether the source holds the session at this moment.
    fn holds(&self, target: Target, environment: &Environment) -> Result<bool, ReadError> {
        let (earlier, mut discard) = (Earlier::default(), drop);
        let mut reading = Reading::new(environment, &earlier, &mut discard);
        self.read(target.source, &mut reading)?;
        Ok(reading.finish().held.iter().any(|id| own_id(id) == target.id))
    }

    /// The running programs that have a session of this store open, where the agent says.
    fn holders(&self, _store: &Store) -> Vec<Holder> {
        Vec::new()
    }

    /// The variable in which the agent tells the commands that it runs which session runs them.
    fn session_variable(&self) -> Option<&'static str> {
        None
    }

    /// Whether a source can have content before anyone has chatted. If not, one that gives no
    /// session shows that the format has changed.
    fn may_lack_sessions(&self, source: &Path) -> bool {
        // An editor's state files.
        source.extension().is_some_and(|it| it == "vscdb" || it == "xml")
    }

    /// Whether the agent, asked to resume a compacted session, opens its newest continuation instead.
    fn resumes_continuation(&self) -> bool {
        false
    }

    /// The command that reopens a session, if the agent has one.
    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch>;

    /// How a user deletes a session in the agent itself.
    fn deletion(&self, target: Target, environment: &Environment) -> Deletion;

    /// The settings under which the agent deletes old sessions from this store by itself.
    fn purges(&self, _store: &Store, _environment: &Environment) -> Vec<Purge> {
        Vec::new()
    }
}

/// Where a store is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Disk,
    /// A database server. The store's root and its one source are then the server's address.
    Server,
}

/// A running program that has a session open. Only a process counts: a recent write proves nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub session: String,
    /// `None` if only its lock is known.
    pub process: Option<Process>,
}

impl Holder {
    pub(crate) fn if_alive(process: Process, session: &str) -> Option<Self> {
        process.is_alive().then(|| Self { session: session.to_owned(), process: Some(process) })
    }
}

/// A folder, file or server in which an agent keeps history. Sources come and go within it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    pub root: PathBuf,
    pub medium: Medium,
    /// The variable or setting that named the root. A root that the user named may be missing
    /// because a disk is not mounted, so its absence is reported and deletes nothing.
    pub named_by: Option<&'static str>,
    /// A copy that the agent does not use: its sessions cannot be resumed.
    pub backup: bool,
    /// Patterns for its sources, if the agent has several kinds of store.
    pub files: &'static [&'static str],
}

impl Store {
    /// A store at one of the agent's usual places.
    pub fn usual(root: PathBuf) -> Self {
        let root = crate::with_native_separators(root);
        Self { root, medium: Medium::Disk, named_by: None, backup: false, files: &[] }
    }

    /// The store that a variable names, if it is set.
    pub fn named(variable: &'static str, environment: &Environment) -> Option<Self> {
        let root = environment.path_variable(variable)?;
        Some(Self { named_by: Some(variable), ..Self::usual(root) })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Purge {
    pub days: u64,
    /// What stops it, as a clause: "set X in FILE".
    pub remedy: String,
}

/// A session at one of its locations.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub id: &'a str,
    /// The root of the store.
    pub store: &'a Path,
    pub source: &'a Path,
    pub medium: Medium,
}

/// A program to run, without a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub argv: Vec<String>,
    /// Variables that point the agent at the right store.
    pub env: Vec<(&'static str, String)>,
}

impl Launch {
    pub fn new<'a>(argv: impl IntoIterator<Item = &'a str>) -> Self {
        Self { argv: argv.into_iter().map(str::to_owned).collect(), env: Vec::new() }
    }

    pub fn with_path(mut self, variable: &'static str, path: &Path) -> Self {
        self.env.push((variable, path.to_string_lossy().into_owned()));
        self
    }

    /// Points the agent at `home`, unless that is its `usual` one and nothing points it elsewhere.
    pub(crate) fn with_home(
        self,
        variable: &'static str,
        home: &Path,
        usual: &str,
        environment: &Environment,
    ) -> Self {
        let goes_without_saying = home == environment.home.join(usual)
            && environment.path_variable(variable).is_none_or(|active| active == home);
        if goes_without_saying { self } else { self.with_path(variable, home) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deletion {
    Command(Launch),
    /// The agent has no command for it; removing the source does it.
    RemoveSource,
    /// The same, but the source holds other sessions too.
    EditSource,
    /// Removing the folder that the source lies in does it.
    RemoveFolder,
    /// Only the agent's own interface can.
    InAgent,
}
