//! The search index. It is derived from the archive, holds no text, and may be deleted at any moment.
//!
//! There is one document for each message, and one *head* for each session with its title and the
//! few figures that ranking needs. All of deja's tantivy code is in this folder.

mod echo;
mod layout;
mod reader;
mod tokens;
mod update;

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail};
pub use echo::{DIGEST_MARK, FRAME, asks_deja, quotes_deja};
pub use layout::{DocumentKey, DocumentKind, SessionFacts};
pub use reader::{Anchor, Match, Reader};
use serde::{Deserialize, Serialize};
pub use tokens::{TokenKind, Tokens, phrase};
pub use update::{catch_up, rebuild};

use crate::archive::{Archive, Position, Writer};
use crate::common::advice::Advice;

/// Raise it when the layout or the tokens change: the index is then built again.
const FORMAT: u32 = 2;

/// Saved with every commit, and so always true of the index.
#[derive(Serialize, Deserialize)]
struct Coverage {
    format: u32,
    #[serde(default)]
    position: Position,
}

/// How far the index is behind the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lag {
    None,
    Some,
    /// There is no index of this archive that this deja can use.
    Total,
}

/// The index cannot be read, and must be built again.
#[derive(Debug, thiserror::Error)]
#[error("the search index is damaged: {0}")]
pub struct Damaged(pub String);

pub fn lag(folder: &Path, archive: &Archive) -> Result<Lag> {
    Ok(match indexed_position(folder, archive)? {
        Some(indexed) if indexed == archive.position()? => Lag::None,
        Some(_) => Lag::Some,
        None => Lag::Total,
    })
}

/// Removes an index that is not of this archive. This must come before the archive changes: one that
/// was restored from a backup is known by being behind its index.
pub fn discard_if_foreign(folder: &Path, writer: &Writer) -> Result<()> {
    indexed_position(folder, writer)?.map_or_else(|| discard(folder), |_| Ok(()))
}

pub fn discard(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", folder.display())),
    }
}

/// What is wrong with the index's files, if anything. It reads all of them.
pub fn damage(folder: &Path) -> Option<String> {
    if !folder.join("meta.json").exists() {
        return None;
    }
    let check = || tantivy::Index::open_in_dir(folder)?.validate_checksum();
    // A writer may remove a file while it is being checked.
    match check().or_else(|_| check()) {
        Ok(files) if files.is_empty() => Reader::open(folder).err().map(|Damaged(cause)| cause),
        Ok(_) => Some("a checksum is wrong".to_owned()),
        Err(_) => Some("a file is missing or cut short".to_owned()),
    }
}

fn indexed_position(folder: &Path, archive: &Archive) -> Result<Option<Position>> {
    let Some(Coverage { format, position }) = coverage(folder) else { return Ok(None) };
    if format > FORMAT {
        bail!(
            Advice::new(format!("{} was written by a newer deja", folder.display()))
                .hint("upgrade deja, or remove that folder and this deja will build its own")
        );
    }
    let now = archive.position()?;
    let usable = format == FORMAT
        && position.archive == now.archive
        && position.revision <= now.revision
        && position.message <= now.message;
    Ok(usable.then_some(position))
}

fn coverage(folder: &Path) -> Option<Coverage> {
    /// Opening the index just for this would cost every search a millisecond.
    #[derive(Deserialize)]
    struct Meta {
        payload: String,
    }
    let Meta { payload } =
        serde_json::from_slice(&fs::read(folder.join("meta.json")).ok()?).ok()?;
    serde_json::from_str(&payload).ok()
}
