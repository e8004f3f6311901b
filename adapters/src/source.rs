//! A file of a store, with a stamp that shows whether it has changed.

use std::io;
use std::path::{Path, PathBuf};

use deja_platform::fs::{FileStatus, has_hard_links, path_to_bytes};
use jiff::Timestamp;
use walkdir::Metadata;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A file that an adapter reads in one go.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    /// Differs whenever the file or a companion may have changed.
    pub stamp: u64,
    pub size: u64,
    /// Seconds since 1970.
    pub modified: i64,
    /// If so, it can change without a change in its folder.
    pub has_hard_links: bool,
    /// Boxed, since most sources have none and a scan holds tens of thousands.
    companions: Option<Box<Companions>>,
}

/// The share of a source's side files in its stamp and size.
#[derive(Clone, Debug)]
struct Companions {
    stamp: u64,
    size: u64,
    modified: i64,
    distant: Vec<PathBuf>,
}

impl Source {
    pub(crate) fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let status = FileStatus::from(metadata);
        Self {
            stamp: hash(status, xxh3_64(path_to_bytes(&path))),
            size: status.size,
            modified: status.modified[0],
            has_hard_links: has_hard_links(metadata),
            companions: None,
            path,
        }
    }

    pub(crate) fn on_server(address: PathBuf, stamp: u64) -> Self {
        let modified = Timestamp::now().as_second();
        Self { path: address, stamp, size: 0, modified, has_hard_links: false, companions: None }
    }

    /// The side files that lie in other folders, whether or not they exist.
    pub fn distant_companions(&self) -> &[PathBuf] {
        self.companions.as_ref().map_or(&[], |companions| &companions.distant)
    }

    /// Looks at the file again, but not at its companions. Returns whether it is still there.
    pub fn restamp(&mut self) -> bool {
        let Some(metadata) = walkdir::metadata(&self.path).ok().filter(Metadata::is_file) else {
            return false;
        };
        let companions = self.companions.take();
        *self = Self::new(std::mem::take(&mut self.path), &metadata);
        if let Some(companions) = &companions {
            self.stamp = self.stamp.wrapping_add(companions.stamp);
            self.size += companions.size;
            self.modified = self.modified.max(companions.modified);
        }
        self.companions = companions;
        true
    }

    /// Counts a side file that is read along with this source, if it exists.
    pub(crate) fn add_companion(&mut self, path: &Path) {
        if let Ok(metadata) = self.look_at_companion(path) {
            self.include_file(FileStatus::from(&metadata));
        }
    }

    /// Counts a SQLite log, if it exists, but not its change time: a reader that runs as root
    /// moves that, because SQLite then sets the log's owner.
    pub(crate) fn add_log(&mut self, path: &Path) {
        if let Ok(log) = self.look_at_companion(path) {
            self.include_file(FileStatus { changed: [0, 0], ..FileStatus::from(&log) });
        }
    }

    fn look_at_companion(&mut self, path: &Path) -> io::Result<Metadata> {
        if path.parent() != self.path.parent() {
            self.companions().distant.push(path.to_owned());
        }
        walkdir::metadata(path)
    }

    /// Counts a side file that the same walk found, without another look at the disk.
    pub(crate) fn absorb(&mut self, companion: &Self) {
        self.include(companion.stamp, companion.size, companion.modified);
    }

    fn include_file(&mut self, status: FileStatus) {
        // The seed tells a side file of this source from the same file beside another.
        let stamp = hash(status, !xxh3_64(path_to_bytes(&self.path)));
        self.include(stamp, status.size, status.modified[0]);
    }

    /// Stamps are added up, so that [`restamp`](Self::restamp) can replace the file's own.
    fn include(&mut self, stamp: u64, size: u64, modified: i64) {
        let companions = self.companions();
        let before = companions.stamp;
        companions.stamp = xxh3_64_with_seed(&stamp.to_le_bytes(), before);
        companions.size += size;
        companions.modified = companions.modified.max(modified);
        let growth = companions.stamp.wrapping_sub(before);
        self.stamp = self.stamp.wrapping_add(growth);
        self.size += size;
        self.modified = self.modified.max(modified);
    }

    fn companions(&mut self) -> &mut Companions {
        let none = || Companions { stamp: 0, size: 0, modified: i64::MIN, distant: Vec::new() };
        self.companions.get_or_insert_with(|| Box::new(none()))
    }
}

fn hash(FileStatus { id, size, modified, changed }: FileStatus, seed: u64) -> u64 {
    // The change time reveals a rewrite that put the old size and modification time back.
    let ([a, b], [c, d]) = (modified.map(i64::to_le_bytes), changed.map(i64::to_le_bytes));
    xxh3_64_with_seed([a, b, c, d, size.to_le_bytes(), id.to_le_bytes()].as_flattened(), seed)
}
