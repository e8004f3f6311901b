//! Finds the files of a store and stamps them, so that only changed ones are read.

use std::collections::HashSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;
use walkdir::Metadata;
use walkdir::cursor::CursorBuilder;
use walkdir::os::unix::MetadataExt;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A file that an adapter reads in one go.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    /// Differs whenever the file or a companion may have changed.
    pub stamp: u64,
    pub size: u64,
    /// Seconds since 1970.
    pub modified: i64,
}

impl Source {
    fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let stamp = xxh3_64_with_seed(path.as_os_str().as_bytes(), 0);
        let mut source = Self { path, stamp, size: 0, modified: i64::MIN };
        source.include(metadata);
        source
    }

    /// Counts a side file that is read along with this source, if it exists.
    pub fn add_companion(&mut self, path: &Path) {
        if let Ok(metadata) = walkdir::metadata(path) {
            self.include(&metadata);
        }
    }

    /// Counts a SQLite log, if it exists, but not its change time: a reader that runs as root
    /// moves that, because SQLite then sets the log's owner.
    pub(crate) fn add_log(&mut self, path: &Path) {
        if let Ok(log) = walkdir::metadata(path) {
            self.include_with_times(&log, [log.mtime(), log.mtime_nsec(), 0, 0]);
        }
    }

    /// Counts a side file that the same walk found, without another look at the disk.
    pub(crate) fn absorb(&mut self, companion: &Self) {
        self.stamp = xxh3_64_with_seed(&companion.stamp.to_le_bytes(), self.stamp);
        self.size += companion.size;
        self.modified = self.modified.max(companion.modified);
    }

    fn include(&mut self, file: &Metadata) {
        // The change time gives away a rewrite that put the old size and modification time back.
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        self.include_with_times(file, times);
    }

    fn include_with_times(&mut self, file: &Metadata, times: [i64; 4]) {
        let [a, b, c, d] = times.map(i64::to_le_bytes);
        let facts = [a, b, c, d, file.len().to_le_bytes(), file.ino().to_le_bytes()];
        self.stamp = xxh3_64_with_seed(facts.as_flattened(), self.stamp);
        self.size += file.len();
        self.modified = self.modified.max(file.mtime());
    }
}

/// A path that could not be looked into. Nothing is known of the sources beneath it.
#[derive(Debug)]
pub struct Unlisted {
    pub path: PathBuf,
    pub cause: io::Error,
}

#[derive(Debug, Default)]
pub struct Scan {
    pub sources: Vec<Source>,
    pub unlisted: Vec<Unlisted>,
    /// The folders that were looked into, and the paths that were looked for in vain: what to watch.
    pub folders: Vec<PathBuf>,
    pub missing: Vec<PathBuf>,
}

/// Levels that are listed one at a time, to find enough folders to share among the cores.
const SHARED_LEVELS: usize = 2;

impl Scan {
    /// The file itself, if it exists.
    pub fn file(path: PathBuf) -> Self {
        let mut scan = Self::default();
        let metadata = walkdir::metadata(&path);
        match &metadata {
            // A linked file changes in the folder of its target.
            Ok(_) if path.is_symlink() => scan
                .folders
                .extend(path.canonicalize().ok().and_then(|it| Some(it.parent()?.to_owned()))),
            Ok(_) => scan.folders.extend(path.parent().map(Path::to_owned)),
            Err(_) => scan.missing.push(path.clone()),
        }
        scan.add(path, metadata);
        scan
    }

    /// A server, by its stamp.
    pub fn server(path: PathBuf, stamp: io::Result<u64>) -> Self {
        match stamp {
            Ok(stamp) => Self {
                sources: vec![Source {
                    path,
                    stamp,
                    size: 0,
                    modified: Timestamp::now().as_second(),
                }],
                ..Self::default()
            },
            Err(cause) => Self::failed(path, cause),
        }
    }

    pub fn failed(path: PathBuf, cause: io::Error) -> Self {
        Self { unlisted: vec![Unlisted { path, cause }], ..Self::default() }
    }

