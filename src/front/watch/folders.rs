//! Keeps the system watching the folders that a refresh looks into.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};

use notify::event::ModifyKind;
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::refresh::{LookedAt, WatcherStatus};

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
    /// Returns whether a refresh is due.
    fn hear(&mut self, event: &Event) -> bool {
        if matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))) {
            // The watch goes with the folder, and one made in its place needs its own.
            for path in &event.paths {
                if self.watched.contains(path) {
                    self.watched.retain(|folder| !folder.starts_with(path));
                }
            }
        }
        let matters = |path: &PathBuf| {
            !path.parent().is_some_and(|folder| self.above_roots.contains(folder))
                || self.missing_roots.iter().any(|root| root.starts_with(path))
        };
        event.need_rescan() || event.paths.iter().any(matters)
    }

    /// Takes note of what a refresh looked at. Returns the folders that still need a watch.
    fn want(&mut self, looked_at: &LookedAt, above_roots: HashSet<PathBuf>) -> HashSet<PathBuf> {
        self.above_roots = above_roots;
        self.missing_roots.clone_from(&looked_at.missing);
        let wanted = looked_at.folders.iter().chain(&self.above_roots);
        wanted.filter(|folder| !self.watched.contains(*folder)).cloned().collect()
    }
}

impl Folders {
    /// `wake` is signalled whenever something may have changed.
    pub fn new(wake: SyncSender<()>, status: WatcherStatus) -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let listener = Arc::clone(&shared);
        let on_event = move |event: notify::Result<Event>| {
            let matters =
                event.map_or(true, |event| listener.lock().is_ok_and(|mut it| it.hear(&event)));
            if matters {
                status.hear_event();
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
        let above_roots = above_missing_roots(looked_at);
        // The lock is not held while watching, which waits for the thread that delivers events.
        let Ok(unwatched) = self.shared.lock().map(|mut it| it.want(looked_at, above_roots)) else {
            return false;
        };
        self.hears_all = !looked_at.has_servers;
        let mut added = Vec::new();
        for folder in unwatched {
            if deja_platform::fs::reports_changes(&folder)
                && watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok()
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

/// The nearest folder above each missing root, unless it is watched for its own sake.
fn above_missing_roots(looked_at: &LookedAt) -> HashSet<PathBuf> {
    let folders: HashSet<&Path> = looked_at.folders.iter().map(PathBuf::as_path).collect();
    let nearest =
        looked_at.missing.iter().filter_map(|root| root.ancestors().skip(1).find(|it| it.is_dir()));
    nearest.filter(|folder| !folders.contains(folder)).map(Path::to_owned).collect()
}
