//! Finds the files of a store and stamps them, so that only changed ones are read.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use deja_platform::fs::{file_name, path_to_bytes};
use rayon::prelude::*;
use walkdir::Metadata;
use walkdir::cursor::{Dir, ReadDirBuffer};

use crate::{Source, with_native_separators};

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
    /// Symbolic links, whose targets can change without a change in their folder.
    pub links: Vec<PathBuf>,
}

/// Fewer files than this are not worth handing to another core.
const FILES_PER_TASK: usize = 128;

impl Scan {
    /// The file itself, if it exists.
    pub(crate) fn file(path: PathBuf) -> Self {
        let path = with_native_separators(path);
        let mut scan = Self::default();
        let mut metadata = walkdir::symlink_metadata(&path);
        if metadata.as_ref().is_ok_and(|it| it.file_type().is_symlink()) {
            scan.links.push(path.clone());
            metadata = walkdir::metadata(&path);
        }
        match &metadata {
            Ok(_) => scan.folders.extend(path.parent().map(Path::to_owned)),
            Err(_) => scan.missing.push(path.clone()),
        }
        scan.add(path, metadata);
        scan
    }

    /// A server, by its stamp.
    pub fn server(path: PathBuf, stamp: io::Result<u64>) -> Self {
        match stamp {
            Ok(stamp) => Self { sources: vec![Source::on_server(path, stamp)], ..Self::default() },
            Err(cause) => Self::failed(path, cause),
        }
    }

    pub fn failed(path: PathBuf, cause: io::Error) -> Self {
        Self { unlisted: vec![Unlisted { path, cause }], ..Self::default() }
    }

    /// The `wanted` files at most `depth` levels below `root`, which need not exist. Links are
    /// followed; a loop, a pipe or a file that vanishes meanwhile is passed over.
    pub(crate) fn walk(root: &Path, depth: usize, wanted: impl Fn(&Path) -> bool + Sync) -> Self {
        let walk = Walk { wanted, parts: Mutex::default() };
        walk.folder(with_native_separators(root.to_owned()), depth);
        let mut scan = walk.finish();
        if scan.folders.is_empty() && scan.sources.is_empty() {
            scan.missing.push(root.to_owned());
        }
        scan
    }

    pub(crate) fn and(mut self, mut other: Self) -> Self {
        if other.sources.capacity() > self.sources.capacity() {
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

    fn add(&mut self, path: PathBuf, metadata: io::Result<Metadata>) {
        match metadata {
            Ok(metadata) if metadata.is_file() => self.sources.push(Source::new(path, &metadata)),
            Ok(_) => {}
            Err(cause) if leads_nowhere(&path, &cause) => {}
            Err(cause) => self.unlisted.push(Unlisted { path, cause }),
        }
    }
}

/// A walk on all cores. Its parts are joined once, at the end: each copy of a long list touches fresh
/// memory, which costs about as much as asking the system for the files' times.
struct Walk<F> {
    wanted: F,
    parts: Mutex<Vec<Scan>>,
}

impl<F: Fn(&Path) -> bool + Sync> Walk<F> {
    fn folder(&self, path: PathBuf, depth: usize) {
        let mut scan = Scan::default();
        let listed = self.list(&path, depth, &mut scan);
        let subfolders = match listed {
            Ok(subfolders) => {
                scan.folders = vec![path];
                subfolders
            }
            Err(cause) => {
                scan.add(path, Err(cause));
                Vec::new()
            }
        };
        self.keep(scan);
        subfolders.into_par_iter().for_each(|folder| self.folder(folder, depth - 1));
    }

    /// Stamps the folder's files, and returns the subfolders to enter.
    fn list(&self, path: &Path, depth: usize, scan: &mut Scan) -> io::Result<Vec<PathBuf>> {
        let (mut subfolders, mut files) = (Vec::new(), Vec::new());
        let mut entries = Dir::open(path)?.read_dir(ReadDirBuffer::new())?;
        while let Some(entry) = entries.next().transpose()? {
            let (child, kind) = (child_of(path, entry.file_name()), entry.file_type());
            if kind.is_symlink() {
                scan.links.push(child.clone());
            }
            if kind.is_dir() || (kind.is_symlink() && child.is_dir()) {
                if depth > 1 && !(kind.is_symlink() && leads_back(&child, path)) {
                    subfolders.push(child);
                }
            } else if (self.wanted)(&child) {
                files.push(child);
            }
        }
        let folder = entries.dir();
        if files.len() < 2 * FILES_PER_TASK {
            stamp(folder, &mut files, scan);
        } else {
            files.par_chunks_mut(FILES_PER_TASK).for_each(|files| {
                let mut part = Scan::default();
                stamp(folder, files, &mut part);
                self.keep(part);
            });
        }
        Ok(subfolders)
    }

    fn keep(&self, part: Scan) {
        self.parts.lock().expect("nothing panics under this lock").push(part);
    }

    fn finish(self) -> Scan {
        let parts = self.parts.into_inner().expect("nothing panics under this lock");
        let count: usize = parts.iter().map(|part| part.sources.len()).sum();
        // With room for a smaller scan to be added. Memory that is never touched costs nothing.
        let sources = Vec::with_capacity(2 * count);
        parts.into_iter().fold(Scan { sources, ..Scan::default() }, Scan::and)
    }
}

/// Files are stamped relative to their open folder, which spares the system a look-up of each path.
fn stamp(folder: &Dir, files: &mut [PathBuf], scan: &mut Scan) {
    scan.sources.reserve_exact(files.len());
    for file in files {
        let metadata = folder.metadata(file_name(file));
        scan.add(std::mem::take(file), metadata);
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
