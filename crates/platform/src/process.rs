//! Other processes: whether one is alive, who holds a lock, and starting a program in deja's place.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::system::process as system;
pub use crate::system::process::{
    act_as_env_if_asked, env_command, is_batch_file, replace_with, spawn_detached,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    /// When it started, in a unit that differs between systems. This tells it from a later process
    /// with the same pid.
    pub start: Option<i64>,
}

/// What the system says of a pid that is in use.
pub(crate) struct Status {
    /// An ended process keeps its pid until its parent has seen that.
    pub has_ended: bool,
    pub start: i64,
}

impl Process {
    pub fn current() -> Self {
        Self::with_pid(std::process::id())
    }

    /// The process that has this pid now.
    pub fn with_pid(pid: u32) -> Self {
        let pid = pid.cast_signed();
        Self { pid, start: system::status(pid).map(|status| status.start) }
    }

    pub fn is_alive(self) -> bool {
        let is_this_one =
            |it: Status| !it.has_ended && self.start.is_none_or(|start| start == it.start);
        self.pid > 0 && system::exists(self.pid) && system::status(self.pid).is_none_or(is_this_one)
    }

    /// Its terminal, such as `/dev/pts/3`. Windows has no names for them.
    pub fn terminal(self) -> Option<String> {
        system::terminal(self.pid)
    }

    /// Ends it. Unless its start time proves that the pid is still its own, nothing is done.
    pub fn kill(self) -> io::Result<()> {
        let is_this_one = |it: Status| !it.has_ended && Some(it.start) == self.start;
        if system::status(self.pid).is_some_and(is_this_one) {
            system::kill(self.pid)?;
        }
        Ok(())
    }
}

/// A lock that another process holds on a file.
pub struct HeldLock {
    /// `None` if the system does not say.
    pub owner: Option<Process>,
}

/// Linux lists its locks. Elsewhere deja has to take a shared lock for a moment.
pub fn lock_on(file: &Path) -> Option<HeldLock> {
    system::listed_lock_on(file).unwrap_or_else(|_| {
        let file = File::open(file).ok()?;
        let is_locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        // Windows may take its time to release the lock of a file that is merely closed.
        let _ = file.unlock();
        is_locked.then_some(HeldLock { owner: None })
    })
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_reused_pid_is_another_process() {
        let current = Process::current();
        assert!(current.is_alive());
        let earlier = Process { start: Some(current.start.unwrap() - 1), ..current };
        assert!(!earlier.is_alive());
        // It would end this test.
        earlier.kill().unwrap();
    }

    #[test]
    fn a_killed_process_is_not_alive() {
        let reads_its_input = if cfg!(windows) { "cmd" } else { "cat" };
        let mut command = Command::new(reads_its_input);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let (process, _open_input) = (Process::with_pid(child.id()), child.stdin.take());
        assert!(process.is_alive());
        process.kill().unwrap();
        child.wait().unwrap();
        assert!(!process.is_alive());
    }

    #[test]
    fn a_lock_is_seen_while_it_is_held() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(lock_on(file.path()).is_none());
        file.as_file().try_lock().unwrap();
        assert!(lock_on(file.path()).is_some());
    }
}
