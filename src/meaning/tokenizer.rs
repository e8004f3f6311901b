//! BERT's uncased WordPiece, which turns text into the numbers that the model reads.
//!
//! The crates for this bring a regex engine and take longer to load than a search may.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The model was trained on texts of up to this many tokens.
const MOST_TOKENS: usize = 128;
/// A word of more bytes is unknown.
const LONGEST_WORD: usize = 100;

pub struct Tokenizer {
    /// A piece that continues a word starts with `##`.
    vocabulary: HashMap<String, i32>,
    unknown: i32,
    start: i32,
    end: i32,
}

impl Tokenizer {
    /// Reads a `tokenizer.json`, or a `vocab.txt` with a piece on each line.
    pub fn load(file: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Json {
            model: WordPiece,
        }
        #[derive(Deserialize)]
        struct WordPiece {
            vocab: HashMap<String, i32>,
        }
        let text = fs::read_to_string(file)?;
        Self::new(match file.extension().is_some_and(|it| it == "json") {
            true => serde_json::from_str::<Json>(&text)?.model.vocab,
            false => text.lines().map(str::to_owned).zip(0..).collect(),
        })
    }

    fn new(vocabulary: HashMap<String, i32>) -> Result<Self> {
        let id =
            |piece| vocabulary.get(piece).copied().with_context(|| format!("it lacks {piece}"));
        Ok(Self { unknown: id("[UNK]")?, start: id("[CLS]")?, end: id("[SEP]")?, vocabulary })
    }

    /// A long text loses its end.
    pub fn encode(&self, text: &str) -> Vec<i32> {
        let mut tokens = vec![self.start];
        for word in normalize(text).split_whitespace().take(MOST_TOKENS) {
            tokens.extend(self.pieces(word).unwrap_or_else(|| vec![self.unknown]));
        }
        tokens.truncate(MOST_TOKENS - 1);
        tokens.push(self.end);
        tokens
    }

    /// Whether the vocabulary has one of the text's words whole. It has every letter, so those do not count.
    pub fn knows_a_word_of(&self, text: &str) -> bool {
        let is_word = |word: &&str| word.len() > 1 && word.chars().all(char::is_alphabetic);
        normalize(text)
            .split_whitespace()
            .filter(is_word)
            .any(|it| self.vocabulary.contains_key(it))
    }

    /// Takes the longest known piece from the front, until nothing is left.
    fn pieces(&self, word: &str) -> Option<Vec<i32>> {
        let (mut pieces, mut rest) =
            (Vec::new(), Some(word).filter(|it| it.len() <= LONGEST_WORD)?);
        while !rest.is_empty() {
            let mark = if pieces.is_empty() { "" } else { "##" };
            let (id, length) = (1..=rest.len()).rev().find_map(|length| {
                Some((self.vocabulary.get(&[mark, rest.get(..length)?].concat())?, length))
            })?;
            pieces.push(*id);
            rest = &rest[length..];
        }
        Some(pieces)
    }
}

/// Drops case and accents, and makes a word of each symbol and each Chinese character.
fn normalize(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    for letter in text.chars().flat_map(char::to_lowercase).nfd() {
        let is_chinese = matches!(letter, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{2fa1f}');
        if letter.is_whitespace() || (letter.is_alphanumeric() && !is_chinese) {
            normal.extend(Some(letter).filter(|&it| !is_combining_mark(it)));
        } else if !letter.is_control() && !is_combining_mark(letter) {
            normal.extend([' ', letter, ' ']);
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: [&str; 11] =
        ["[UNK]", "[CLS]", "[SEP]", "cafe", "un", "unit", "##s", "##it", "'", "s", "晚"];

    fn pieces_of(text: &str) -> Vec<&'static str> {
        let tokenizer = Tokenizer::new(PIECES.map(str::to_owned).into_iter().zip(0..).collect());
        tokenizer.unwrap().encode(text).into_iter().map(|id| PIECES[id as usize]).collect()
    }

    #[test]
    fn a_word_is_its_longest_pieces_or_unknown_as_a_whole() {
        assert_eq!(
            pieces_of("Café's\tUNITS unix 昨晚\0").join(" "),
            "[CLS] cafe ' s unit ##s [UNK] [UNK] 晚 [SEP]"
        );
    }

    #[test]
    fn a_long_text_is_cut_and_still_closed() {
        let pieces = pieces_of(&"units ".repeat(500));
        assert_eq!((pieces.len(), pieces.last()), (MOST_TOKENS, Some(&"[SEP]")));
    }
}
