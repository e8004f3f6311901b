//! Keeps deja's files from other users.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::sync::OnceLock;

use rustix::fs::{Access, Mode, access};
use rustix::process::{geteuid, umask};

const OWNER_ONLY: u32 = 0o700;

static USERS_UMASK: OnceLock<Mode> = OnceLock::new();

/// From now on, only the user can open what this process creates. It sets the umask, because SQLite
/// creates files too.
pub fn make_new_files_private() {
    USERS_UMASK.get_or_init(|| umask(Mode::RWXG | Mode::RWXO));
}

/// Runs `start` under the user's own umask. An agent that inherited deja's would write project files
/// that nobody else can read.
pub fn with_users_umask<T>(start: impl FnOnce() -> T) -> T {
    let Some(&users) = USERS_UMASK.get() else { return start() };
    let ours = umask(users);
    let result = start();
    umask(ours);
    result
}

/// Creates the folder and those above it, for the user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path)
}

/// Whether other users have no access at all.
pub fn is_private(file: &Metadata) -> bool {
    file.mode() & 0o077 == 0
}

/// Whether the user owns it and nobody else can write to it.
pub fn is_controlled_by_user(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.uid() == geteuid().as_raw() && it.mode() & 0o022 == 0)
}

pub fn is_writable(path: &Path) -> bool {
    access(path, Access::WRITE_OK).is_ok()
}

/// Differs between the users of a machine, and can be part of a file name.
pub fn user_id() -> String {
    geteuid().as_raw().to_string()
}
