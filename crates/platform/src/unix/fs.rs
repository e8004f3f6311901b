use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::fs::FileStatus;

impl From<&walkdir::Metadata> for FileStatus {
    fn from(file: &walkdir::Metadata) -> Self {
        use walkdir::os::unix::MetadataExt;
        Self {
            id: file.ino(),
            size: file.len(),
            modified: [file.mtime(), file.mtime_nsec()],
            changed: [file.ctime(), file.ctime_nsec()],
        }
    }
}

/// Tells a file from another that has replaced it under the same name.
pub fn file_id(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.ino())
}

/// Reads without moving the file's cursor.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// A path in the form in which the archive stores it. It need not be UTF-8.
pub fn path_to_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// What follows the last separator. Scans call it for every file, and `Path::file_name` is slower.
pub fn file_name(path: &Path) -> &OsStr {
    let path = path_to_bytes(path);
    OsStr::from_bytes(&path[memchr::memrchr(b'/', path).map_or(0, |at| at + 1)..])
}

/// Whether the file has another name, through which it can be written unseen by this folder's watch.
pub fn has_hard_links(file: &walkdir::Metadata) -> bool {
    walkdir::os::unix::MetadataExt::nlink(file) > 1
}

pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// What to lock in order to say that the folder is in use.
pub fn folder_lock(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Replaces `to`, if it exists.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// It is no error if the file has gone already.
pub fn remove_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

pub fn remove_folder(path: &Path) -> io::Result<()> {
    fs::remove_dir_all(path)
}

/// On Unix, an open file can always be renamed or deleted.
pub fn let_open_databases_be_moved() {}

/// A private file in `folder` that has no name until [`name_file`] gives it one. The system removes it
/// if the process ends before that, however it ends. `None` where the system has no such files.
pub fn unnamed_file(folder: &Path) -> Option<File> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{Mode, OFlags};
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR).ok()?);
        descriptor_path(&file).exists().then_some(file)
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = folder;
        None
    }
}

/// Fails if `path` exists.
pub fn name_file(file: &File, path: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    Ok(linkat(CWD, descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
