//! One tokenizer for code and prose, in any language.
//!
//! An identifier gives itself and then its parts: `getUser` is `getuser`, `get`, `user`. Case and
//! accents are folded. In scripts without spaces each character is a token, so that any run of them
//! is a phrase. Words are not stemmed: a query looks for their forms, and a phrase stays as typed.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer words are cut, in queries too. A SHA-256 in hex just fits.
const LONGEST_TOKEN: usize = 64;

/// What the index keeps of a `snake_case` identifier.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SnakeCase {
    WholeAndParts,
    /// It is still found, as a phrase. That is good enough for tools' output, and makes the index a
    /// seventh smaller.
    PartsOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A word, or one part of an identifier.
    Word,
    /// A character of a script without spaces.
    Character,
    /// A whole identifier, a `--flag` or `C++`. Its parts follow, the first at the same position.
    Whole,
}

pub struct Tokens<'a> {
    text: &'a str,
    cursor: usize,
    /// What is left of the identifier whose parts are being given.
    parts: Range<usize>,
    next_position: usize,
    snake_case: SnakeCase,
    shape: TokenKind,
    span: Range<usize>,
    position: usize,
    /// The term, unless that is the text of `span` as it stands, which is most often so.
    folded: String,
    is_folded: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self::with(text, SnakeCase::WholeAndParts)
    }

    pub(super) fn with(text: &'a str, snake_case: SnakeCase) -> Self {
        Self {
            text,
            snake_case,
            cursor: 0,
            parts: 0..0,
            next_position: 0,
            shape: TokenKind::Word,
            span: 0..0,
            position: 0,
            folded: String::new(),
            is_folded: false,
        }
    }

    /// Moves to the next token, if there is one.
    pub fn step(&mut self) -> bool {
        if !self.parts.is_empty()
            && let Some(part) = first_part(self.text, &mut self.parts)
        {
            return self.give(part, TokenKind::Word);
        }
        while let Some((word, build)) = self.next_word() {
            let mut rest = word.clone();
            let first = match build {
                Build::Character => return self.give(word, TokenKind::Character),
                // Most words take this way, which copies nothing.
                Build::Lowercase
                    if word.len() <= LONGEST_TOKEN && self.with_symbols(&word).is_none() =>
                {
                    self.is_folded = false;
                    return self.advance_to(word, TokenKind::Word);
                }
                Build::Lowercase | Build::Plain => Some(word.clone()),
                Build::Mixed => first_part(self.text, &mut rest),
            };
            let Some(first) = first else { continue };
            if self.snake_case == SnakeCase::PartsOnly
                && self.text.as_bytes()[rest.clone()].starts_with(b"_")
            {
                self.parts = rest;
                return self.give(first, TokenKind::Word);
            }
            let has_more = build == Build::Mixed && first_part(self.text, &mut rest).is_some();
            let whole = if has_more { Some(word.clone()) } else { self.with_symbols(&word) };
            let Some(whole) = whole else { return self.give(first, TokenKind::Word) };
            self.parts = word;
            return self.give(whole, TokenKind::Whole);
        }
        false
    }

    pub fn term(&self) -> &str {
        if self.is_folded { &self.folded } else { &self.text[self.span()] }
    }

    /// Bytes that start with the term and may go on, and the term's length.
    pub(super) fn term_and_beyond(&self) -> (&[u8], usize) {
        match self.is_folded {
            true => (self.folded.as_bytes(), self.folded.len()),
            false => (&self.text.as_bytes()[self.span.start..], self.span.len()),
        }
    }

    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn shape(&self) -> TokenKind {
        self.shape
    }

    fn give(&mut self, span: Range<usize>, shape: TokenKind) -> bool {
        let is_plain = |byte: &u8| BYTE_CLASSES[usize::from(*byte)] == PLAIN;
        self.is_folded =
            span.len() > LONGEST_TOKEN || !self.text.as_bytes()[span.clone()].iter().all(is_plain);
        if self.is_folded {
            fold(&self.text[span.clone()], shape, &mut self.folded);
        }
        self.advance_to(span, shape)
    }

    fn advance_to(&mut self, span: Range<usize>, shape: TokenKind) -> bool {
        (self.span, self.position) = (span, self.next_position);
        self.next_position += usize::from(shape != TokenKind::Whole);
        self.shape = shape;
        true
    }

    fn next_word(&mut self) -> Option<(Range<usize>, Build)> {
        let bytes = self.text.as_bytes();
        let start = loop {
            let may_start = |byte: &u8| BYTE_CLASSES[usize::from(*byte)] != SEPARATOR;
            self.cursor += bytes[self.cursor..].iter().position(may_start)?;
            if bytes[self.cursor].is_ascii() {
                break self.cursor;
            }
            let (start, letter) = (self.cursor, self.peek()?);
            self.cursor += letter.len_utf8();
            if is_symbol(letter) {
                continue;
            } else if is_unspaced(letter) {
                while let Some(mark) = self.peek().filter(|&next| completes_character(next)) {
                    self.cursor += mark.len_utf8();
                }
                return Some((start..self.cursor, Build::Character));
            } else if letter.is_alphanumeric() && !is_combining_mark(letter) {
                break start;
            }
        };

        // A capital at the very start does not make an identifier.
        self.cursor += usize::from(bytes[start].is_ascii_uppercase());
        let mut build = if self.cursor == start { Build::Lowercase } else { Build::Plain };
        while let Some(&byte) = bytes.get(self.cursor) {
            match BYTE_CLASSES[usize::from(byte)] {
                PLAIN => self.cursor += 1,
                JOINT => (build, self.cursor) = (Build::Mixed, self.cursor + 1),
                FOREIGN => match self.peek().filter(|&letter| continues_word(letter)) {
                    Some(letter) => {
                        self.cursor += letter.len_utf8();
                        build = build.max(Build::Plain);
                    }
                    None => break,
                },
                _ => break,
            }
        }
        Some((start..self.cursor, build))
    }

    fn peek(&self) -> Option<char> {
        self.text[self.cursor..].chars().next()
    }

    /// The word with the symbols that make it another: `--force`, `C++`, `C#`.
    #[inline]
    fn with_symbols(&self, word: &Range<usize>) -> Option<Range<usize>> {
        let bytes = self.text.as_bytes();
        match (&bytes[..word.start], &bytes[word.end..]) {
            ([.., before, b'-', b'-'], _) if *before == b'-' || before.is_ascii_alphanumeric() => {
                None
            }
            ([.., b'-', b'-'], _) => Some(word.start - 2..word.end),
            (_, [b'+', b'+', ..]) => Some(word.start..word.end + 2),
            (_, [b'#', ..]) if word.len() == 1 => Some(word.start..word.end + 1),
            _ => None,
        }
    }
}

