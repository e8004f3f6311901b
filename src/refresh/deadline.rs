//! Looks into folders that may never answer, such as those on a dead network mount.
//!
//! A system call cannot be called off, so the looking is left to threads that nobody has to wait for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use deja_adapters::Environment;

/// Waiting is counted in these, so that a process that was suspended does not find its time used up.
const TICK: Duration = Duration::from_millis(20);
const MOST_THREADS: usize = 256;

/// Folders in which a thread is still stuck. They are not tried again until it returns, or a process
/// that keeps running would wait, and lose a thread, at every refresh.
static HUNG: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// How long to wait when no folder answers. The longer time lets a disk spin up.
pub(super) fn patience(environment: &Environment) -> Duration {
    Duration::from_secs(if environment.waits_for_servers { 10 } else { 1 })
}

/// Calls `look` for each folder, and returns the answers in order. It gives up on those that are left
/// when none has answered for the time of `patience`.
pub(super) fn look_into<Q: Send + Sync + 'static, A: Send + 'static>(
    folders: Vec<(PathBuf, Q)>,
    patience: Duration,
    look: impl Fn(&Path, &Q) -> A + Send + Sync + 'static,
) -> Vec<Option<A>> {
    let hung = lock(&HUNG).clone();
    let waiting =
        Vec::from_iter((0..folders.len()).rev().filter(|&it| !hung.contains(&folders[it].0)));
    let progress = Progress {
        answers: folders.iter().map(|_| None).collect(),
        unanswered: waiting.len(),
        waiting,
        begun: BTreeSet::new(),
        is_abandoned: false,
    };
    let task = Arc::new(Task { folders, look, progress: progress.into(), done: Condvar::new() });

    let (mut threads, mut waited) = (0, Duration::ZERO);
    let mut progress = lock(&task.progress);
    while progress.unanswered > 0 && waited < patience {
        if threads == 0 || !waited.is_zero() {
            // Twice as many at each tick, so that the folders behind a few stuck ones get their turn.
            for _ in 0..threads.max(1).min(progress.waiting.len()).min(MOST_THREADS - threads) {
                let task = Arc::clone(&task);
                threads += usize::from(thread::Builder::new().spawn(move || task.work()).is_ok());
            }
        }
        let before = progress.unanswered;
        progress = task.done.wait_timeout(progress, TICK).expect(NO_PANIC).0;
        waited = if progress.unanswered == before { waited + TICK } else { Duration::ZERO };
    }
    progress.is_abandoned = true;
    lock(&HUNG).extend(progress.begun.iter().map(|&it| task.folders[it].0.clone()));
    std::mem::take(&mut progress.answers)
}

struct Task<Q, A, F> {
    folders: Vec<(PathBuf, Q)>,
    look: F,
    progress: Mutex<Progress<A>>,
    done: Condvar,
}

struct Progress<A> {
    /// The indexes of the folders that no thread has taken, and of those that one is looking into.
    waiting: Vec<usize>,
    begun: BTreeSet<usize>,
    unanswered: usize,
    answers: Vec<Option<A>>,
    is_abandoned: bool,
}

impl<Q, A, F: Fn(&Path, &Q) -> A> Task<Q, A, F> {
    fn work(&self) {
        let mut progress = lock(&self.progress);
        while !progress.is_abandoned
            && let Some(index) = progress.waiting.pop()
        {
            progress.begun.insert(index);
            drop(progress);
            let (folder, question) = &self.folders[index];
            let answer = (self.look)(folder, question);

            progress = lock(&self.progress);
            if progress.is_abandoned {
                lock(&HUNG).remove(folder);
                return;
            }
            progress.begun.remove(&index);
            progress.answers[index] = Some(answer);
            progress.unanswered -= 1;
        }
        if progress.unanswered == 0 {
            drop(progress);
            self.done.notify_one();
        }
    }
}

const NO_PANIC: &str = "nothing panics under this lock";

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect(NO_PANIC)
}

#[cfg(test)]
pub(super) mod tests {
    use std::sync::{RwLock, mpsc};

    use super::*;

    /// Makes a folder count as hung, until the result is called.
    pub fn hang(folder: &Path) -> impl FnOnce() + use<> {
        let (release, released) = mpsc::channel::<()>();
        let (folder, released) = (folder.to_owned(), Arc::new(Mutex::new(released)));
        // On a busy machine, the thread may not have begun when the wait ends.
        while !lock(&HUNG).contains(&folder) {
            look_into(vec![(folder.clone(), released.clone())], TICK, |_, it| _ = lock(it).recv());
        }
        move || {
            drop(release);
            while lock(&HUNG).contains(&folder) {
                thread::sleep(TICK);
            }
        }
    }

    #[test]
    fn the_folders_behind_stuck_ones_are_still_looked_into() {
        static MOUNT: RwLock<()> = RwLock::new(());
        let _dead = MOUNT.write().unwrap();
        let folders = (0..12).map(|number| (format!("/stuck/{number}").into(), number)).collect();
        let answers = look_into(folders, Duration::from_secs(1), |_, &number| {
            let _answer = (number < 10).then(|| MOUNT.read());
            number
        });
        assert_eq!(answers, [vec![None; 10], vec![Some(10), Some(11)]].concat());
    }

    #[test]
    fn a_folder_is_not_tried_again_until_it_has_answered() {
        let folder = Path::new("/hung");
        let ask = || look_into(vec![(folder.to_owned(), ())], Duration::MAX, |_, ()| ());
        let release = hang(folder);
        assert_eq!(ask(), [None]);
        release();
        assert_eq!(ask(), [Some(())]);
    }
}
