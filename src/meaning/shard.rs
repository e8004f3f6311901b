//! One file of vectors, with a few sessions. A search then opens few files, and a change rewrites little.
//!
//! ```text
//! file    = checksum:u64 session*                     all little-endian
//! session = number:u32 revision:i64 count:u32 passage*
//! passage = position:u32 digest:u64 scale:f32 component:i8*384
//! ```

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::vector::Vector;
use crate::common::files;
use crate::model::SessionNumber;

const SESSIONS_PER_SHARD: u32 = 32;
pub const EXTENSION: &str = "vectors";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shard(pub BTreeMap<SessionNumber, EmbeddedSession>);

#[derive(Clone, Debug, PartialEq)]
pub struct EmbeddedSession {
    /// The session had this revision when all its passages had a vector.
    pub revision: i64,
    pub passages: Vec<EmbeddedPassage>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EmbeddedPassage {
    pub position: u32,
    pub digest: u64,
    pub vector: Vector,
}

impl Shard {
    pub fn file_of(folder: &Path, session: SessionNumber) -> PathBuf {
        folder.join(format!("{}.{EXTENSION}", session.0 / SESSIONS_PER_SHARD))
    }

    /// A file that is missing or damaged holds nothing, so its sessions are embedded again.
    pub fn read(file: &Path) -> Self {
        fs::read(file).ok().and_then(|bytes| Self::decode(&bytes)).unwrap_or_default()
    }

    /// It replaces the whole file, so nothing stays of a session that was removed.
    pub fn write(&self, file: &Path) -> Result<()> {
        files::replace(file, |out| Ok(out.write_all(&self.encode())?))
            .with_context(|| format!("cannot write {}", file.display()))
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (number, EmbeddedSession { revision, passages }) in &self.0 {
            bytes.extend(number.0.to_le_bytes());
            bytes.extend(revision.to_le_bytes());
            bytes.extend((passages.len() as u32).to_le_bytes());
            for EmbeddedPassage { position, digest, vector } in passages {
                bytes.extend(position.to_le_bytes());
                bytes.extend(digest.to_le_bytes());
                bytes.extend(vector.scale.to_le_bytes());
                bytes.extend(vector.components.map(i8::cast_unsigned));
            }
        }
        [&xxh3_64(&bytes).to_le_bytes(), &bytes[..]].concat()
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        if u64::from_le_bytes(take(bytes)?) != xxh3_64(bytes) {
            return None;
        }
        let mut sessions = BTreeMap::new();
        while !bytes.is_empty() {
            let number = SessionNumber(u32::from_le_bytes(take(bytes)?));
            let revision = i64::from_le_bytes(take(bytes)?);
            let mut passages = Vec::new();
            for _ in 0..u32::from_le_bytes(take(bytes)?) {
                passages.push(EmbeddedPassage {
                    position: u32::from_le_bytes(take(bytes)?),
                    digest: u64::from_le_bytes(take(bytes)?),
                    vector: Vector {
                        scale: f32::from_le_bytes(take(bytes)?),
                        components: take(bytes)?.map(u8::cast_signed),
                    },
                });
            }
            sessions.insert(number, EmbeddedSession { revision, passages });
        }
        Some(Self(sessions))
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shard_is_read_back_whole_or_not_at_all() {
        let mut random = fastrand::Rng::with_seed(17);
        let mut passage = |position| EmbeddedPassage {
            position,
            digest: random.u64(..),
            vector: Vector::new(&std::array::from_fn(|_| random.f32() - 0.5)),
        };
        let session = |count| {
            let passages = (0..count).map(&mut passage).collect();
            (SessionNumber(count), EmbeddedSession { revision: 7, passages })
        };
        let shard = Shard((0..3).map(session).collect());
        let bytes = shard.encode();
        assert_eq!(Shard::decode(&bytes), Some(shard));
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            assert_eq!((Shard::decode(&bytes[..at]), Shard::decode(&flipped)), (None, None));
        }
    }
}
