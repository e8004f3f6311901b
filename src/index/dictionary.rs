//! A segment's words in order, each with its postings.
//!
//! The words are stored in blocks, and a word leaves out the start that it shares with the one before. The
//! first word of each block is kept in memory, so a look-up reads one block.

use std::io;
use std::ops::Range;

use levenshtein_automata::{DFA, Distance, SINK_STATE};
use serde::{Deserialize, Serialize};

use super::Damaged;
use super::chunks::{Chunk, ChunkReader, ChunkWriter};
use super::postings::Postings;

const WORDS_PER_BLOCK: usize = 64;
/// A list of at most this many bytes lies in the block, which saves its address and a second read.
const LONGEST_INLINE_LIST: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct Dictionary {
    /// The first word of each block, one after the other.
    #[serde(with = "serde_bytes")]
    first_words: Vec<u8>,
    blocks: Vec<Block>,
}

#[derive(Serialize, Deserialize)]
struct Block {
    /// Where its first word ends in `first_words`.
    word_end: u32,
    chunk: Chunk,
}

#[derive(Serialize, Deserialize)]
struct StoredEntry<'a> {
    shared: u8,
    rest: &'a [u8],
    documents: u32,
    /// Empty for a long list, whose chunk then follows.
    list: &'a [u8],
}

pub struct Entry {
    /// How many documents hold the word.
    pub documents: u32,
    list: List,
}

enum List {
    Inline(Vec<u8>),
    Apart(Chunk),
}

impl Entry {
    pub fn postings(self, file: &ChunkReader) -> Result<Postings, Damaged> {
        let bytes = match self.list {
            List::Inline(bytes) => bytes,
            List::Apart(chunk) => file.read(chunk)?,
        };
        Ok(Postings::decode(bytes, self.documents))
    }
}

impl Dictionary {
    /// `words` come in order, each with its encoded list and the number of documents in that.
    pub fn write<'a>(
        file: &mut ChunkWriter,
        words: impl Iterator<Item = (&'a [u8], (Vec<u8>, u32))>,
    ) -> io::Result<Self> {
        let (mut dictionary, mut words) = (Self::default(), words.peekable());
        while let Some(&(first, _)) = words.peek() {
            let (mut block, mut previous) = (Vec::new(), &[][..]);
            for (word, (list, documents)) in words.by_ref().take(WORDS_PER_BLOCK) {
                let shared = shared_length(previous, word);
                let is_inline = list.len() <= LONGEST_INLINE_LIST;
                let entry = StoredEntry {
                    shared: shared as u8,
                    rest: &word[shared..],
                    documents,
                    list: if is_inline { &list } else { &[] },
                };
                block = postcard::to_extend(&entry, block).map_err(io::Error::other)?;
                if !is_inline {
                    block = postcard::to_extend(&file.write(&list)?, block)
                        .map_err(io::Error::other)?;
                }
                previous = word;
            }
            dictionary.first_words.extend(first);
            let word_end = dictionary.first_words.len() as u32;
            dictionary.blocks.push(Block { word_end, chunk: file.write(&block)? });
        }
        Ok(dictionary)
    }

    /// Visits those of the words that it has, each with its place in `words`, which are in order.
    pub fn each_of(
        &self,
        file: &ChunkReader,
        words: &[&str],
        mut visit: impl FnMut(usize, Entry),
    ) -> Result<(), Damaged> {
        let mut next = 0;
        while let Some(first) = words.get(next) {
            let number = self.block_of(first.as_bytes());
            let end = next
                + words[next..].partition_point(|word| self.block_of(word.as_bytes()) == number);
            let mut block = self.read_block(file, number)?;
            while next < end && block.step()? {
                while next < end && words[next].as_bytes() <= &block.word[..] {
                    if words[next].as_bytes() == block.word {
                        visit(next, block.entry());
                    }
                    next += 1;
                }
            }
            next = end;
        }
        Ok(())
    }

    /// Visits the words that start with `prefix`, in order, until there have been `most` or a few more.
    pub fn each_completion(
        &self,
        file: &ChunkReader,
        prefix: &str,
        most: usize,
        mut visit: impl FnMut(&[u8], Entry),
    ) -> Result<(), Damaged> {
        let prefix = prefix.as_bytes();
        let wanted = |word: &[u8]| word.len() > prefix.len() && word.starts_with(prefix);
        let mut blocks = self.blocks_with(prefix).take(1 + most.div_ceil(WORDS_PER_BLOCK));
        blocks.try_for_each(|it| self.read_block(file, it)?.each(wanted, &mut visit))
    }

