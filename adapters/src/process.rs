//! Whether a session is open in a running program. Age proves nothing, so only a process counts.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{Pid, test_kill_process};

/// A running program that has a session open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub session: String,
    /// `None` if only its lock is known.
    pub process: Option<Process>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    /// When it started, in the system's ticks: a pid that is used again has another. Linux only.
    pub start: Option<i64>,
}

impl Process {
    pub fn current() -> Self {
        let pid = rustix::process::getpid().as_raw_nonzero().get();
        Self { pid, start: status(pid).map(|status| status.start) }
    }

    pub fn is_alive(self) -> bool {
        let exists = self.pid > 0
            && Pid::from_raw(self.pid)
                .is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH));
        let is_this_one =
            |it: Status| !it.is_zombie && self.start.is_none_or(|start| start == it.start);
        exists && status(self.pid).is_none_or(is_this_one)
    }

    /// Its terminal, such as `/dev/pts/3`.
    pub fn terminal(self) -> Option<String> {
        let input = fs::read_link(format!("/proc/{}/fd/0", self.pid)).ok()?.to_str()?.to_owned();
        (input.starts_with("/dev/pts/") || input.starts_with("/dev/tty")).then_some(input)
    }

    pub(crate) fn holding(self, session: &str) -> Option<Holder> {
        self.is_alive().then(|| Holder { session: session.to_owned(), process: Some(self) })
    }
}

struct Status {
    /// It has ended, and only waits to be collected.
    is_zombie: bool,
    start: i64,
}

fn status(pid: i32) -> Option<Status> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // After its name, which may hold anything.
    let mut fields = line.rsplit_once(") ")?.1.split(' ');
    Some(Status { is_zombie: fields.next()? == "Z", start: fields.nth(18)?.parse().ok()? })
}

/// Whoever has locked this file. Linux lists its locks, so none need be taken to find out.
pub(crate) fn locker(file: &Path, session: &str) -> Option<Holder> {
    let holder = |process| Holder { session: session.to_owned(), process };
    let Ok(locks) = fs::read_to_string("/proc/locks") else {
        return fs::File::open(file).ok()?.try_lock_shared().is_err().then(|| holder(None));
    };
    let inode = format!(":{}", fs::metadata(file).ok()?.ino());
    locks.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, _, _, pid, file, ..] if file.ends_with(&inode) => Some(holder(
            pid.parse().ok().filter(|&pid| pid > 0).map(|pid| Process { pid, start: None }),
        )),
        _ => None,
    })
}
