//! Watches everything that a refresh looked at, and tells which events matter.
//!
//! A watch follows a folder, not its path. So each step of a path is watched too: moving `~/.claude`
//! aside, or pointing a link elsewhere, changes what the path means without touching the watched folder.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use deja_platform::watch::{Event, Notifier, Scope, WatchId, reports_changes};
use foldhash::{HashMap, HashSet};

use crate::refresh::ChangedFiles;

/// With more changed files than this, looking at everything is as cheap as finding each.
const MOST_FILES: usize = 64;

/// What an event may have changed of all that a refresh looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    #[default]
    Nothing,
    /// Some files, which are known by name.
    Files,
    Anything,
}

#[derive(Default)]
pub struct Watches {
    interests: HashMap<WatchId, Interest>,
    /// Whether some change might cause no event.
    has_gaps: bool,
}

/// Which entries of one folder matter.
#[derive(Default)]
struct Interest {
    /// The paths by which a refresh looked at it. If there are any, every entry matters.
    paths: HashSet<PathBuf>,
    subfolders: bool,
    names: HashSet<OsString>,
}

impl Watches {
    /// Any change to one of `paths`, or directly in it, matters. In `parents` only subfolders do. None
    /// of them need exist.
    pub fn add<'a>(
        notifier: &Notifier,
        paths: impl Iterator<Item = &'a Path>,
        parents: impl Iterator<Item = &'a Path>,
    ) -> Self {
        let (resolved, added) = Default::default();
        let mut builder = Builder { notifier, watches: Self::default(), resolved, added };
        for path in paths {
            builder.follow(path, Scope::Contents, |it| _ = it.paths.insert(path.to_owned()));
        }
        parents.for_each(|path| builder.follow(path, Scope::Entries, |it| it.subfolders = true));
        builder.watches
    }

    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// Adds the files that an event is about to `changed`, unless more than files may have changed.
    pub fn weigh(&self, event: &Event, changed: &mut ChangedFiles) -> Effect {
        let (watch, name, files) = match *event {
            Event::Overflow => return Effect::Anything,
            Event::Itself(watch) if self.interests.contains_key(&watch) => return Effect::Anything,
            Event::Itself(_) => return Effect::Nothing,
            Event::Write { watch, name } => (watch, name, &mut changed.written),
            Event::Entry { folder, name, is_folder } => {
                let moves_paths = |it: &Interest| {
                    it.names.contains(name)
                        || (is_folder && (it.subfolders || !it.paths.is_empty()))
                };
                if self.interests.get(&folder).is_some_and(moves_paths) {
                    return Effect::Anything;
                }
                (folder, Some(name), &mut changed.replaced)
            }
        };
        let Some(Interest { paths, .. }) =
            self.interests.get(&watch).filter(|it| !it.paths.is_empty())
        else {
            return Effect::Nothing;
        };
        files
            .extend(paths.iter().map(|path| name.map_or_else(|| path.clone(), |it| path.join(it))));
        if files.len() > MOST_FILES { Effect::Anything } else { Effect::Files }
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
        // A write that came by a path that was not known yet was not noted under it.
        self.paths.is_superset(&other.paths)
            && self.names.is_superset(&other.names)
            && self.subfolders >= other.subfolders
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
        let is_plain = |real: &PathBuf| real.metadata().is_ok_and(|it| it.is_dir() || it.is_file());
        let Some(real) = self.resolve(path).filter(is_plain) else {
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
