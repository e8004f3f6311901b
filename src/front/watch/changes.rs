//! Knows what has changed in the stores since the last refresh began.

use std::path::PathBuf;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{mem, thread};

use deja_platform::watch::{self, Notifier};

use super::watches::{Effect, Watches};
use crate::refresh::{ChangedFiles, LookedAt};

pub struct Changes {
    notifier: Notifier,
    /// Events are only read under this lock, so each is either still queued or accounted for here.
    state: Mutex<State>,
    wake: SyncSender<()>,
}

#[derive(Default)]
struct State {
    watches: Watches,
    effect: Effect,
    files: ChangedFiles,
    mounts: Vec<u8>,
    /// That of the last refresh, if it left nothing unread.
    fingerprint: Option<u64>,
}

/// How well a refresh's files were watched while it ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coverage {
    Complete,
    /// Some are only watched from now on, and may have changed since the refresh saw them.
    Late,
    /// Some can change without an event.
    Partial,
}

impl Changes {
    /// `wake` is signalled when a refresh is due. `None` if the system has no file events to give.
    pub fn start(wake: SyncSender<()>) -> Option<Arc<Self>> {
        let changes = Arc::new(Self::new(wake)?);
        let listener = Arc::clone(&changes);
        // Should this fail, questions and the timer still find each change.
        thread::spawn(move || listener.notifier.listen(|| drop(listener.current_state())));
        Some(changes)
    }

    fn new(wake: SyncSender<()>) -> Option<Self> {
        Some(Self { notifier: Notifier::new().ok()?, state: Mutex::default(), wake })
    }

    /// Returns the files that have changed since the last call, or `None` if anything may have.
    pub fn begin_refresh(&self) -> Option<ChangedFiles> {
        let mut state = self.state();
        self.take_events(&mut state);
        let has_same_mounts = mem::replace(&mut state.mounts, watch::mounts()) == state.mounts;
        state.fingerprint = None;
        let (effect, files) = (mem::take(&mut state.effect), mem::take(&mut state.files));
        (effect < Effect::Anything && has_same_mounts).then_some(files)
    }

    /// Watches what the refresh looked at. A new folder below `project_roots` is a new project.
    pub fn follow(&self, looked_at: &LookedAt, project_roots: &[PathBuf]) -> Coverage {
        let LookedAt { paths, projects, is_partial } = looked_at;
        let parents =
            projects.iter().filter(|it| project_roots.iter().any(|root| it.starts_with(root)));
        let watches = Watches::add(&self.notifier, paths.iter().copied(), parents.copied());
        let has_gaps = watches.has_gaps() || *is_partial;
        match self.current_state().watches.replace(&self.notifier, watches) {
            true => Coverage::Late,
            false if has_gaps => Coverage::Partial,
            false => Coverage::Complete,
        }
    }

    /// Only for a refresh that read everything, with complete coverage.
    pub fn end_refresh(&self, fingerprint: u64) {
        self.state().fingerprint = Some(fingerprint);
    }

    /// The last refresh's fingerprint, if nothing has changed between its start and this call.
    pub fn fingerprint_if_unchanged(&self) -> Option<u64> {
        let mut state = self.current_state();
        if state.fingerprint.is_some() && state.mounts != watch::mounts() {
            state.effect = Effect::Anything;
            self.wake();
        }
        state.fingerprint.filter(|_| state.effect == Effect::Nothing)
    }

    /// With every queued event accounted for.
    fn current_state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        if self.take_events(&mut state) {
            self.wake();
        }
        state
    }

    /// Returns whether any of them mattered.
    fn take_events(&self, State { watches, effect, files, .. }: &mut State) -> bool {
        let mut greatest = Effect::Nothing;
        self.notifier.drain(|event| {
            // Once everything is to be looked at, the names of files would only pile up.
            if (*effect).max(greatest) < Effect::Anything {
                greatest = greatest.max(watches.weigh(&event, files));
            }
        });
        *effect = greatest.max(*effect);
        greatest > Effect::Nothing
    }

    fn wake(&self) {
        // A full channel means that a refresh is already due.
        let _ = self.wake.try_send(());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

/// No thread reads the events here, as if it had fallen behind.
#[cfg(target_os = "linux")]
#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io::Write;
    use std::sync::mpsc;

    use tempfile::TempDir;

    use super::*;

    /// A store at `agent/sessions`, and a `project` that has no store yet.
    fn watched_home() -> (TempDir, Changes) {
        let home = TempDir::new().unwrap();
        for folder in ["agent/sessions", "project"] {
            fs::create_dir_all(home.path().join(folder)).unwrap();
        }
        let paths = ["agent/sessions", "project/.agent/sessions"].map(|it| home.path().join(it));
        let looked_at =
            LookedAt { paths: paths.iter().map(PathBuf::as_path).collect(), ..LookedAt::default() };
        let changes = Changes::new(mpsc::sync_channel(1).0).unwrap();
        assert_eq!(changes.follow(&looked_at, &[]), Coverage::Late);
        changes.begin_refresh();
        assert_eq!(changes.follow(&looked_at, &[]), Coverage::Complete);
        changes.end_refresh(7);
        assert_eq!(changes.fingerprint_if_unchanged(), Some(7));
        (home, changes)
    }

    #[test]
    fn an_event_that_is_still_queued_counts() {
        let (home, changes) = watched_home();
        fs::write(home.path().join("agent/sessions/new"), "").unwrap();
        assert_eq!(changes.fingerprint_if_unchanged(), None);
    }

    #[test]
    fn changed_files_are_named_unless_a_folder_has_changed() {
        let (home, changes) = watched_home();
        let file = home.path().join("agent/sessions/new");
        fs::write(&file, "").unwrap();
        assert_eq!(Vec::from_iter(changes.begin_refresh().unwrap().replaced), [&*file]);

        File::options().append(true).open(&file).unwrap().write_all(b"more").unwrap();
        let changed = changes.begin_refresh().unwrap();
        assert_eq!((Vec::from_iter(changed.written), changed.replaced.len()), (vec![file], 0));

        fs::create_dir(home.path().join("agent/sessions/folder")).unwrap();
        assert!(changes.begin_refresh().is_none());
    }

    #[test]
    fn a_change_during_the_refresh_counts() {
        let (home, changes) = watched_home();
        changes.begin_refresh();
        fs::create_dir(home.path().join("project/.agent")).unwrap();
        drop(changes.current_state());
        changes.end_refresh(8);
        assert_eq!(changes.fingerprint_if_unchanged(), None);
    }

    #[test]
    fn a_builds_output_does_not_count() {
        let (home, changes) = watched_home();
        let mut logs =
            ["a", "b"].map(|it| File::create(home.path().join("project").join(it)).unwrap());
        (0..40_000).for_each(|line| logs[line % 2].write_all(b"ok\n").unwrap());
        assert_eq!(changes.fingerprint_if_unchanged(), Some(7));
    }

    #[test]
    fn a_queue_that_overflowed_counts() {
        let (home, changes) = watched_home();
        let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
        let names = ["project/a", "project/b"].map(|name| home.path().join(name));
        fs::write(&names[0], "").unwrap();
        // Each rename makes two events.
        for round in 0..=limit.trim().parse::<usize>().unwrap() / 2 {
            fs::rename(&names[round % 2], &names[1 - round % 2]).unwrap();
        }
        assert_eq!(changes.fingerprint_if_unchanged(), None);
    }
}
