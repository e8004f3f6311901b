//! An adapter that is declared as data. Most agents need only this: where their files are, one
//! function that reads a file, and how a session is resumed and deleted.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::formats::paths::stem;
use crate::formats::sqlite;
use crate::{Adapter, Deletion, Environment, Launch, ReadError, Reading, Scan, Store, Target};

const DATABASE_EXTENSIONS: [&str; 4] = ["db", "sqlite", "sqlite3", "vscdb"];
/// How many folder levels `**` matches at most.
const MAX_GLOB_DEPTH: usize = 6;

pub(crate) struct Layout {
    pub locations: &'static [StoreLocation],
    /// Files that are read along with a source, so that a change to one has the source read again.
    /// They are relative to the source's folder, and `{stem}` is its name without the extension.
    pub companions: &'static [&'static str],
    /// Adjusts a scan where glob patterns are not enough, as when a session is a folder of files.
    pub refine: fn(&Store, Scan) -> Scan,
    pub read: fn(&Path, &mut Reading) -> Result<(), ReadError>,
    /// A command line with `{id}` or `{source}` in it.
    pub resume: Option<&'static str>,
    /// Whether the `resume` command works for the sessions in this source.
    pub can_resume: fn(&Path) -> bool,
    pub delete: Removal,
}

/// Where to look for one kind of store.
pub(crate) struct StoreLocation {
    /// Environment variables, as `NAME` or `NAME/subfolder`. The first that is set replaces
    /// `usual`. A name that ends in `_ROOTS` holds a list, like `PATH`. To resume from a store that
    /// is not a default one, deja sets the first fitting variable that does not start with `DEJA_`.
    pub variables: &'static [&'static str],
    /// The default folders or files. Each starts with a base such as `~` or `<xdg-data>`; see
    /// [`Environment::folders`].
    pub usual: &'static [&'static str],
    /// Glob patterns for the sources below the root. If the root is a file, it is the only source.
    pub files: &'static [&'static str],
}

/// How a user deletes a session in the agent.
pub(crate) enum Removal {
    /// Delete the source file, which holds only that session.
    File,
    /// Delete the source's folder, which holds only that session.
    Folder,
    /// Delete the folder if the source has one of these names, and otherwise the file.
    FolderIfNamed(&'static [&'static str]),
    /// Edit the source, a text file that holds other sessions too.
    Edit,
    InAgent,
}

impl Layout {
    /// The defaults, for use as `Layout { resume: Some(..), ..Layout::new(LOCATIONS, read) }`.
    pub(crate) const fn new(
        locations: &'static [StoreLocation],
        read: fn(&Path, &mut Reading) -> Result<(), ReadError>,
    ) -> Self {
        Self {
            locations,
            companions: &[],
            refine: |_, scan| scan,
            read,
            resume: None,
            can_resume: |_| true,
            delete: Removal::InAgent,
        }
    }

    /// Fills in a command line, and points the agent at the session's store if that is not a
    /// default one.
    fn launch(&self, line: &str, target: Target, environment: &Environment) -> Launch {
        let source = target.source.to_string_lossy();
        let fill = |word: &str| match word.contains("{source}") {
            true => word.replace("{source}", &source),
            false => word.replace("{id}", target.id),
        };
        let launch = Launch { argv: line.split(' ').map(fill).collect(), env: Vec::new() };
        let has_store = |location: &&StoreLocation| {
            location.stores(environment).iter().any(|store| store.root == target.store)
        };
        let location = self.locations.iter().find(has_store).or(self.locations.first());
        let Some(location) = location.filter(|_| !self.is_usual(target.store, environment)) else {
            return launch;
        };
        let mut agent_variables = location
            .variables
            .iter()
            .filter(|variable| !variable.starts_with("DEJA_"))
            .map(|it| split_variable(it));
        let home = |(name, subfolder): (&'static str, &Path)| {
            let above = target.store.ancestors().nth(subfolder.components().count());
            Some((name, above.filter(|_| target.store.ends_with(subfolder))?))
        };
        agent_variables
            .find_map(home)
            .into_iter()
            .fold(launch, |launch, (name, home)| launch.with_path(name, home))
    }

    fn is_usual(&self, root: &Path, environment: &Environment) -> bool {
        self.locations
            .iter()
            .flat_map(|location| location.usual)
            .any(|usual| environment.folders(usual).iter().any(|it| it == root))
    }
}