/// The words that follow one another in the index wherever this text stands.
pub fn phrase(text: &str) -> Vec<String> {
    let (mut tokens, mut words) = (Tokens::new(text), Vec::new());
    while tokens.step() {
        if tokens.shape() != TokenKind::Whole {
            words.push(tokens.term().to_owned());
        }
    }
    words
}

/// The positions at which these words end, where they follow one another in the text.
pub fn phrase_ends(words: &[String], text: &str) -> impl Iterator<Item = usize> {
    let mut tokens = Tokens::with(text, SnakeCase::PartsOnly);
    // For each start that may still become a match, how many of the words it has had.
    let mut begun: Vec<usize> = Vec::new();
    std::iter::from_fn(move || {
        while tokens.step() {
            if tokens.shape() != TokenKind::Whole {
                begun.push(0);
                begun.retain(|&had| words.get(had).is_some_and(|word| word == tokens.term()));
                begun.iter_mut().for_each(|had| *had += 1);
                if begun.contains(&words.len()) {
                    return Some(tokens.position());
                }
            }
        }
        None
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Build {
    /// Only small ASCII letters and digits.
    Lowercase,
    Plain,
    /// Holds a capital or an underscore, and so may have parts.
    Mixed,
    Character,
}

const SEPARATOR: u8 = 0;
const PLAIN: u8 = 1;
const JOINT: u8 = 2;
const FOREIGN: u8 = 3;

static BYTE_CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([SEPARATOR; 256], 0);
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'0'..=b'9' => PLAIN,
            b'A'..=b'Z' | b'_' => JOINT,
            0x80.. => FOREIGN,
            _ => SEPARATOR,
        };
        byte += 1;
    }
    classes
};

