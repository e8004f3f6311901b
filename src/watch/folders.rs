//! Keeps the system watching the folders that a refresh looks into.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::refresh::{LookedAt, Voucher};

pub struct Folders {
    /// `None` if the system has no watcher left to give.
    watcher: Option<RecommendedWatcher>,
    shared: Arc<Mutex<Shared>>,
    hears_all: bool,
}

#[derive(Default)]
struct Shared {
    watched: HashSet<PathBuf>,
    /// Folders such as the home folder, which are watched only for a missing root to appear.
    above_roots: HashSet<PathBuf>,
    missing_roots: Vec<PathBuf>,
}

impl Shared {
    fn hear(&mut self, event: &Event) -> bool {
        if event.kind.is_remove()
            || matches!(event.kind, notify::EventKind::Modify(notify::event::ModifyKind::Name(_)))
        {
            // The watch goes with the folder, and one made in its place needs its own.
            for path in
                event.paths.iter().filter(|path| self.watched.contains(*path)).collect::<Vec<_>>()
            {
                self.watched.retain(|folder| !folder.starts_with(path));
            }
        }
        let matters = |path: &PathBuf| {
            !path.parent().is_some_and(|folder| self.above_roots.contains(folder))
                || self.missing_roots.iter().any(|root| root.starts_with(path))
        };
        event.need_rescan() || event.paths.iter().any(matters)
    }
}

impl Folders {
    /// `wake` is signalled whenever something may have changed.
    pub fn new(wake: SyncSender<()>, voucher: Voucher) -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let listener = Arc::clone(&shared);
        let on_event = move |event: notify::Result<Event>| {
            let matters =
                event.map_or(true, |event| listener.lock().is_ok_and(|mut it| it.hear(&event)));
            if matters {
                voucher.hear_event();
                // A full channel means that a refresh is already due.
                let _ = wake.try_send(());
            }
        };
        // The default also reports opening, so our own reading would wake us.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        Self { watcher: RecommendedWatcher::new(on_event, config).ok(), shared, hears_all: false }
    }

    /// Whether every change will come as an event.
    pub fn hears_all(&self) -> bool {
        self.hears_all
    }

    /// Returns whether any folder is newly watched.
    pub fn follow(&mut self, looked_at: &LookedAt) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        let folders: HashSet<&Path> = looked_at.folders.iter().map(PathBuf::as_path).collect();
        let nearest =
            |root: &'_ PathBuf| root.ancestors().skip(1).find(|it| it.is_dir()).map(Path::to_owned);
        let mut above_roots: HashSet<PathBuf> =
            looked_at.missing.iter().filter_map(nearest).collect();
        above_roots.retain(|folder| !folders.contains(folder.as_path()));

        // The lock is not held while watching, which waits for the thread that delivers events.
        let unwatched: Vec<PathBuf> = {
            let Ok(mut shared) = self.shared.lock() else { return false };
            let wanted = folders.iter().copied().chain(above_roots.iter().map(PathBuf::as_path));
            let unwatched =
                wanted.filter(|it| !shared.watched.contains(*it)).map(Path::to_owned).collect();
            (shared.above_roots, shared.missing_roots) = (above_roots, looked_at.missing.clone());
            unwatched
        };
        self.hears_all = !looked_at.has_servers;
        let mut added = Vec::new();
        for folder in unwatched {
            if sends_events(&folder) && watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok()
            {
                added.push(folder);
            } else {
                self.hears_all = false;
            }
        }
        let is_new = !added.is_empty();
        self.shared.lock().map(|mut shared| shared.watched.extend(added)).is_ok() && is_new
    }
}

/// Changes that another machine makes on a network file system come with no event.
#[cfg(target_os = "linux")]
fn sends_events(folder: &Path) -> bool {
    // NFS, SMB, CIFS, SMB2, FUSE, Ceph, and 9P, which WSL uses for Windows drives.
    const SILENT: [u32; 7] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x00c3_6400, 0x0102_1997];
    rustix::fs::statfs(folder).is_ok_and(|system| !SILENT.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn sends_events(_: &Path) -> bool {
    true
}
