//! Watches everything that a refresh looked at, and tells which events matter.
//!
//! A watch follows a folder, not its path. So each step of a path is watched too: moving `~/.claude`
//! aside, or pointing a link elsewhere, changes what the path means without touching the watched folder.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use deja_platform::watch::{Event, Notifier, Scope, WatchId, reports_changes};

#[derive(Default)]
pub struct Watches {
    interests: HashMap<WatchId, Interest>,
    /// Whether some change might cause no event.
    has_gaps: bool,
}

/// Which entries of one folder matter.
#[derive(Default)]
struct Interest {
    all: bool,
    subfolders: bool,
    names: HashSet<OsString>,
}

impl Watches {
    /// Any change to one of `paths`, or directly in it, matters. In `parents` only subfolders do. None
    /// of them need exist.
    pub fn add<'a>(
        notifier: &Notifier,
        paths: impl Iterator<Item = &'a PathBuf>,
        parents: impl Iterator<Item = &'a PathBuf>,
    ) -> Self {
        let (resolved, added) = Default::default();
        let mut builder = Builder { notifier, watches: Self::default(), resolved, added };
        paths.for_each(|path| builder.follow(path, Scope::Contents, |it| it.all = true));
        parents.for_each(|path| builder.follow(path, Scope::Entries, |it| it.subfolders = true));
        builder.watches
    }

    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    pub fn matters(&self, event: &Event) -> bool {
        match *event {
            Event::Overflow => true,
            Event::Itself(watch) => self.interests.contains_key(&watch),
            Event::Entry { folder, name, is_folder } => {
                self.interests.get(&folder).is_some_and(|it| {
                    it.all || (it.subfolders && is_folder) || it.names.contains(name)
                })
            }
        }
    }

    /// Ends the watches that are no longer wanted. Returns whether anything matters that did not before.
    pub fn replace(&mut self, notifier: &Notifier, new: Self) -> bool {
        let old = std::mem::replace(self, new).interests;
        old.keys()
            .filter(|it| !self.interests.contains_key(it))
            .for_each(|it| notifier.remove(*it));
        !self.interests.iter().all(|(watch, new)| old.get(watch).is_some_and(|old| old.covers(new)))
    }
}

impl Interest {
    fn covers(&self, other: &Self) -> bool {
        let has_entries =
            self.subfolders >= other.subfolders && self.names.is_superset(&other.names);
        self.all || (!other.all && has_entries)
    }
}

struct Builder<'a> {
    notifier: &'a Notifier,
    watches: Watches,
    resolved: HashMap<PathBuf, Option<PathBuf>>,
    added: HashMap<(PathBuf, Scope), Result<WatchId, ErrorKind>>,
}

impl Builder<'_> {
    fn follow(&mut self, path: &Path, scope: Scope, widen: impl FnOnce(&mut Interest)) {
        // A link to a device, such as `/dev/null`, would report other programs' writes.
        let Some(real) = self.resolve(path).filter(|it| it.is_dir() || it.is_file()) else {
            return;
        };
        match self.watch(&real, scope) {
            Ok(interest) => widen(interest),
            // deja cannot read it either, and the folder above reports a change of permissions.
            Err(ErrorKind::PermissionDenied) => {}
            Err(_) => self.watches.has_gaps = true,
        }
    }

    /// Like `canonicalize`, and watches every entry on the way, up to the first that is missing.
    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        if let Some(known) = self.resolved.get(path) {
            return known.clone();
        }
        // This ends a loop of links.
        self.resolved.insert(path.to_owned(), None);
        let Some(parent) = path.parent() else { return self.remember(path, path.to_owned()) };
        let folder = self.resolve(parent)?;
        let Some(Component::Normal(name)) = path.components().next_back() else {
            return self.remember(path, folder.parent().unwrap_or(&folder).to_owned());
        };
        // First the watch and then the look, so that no change falls between them.
        let watched = self.watch(&folder, Scope::Entries).map(|it| it.names.insert(name.into()));
        let entry = folder.join(name);
        let target = entry.read_link().map_err(|error| error.kind());
        match (watched, &target) {
            (Ok(_), _) => {}
            // In a folder that cannot be listed, as `/home` may be, an entry's own watch has to do.
            (Err(ErrorKind::PermissionDenied), Err(cause)) if *cause != ErrorKind::NotFound => {}
            (Err(_), _) => self.watches.has_gaps = true,
        }
        let real = match target {
            Ok(target) => self.resolve(&folder.join(target))?,
            // It exists, and is no link.
            Err(ErrorKind::InvalidInput) => entry,
            Err(_) => return None,
        };
        self.remember(path, real)
    }

    fn remember(&mut self, path: &Path, real: PathBuf) -> Option<PathBuf> {
        self.resolved.insert(path.to_owned(), Some(real.clone()));
        Some(real)
    }

    fn watch(&mut self, real: &Path, scope: Scope) -> Result<&mut Interest, ErrorKind> {
        let watch = self.added.entry((real.to_owned(), scope)).or_insert_with(|| {
            let watch = self.notifier.add(real, scope).map_err(|error| error.kind())?;
            self.watches.has_gaps |= !reports_changes(real);
            Ok(watch)
        });
        Ok(self.watches.interests.entry((*watch)?).or_default())
    }
}
