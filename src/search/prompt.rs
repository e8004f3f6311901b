//! Turns a prompt into a query, and judges whether a hit clearly bears on it. No one asked for such a
//! hit, so a wrong one costs more than a missed one.

use serde::{Deserialize, Serialize};

use super::english;
use super::rank::Ranked;
use crate::index;

/// A prompt names its subject first, and each further word costs time.
const MOST_WORDS: usize = 16;
const FEWEST_WORDS: usize = 2;
/// Longer than any name or path: a blob.
const LONGEST_WORD: usize = 120;

/// With these, people steer an agent through any task.
const CHATTER: &str = "ahead all amend apply awesome branch bye carry change changes check commit committed
    continue cool correct done everything fine fix go good great hello hey hi keep let lets lgtm look looks merge
    next nice no nope not now ok okay open perfect please pr proceed push ready rerun retry revert right run ship
    sorry sounds step stop sure test tests thank thanks think try undo wait work works wrong y yeah yep yes";

/// In a small history every word that occurs at all would look common, so it is taken to have this many messages.
pub(super) const FEWEST_DOCUMENTS: f32 = 1000.0;
/// A hit's lead is measured against the hit in this place, from 0. Those in between may be about the same work.
const RIVAL: usize = 4;
/// More rarity, or a greater lead, than this makes a hit no clearer.
const AMPLE: f32 = 2.0;
const LEAST_CLARITY: f32 = 4.9;

/// How well a session matches. Unlike a score, it does not grow with the query or with the history.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// Its score by words, for each unit of the query's idf. A reply with every word gives nearly 3.
    pub strength: f32,
    /// How rare the words that it has are together, where 1 is a word that a single message has.
    pub rarity: f32,
}

/// Keeps those of a prompt's hits that match it well, in rare words, and better than the rest do.
pub(super) fn keep_clear(hits: &mut Vec<Ranked>) {
    let rival = hits.get(RIVAL).map_or(0.0, |hit| hit.score);
    hits.retain(|Ranked { score, evidence: Evidence { strength, rarity }, .. }| {
        strength * rarity.min(AMPLE).sqrt() * (score / rival).min(AMPLE) >= LEAST_CLARITY
    });
}

/// The prompt's first words, without what a query would take for quotes or exclusions. `None` if it is chatter.
pub(super) fn subject(prompt: &str) -> Option<String> {
    let (mut subject, mut words, mut telling) = (Vec::new(), 0, 0);
    for piece in prompt.split_whitespace().filter(|piece| piece.len() <= LONGEST_WORD) {
        let piece = piece.trim_matches(|letter: char| !letter.is_alphanumeric());
        for word in index::phrase(piece).iter().filter(|word| !english::is_stop_word(word)) {
            words += 1;
            telling += usize::from(!is_chatter(word));
        }
        subject.push(piece);
        if words >= MOST_WORDS || subject.len() >= 4 * MOST_WORDS {
            break;
        }
    }
    (telling >= FEWEST_WORDS).then(|| subject.join(" "))
}

fn is_chatter(word: &str) -> bool {
    english::is_framing_word(word)
        || english::is_vague_word(word)
        || CHATTER.split_ascii_whitespace().any(|chatter| chatter == word)
}
