//! Where each clause of a query is met.

use anyhow::Result;
use rayon::prelude::*;

use super::Corpus;
use super::confirm::Certainty;
use super::weights::{MESSAGE, MOST_MENTIONS, PAIR_REACH, USUAL_TOKENS, idf, weight};
use crate::index::{DocumentKey, Match, Reader};
use crate::search::clause::{Clause, Need, Variant};

/// In a smaller history, waking other threads takes longer than the work.
const SESSIONS_WORTH_THREADS: usize = 1000;

pub struct ClauseMatches {
    pub typed: String,
    pub need: Need,
    pub is_vague: bool,
    variants: Vec<Variant>,
    pub(super) occurrences: Vec<Occurrence>,
    /// Whether the index was not certain of some occurrence.
    pub(super) has_doubts: bool,
    /// How many titles, prompts and replies meet it, whatever the filters.
    holders: usize,
    /// Each token of the conversation that meets it, in order.
    tokens: Vec<(DocumentKey, u32)>,
}

/// A common word has a million of these, so it is kept small.
#[derive(Clone, Copy)]
pub(super) struct Occurrence {
    pub place: DocumentKey,
    /// How much the message is about the clause: about 1 for one mention in a reply.
    pub strength: f32,
    pub variant: u16,
    /// How often it adds to its session's count of the clause.
    pub mentions: u8,
    pub certainty: Certainty,
}

impl ClauseMatches {
    fn new(typed: &str, need: Need, variants: Vec<Variant>) -> Self {
        let (occurrences, tokens) = Default::default();
        Self {
            typed: typed.to_owned(),
            need,
            is_vague: false,
            variants,
            occurrences,
            has_doubts: false,
            holders: 0,
            tokens,
        }
    }

    /// For what a scan of the archive has found.
    pub fn scanned(typed: &str, matches: Vec<Match>) -> Self {
        let mut matched = Self::new(typed, Need::Required, vec![Variant::new(Vec::new(), 1.0)]);
        for found in matches {
            matched.holders += usize::from(found.place.kind().is_conversation());
            matched.add(found, 0);
        }
        matched
    }

    pub fn find_all(clauses: &[Clause], index: &Reader, corpus: &Corpus) -> Result<Vec<Self>> {
        let has_pairs = clauses.iter().filter(|clause| clause.need.is_scored()).count() > 1;
        let find = |clause: &Clause| {
            Self::find(clause, index, corpus, has_pairs && clause.need.is_scored())
        };
        match index.heads().len() < SESSIONS_WORTH_THREADS {
            true => clauses.iter().map(find).collect(),
            false => clauses.par_iter().map(find).collect(),
        }
    }

    fn find(clause: &Clause, index: &Reader, corpus: &Corpus, with_tokens: bool) -> Result<Self> {
        let mut matched = Self::new(&clause.typed, clause.need, clause.variants.clone());
        matched.is_vague = clause.is_vague();
        // A list that grows is copied into fresh memory, which costs more than these look-ups.
        let singles = clause.variants.iter().filter(|it| it.words.len() == 1);
        let frequencies = index.frequencies(&Vec::from_iter(singles.map(|it| &it.words[0])))?;
        let documents = frequencies.iter().sum::<u64>() as usize;
        matched.occurrences.reserve(documents);
        matched.tokens.reserve(if with_tokens { documents } else { 0 });
        for (variant, number) in clause.variants.iter().zip(0..) {
            let mut add = |found: Match, positions: &[u32]| {
                let is_conversation = found.place.kind().is_conversation();
                matched.holders += usize::from(is_conversation);
                if corpus.head(found.place.session()).is_some() {
                    matched.add(found, number);
                    if is_conversation {
                        matched
                            .tokens
                            .extend(positions.iter().map(|&position| (found.place, position)));
                    }
                }
            };
            match with_tokens {
                true => index.each_match_with_positions(&variant.words, add)?,
                false => index.each_match(&variant.words, |found| add(found, &[]))?,
            }
        }
        matched.tokens.sort();
        Ok(matched)
    }

    #[inline]
    fn add(&mut self, Match { place, count, length, is_certain }: Match, variant: u16) {
        let frequency = MESSAGE.frequency(count as f32, length as f32 / USUAL_TOKENS);
        let worth = self.variants[usize::from(variant)].weight * weight(place.kind());
        let (strength, mentions) =
            (worth * MESSAGE.saturated(frequency), count.min(MOST_MENTIONS) as u8);
        let certainty = if is_certain { Certainty::Certain } else { Certainty::Likely };
        self.occurrences.push(Occurrence { place, strength, variant, mentions, certainty });
        self.has_doubts |= !is_certain;
    }

    pub(super) fn variant(&self, occurrence: &Occurrence) -> &Variant {
        &self.variants[usize::from(occurrence.variant)]
    }

    /// How rare the clause is in titles, prompts and replies, of which there are `documents`. Output is left
    /// out: it would make the very words common that a session is about.
    pub(super) fn idf(&self, documents: f32) -> f32 {
        idf(self.holders, documents)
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
