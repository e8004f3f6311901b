//! File identity, change detection, and paths as bytes.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// What the system records of a file that shows whether it has changed.
#[derive(Clone, Copy)]
pub struct FileStatus {
    pub id: u64,
    pub size: u64,
    /// Seconds and nanoseconds since 1970.
    pub modified: [i64; 2],
    /// When its contents or attributes last changed. Unlike `modified`, no program can set it back.
    pub changed: [i64; 2],
}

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
pub fn file_id(file: &Metadata) -> u64 {
    file.ino()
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
    OsStr::from_bytes(path.rsplit(|&byte| byte == b'/').next().unwrap_or(path))
}

/// Whether a watch on this folder hears of every change. On a network file system it misses those
/// that other machines make.
#[cfg(target_os = "linux")]
pub fn reports_changes(folder: &Path) -> bool {
    // NFS, SMB, CIFS, SMB2, FUSE, Ceph, and 9P, which WSL uses for Windows drives.
    const REMOTE: [u32; 7] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x00c3_6400, 0x0102_1997];
    rustix::fs::statfs(folder).is_ok_and(|system| !REMOTE.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn reports_changes(_: &Path) -> bool {
    true
}
