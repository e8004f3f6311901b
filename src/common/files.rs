//! Folders, links, lock files and optional text files, with errors that name the path.

use std::fs::{self, File, TryLockError};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};
use deja_platform::fs::{canonicalize, name_file, rename, unnamed_file};
use deja_platform::permissions::create_private_folder;

/// How long to wait for a lock that another process holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockTimeout {
    After(Duration),
    Never,
}

/// Held until it is dropped. The system releases it when the process ends, however it ends.
pub struct FileLock {
    _file: File,
}

impl FileLock {
    /// Returns `None` on a timeout. `on_wait` is called once, if the wait is long enough to notice.
    pub fn acquire(
        path: &Path,
        timeout: LockTimeout,
        on_wait: impl FnOnce(),
    ) -> Result<Option<Self>> {
        const NOTICEABLE: Duration = Duration::from_secs(2);
        // Windows cannot lock a file that is open only for appending.
        let opened = File::options().read(true).append(true).create(true).open(path);
        let file = opened.with_context(|| format!("cannot write to {}", path.display()))?;
        let (start, mut on_wait) = (Instant::now(), Some(on_wait));
        // The system's blocking lock has no timeout, hence the polling.
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { _file: file })),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) => {}
            }
            if matches!(timeout, LockTimeout::After(limit) if start.elapsed() >= limit) {
                return Ok(None);
            }
            if let Some(on_wait) = on_wait.take_if(|_| start.elapsed() > NOTICEABLE) {
                on_wait();
            }
            thread::sleep(Duration::from_millis(5));
        }
    }
}

/// The last part of a path from any system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// What it creates, only the user can open.
pub fn create_folder(path: &Path) -> Result<()> {
    create_private_folder(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Whether the error only says that nothing is at the path.
pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// A text file that need not exist. One that exists but cannot be read is an error, never empty:
/// it may say what deja must not keep.
pub fn read_if_present(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        Err(error) if is_absence(&error) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// Writes a file. An earlier one of the same name stays until the new one is whole.
///
/// An interruption leaves no partial copy, which `forget` could not reach. Where the system has no
/// unnamed files, it leaves one in plain sight, as `NAME.partial-XXXXXX`.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn io::Write) -> Result<()>) -> Result<()> {
    if path.exists() && !path.is_file() {
        return write(&mut File::create(path)?);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // Cut, so that the longer name stays within the system's limit.
    let prefix = format!("{:.50}.partial-", path.file_name().unwrap_or_default().to_string_lossy());
    let mut partial = tempfile::Builder::new();
    partial.prefix(&prefix);
    let write_whole = |mut file: &File| write(&mut file).and_then(|()| Ok(file.sync_all()?));
    let whole = match unnamed_file(folder) {
        Some(file) => {
            write_whole(&file)?;
            partial.make_in(folder, |name| name_file(&file, name))?.into_temp_path()
        }
        None => {
            let file = partial.tempfile_in(folder)?;
            write_whole(file.as_file())?;
            file.into_temp_path()
        }
    };
    // On Windows, `persist` would fail if any program had the old file open.
    let whole = whole.keep()?;
    Ok(rename(&whole, &path).inspect_err(|_| _ = fs::remove_file(&whole))?)
}

/// Like `canonicalize`, for a path that need not exist to its end.
pub fn with_links_followed(path: &Path) -> PathBuf {
    canonicalize(path).unwrap_or_else(|_| {
        let mut components = path.components();
        match (components.next_back(), components.as_path()) {
            (Some(Component::Normal(name)), folder) => {
                let path = with_links_followed(folder).join(name);
                canonicalize(&path).unwrap_or(path)
            }
            (Some(Component::ParentDir), folder) => {
                let mut folder = with_links_followed(folder);
                folder.pop();
                folder
            }
            _ => path.to_owned(),
        }
    })
}

#[cfg(target_os = "linux")]
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_no_name_until_it_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup");
        let contents = || {
            let entries = fs::read_dir(&folder).unwrap();
            Vec::from_iter(entries.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()))
        };
        fs::write(&path, "old").unwrap();
        let write = |out: &mut dyn io::Write| {
            out.write_all(b"new")?;
            assert_eq!(contents(), ["old"]);
            Ok(())
        };
        replace(&path, write).unwrap();
        assert_eq!(contents(), ["new"]);
    }
}
