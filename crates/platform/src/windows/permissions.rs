//! Keeps deja's files from other users. A file inherits its folder's access list, so all of this rests
//! on [`create_private_folder`].

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_BACKUP_SEMANTICS, FILE_WRITE_DATA};

use super::security;

/// Windows has no umask to set.
pub fn make_new_files_private() {}

pub fn with_users_umask<T>(start: impl FnOnce() -> T) -> T {
    start()
}

/// Creates the folder and those above it, for the user and the system alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    let path = std::path::absolute(path)?;
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
    create_private_folder(parent)?;
    let user = security::current_user()?;
    // The user owns it, it inherits nothing (P), and files and folders within inherit (OICI) full access.
    let private = format!("O:{user}D:P(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)");
    // Only a canonical path may be longer than 260 characters.
    let parent = parent.canonicalize().unwrap_or_else(|_| parent.to_owned());
    match security::create_folder(&parent.join(name), &private) {
        // Another process was quicker.
        Err(_) if path.is_dir() => Ok(()),
        created => created,
    }
}

/// Like `psql`, this trusts that the user's profile is private.
pub fn is_private(_: &Metadata) -> bool {
    true
}

/// Whether the user owns it. Only its owner can have opened it to others.
pub fn is_controlled_by_user(path: &Path) -> bool {
    security::owner(path).is_ok_and(|owner| security::current_user().is_ok_and(|it| it == owner))
}

/// For a folder, whether files can be made in it.
pub fn is_writable(path: &Path) -> bool {
    let mut options = File::options();
    options.access_mode(FILE_WRITE_DATA).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path).is_ok()
}

/// Differs between the users of a machine, and can be part of a file name.
pub fn user_id() -> String {
    let sid = security::current_user().unwrap_or_default();
    sid.rsplit('-').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_folder_is_the_users_own() {
        let shared = tempfile::tempdir().unwrap();
        let folder = shared.path().join("a/b");
        assert!(!is_controlled_by_user(&folder) && !is_writable(&folder));
        create_private_folder(&folder).unwrap();
        assert!(is_controlled_by_user(&folder) && is_writable(&folder));
        assert!(user_id().parse::<u32>().is_ok());
    }
}
