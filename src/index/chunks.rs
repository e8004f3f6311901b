//! A file that is read in pieces, each with its own checksum.
//!
//! Since every read is checked, the file need not be synced: what a power cut leaves of it is found to be
//! damaged, and is built again.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use deja_platform::fs::read_exact_at;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Damaged;

const CHECKSUM_BYTES: usize = 4;

/// Where a chunk lies. Its checksum follows it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Chunk {
    offset: u64,
    length: u32,
}

impl Chunk {
    /// In a row of chunks of this one's length, the one that is `steps` further on.
    pub fn further(self, steps: usize) -> Self {
        let stride = self.length as usize + CHECKSUM_BYTES;
        Self { offset: self.offset + (steps * stride) as u64, ..self }
    }
}

/// With the offset as its seed, so that sound bytes in the wrong place fail too.
fn checksum(bytes: &[u8], offset: u64) -> [u8; CHECKSUM_BYTES] {
    (xxh3_64_with_seed(bytes, offset) as u32).to_le_bytes()
}

pub struct ChunkWriter {
    file: BufWriter<File>,
    offset: u64,
}

impl ChunkWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: BufWriter::with_capacity(1 << 16, File::create_new(path)?), offset: 0 })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<Chunk> {
        let length = bytes.len().try_into().map_err(io::Error::other)?;
        let chunk = Chunk { offset: self.offset, length };
        self.file.write_all(bytes)?;
        self.file.write_all(&checksum(bytes, self.offset))?;
        self.offset = chunk.further(1).offset;
        Ok(chunk)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub struct ChunkReader(File);

impl ChunkReader {
    pub fn open(path: &Path) -> Result<Self, Damaged> {
        File::open(path).map(Self).map_err(Damaged::by)
    }

    pub fn read(&self, Chunk { offset, length }: Chunk) -> Result<Vec<u8>, Damaged> {
        let length = length as usize;
        // With room for the padding that a `BitReader` adds.
        let mut bytes = vec![0; length + 8];
        read_exact_at(&self.0, &mut bytes[..length + CHECKSUM_BYTES], offset)
            .map_err(|_| Damaged::by("a file is cut short"))?;
        if bytes[length..][..CHECKSUM_BYTES] != checksum(&bytes[..length], offset) {
            return Err(Damaged::by("a checksum is wrong"));
        }
        bytes.truncate(length);
        Ok(bytes)
    }
}
