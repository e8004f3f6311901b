//! Keeps deja's files from other users. The umask does it, since SQLite and tantivy create files too.

use std::fs::{self, File};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use rustix::fs::Mode;
use rustix::process::umask;

static USERS_UMASK: OnceLock<Mode> = OnceLock::new();

/// From now on, new folders are 0700 and new files 0600.
pub fn begin() {
    USERS_UMASK.get_or_init(|| umask(Mode::RWXG | Mode::RWXO));
}

/// Runs `start` under the user's own umask, which the program that it starts will inherit.
pub fn with_users_umask<T>(start: impl FnOnce() -> T) -> T {
    let Some(&users) = USERS_UMASK.get() else { return start() };
    let ours = umask(users);
    let result = start();
    umask(ours);
    result
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Opens a file that is there only to be locked.
pub fn open_lock(path: &Path) -> Result<File> {
    let opened = File::options().append(true).create(true).open(path);
    opened.with_context(|| format!("cannot write to {}", path.display()))
}