impl Adapter for Layout {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        self.locations.iter().flat_map(|location| location.stores(environment)).collect()
    }

    fn variables(&self) -> Vec<&'static str> {
        let entries = self.locations.iter().flat_map(|location| location.variables);
        entries.map(|entry| split_variable(entry).0).collect()
    }

    fn has_project_stores(&self) -> bool {
        let mut usual = self.locations.iter().flat_map(|location| location.usual);
        usual.any(|path| path.starts_with("<projects>"))
    }

    fn scan(&self, store: &Store) -> Scan {
        let mut scan = if store.root.is_file() {
            Scan::file(store.root.clone())
        } else {
            // A root from deja's settings has no patterns of its own, so try those of every
            // location.
            let all = || self.locations.iter().flat_map(|location| location.files);
            let patterns =
                store.files.iter().chain(store.files.is_empty().then(all).into_iter().flatten());
            patterns.map(|pattern| matching(&store.root, pattern)).fold(Scan::default(), Scan::and)
        };
        scan.sources.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        scan.sources.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
        for source in &mut scan.sources {
            for companion in self.companions {
                let name = companion.replace("{stem}", &stem(&source.path));
                source.add_companion(&source.path.with_file_name(name));
            }
            if is_database(&source.path) {
                sqlite::add_wal_file(source);
            }
        }
        (self.refine)(store, scan)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        (self.read)(source, reading)
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        let line = self.resume.filter(|_| (self.can_resume)(target.source))?;
        Some(self.launch(line, target, environment))
    }

    fn deletion(&self, target: Target, _: &Environment) -> Deletion {
        match self.delete {
            // A database holds many sessions, so never suggest deleting its file.
            _ if is_database(target.source) => Deletion::InAgent,
            Removal::FolderIfNamed(names) if names.iter().any(|it| target.source.ends_with(it)) => {
                Deletion::RemoveFolder
            }
            Removal::File | Removal::FolderIfNamed(_) => Deletion::RemoveSource,
            Removal::Folder => Deletion::RemoveFolder,
            Removal::Edit => Deletion::EditSource,
            Removal::InAgent => Deletion::InAgent,
        }
    }
}

impl StoreLocation {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let store = |root, named_by| Store { named_by, files: self.files, ..Store::usual(root) };
        for (name, subfolder) in self.variables.iter().map(|variable| split_variable(variable)) {
            let Some(path) = environment.path_variable(name) else { continue };
            let folders =
                if name.ends_with("_ROOTS") { environment.path_list(name) } else { vec![path] };
            let named = |folder: PathBuf| {
                // A missing subfolder is not reported: agents create theirs on first use.
                let named_by =
                    Some(name).filter(|_| subfolder.as_os_str().is_empty() || !folder.exists());
                store(folder.join(subfolder).components().collect(), named_by)
            };
            return folders.into_iter().map(named).collect();
        }
        self.usual
            .iter()
            .flat_map(|usual| environment.folders(usual))
            .map(|root| store(root, None))
            .collect()
    }
}

/// A [`Layout::refine`] that drops backups and side files, which have a second dot in their names.
pub(crate) fn without_side_files(_: &Store, mut scan: Scan) -> Scan {
    scan.sources.retain(|source| !stem(&source.path).contains('.'));
    scan
}

fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|it| DATABASE_EXTENSIONS.iter().any(|known| it == *known))
}

fn split_variable(variable: &'static str) -> (&'static str, &'static Path) {
    let (name, subfolder) = variable.split_once('/').unwrap_or((variable, ""));
    (name, Path::new(subfolder))
}

/// The files that match a glob. The walk starts at the last folder before the first wildcard, and
/// goes no deeper than the pattern does.
fn matching(root: &Path, pattern: &str) -> Scan {
    let Some(wildcard) = pattern.find(['*', '?', '[']) else {
        return Scan::file(root.join(pattern));
    };
    let (folder, rest) = pattern[..wildcard]
        .rfind('/')
        .map_or(("", pattern), |at| (&pattern[..at], &pattern[at + 1..]));
    let folder: PathBuf = root.join(folder).components().collect();
    let depth = rest.split('/').map(|part| if part == "**" { MAX_GLOB_DEPTH } else { 1 }).sum();
    let glob = Pattern::new(rest).expect("the registry's patterns are valid");
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    Scan::walk(&folder, depth, |path| {
        path.strip_prefix(&folder).is_ok_and(|it| glob.matches_path_with(it, options))
    })
}
