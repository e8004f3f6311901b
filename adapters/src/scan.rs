//! Finds the files of a store and stamps them, so that only changed ones are read.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use deja_platform::fs::{FileStatus, file_name, has_hard_links, path_to_bytes};
use jiff::Timestamp;
use rayon::prelude::*;
use walkdir::Metadata;
use walkdir::cursor::{Dir, ReadDirBuffer};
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
    /// The side files that lie in other folders, whether or not they exist.
    pub distant_companions: Vec<PathBuf>,
}

impl Source {
    fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let stamp = xxh3_64_with_seed(path_to_bytes(&path), 0);
        let mut source =
            Self { path, stamp, size: 0, modified: i64::MIN, distant_companions: Vec::new() };
        source.include(metadata.into());
        source
    }

    /// Counts a side file that is read along with this source, if it exists.
    pub(crate) fn add_companion(&mut self, path: &Path) {
        if let Ok(metadata) = self.look_at_companion(path) {
            self.include(FileStatus::from(&metadata));
        }
    }

    /// Counts a SQLite log, if it exists, but not its change time: a reader that runs as root
    /// moves that, because SQLite then sets the log's owner.
    pub(crate) fn add_log(&mut self, path: &Path) {
        if let Ok(log) = self.look_at_companion(path) {
            self.include(FileStatus { changed: [0, 0], ..FileStatus::from(&log) });
        }
    }

    fn look_at_companion(&mut self, path: &Path) -> io::Result<Metadata> {
        if path.parent() != self.path.parent() {
            self.distant_companions.push(path.to_owned());
        }
        walkdir::metadata(path)
    }

    /// Counts a side file that the same walk found, without another look at the disk.
    pub(crate) fn absorb(&mut self, companion: &Self) {
        self.stamp = xxh3_64_with_seed(&companion.stamp.to_le_bytes(), self.stamp);
        self.size += companion.size;
        self.modified = self.modified.max(companion.modified);
    }

    fn include(&mut self, FileStatus { id, size, modified, changed }: FileStatus) {
        // The change time reveals a rewrite that put the old size and modification time back.
        let ([a, b], [c, d]) = (modified.map(i64::to_le_bytes), changed.map(i64::to_le_bytes));
        let status = [a, b, c, d, size.to_le_bytes(), id.to_le_bytes()];
        self.stamp = xxh3_64_with_seed(status.as_flattened(), self.stamp);
        self.size += size;
        self.modified = self.modified.max(modified[0]);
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
    /// Symbolic links and hard-linked files, which can change without a change in their folder.
    pub links: Vec<PathBuf>,
}

/// Fewer files than this are not worth handing to another core.
const FILES_PER_TASK: usize = 128;

impl Scan {
    /// The file itself, if it exists.
    pub(crate) fn file(path: PathBuf) -> Self {
        let mut scan = Self::default();
        let metadata = walkdir::metadata(&path);
        match &metadata {
            Ok(_) => scan.folders.extend(path.parent().map(Path::to_owned)),
            Err(_) => scan.missing.push(path.clone()),
        }
        if path.is_symlink() {
            scan.links.push(path.clone());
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
                    distant_companions: Vec::new(),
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
    pub(crate) fn walk(root: &Path, depth: usize, wanted: impl Fn(&Path) -> bool + Sync) -> Self {
        let mut scan = Self::folder(root, depth, &wanted);
        if scan.folders.is_empty() && scan.sources.is_empty() {
            scan.missing.push(root.to_owned());
        }
        scan
    }

    pub(crate) fn and(mut self, mut other: Self) -> Self {
        if other.sources.len() > self.sources.len() {
            std::mem::swap(&mut self.sources, &mut other.sources);
        }
        self.sources.extend(other.sources);
        self.unlisted.extend(other.unlisted);
        self.folders.extend(other.folders);
        self.missing.extend(other.missing);
        self.links.extend(other.links);
        self
    }

    /// Drops each `x.zst` that lies beside an `x`.
    pub(crate) fn prefer_uncompressed(&mut self) {
        let is_compressed = |source: &mut Source| path_to_bytes(&source.path).ends_with(b".zst");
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

    /// Files are stamped relative to their open folder, which spares the system a look-up of each path.
    fn folder(path: &Path, depth: usize, wanted: &(impl Fn(&Path) -> bool + Sync)) -> Self {
        let (mut scan, mut subfolders, mut files) = (Self::default(), Vec::new(), Vec::new());
        let listed = Dir::open(path).and_then(|folder| {
            let mut entries = folder.read_dir(ReadDirBuffer::new())?;
            while let Some(entry) = entries.next().transpose()? {
                let (child, kind) = (child_of(path, entry.file_name()), entry.file_type());
                if kind.is_symlink() {
                    scan.links.push(child.clone());
                }
                if kind.is_dir() || (kind.is_symlink() && child.is_dir()) {
                    if depth > 1 && !(kind.is_symlink() && leads_back(&child, path)) {
                        subfolders.push(child);
                    }
                } else if wanted(&child) {
                    files.push(child);
                }
            }
            Ok(entries)
        });
        let entries = match listed {
            Ok(entries) => entries,
            Err(cause) => {
                scan.add(path.to_owned(), Err(cause));
                return scan;
            }
        };
        scan.folders.push(path.to_owned());
        let folder = entries.dir();

        let stamp = |mut scan: Self, file: PathBuf| {
            let metadata = folder.metadata(file_name(&file));
            scan.add(file, metadata);
            scan
        };
        let here = files.into_par_iter().with_min_len(FILES_PER_TASK).fold(Self::default, stamp);
        let below =
            subfolders.into_par_iter().map(|folder| Self::folder(&folder, depth - 1, wanted));
        here.chain(below).reduce(Self::default, Self::and).and(scan)
    }

    fn add(&mut self, path: PathBuf, metadata: io::Result<Metadata>) {
        match metadata {
            Ok(metadata) if metadata.is_file() => {
                if has_hard_links(&metadata) {
                    self.links.push(path.clone());
                }
                self.sources.push(Source::new(path, &metadata));
            }
            Ok(_) => {}
            Err(cause) if leads_nowhere(&path, &cause) => {}
            Err(cause) => self.unlisted.push(Unlisted { path, cause }),
        }
    }
}

/// `Path::join`, in one allocation.
fn child_of(folder: &Path, name: &OsStr) -> PathBuf {
    let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.len());
    path.push(folder);
    path.push(name);
    path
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
