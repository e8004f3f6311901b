//! The list of the index's segments. Replacing it is what makes an update visible.

use std::fs;
use std::path::Path;

use anyhow::Result;
use deja_platform::fs::{remove_file, rename};
use serde::{Deserialize, Serialize};

use super::Damaged;
use super::chunks::Chunk;
use crate::archive::Position;

/// Raise it when the layout or the tokens change: the index is then built again.
pub const FORMAT: u32 = 3;
pub const SEGMENT_ENDING: &str = ".segment";
const NAME: &str = "manifest.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// How far the index has followed the archive.
    pub position: Position,
    /// Oldest first.
    pub segments: Vec<SegmentFile>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SegmentFile {
    pub name: String,
    pub contents: Chunk,
    /// The archive's revision when the segment was written.
    pub revision: i64,
    /// How much work it was to build.
    pub tokens: usize,
}

impl Manifest {
    /// `None` if there is no index yet. Of another format's manifest only the format is read.
    pub fn read(folder: &Path) -> Result<Option<Self>, Damaged> {
        #[derive(Deserialize)]
        struct AnyFormat {
            format: u32,
        }
        let Ok(json) = fs::read(folder.join(NAME)) else { return Ok(None) };
        match serde_json::from_slice(&json).map_err(Damaged::by)? {
            AnyFormat { format: FORMAT } => serde_json::from_slice(&json).map_err(Damaged::by),
            AnyFormat { format } => Ok(Some(Self { format, ..Self::default() })),
        }
    }

    /// Also removes every segment that it does not list: those that were replaced, and what a killed run left.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let partial = folder.join("manifest.partial");
        fs::write(&partial, serde_json::to_vec(self)?)?;
        rename(&partial, &folder.join(NAME))?;
        self.remove_unlisted(folder)
    }

    pub fn remove_unlisted(&self, folder: &Path) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            let is_segment = name.as_encoded_bytes().ends_with(SEGMENT_ENDING.as_bytes());
            if is_segment && self.segments.iter().all(|segment| name != *segment.name) {
                remove_file(&folder.join(name))?;
            }
        }
        Ok(())
    }
}
