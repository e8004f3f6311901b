#[cfg(target_os = "linux")]
mod procfs;
#[cfg(any(test, not(target_os = "linux")))]
mod ps;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

#[cfg(target_os = "linux")]
pub(crate) use procfs::{listed_lock_on, status, terminal};
#[cfg(not(target_os = "linux"))]
pub(crate) use ps::{status, terminal};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::permissions::with_users_umask;

pub(crate) fn exists(pid: i32) -> bool {
    Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}

pub(crate) fn kill(pid: i32) -> io::Result<()> {
    Ok(kill_process(Pid::from_raw(pid).ok_or(Errno::SRCH)?, Signal::KILL)?)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn listed_lock_on(_: &Path) -> io::Result<Option<crate::process::HeldLock>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Replaces this process with the command, which sees `name` as its own. Returns only on failure.
pub fn replace_with(command: &mut Command, name: &str) -> io::Error {
    with_users_umask(|| command.arg0(name).exec())
}

/// Starts a program that a Ctrl-C in deja's terminal does not reach.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    with_users_umask(|| command.process_group(0).spawn())
}

/// Only Windows has programs whose arguments cannot hold a line break.
pub fn is_batch_file(_program: &Path) -> bool {
    false
}

/// The words to put before `NAME=value... program argument...` to run that as a command.
pub fn env_command(_deja: &str) -> Vec<String> {
    vec!["env".to_owned()]
}

/// Unix has its own `env`, so deja is never asked.
pub fn act_as_env_if_asked() -> io::Result<()> {
    Ok(())
}
