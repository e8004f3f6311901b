//! The standard library opens every file so that others can still write, rename and delete it. So
//! reading an agent's file needs nothing special, except through SQLite.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use walkdir::os::windows::MetadataExt;
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_DELETE_PENDING, ERROR_SHARING_VIOLATION, NTSTATUS,
    STATUS_DELETE_PENDING,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle,
};

use super::check;
pub use super::sqlite::let_open_databases_be_moved;
use crate::fs::FileStatus;

/// The metadata must be of the file itself. A folder's listing lags while a writer has the file open.
impl From<&walkdir::Metadata> for FileStatus {
    fn from(file: &walkdir::Metadata) -> Self {
        Self {
            id: file.file_index().unwrap_or_default(),
            size: file.len(),
            modified: unix_time(file.last_write_time()),
            changed: file.change_time().map_or([0, 0], unix_time),
        }
    }
}

/// Windows counts in steps of 100 ns since 1601.
fn unix_time(steps: u64) -> [i64; 2] {
    const PER_SECOND: u64 = 10_000_000;
    const SECONDS_BEFORE_1970: i64 = 11_644_473_600;
    [(steps / PER_SECOND) as i64 - SECONDS_BEFORE_1970, (steps % PER_SECOND) as i64 * 100]
}

/// Tells a file from another that has replaced it under the same name.
pub fn file_id(file: &File) -> io::Result<u64> {
    let mut information = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: The handle is open for as long as `file` is borrowed.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut information) })?;
    Ok(u64::from(information.nFileIndexHigh) << 32 | u64::from(information.nFileIndexLow))
}

/// Windows moves the cursor, so this puts it back. Threads that share a file must not use its cursor.
pub fn read_exact_at(mut file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    let cursor = file.stream_position()?;
    let mut read = || {
        while !buffer.is_empty() {
            let count = file.seek_read(buffer, offset)?;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            buffer = &mut std::mem::take(&mut buffer)[count..];
            offset += count as u64;
        }
        Ok(())
    };
    let result = read();
    file.seek(SeekFrom::Start(cursor)).and(result)
}

/// A path in the form in which the archive stores it: UTF-8, which here may hold lone surrogates.
pub fn path_to_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Other invalid bytes, as in an archive that was copied from Linux, become U+FFFD.
pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    let (mut path, mut rest) = (OsString::new(), &bytes[..]);
    let is_surrogate = |bytes: &[u8]| matches!(bytes, [0xed, 0xa0..=0xbf, 0x80..=0xbf]);
    while let Some(at) = rest.windows(3).position(is_surrogate) {
        let [high, low] = [rest[at + 1], rest[at + 2]].map(|byte| u16::from(byte & 0x3f));
        path.push(&*String::from_utf8_lossy(&rest[..at]));
        path.push(OsString::from_wide(&[0xd000 | high << 6 | low]));
        rest = &rest[at + 3..];
    }
    path.push(&*String::from_utf8_lossy(rest));
    path.into()
}

/// What follows the last separator.
pub fn file_name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

/// Without the `\\?\` that [`Path::canonicalize`] puts first, which many programs do not understand.
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

pub fn has_hard_links(file: &walkdir::Metadata) -> bool {
    file.number_of_links().is_some_and(|count| count > 1)
}

/// The file whose lock stands for the folder's, since Windows cannot lock a folder.
pub fn folder_lock(folder: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(folder.join("lock"))
}

/// Replaces `to`, if it exists.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    retry_while_in_use(|| fs::rename(from, to))
}

/// It is no error if the file has gone already. On some file systems, such as FAT, the name of a file
/// that is still open stays until it is closed.
pub fn remove_file(path: &Path) -> io::Result<()> {
    retry_while_in_use(|| match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound || last_call_met_removed_file() => {
            Ok(())
        }
        removed => removed,
    })
}

/// The error code is the same as for a file that the user may not remove.
fn last_call_met_removed_file() -> bool {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        fn RtlGetLastNtStatus() -> NTSTATUS;
    }
    // SAFETY: It takes nothing, and only reads a value of this thread's.
    unsafe { RtlGetLastNtStatus() == STATUS_DELETE_PENDING }
}

/// For a folder of files. It stays behind, empty, if [such a name](remove_file) keeps it there.
pub fn remove_folder(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
            fs::read_dir(path)?.try_for_each(|entry| remove_file(&entry?.path()))
        }
        removed => removed,
    }
}

/// A virus scanner may hold a file for a moment. On other file systems than NTFS, so may another deja.
fn retry_while_in_use(change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    const IN_USE: [u32; 3] = [ERROR_ACCESS_DENIED, ERROR_DELETE_PENDING, ERROR_SHARING_VIOLATION];
    let is_in_use = |code: i32| IN_USE.contains(&code.cast_unsigned());
    // About two seconds in all.
    for doublings in 0..=10 {
        match change() {
            Err(error) if error.raw_os_error().is_some_and(is_in_use) => {
                thread::sleep(Duration::from_millis(1 << doublings));
            }
            result => return result,
        }
    }
    change()
}

/// Windows has no files without a name.
pub fn unnamed_file(_folder: &Path) -> Option<File> {
    None
}

pub fn name_file(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use std::os::windows::fs::OpenOptionsExt;

    use super::*;

    #[test]
    fn a_name_that_is_not_unicode_survives_the_archive() {
        let path =
            PathBuf::from(OsString::from_wide(&[0xe9, 0xd83d, 0x5c, 0xd83d, 0xde00, 0xdc01]));
        assert_eq!(path_from_bytes(path_to_bytes(&path).to_vec()), path);
        assert_eq!(path_from_bytes(b"a\xff".to_vec()), Path::new("a\u{fffd}"));
    }

    #[test]
    fn a_file_that_is_held_for_a_moment_is_still_replaced_and_removed() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
        fs::write(&old, "old").unwrap();
        fs::write(&new, "new").unwrap();
        let hold = || {
            let file = File::options().read(true).share_mode(0).open(&old).unwrap();
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(100));
                drop(file);
            });
        };
        hold();
        rename(&new, &old).unwrap();
        assert_eq!(fs::read_to_string(&old).unwrap(), "new");
        hold();
        remove_file(&old).unwrap();
        assert!(!old.exists());
    }
}
