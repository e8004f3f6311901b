//! Widens each word to its other forms and, if the history hardly has it, to what was probably meant.

use std::cmp::Reverse;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::clause::{Clause, Need, Variant};
use super::english;
use crate::index::{Frequencies, Reader};

const OTHER_FORM: f32 = 0.9;
const CORRECTED: f32 = 0.7;
/// A word in this few messages may be a typo that was also made before.
const RARE: u64 = 2;
const MOST_CORRECTIONS: usize = 3;
const MOST_COMPLETIONS: usize = 8;
/// Once the completions of a word are in this many documents, more of them only slow the search.
const ENOUGH_DOCUMENTS: u64 = 50_000;
/// What git prints of a commit's hash.
const SHORTEST_HASH: usize = 7;

#[derive(Debug, Serialize, Deserialize)]
pub struct Correction {
    pub typed: String,
    pub corrected: String,
}

/// How far a query's words may be from those that were meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Spelling {
    AsTyped,
    #[default]
    MaySlip,
    /// The last word may also be only the start of one, because it is still being typed.
    Unfinished,
}

impl Spelling {
    pub fn while_typing(text: &str) -> Self {
        if text.ends_with([' ', '"']) { Self::MaySlip } else { Self::Unfinished }
    }
}

/// Adds variants to the clauses, and returns the likeliest correction of each word that got any.
pub fn expand(
    clauses: &mut [Clause],
    index: &Reader,
    spelling: Spelling,
) -> Result<Vec<Correction>> {
    let last = clauses.iter().rposition(|clause| clause.need == Need::Wanted);
    let mut corrections = Vec::new();
    for (number, clause) in clauses.iter_mut().enumerate() {
        let [word] = &clause.variants[0].words.clone()[..] else { continue };
        if !matches!(clause.need, Need::Wanted | Need::Optional) && clause.word().is_none() {
            continue;
        }
        add_forms(clause, word, OTHER_FORM, false, index)?;
        if is_hash(word) {
            let longer = commonest(&index.completions(word)?, MOST_COMPLETIONS);
            let hashes = longer.into_iter().chain(abbreviations(word, index)?);
            clause.variants.extend(hashes.map(|hash| Variant::new(vec![hash], OTHER_FORM)));
        }
        if clause.need != Need::Wanted || spelling == Spelling::AsTyped {
            continue;
        }

        let (single, phrases): (Vec<_>, Vec<_>) =
            clause.variants.iter().map(|it| &it.words).partition(|it| it.len() == 1);
        let mut frequency: u64 =
            index.frequencies(&Vec::from_iter(single.iter().map(|it| &it[0])))?.iter().sum();
        for parts in phrases {
            if frequency <= RARE {
                index.each_match(parts, |_| frequency += 1)?;
            }
        }
        let mut meant =
            if frequency <= RARE { respellings(word, frequency, index)? } else { Vec::new() };
        let is_cut_short =
            spelling == Spelling::Unfinished || (frequency <= RARE && word.chars().count() >= 3);
        if Some(number) == last && is_cut_short {
            meant.splice(..0, completions(word, index)?);
        }
        meant.retain(|word| clause.variants.iter().all(|variant| variant.words != [word.as_str()]));
        for (rank, word) in meant.iter().enumerate() {
            let weight = if rank == 0 { CORRECTED } else { CORRECTED * OTHER_FORM };
            clause.variants.push(Variant {
                words: vec![word.clone()],
                weight,
                is_correction: true,
            });
        }
        if let Some(corrected) = meant.into_iter().next() {
            add_forms(clause, &corrected, CORRECTED * OTHER_FORM, true, index)?;
            corrections.push(Correction { typed: clause.typed.clone(), corrected });
        }
    }
    Ok(corrections)
}

fn add_forms(
    clause: &mut Clause,
    word: &str,
    weight: f32,
    is_correction: bool,
    index: &Reader,
) -> Result<()> {
    for form in occurring(english::forms(word), index)? {
        if clause.variants.iter().all(|it| it.words != [form.as_str()]) {
            clause.variants.push(Variant { words: vec![form], weight, is_correction });
        }
    }
    Ok(())
}

fn completions(start: &str, index: &Reader) -> Result<Vec<String>> {
    let mut found = index.completions(start)?;
    found.retain(|word, frequency| *frequency < ENOUGH_DOCUMENTS || !english::is_stop_word(word));
    let (mut words, mut documents) = (commonest(&found, MOST_COMPLETIONS), 0);
    words.retain(|word| {
        let is_needed = documents < ENOUGH_DOCUMENTS;
        documents += found[word];
        is_needed
    });
    Ok(words)
}

/// Words a slip away. One that does occur is taken for a typo only beside a far commoner one. Words
/// with digits are left alone: the next error code or port is another thing altogether.
fn respellings(word: &str, frequency: u64, index: &Reader) -> Result<Vec<String>> {
    let length = word.chars().count();
    // Most short words are a slip away from another, so one that occurs is taken as meant.
    let shortest = if frequency == 0 { 4 } else { 7 };
    let has_digit = word.contains(|letter: char| letter.is_ascii_digit());
    if length < shortest || has_digit || english::is_framing_word(word) {
        return Ok(Vec::new());
    }
    let mut near = index.near(word, 1, "")?;
    near.retain(|other, count| {
        other != word && *count > 10 * frequency && !english::is_stop_word(other)
    });
    if near.is_empty() && frequency == 0 && (8..=32).contains(&length) {
        // Two slips, one of them in the first letter, more likely make another word.
        near = index.near(word, 2, &word[..word.ceil_char_boundary(1)])?;
    }
    Ok(commonest(&near, MOST_CORRECTIONS))
}

/// The start of a commit hash, or of another id in hex.
fn is_hash(word: &str) -> bool {
    let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
    let is_telling = word.len() >= SHORTEST_HASH
        || (word.len() >= 5 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic));
    is_telling && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The starts of a hash that the history has. The start of a mere number is another number.
fn abbreviations(hash: &str, index: &Reader) -> Result<Vec<String>> {
    let starts = (SHORTEST_HASH..hash.len()).map(|length| hash[..length].to_owned());
    occurring(starts.filter(|_| hash.contains(char::is_alphabetic)).collect(), index)
}

/// Those of the words that the history has.
fn occurring(words: Vec<String>, index: &Reader) -> Result<Vec<String>> {
    let frequencies = index.frequencies(&words)?;
    Ok(words
        .into_iter()
        .zip(frequencies)
        .filter(|(_, frequency)| *frequency > 0)
        .map(|it| it.0)
        .collect())
}

fn commonest(words: &Frequencies, count: usize) -> Vec<String> {
    let mut words: Vec<_> =
        words.iter().map(|(word, frequency)| (Reverse(frequency), word)).collect();
    if count < words.len() {
        words.select_nth_unstable(count);
        words.truncate(count);
    }
    words.sort_unstable();
    words.into_iter().map(|(_, word)| word.clone()).collect()
}
