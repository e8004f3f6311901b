//! Other processes: whether one is alive, who holds a lock, and starting a program in deja's place.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::{fs, io};

use rustix::process::{Pid, test_kill_process};

use crate::fs::file_id;
use crate::permissions::with_users_umask;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    /// When it started, in the system's ticks. This tells it from a later process with the same pid.
    /// Linux only.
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
}

struct Status {
    is_zombie: bool,
    start: i64,
}

fn status(pid: i32) -> Option<Status> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The fields follow the program's name, which may itself hold spaces and brackets.
    let mut fields = line.rsplit_once(") ")?.1.split(' ');
    Some(Status { is_zombie: fields.next()? == "Z", start: fields.nth(18)?.parse().ok()? })
}

/// A lock that another process holds on a file.
pub struct HeldLock {
    /// `None` if the system does not say.
    pub owner: Option<Process>,
}

/// Linux lists its locks, so there deja need not take one, which could make the owner wait.
pub fn lock_on(file: &Path) -> Option<HeldLock> {
    let Ok(locks) = fs::read_to_string("/proc/locks") else {
        let is_locked = fs::File::open(file).ok()?.try_lock_shared().is_err();
        return is_locked.then_some(HeldLock { owner: None });
    };
    let inode = format!(":{}", file_id(&fs::metadata(file).ok()?));
    locks.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, _, _, pid, file, ..] if file.ends_with(&inode) => {
            let pid = pid.parse().ok().filter(|&pid| pid > 0);
            Some(HeldLock { owner: pid.map(|pid| Process { pid, start: None }) })
        }
        _ => None,
    })
}

/// Replaces this process with the command, which sees `name` as its own. Returns only on failure.
pub fn replace_with(command: &mut Command, name: &str) -> io::Error {
    with_users_umask(|| command.arg0(name).exec())
}

/// Starts a program that a Ctrl-C in deja's terminal does not reach.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    with_users_umask(|| command.process_group(0).spawn())
}
