//! Where each clause of a query is met.

use anyhow::Result;

use super::Corpus;
use super::weights::{MESSAGE, MOST_MENTIONS, PAIR_REACH, USUAL_TOKENS, idf, weight};
use crate::index::{DocumentKey, Match, Reader};
use crate::search::clause::{Clause, Need};

pub struct ClauseMatches {
    pub typed: String,
    pub need: Need,
    pub is_vague: bool,
    pub(super) occurrences: Vec<Occurrence>,
    /// Each token of the conversation that meets it, in order.
    tokens: Vec<(DocumentKey, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct Occurrence {
    pub place: DocumentKey,
    /// How much the message is about the clause: about 1 for one mention in a reply.
    pub strength: f32,
    /// How much it adds to the session's count of the clause.
    pub mentions: f32,
    pub is_correction: bool,
}

impl Occurrence {
    fn new(Match { place, count, length }: Match, worth: f32, is_correction: bool) -> Self {
        let frequency = MESSAGE.frequency(count as f32, length as f32 / USUAL_TOKENS);
        Self {
            place,
            strength: worth * weight(place.kind()) * MESSAGE.saturated(frequency),
            mentions: worth * (count as f32).min(MOST_MENTIONS),
            is_correction,
        }
    }
}

impl ClauseMatches {
    /// For what a scan of the archive has found.
    pub fn scanned(typed: &str, matches: Vec<Match>) -> Self {
        Self {
            typed: typed.to_owned(),
            need: Need::Required,
            is_vague: false,
            occurrences: matches.into_iter().map(|it| Occurrence::new(it, 1.0, false)).collect(),
            tokens: Vec::new(),
        }
    }

    pub fn find_all(clauses: &[Clause], index: &Reader, corpus: &Corpus) -> Result<Vec<Self>> {
        let has_pairs = clauses.iter().filter(|clause| clause.need.is_scored()).count() > 1;
        let find = |clause: &Clause| {
            Self::find(clause, index, corpus, has_pairs && clause.need.is_scored())
        };
        clauses.iter().map(find).collect()
    }

    fn find(clause: &Clause, index: &Reader, corpus: &Corpus, with_tokens: bool) -> Result<Self> {
        let (mut occurrences, mut tokens) = (Vec::new(), Vec::new());
        for variant in &clause.variants {
            let mut add = |found: Match, positions: &[u32]| {
                let passes = corpus.head(found.place.session()).is_some();
                // Rarity is that in all conversations, whatever the filters.
                if passes || found.place.kind().is_conversation() {
                    occurrences.push(Occurrence::new(found, variant.weight, variant.is_correction));
                }
                if passes {
                    tokens.extend(positions.iter().map(|&position| (found.place, position)));
                }
            };
            match with_tokens {
                true => index.each_match_with_positions(&variant.words, add)?,
                false => index.each_match(&variant.words, |found| add(found, &[]))?,
            }
        }
        tokens.sort();
        let (typed, is_vague) = (clause.typed.clone(), clause.is_vague());
        Ok(Self { typed, need: clause.need, is_vague, occurrences, tokens })
    }

    /// How rare the clause is in titles, prompts and replies, of which there are `documents`. Output is left
    /// out: it would make the very words common that a session is about.
    pub(super) fn idf(&self, documents: f32) -> f32 {
        let holders = self.occurrences.iter().filter(|it| it.place.kind().is_conversation());
        idf(holders.count(), documents)
    }

    /// The documents of the conversation in which the two clauses stand close together.
    pub(super) fn pairs_with(&self, other: &Self) -> Vec<DocumentKey> {
        let (mut places, mut others) = (Vec::new(), other.tokens.iter().peekable());
        for &(place, position) in &self.tokens {
            while others.next_if(|&&it| it < (place, position.saturating_sub(PAIR_REACH))).is_some()
            {
            }
            if others.peek().is_some_and(|&&it| it <= (place, position + PAIR_REACH)) {
                places.push(place);
            }
        }
        places.dedup();
        places
    }
}
