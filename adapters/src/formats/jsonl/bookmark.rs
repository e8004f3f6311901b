//! Where the last read of a file stopped, with a fingerprint that shows whether the file has since
//! been appended to or rewritten.

use std::fs::File;
use std::io;

use deja_platform::fs::{file_id, read_exact_at};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const WINDOW_BYTES: u64 = 64 << 10;
const WINDOWS: u64 = 16;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Position {
    pub offset: u64,
    /// The newlines before the offset.
    pub lines: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Bookmark<State> {
    pub position: Position,
    pub state: State,
    inode: u64,
    length: u64,
    fingerprint: u64,
}

impl<State: Serialize> Bookmark<State> {
    pub(super) fn save(file: &File, position: Position, state: State) -> io::Result<String> {
        let metadata = file.metadata()?;
        let fingerprint = fingerprint(file, position.offset)?;
        let (inode, length) = (file_id(file)?, metadata.len());
        Ok(serde_json::to_string(&Self { position, state, inode, length, fingerprint })?)
    }
}

impl<State: DeserializeOwned> Bookmark<State> {
    /// The saved bookmark, if the file has only grown since.
    pub(super) fn still_valid(saved: &str, file: &File) -> Option<Self> {
        let bookmark: Self = serde_json::from_str(saved).ok()?;
        let metadata = file.metadata().ok()?;
        let only_grew = file_id(file).ok()? == bookmark.inode
            && metadata.len() > bookmark.length
            && fingerprint(file, bookmark.position.offset).ok()? == bookmark.fingerprint;
        only_grew.then_some(bookmark)
    }
}

/// Hashes the bytes before `end`. In a file larger than all windows together, it hashes only evenly
/// spaced windows, so that checking an append does not get slower as the file grows.
fn fingerprint(file: &File, end: u64) -> io::Result<u64> {
    let width = WINDOW_BYTES.min(end);
    let count = end.div_ceil(WINDOW_BYTES).min(WINDOWS);
    let mut window = vec![0; width as usize];
    (0..count).try_fold(0, |hash, index| {
        read_exact_at(file, &mut window, (end - width) * index / (count - 1).max(1))?;
        Ok(xxh3_64_with_seed(&window, hash))
    })
}
