//! Turns a prompt into a query, and judges whether a hit clearly bears on it. No one asked for such a
//! hit, so a wrong one costs more than a missed one.

use super::english;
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

/// The least [`Evidence::strength`] and [`Evidence::rarity`] of a clear hit.
const LEAST_STRENGTH: f32 = 1.5;
const LEAST_RARITY: f32 = 1.0;

/// How well a session matches. Unlike a score, it does not grow with the query or with the history.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    /// Its score by words, where 1 is a reply that has each word once.
    pub strength: f32,
    /// How rare the words that it has are together, where 1 is a word that a single message has.
    pub rarity: f32,
}

impl Evidence {
    pub fn is_clear(self) -> bool {
        self.strength >= LEAST_STRENGTH && self.rarity >= LEAST_RARITY
    }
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