/// Takes the first part off an identifier: `user` off `userId` and `user_id`, `HTTP` off `HTTPServer`.
fn first_part(text: &str, rest: &mut Range<usize>) -> Option<Range<usize>> {
    let bytes = &text.as_bytes()[..rest.end];
    let start = rest.find(|&index| bytes[index] != b'_')?;
    let starts_part = |index: usize| match &bytes[index - 1..] {
        [_, b'_', ..] | [b'a'..=b'z', b'A'..=b'Z', ..] => true,
        // Two small letters, or `URLs` would be `UR` and `Ls`.
        [_, b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', ..] => true,
        _ => false,
    };
    rest.start = (start + 1..rest.end).find(|&index| starts_part(index)).unwrap_or(rest.end);
    Some(start..rest.start)
}

fn fold(word: &str, shape: TokenKind, folded: &mut String) {
    folded.clear();
    if word.is_ascii() {
        match shape {
            TokenKind::Whole => word.split('_').for_each(|part| folded.push_str(part)),
            _ => folded.push_str(word),
        }
        folded.make_ascii_lowercase();
    } else if shape == TokenKind::Character {
        folded.extend(word.nfkc().filter(|letter| !matches!(letter, '\u{fe00}'..='\u{fe0f}')));
    } else {
        for letter in word.nfkd().flat_map(char::to_lowercase).take(4 * LONGEST_TOKEN) {
            match letter {
                '_' | '\u{300}'..='\u{36f}' => {}
                'ß' => folded.push_str("ss"),
                'æ' => folded.push_str("ae"),
                'œ' => folded.push_str("oe"),
                'ø' => folded.push('o'),
                'ł' => folded.push('l'),
                'đ' => folded.push('d'),
                'ı' => folded.push('i'),
                'ς' => folded.push('σ'),
                _ => folded.push(letter),
            }
        }
    }
    folded.truncate(folded.floor_char_boundary(LONGEST_TOKEN));
}

/// Chinese, Japanese, Thai and their neighbours, and Korean, whose words carry their particles.
fn is_unspaced(letter: char) -> bool {
    matches!(letter,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1100}'..='\u{11ff}'
        | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{3007}' | '\u{3040}'..='\u{31ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7ff}' | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ffdc}' | '\u{20000}'..='\u{3ffff}')
        && letter.is_alphanumeric()
}

/// A mark, the vowel or final of a decomposed Korean syllable, or a half-width voicing sign.
fn completes_character(letter: char) -> bool {
    is_combining_mark(letter) || matches!(letter, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}')
}

/// Dashes, arrows and box drawing. Output is full of them, and Unicode's tables are slow to ask.
fn is_symbol(letter: char) -> bool {
    matches!(letter, '\u{2000}'..='\u{206f}' | '\u{2190}'..='\u{245f}' | '\u{2500}'..='\u{2775}')
}

fn continues_word(letter: char) -> bool {
    let is_emoji_selector = matches!(letter, '\u{fe00}'..='\u{fe0f}' | '\u{20e3}');
    !is_symbol(letter)
        && (letter.is_alphanumeric() || is_combining_mark(letter))
        && !is_unspaced(letter)
        && !is_emoji_selector
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn terms(text: &str) -> String {
        let (mut tokens, mut terms) = (Tokens::new(text), Vec::new());
        while tokens.step() {
            terms.push(tokens.term().to_owned());
        }
        terms.join(" ")
    }

    #[test]
    fn identifiers_give_themselves_and_their_parts() {
        assert_eq!(terms("getUserProfile"), "getuserprofile get user profile");
        assert_eq!(terms("MAX_POOL_size"), "maxpoolsize max pool size");
        assert_eq!(terms("HTTPServer URLs __init__ ___"), "httpserver http server urls init");
        assert_eq!(terms("E0599 sha256 std::mem::swap"), "e0599 sha256 std mem swap");
    }

    #[test]
    fn symbols_that_change_a_word_are_kept() {
        assert_eq!(terms("C++ c# --force a--b"), "c++ c c# c --force force a b");
    }

    #[test]
    fn case_accents_and_composition_are_folded() {
        assert_eq!(
            terms("Café cafe\u{301} STRASSE Straße ПРИВЕТ"),
            "cafe cafe strasse strasse привет"
        );
        assert_eq!(terms("한글"), terms(&"한글".nfd().collect::<String>()));
        assert_eq!(terms("が"), terms("か\u{3099}"));
    }

    #[test]
    fn scripts_without_spaces_give_characters() {
        assert_eq!(terms("修改youer服务端。"), "修 改 youer 服 务 端");
    }

    #[test]
    fn a_phrase_is_found_through_identifiers_and_after_a_false_start() {
        assert_eq!(Vec::from_iter(phrase_ends(&phrase("a a b"), "a a a b, a_aB; a b a")), [3, 6]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn spans_are_slices_and_positions_never_fall(text in "([a-cA-C_+# -]|\\PC){0,40}") {
            let (mut tokens, mut position) = (Tokens::new(&text), 0);
            while tokens.step() {
                prop_assert!(text.get(tokens.span()).is_some_and(|span| !span.is_empty()));
                prop_assert!(tokens.position() >= position);
                position = tokens.position();
            }
        }
    }
}
