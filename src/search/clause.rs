//! Turns the text of a query into clauses. Any text is a valid query.

use serde::{Deserialize, Serialize};

use super::english;
use crate::index::{TokenKind, Tokens};

/// Further words of a long paste are ignored. A session's matched clauses are the bits of a `u64`.
const MOST_CLAUSES: usize = 64;
/// How much a session gains by holding `std::mem::swap`, or the whole query, as it was typed.
const LITERAL_CODE_BOOST: f32 = 16.0;
const LITERAL_QUERY_BOOST: f32 = 2.5;
const SENTENCE_WORDS: usize = 3;
/// The worth of `get_user` inside `get_user_profile`, beside the identifier itself.
const PART_OF_IDENTIFIER: f32 = 0.6;

/// One thing that a query asks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clause {
    pub typed: String,
    pub need: Need,
    /// The ways to satisfy it. The first is the way it was typed.
    pub variants: Vec<Variant>,
    /// Where a plain word stands among the query's words, if it is one.
    pub word_number: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Need {
    /// A session without it is no hit.
    Required,
    /// A session without it is only a near miss.
    Wanted,
    /// It adds to the score, and is not missed.
    Optional,
    /// It multiplies the score.
    Boost(f32),
    Excluded,
}

impl Need {
    /// Whether a session must have it to have every word.
    pub fn is_sought(self) -> bool {
        matches!(self, Self::Required | Self::Wanted)
    }

    pub fn is_scored(self) -> bool {
        self.is_sought() || self == Self::Optional
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// One word, or several in a row.
    pub words: Vec<String>,
    pub weight: f32,
    pub is_correction: bool,
}

impl Variant {
    pub fn new(words: Vec<String>, weight: f32) -> Self {
        Self { words, weight, is_correction: false }
    }
}

impl Clause {
    fn new(typed: &str, need: Need, words: Vec<String>) -> Self {
        Self {
            typed: typed.to_owned(),
            need,
            variants: vec![Variant::new(words, 1.0)],
            word_number: None,
        }
    }

    pub fn is_vague(&self) -> bool {
        self.need == Need::Wanted && self.word().is_some_and(english::is_vague_word)
    }

    /// The folded word, if the clause is a plain one.
    pub fn word(&self) -> Option<&str> {
        self.word_number.map(|_| self.variants[0].words[0].as_str())
    }
}

/// A word, an identifier, or one character of a script without spaces.
struct Unit<'a> {
    typed: &'a str,
    shape: TokenKind,
    term: String,
    /// What stands for it in a phrase.
    parts: Vec<String>,
}

fn units(text: &str) -> Vec<Unit<'_>> {
    let (mut tokens, mut units, mut end) = (Tokens::new(text), Vec::<Unit>::new(), 0);
    while tokens.step() {
        let (term, shape) = (tokens.term().to_owned(), tokens.shape());
        match units.last_mut() {
            Some(whole) if tokens.span().start < end => whole.parts.push(term),
            _ => {
                end = tokens.span().end;
                let parts = if shape == TokenKind::Whole { Vec::new() } else { vec![term.clone()] };
                units.push(Unit { typed: &text[tokens.span()], shape, term, parts });
            }
        }
    }
    units
}

fn phrase(units: &[Unit]) -> Vec<String> {
    units.iter().flat_map(|unit| unit.parts.iter().cloned()).collect()
}

/// Splits a query at spaces, keeping `"a phrase"` and `-"a phrase"` whole. A quote that is not
/// closed, or that stands within a word as in pasted code, is an ordinary character.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim_start();
    std::iter::from_fn(move || {
        let quoted = rest.strip_prefix('-').unwrap_or(rest).strip_prefix('"');
        let end =
            match quoted.and_then(|quoted| Some(rest.len() - quoted.len() + quoted.find('"')?)) {
                Some(closing) => closing + 1,
                None => rest.find(char::is_whitespace).unwrap_or(rest.len()),
            };
        let (piece, after) = rest.split_at(end);
        rest = after.trim_start();
        (!piece.is_empty()).then_some(piece)
    })
}

/// `-word` excludes, but `-p`, `-1`, `--force`, `-std=c11` and an error's `-lssl:` are what people search for.
fn excluded(piece: &str) -> Option<&str> {
    let rest = piece.strip_prefix('-')?;
    let starts_well = rest.starts_with(|first: char| first.is_alphabetic() || first == '"');
    let is_pasted = !is_quoted(rest) && (rest.contains('=') || rest.ends_with([':', '\'', '`']));
    (starts_well && !is_pasted && rest.len() > 2).then_some(rest)
}

/// The first exclusion that could as well be a flag in a pasted command, without its dash.
pub fn unquoted_exclusion(text: &str) -> Option<&str> {
    pieces(text).filter_map(excluded).find(|rest| !is_quoted(rest))
}

