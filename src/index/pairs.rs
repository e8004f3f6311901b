//! Which words follow one another in output, in a third of the room that positions would take.
//!
//! A few outputs of one session form a *group*, and each group has a Bloom filter of its pairs of neighbouring
//! words. A filter never misses a pair, and takes about one in sixteen for present that is not. So a phrase that
//! is found here is only likely, until the text confirms it.
//!
//! The filters are stored crosswise: a *row* has the same bit of every filter. A pair is then looked up in all
//! groups by reading four rows.

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Damaged;
use super::chunks::{Chunk, ChunkReader, ChunkWriter};
use super::postings::Posting;

const FILTER_BITS: usize = 1 << 13;
const BITS_PER_PAIR: usize = 4;
/// More pairs of a long phrase would rule out nothing more.
const MOST_PAIRS_ASKED: usize = 12;
const ROWS_PER_CHUNK: usize = 16;

type Filter = [u8; FILTER_BITS / 8];

pub fn word_hash(word: &str) -> u32 {
    xxh3_64(word.as_bytes()) as u32
}

fn bits_of(first: u32, second: u32) -> [usize; BITS_PER_PAIR] {
    let mixed = (u64::from(first) << 32 | u64::from(second)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    // The low bits of a product depend only on the low bits of its factors, so it is mixed once more.
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = mixed ^ mixed >> 32;
    std::array::from_fn(|index| (mixed >> (16 * index)) as usize % FILTER_BITS)
}

#[derive(Default)]
pub struct PairRecorder {
    groups: Vec<Range<u32>>,
    filters: Vec<Filter>,
    /// How many more bits the last filter may set before it is half full.
    room: usize,
}

impl PairRecorder {
    /// Takes the [hashes](word_hash) of a document's words.
    pub fn add(&mut self, document: u32, mut words: &[u32]) {
        while words.len() > 1 {
            if self.room == 0 {
                self.groups.push(document..document);
                self.filters.push([0; FILTER_BITS / 8]);
                self.room = FILTER_BITS / 2;
            }
            let last = self.groups.len() - 1;
            self.groups[last].end = document + 1;
            let filter = &mut self.filters[last];
            while let [first, second, ..] = *words
                && self.room > 0
            {
                for bit in bits_of(first, second) {
                    let is_new = !filter[bit / 8] >> (bit % 8) & 1;
                    filter[bit / 8] |= 1 << (bit % 8);
                    self.room = self.room.saturating_sub(is_new.into());
                }
                words = &words[1..];
            }
        }
    }

    /// Call it between sessions, or one would seem to have the phrases of its neighbour.
    pub fn end_group(&mut self) {
        self.room = 0;
    }

    pub fn write(self, file: &mut ChunkWriter) -> io::Result<Pairs> {
        let (mut first_rows, mut rows) = (None, Vec::new());
        for chunk in (0..FILTER_BITS).step_by(ROWS_PER_CHUNK).filter(|_| !self.filters.is_empty()) {
            rows.clear();
            for bit in chunk..chunk + ROWS_PER_CHUNK {
                let add = |byte: u8, filter: &Filter| byte << 1 | filter[bit / 8] >> (bit % 8) & 1;
                rows.extend(self.filters.chunks(8).map(|eight| eight.iter().rfold(0, add)));
            }
            first_rows.get_or_insert(file.write(&rows)?);
        }
        Ok(Pairs { groups: self.groups, first_rows })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Pairs {
    /// The documents of each group. A long document lies in several.
    groups: Vec<Range<u32>>,
    /// `None` if there are no groups.
    first_rows: Option<Chunk>,
}

impl Pairs {
    /// Keeps those of the documents, which are in order, that may have these words in a row.
    pub fn retain(
        &self,
        file: &ChunkReader,
        words: &[String],
        documents: &mut Vec<Posting>,
    ) -> Result<(), Damaged> {
        if words.len() < 2 || documents.is_empty() {
            return Ok(());
        }
        // A bit for each group in which the phrase, as far as it has been followed, may end.
        let mut ends = vec![u8::MAX; self.groups.len().div_ceil(8)];
        for pair in words.windows(2).take(MOST_PAIRS_ASKED) {
            // It goes on in the same group or in the next.
            let mut carry = 0;
            for bits in &mut ends {
                (*bits, carry) = (*bits | *bits << 1 | carry, *bits >> 7);
            }
            for bit in bits_of(word_hash(&pair[0]), word_hash(&pair[1])) {
                let Some(first_rows) = self.first_rows else { break };
                let rows = file.read(first_rows.further(bit / ROWS_PER_CHUNK))?;
                let row = &rows[bit % ROWS_PER_CHUNK * ends.len()..];
                ends.iter_mut().zip(row).for_each(|(bits, row)| *bits &= row);
            }
        }
        let passing =
            (0..self.groups.len()).filter(|group| ends[group / 8] >> (group % 8) & 1 == 1);
        let mut passing = passing.map(|group| &self.groups[group]).peekable();
        documents.retain(|Posting { document, .. }| {
            while passing.next_if(|group| group.end <= *document).is_some() {}
            passing.peek().is_some_and(|group| group.contains(document))
        });
        Ok(())
    }

    pub fn verify(&self, file: &ChunkReader) -> Result<(), Damaged> {
        let chunks =
            |first: Chunk| (0..FILTER_BITS / ROWS_PER_CHUNK).map(move |it| first.further(it));
        self.first_rows.into_iter().flat_map(chunks).try_for_each(|it| file.read(it).map(drop))
    }
}