    /// The `wanted` files at most `depth` levels below `root`, which need not exist. Links are
    /// followed; a loop, a pipe or a file that vanishes meanwhile is passed over.
    pub fn walk(root: &Path, depth: usize, wanted: impl Fn(&Path) -> bool + Sync) -> Self {
        let mut scan = Self::walk_shared(root, depth, SHARED_LEVELS, &wanted);
        if scan.folders.is_empty() && scan.sources.is_empty() {
            scan.missing.push(root.to_owned());
        }
        scan
    }

    pub fn and(mut self, other: Self) -> Self {
        self.sources.extend(other.sources);
        self.unlisted.extend(other.unlisted);
        self.folders.extend(other.folders);
        self.missing.extend(other.missing);
        self
    }

    /// Drops each `x.zst` that lies beside an `x`.
    pub(crate) fn prefer_uncompressed(&mut self) {
        let is_compressed = |source: &mut Source| source.path.extension() == Some("zst".as_ref());
        let mut compressed: Vec<_> = self.sources.extract_if(.., is_compressed).collect();
        if !compressed.is_empty() {
            let plain: HashSet<_> = self.sources.iter().map(|source| &source.path).collect();
            compressed.retain(|source| !plain.contains(&source.path.with_extension("")));
            self.sources.append(&mut compressed);
        }
    }

    /// Drops each file named `fallback` that lies beside one named `preferred`.
    pub(crate) fn preferring(mut self, preferred: &str, fallback: &str) -> Self {
        let paths = self.sources.iter().map(|source| &source.path);
        let needless: HashSet<_> = paths
            .filter(|path| path.ends_with(preferred))
            .map(|path| path.with_file_name(fallback))
            .collect();
        self.sources.retain(|source| !needless.contains(&source.path));
        self
    }

    fn walk_shared(
        root: &Path,
        depth: usize,
        shared_levels: usize,
        wanted: &(impl Fn(&Path) -> bool + Sync),
    ) -> Self {
        let listed_here = if shared_levels > 0 { 1 } else { depth };
        let mut cursor = CursorBuilder::new().follow_links(true).max_depth(listed_here).build(root);
        let (mut scan, mut folders) = (Self::default(), Vec::new());
        while let Some(step) = cursor.next() {
            let found = match step {
                Ok(found) => found,
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    if let Some(cause) = error.into_io_error() {
                        scan.add(path, Err(cause));
                    }
                    continue;
                }
            };
            let entry = found.dir_entry();
            if entry.file_type().is_dir() {
                if entry.depth() < listed_here {
                    scan.folders.push(entry.path().to_owned());
                } else if listed_here < depth {
                    folders.push((entry.path().to_owned(), entry.path_is_symlink()));
                }
            } else if wanted(entry.path()) {
                let metadata = match found.parent() {
                    Some(folder) => folder.metadata(entry.file_name()),
                    None => walkdir::metadata(entry.path()),
                };
                scan.add(entry.path().to_owned(), metadata);
            }
        }
        folders
            .into_par_iter()
            .filter(|(folder, is_link)| !(*is_link && leads_back(folder, root)))
            .map(|(folder, _)| Self::walk_shared(&folder, depth - 1, shared_levels - 1, wanted))
            .reduce(Self::default, Self::and)
            .and(scan)
    }

    fn add(&mut self, path: PathBuf, metadata: io::Result<Metadata>) {
        match metadata {
            Ok(metadata) if metadata.is_file() => self.sources.push(Source::new(path, &metadata)),
            Ok(_) => {}
            Err(cause) if leads_nowhere(&path, &cause) => {}
            Err(cause) => self.unlisted.push(Unlisted { path, cause }),
        }
    }
}

/// Whether a link only gives a second name to a folder above it or beside it.
fn leads_back(link: &Path, parent: &Path) -> bool {
    let (Ok(target), Ok(parent)) = (link.canonicalize(), parent.canonicalize()) else {
        return false;
    };
    parent.starts_with(&target) || target.starts_with(&parent)
}

fn leads_nowhere(path: &Path, cause: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    matches!(cause.kind(), NotFound | NotADirectory)
        || (cause.kind() != PermissionDenied && path.is_symlink() && !path.exists())
}