/// What is neither quoted nor excluded, with the folded words that [`Clause::word_number`] counts.
pub fn plain_pieces(text: &str) -> Vec<(&str, Vec<String>)> {
    let plain = pieces(text).filter(|piece| !is_quoted(piece) && excluded(piece).is_none());
    let words = |piece| units(piece).into_iter().map(|unit| unit.term).collect();
    plain.take(MOST_CLAUSES).map(|piece| (piece, words(piece))).collect()
}

pub fn without_exclusions(text: &str) -> String {
    Vec::from_iter(pieces(text).filter(|piece| excluded(piece).is_none())).join(" ")
}

pub fn is_sentence(text: &str) -> bool {
    plain_pieces(text).iter().map(|(_, words)| words.len()).sum::<usize>() >= SENTENCE_WORDS
}

fn is_quoted(piece: &str) -> bool {
    piece.len() > 1 && piece.starts_with('"') && piece.ends_with('"')
}

pub fn parse(text: &str) -> Vec<Clause> {
    let (mut clauses, mut stop_words, mut all_words) = (Vec::new(), Vec::new(), Vec::new());
    let (mut word_number, mut plain_pieces) = (0, 0);
    for piece in pieces(text) {
        let units = units(piece);
        let words = phrase(&units);
        if words.is_empty() {
            continue;
        } else if is_quoted(piece) {
            clauses.push(Clause::new(piece, Need::Required, words));
            continue;
        } else if excluded(piece).is_some() {
            let word_number = (words.len() == 1 && !piece.ends_with('"')).then_some(usize::MAX);
            clauses.push(Clause { word_number, ..Clause::new(piece, Need::Excluded, words) });
            continue;
        }

        let is_code = units.len() > 1 && !piece.contains(['\'', '’']);
        for (index, unit) in units.iter().enumerate() {
            let Some(mut clause) = unit_clause(&units, index) else { continue };
            clause.word_number = (unit.shape == TokenKind::Word).then_some(word_number + index);
            let says_nothing = !is_code && clause.word().is_some_and(english::is_stop_word);
            if says_nothing { &mut stop_words } else { &mut clauses }.push(clause);
        }
        if is_code {
            clauses.push(Clause::new(piece, Need::Boost(LITERAL_CODE_BOOST), words.clone()));
        }
        (word_number, plain_pieces) = (word_number + units.len(), plain_pieces + 1);
        all_words.extend(words);
    }

    let frames = |clause: &Clause| {
        clause.need == Need::Wanted && clause.word().is_some_and(english::is_framing_word)
    };
    let sought = || clauses.iter().filter(|clause| clause.need.is_sought());
    if sought().next().is_none() {
        clauses.append(&mut stop_words);
    } else if !stop_words.is_empty() && !sought().all(frames) {
        // Only in a sentence: in `make test` or `type error`, every word counts.
        clauses
            .iter_mut()
            .filter(|clause| frames(clause))
            .for_each(|clause| clause.need = Need::Optional);
    }
    // A literal matters by its share of the query.
    for clause in &mut clauses {
        if let Need::Boost(boost) = &mut clause.need {
            *boost = boost.powf(clause.variants[0].words.len() as f32 / all_words.len() as f32);
        }
    }
    let mut distinct: Vec<Clause> = Vec::new();
    // What narrows the search must outlast the cut.
    clauses.sort_by_key(|clause| !matches!(clause.need, Need::Required | Need::Excluded));
    for clause in clauses {
        let is_new =
            distinct.iter().all(|it| (it.need, &it.variants) != (clause.need, &clause.variants));
        if is_new && distinct.len() < MOST_CLAUSES - 1 {
            distinct.push(clause);
        }
    }
    if plain_pieces > 1 && all_words.len() < MOST_CLAUSES {
        distinct.push(Clause::new(text, Need::Boost(LITERAL_QUERY_BOOST), all_words));
    }
    distinct
}

/// Characters of a script without spaces are looked for in overlapping pairs, since the query may be
/// a sentence whose words we cannot tell apart.
fn unit_clause(units: &[Unit], index: usize) -> Option<Clause> {
    let unit = &units[index];
    let is_character =
        |index: usize| units.get(index).is_some_and(|it| it.shape == TokenKind::Character);
    let mut clause = Clause::new(unit.typed, Need::Wanted, vec![unit.term.clone()]);
    match unit.shape {
        TokenKind::Character if is_character(index + 1) => {
            clause.typed += units[index + 1].typed;
            clause.variants[0].words.push(units[index + 1].term.clone());
        }
        TokenKind::Character if index.checked_sub(1).is_some_and(is_character) => return None,
        TokenKind::Whole if unit.parts.len() > 1 => {
            clause.variants.push(Variant::new(unit.parts.clone(), PART_OF_IDENTIFIER));
        }
        _ => {}
    }
    Some(clause)
}
