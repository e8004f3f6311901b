//! Every number that ranking weighs by. `docs/performance.md` says what they were tuned on.

use deja_adapters::Role;

use crate::index::DocumentKind;

/// For one message, whose usual length is taken to be [`USUAL_TOKENS`].
pub const MESSAGE: Bm25 = Bm25 { k1: 0.7, b: 0.6 };
pub const USUAL_TOKENS: f32 = 40.0;

/// For a session as a whole, and the weight of that beside its best passage.
pub const SESSION: Bm25 = Bm25 { k1: 2.0, b: 0.9 };
pub const SESSION_WEIGHT: f32 = 0.7;
/// How often one message can add to its session's count of a word.
pub const MOST_MENTIONS: u32 = 3;
/// The worth of a mention outside the conversation. A long session's output holds nearly every word.
pub const MENTION_IN_WORK: f32 = 0.1;

/// What a word is worth to a passage from its own message, from the next, and from the one after.
pub const NEARNESS: [f32; 3] = [1.0, 0.8, 0.6];
/// What a word's further mentions in a passage add, beside its best.
pub const FURTHER_MENTIONS: f32 = 0.3;
/// Two neighbouring words of the query that are this many tokens apart, or fewer, count as a pair.
pub const PAIR_REACH: u32 = 4;
/// The worth of a pair, beside the more common of its words.
pub const PAIR_WEIGHT: f32 = 0.5;
/// What one message adds by holding the whole query, as a pasted error does. The power makes a
/// part of the query worth little.
pub const COVERAGE_WEIGHT: f32 = 0.5;
pub const COVERAGE_POWER: i32 = 4;

/// What a cosine of 1 adds, beside the best score by words.
pub const MEANING_WEIGHT: f32 = 1.25;
/// The cosine from which a session is a hit without any of the words.
pub const LEAST_COSINE: f32 = 0.35;

/// The most that being new adds, and the age at which it adds half of that.
pub const RECENCY_BOOST: f32 = 0.06;
pub const RECENCY_DAYS: f32 = 30.0;
/// How many runs of one job keep their place, and what becomes of the others' scores.
pub const RUNS_SHOWN: u32 = 3;
pub const REPEAT_PENALTY: f32 = 0.5;
/// For a note that lacks a word. One that has them all comes before every session.
pub const NOTE_BOOST: f32 = 1.5;
/// A session that got every word from deja goes on to repeat them, but is not their source.
pub const ECHO_PENALTY: f32 = 0.35;

pub fn weight(kind: DocumentKind) -> f32 {
    match kind {
        DocumentKind::Title => 1.5,
        DocumentKind::Message(Role::User) => 1.2,
        DocumentKind::Message(Role::Assistant) => 1.0,
        DocumentKind::Message(Role::Summary | Role::Command) => 0.7,
        DocumentKind::Message(Role::Reasoning | Role::Edit | Role::Call) => 0.5,
        DocumentKind::Message(Role::Tool | Role::Context) => 0.4,
        DocumentKind::Echo => 0.1,
    }
}

/// BM25's constants: `k1` sets how soon further mentions stop adding, and `b` how much length costs.
pub struct Bm25 {
    k1: f32,
    b: f32,
}

impl Bm25 {
    /// A count, corrected for the length of its text. `length` is relative to the usual one.
    pub fn frequency(&self, count: f32, length: f32) -> f32 {
        count / (1.0 - self.b + self.b * length)
    }

    pub fn saturated(&self, frequency: f32) -> f32 {
        frequency * (self.k1 + 1.0) / (frequency + self.k1)
    }
}

/// BM25's inverse document frequency.
pub fn idf(holders: usize, of: f32) -> f32 {
    let holders = (holders as f32).min(of);
    (1.0 + (of - holders + 0.5) / (holders + 0.5)).ln()
}
