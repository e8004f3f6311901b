//! An adapter written as data. Most agents need no more: where their files are, one function that
//! reads a file, and how a session is resumed and deleted.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::formats::paths::stem;
use crate::formats::sqlite;
use crate::{Adapter, Deletion, Environment, Launch, ReadError, Reading, Scan, Store, Target};

const DATABASE_EXTENSIONS: [&str; 4] = ["db", "sqlite", "sqlite3", "vscdb"];
/// How many levels `**` stands for.
const MAX_GLOB_DEPTH: usize = 6;

pub(crate) struct Layout {
    pub locations: &'static [StoreLocation],
    /// Side files that are read along with a source, relative to its folder. `{stem}` is its name
    /// without the extension.
    pub companions: &'static [&'static str],
    /// For what patterns cannot say, such as a session that is a folder of files.
    pub refine: fn(&Store, Scan) -> Scan,
    pub read: fn(&Path, &mut Reading) -> Result<(), ReadError>,
    /// A command line with `{id}` or `{source}` in it.
    pub resume: Option<&'static str>,
    /// Whether that command knows the sessions of this source.
    pub can_resume: fn(&Path) -> bool,
    pub delete: Removal,
}

/// One kind of store.
pub(crate) struct StoreLocation {
    /// The first that is set replaces the usual folders: `NAME`, or `NAME/subfolder`. A name that ends
    /// in `_ROOTS` holds a list, like `PATH`. Resuming passes on any that is not deja's own.
    pub variables: &'static [&'static str],
    /// Folders or files, each starting with a base that [`Environment::folders`] knows.
    pub usual: &'static [&'static str],
    /// Glob patterns below the root. A root that is a file is its own source.
    pub files: &'static [&'static str],
}

/// The former name, still used in `agents/claude` and `agents/copilot/mod.rs`.
pub(crate) type Place = StoreLocation;

/// How a user deletes a session in the agent.
pub(crate) enum Removal {
    /// The source is that session's alone.
    File,
    /// So is the folder that it lies in.
    Folder,
    /// The folder if the source has one of these names, and otherwise the file.
    FolderIfNamed(&'static [&'static str]),
    /// The source is text, and holds other sessions too.
    Edit,
    InAgent,
}

impl Layout {
    /// Start from this: `Layout { resume: Some(..), ..Layout::new(PLACES, read) }`.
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

    fn scan(&self, store: &Store) -> Scan {
        let mut scan = if store.root.is_file() {
            Scan::file(store.root.clone())
        } else {
            // A root from the settings may be any of the agent's places.
            let all = || self.locations.iter().flat_map(|location| location.files);
            let patterns =
                store.files.iter().chain(store.files.is_empty().then(all).into_iter().flatten());
            patterns.map(|pattern| matching(&store.root, pattern)).fold(Scan::default(), Scan::and)
        };
        scan.sources.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        scan.sources.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
        for source in &mut scan.sources {
            let stem = stem(&source.path).into_owned();
            for companion in self.companions {
                source
                    .add_companion(&source.path.with_file_name(companion.replace("{stem}", &stem)));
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
            // A database of an otherwise file-based agent holds every session.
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
            let Some(value) = environment.variable(name) else { continue };
            let folders: Vec<PathBuf> = match name.ends_with("_ROOTS") {
                true => {
                    std::env::split_paths(value).filter(|it| !it.as_os_str().is_empty()).collect()
                }
                false => vec![value.into()],
            };
            let named = |folder: PathBuf| {
                let folder = environment.resolve(&folder);
                // An agent makes its subfolders when it first needs them.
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

/// Walks only below the part of the pattern that has no wildcard, and no deeper than the rest.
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
