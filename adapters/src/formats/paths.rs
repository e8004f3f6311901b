//! Helpers for file names, folder names and listing a folder.

use std::borrow::Cow;
use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// A file's name; empty if it is not Unicode. `Path::file_name` parses the path, which slows a scan
/// measurably.
pub(crate) fn name(path: &Path) -> &str {
    str::from_utf8(name_bytes(path)).unwrap_or_default()
}

pub(crate) fn name_bytes(path: &Path) -> &[u8] {
    deja_platform::fs::file_name(path).as_encoded_bytes()
}

/// A file's name without its extension, which for many agents is the session's id.
pub(crate) fn stem(path: &Path) -> Cow<'_, str> {
    path.file_stem().unwrap_or_default().to_string_lossy()
}

/// The name of the folder that lies `levels` above a file.
pub(crate) fn folder_name(file: &Path, levels: usize) -> Cow<'_, str> {
    file.ancestors().nth(levels).and_then(Path::file_name).unwrap_or_default().to_string_lossy()
}

/// The path with this system's separator throughout. Joining `a/b` leaves a mix on Windows, and paths
/// are stored and compared as text.
pub fn with_native_separators(path: PathBuf) -> PathBuf {
    if MAIN_SEPARATOR == '/' { path } else { path.components().collect() }
}

/// A folder's entries; empty if it cannot be listed.
pub(crate) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