    /// Visits the words that start with `prefix` and that the automaton accepts.
    pub fn each_accepted(
        &self,
        file: &ChunkReader,
        prefix: &str,
        automaton: &DFA,
        mut visit: impl FnMut(&[u8], Entry),
    ) -> Result<(), Damaged> {
        let (prefix, start) = (prefix.as_bytes(), automaton.initial_state());
        let wanted = |word: &[u8]| {
            let step = |state, &byte| {
                Some(automaton.transition(state, byte)).filter(|&it| it != SINK_STATE)
            };
            // The prefix comes last: comparing with an empty one is slow on some processors.
            word.iter().try_fold(start, step).is_some_and(|state| accepts(automaton, state))
                && word.starts_with(prefix)
        };
        for block in self.blocks_with(prefix) {
            let next = (block + 1 < self.blocks.len()).then(|| self.first_word(block + 1));
            if may_accept(automaton, start, self.first_word(block), next) {
                self.read_block(file, block)?.each(wanted, &mut visit)?;
            }
        }
        Ok(())
    }

    /// Reads every block and every list.
    pub fn verify(&self, file: &ChunkReader) -> Result<(), Damaged> {
        for block in 0..self.blocks.len() {
            let mut entries = Vec::new();
            self.read_block(file, block)?.each(|_| true, |_, entry| entries.push(entry))?;
            entries.into_iter().try_for_each(|entry| entry.postings(file).map(drop))?;
        }
        Ok(())
    }

    fn first_word(&self, block: usize) -> &[u8] {
        let start = block.checked_sub(1).map_or(0, |before| self.blocks[before].word_end);
        &self.first_words[start as usize..self.blocks[block].word_end as usize]
    }

    /// The block in which the word would lie.
    fn block_of(&self, word: &[u8]) -> usize {
        self.count_blocks(|first| first <= word).saturating_sub(1)
    }

    /// The blocks that may hold words that start with `prefix`.
    fn blocks_with(&self, prefix: &[u8]) -> Range<usize> {
        self.block_of(prefix)
            ..self.count_blocks(|first| first < prefix || first.starts_with(prefix))
    }

    /// How many blocks have a first word that `is_early`. Those must come before all others.
    fn count_blocks(&self, is_early: impl Fn(&[u8]) -> bool) -> usize {
        let (mut low, mut high) = (0, self.blocks.len());
        while low < high {
            let middle = low.midpoint(high);
            if is_early(self.first_word(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    fn read_block(&self, file: &ChunkReader, block: usize) -> Result<Cursor, Damaged> {
        // A segment without words has no block.
        let bytes = self.blocks.get(block).map(|it| file.read(it.chunk)).transpose()?;
        Ok(Cursor { bytes: bytes.unwrap_or_default(), ..Cursor::default() })
    }
}

/// Goes through the words of a block.
#[derive(Default)]
struct Cursor {
    bytes: Vec<u8>,
    word: Vec<u8>,
    documents: u32,
    /// Where the word's list lies: in a chunk of its own, or else in the bytes up to `end`.
    apart: Option<Chunk>,
    list_length: usize,
    end: usize,
}

impl Cursor {
    /// Moves to the next word, if there is one.
    fn step(&mut self) -> Result<bool, Damaged> {
        let mut unread = &self.bytes[self.end..];
        if unread.is_empty() {
            return Ok(false);
        }
        let StoredEntry { shared, rest, documents, list } = take(&mut unread)?;
        self.apart = if list.is_empty() { Some(take(&mut unread)?) } else { None };
        self.word.truncate(shared.into());
        self.word.extend_from_slice(rest);
        (self.documents, self.list_length, self.end) =
            (documents, list.len(), self.bytes.len() - unread.len());
        Ok(true)
    }

    fn entry(&self) -> Entry {
        let inline = || List::Inline(self.bytes[self.end - self.list_length..self.end].to_vec());
        Entry { documents: self.documents, list: self.apart.map_or_else(inline, List::Apart) }
    }

    fn each(
        mut self,
        wanted: impl Fn(&[u8]) -> bool,
        mut visit: impl FnMut(&[u8], Entry),
    ) -> Result<(), Damaged> {
        while self.step()? {
            if wanted(&self.word) {
                visit(&self.word, self.entry());
            }
        }
        Ok(())
    }
}

fn accepts(automaton: &DFA, state: u32) -> bool {
    matches!(automaton.distance(state), Distance::Exact(_))
}

/// Whether the automaton, from `state`, may accept some bytes that sort from `low` to just before `high`.
fn may_accept(automaton: &DFA, state: u32, low: &[u8], high: Option<&[u8]>) -> bool {
    if state == SINK_STATE || high.is_some_and(<[u8]>::is_empty) {
        return false;
    }
    if low.is_empty() && (high.is_none() || accepts(automaton, state)) {
        return true;
    }
    let highest = high.map_or(u8::MAX, |high| high[0]);
    // A bound goes on to hold only for as long as the bytes are its own.
    (low.first().copied().unwrap_or(0)..=highest).any(|byte| {
        let low = low.strip_prefix(&[byte]).unwrap_or_default();
        let high = high.and_then(|high| high.strip_prefix(&[byte]));
        may_accept(automaton, automaton.transition(state, byte), low, high)
    })
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, Damaged> {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).map_err(Damaged::by)?;
    Ok(value)
}

fn shared_length(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
