//! The words of a segment that is being built.
//!
//! Every token of the history is looked up here. So a short word is keyed by its bytes as a number, which
//! hashes and compares in a few instructions, and the table is kept small by holding only the word's place.

use foldhash::HashMap;

use super::pairs::word_hash;
use super::postings::Recorder;
use super::tokens::Tokens;

const KEY_BYTES: usize = 12;

#[derive(Default)]
pub struct Vocabulary {
    short: HashMap<Key, u32>,
    long: HashMap<Box<str>, u32>,
    /// In the order in which they were first met.
    words: Vec<Word>,
}

pub struct Word {
    pub hash: u32,
    pub postings: Recorder,
}

/// A word, padded with zeros.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Key([u8; KEY_BYTES]);

impl Key {
    fn number(self) -> u128 {
        let mut bytes = [0; 16];
        bytes[..KEY_BYTES].copy_from_slice(&self.0);
        u128::from_le_bytes(bytes)
    }

    /// Of the first `length` bytes. Taking more and masking them is quicker than copying a varying number.
    fn of(bytes: &[u8], length: usize) -> Self {
        let padded = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..length].copy_from_slice(&bytes[..length]);
            padded
        });
        let masked = (u128::from_le_bytes(padded) & ((1 << (8 * length)) - 1)).to_le_bytes();
        Self(std::array::from_fn(|index| masked[index]))
    }

    fn word(&self) -> &[u8] {
        &self.0[..self.0.iter().position(|&byte| byte == 0).unwrap_or(KEY_BYTES)]
    }
}

impl std::hash::Hash for Key {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(self.number());
    }
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// The current token's word, which is added if it is new.
    pub fn word(&mut self, tokens: &Tokens) -> &mut Word {
        let ((bytes, length), next) = (tokens.term_and_beyond(), self.words.len() as u32);
        let place = if length <= KEY_BYTES {
            *self.short.entry(Key::of(bytes, length)).or_insert(next)
        } else {
            let known = self.long.get(tokens.term()).copied();
            known.unwrap_or_else(|| *self.long.entry(tokens.term().into()).or_insert(next))
        };
        if place == next {
            self.words.push(Word { hash: word_hash(tokens.term()), postings: Recorder::default() });
        }
        &mut self.words[place as usize]
    }

    pub fn in_order(&self) -> impl Iterator<Item = (&[u8], &Recorder)> {
        let short = self.short.iter().map(|(key, &place)| (key.word(), place));
        let words = short.chain(self.long.iter().map(|(word, &place)| (word.as_bytes(), place)));
        // With the first bytes at hand as a number, most comparisons need not look at the words.
        let start = |word: &[u8]| (Key::of(word, word.len().min(8)).number() as u64).swap_bytes();
        let mut words = Vec::from_iter(words.map(|(word, place)| (start(word), word, place)));
        words.sort_unstable();
        words.into_iter().map(|(_, word, place)| (word, &self.words[place as usize].postings))
    }
}
