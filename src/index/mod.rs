//! The search index. It is derived from the archive, holds no text, and may be deleted at any moment.
//!
//! There is one *document* for each message and each title, and one *head* for each session with the few
//! figures that ranking needs. They lie in [segments](segment), which the [manifest] lists.

mod bits;
mod builder;
mod chunks;
mod dictionary;
mod document;
mod echo;
mod manifest;
mod pairs;
mod phrases;
mod plan;
mod postings;
mod reader;
mod segment;
#[cfg(test)]
mod tests;
mod tokens;
mod update;
mod vocabulary;

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
pub use document::{DocumentKey, DocumentKind, SessionFacts};
pub use echo::{DIGEST_MARK, FRAME, asks_deja, quotes_deja};
use manifest::{FORMAT, Manifest};
pub use reader::{Anchor, Frequencies, Match, Reader};
pub use tokens::{TokenKind, Tokens, phrase, phrase_ends};
pub use update::{catch_up, rebuild};

use crate::archive::{Archive, Writer};
use crate::common::advice::Advice;
use crate::model::Message;

/// Where format 1 kept the index, beside today's folder.
const OLD_FOLDER: &str = "tantivy";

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
pub struct Damaged(String);

impl Damaged {
    fn by(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

pub fn lag(folder: &Path, archive: &Archive) -> Result<Lag> {
    Ok(match usable_manifest(folder, archive)? {
        Some(it) if it.position == archive.position()? => Lag::None,
        Some(_) => Lag::Some,
        None => Lag::Total,
    })
}

/// Removes an index that is not of this archive. This must come before the archive changes: one that
/// was restored from a backup is known by being behind its index.
pub fn discard_if_foreign(folder: &Path, writer: &Writer) -> Result<()> {
    usable_manifest(folder, writer)?.map_or_else(|| discard(folder), |_| Ok(()))
}

pub fn discard(folder: &Path) -> Result<()> {
    [folder, &folder.with_file_name(OLD_FOLDER)].into_iter().try_for_each(|folder| {
        match deja_platform::fs::remove_folder(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", folder.display())),
        }
    })
}

/// What is wrong with the index's files, if anything. It reads all of them.
pub fn damage(folder: &Path) -> Option<String> {
    let verify =
        |index: Arc<Reader>| index.segments.iter().try_for_each(|segment| segment.verify());
    Reader::open(folder).and_then(verify).err().map(|Damaged(cause)| cause)
}

/// The text of a message's document. An edit's starts with its path.
pub fn indexed_text(message: Message) -> String {
    match message.path {
        Some(path) => path + "\n" + &message.text,
        None => message.text,
    }
}

fn usable_manifest(folder: &Path, archive: &Archive) -> Result<Option<Manifest>> {
    let Ok(Some(manifest)) = Manifest::read(folder) else { return Ok(None) };
    if manifest.format > FORMAT {
        bail!(
            Advice::new(format!("{} was written by a newer deja", folder.display()))
                .hint("upgrade deja, or remove that folder and this deja will build its own")
        );
    }
    let (indexed, now) = (manifest.position, archive.position()?);
    let is_usable = manifest.format == FORMAT
        && indexed.archive == now.archive
        && indexed.revision <= now.revision
        && indexed.message <= now.message;
    Ok(is_usable.then_some(manifest))
}
