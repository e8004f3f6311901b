//! Scores sessions by the messages that match.
//!
//! Every matching session gets a rough score from its best message for each word, and from its text as a whole
//! ([`corpus`]). The best few hundred are then scored by their best [`passage`], where words count more the
//! closer they stand.

mod confirm;
mod corpus;
mod matches;
mod passage;
mod weights;

use std::cmp::Reverse;

use anyhow::Result;
pub use confirm::has_phrase;
use confirm::{Certainty, Leaders};
pub use corpus::Corpus;
use corpus::{Tally, bits_of, with_bits};
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
pub use matches::ClauseMatches;
use passage::{Mark, Passage};
use serde::{Deserialize, Serialize};
use weights::{
    ECHO_PENALTY, LEAST_COSINE, MEANING_WEIGHT, NOTE_BOOST, PAIR_WEIGHT, RECENCY_BOOST,
    RECENCY_DAYS, REPEAT_PENALTY, RUNS_SHOWN, SESSION_WEIGHT,
};
pub use weights::{idf, weight};

use super::clause::Need;
use super::hints::Hints;
use super::prompt::{Evidence, FEWEST_DOCUMENTS};
use super::{Order, Query, Tier};
use crate::archive::Archive;
use crate::index::SessionFacts;
use crate::meaning::Nearest;
use crate::model::SessionNumber;

const FINALISTS: usize = 200;
/// Only a hit that stands out counts for a prompt, and such a one is near the top by its rough score too.
const FINALISTS_OF_PROMPT: usize = 30;
/// So that a small total is exact, however few hits are asked for.
const FEWEST_CONFIRMED: usize = 15;
const PROVISIONAL_ROUNDS: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Ranked {
    pub session: SessionNumber,
    pub tier: Tier,
    pub score: f32,
    pub count: u32,
    /// The best message, then one that shows more of the query.
    pub best_positions: Vec<u32>,
    /// The sought words that it lacks.
    pub missing: Vec<String>,
    /// It has none of the words.
    pub is_by_meaning: bool,
    pub evidence: Evidence,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Page {
    pub sessions: Vec<Ranked>,
    pub best_tier: Option<Tier>,
    pub total: usize,
    /// Whether `total` counts sessions that only are likely to have a phrase.
    pub is_estimate: bool,
    pub repeats: usize,
    pub length: usize,
    pub end_of_total: usize,
}

struct Candidate {
    session: SessionNumber,
    head: SessionFacts,
    tally: Tally,
    nearest: Option<Nearest>,
    tier: Tier,
    /// Its score by words, before any boost. It is rough until the candidate has a passage.
    by_words: f32,
    boost: f32,
    score: f32,
    passage: Option<Passage>,
}

impl Candidate {
    /// Someone chose a note's words to be found again, so it leads if it has all of the query's.
    fn is_complete_note(&self) -> bool {
        self.head.is_note && self.tier != Tier::Relevance
    }
}

pub struct Ranking<'a> {
    pub query: &'a Query,
    pub corpus: Corpus<'a>,
    pub matched: Vec<ClauseMatches>,
    pub hints: &'a Hints,
    /// Empty unless meaning counts.
    pub nearest: &'a [Nearest],
}

impl Ranking<'_> {
    /// Ranks again for as long as a phrase of a leading session turns out to be false.
    pub fn page(mut self, archive: &Archive) -> Result<Page> {
        for matched in &mut self.matched {
            matched.settle_boost(&self.corpus, archive)?;
        }
        let page_end = self.query.offset.saturating_add(self.query.limit);
        let fewest = FEWEST_CONFIRMED.max(if self.query.is_provisional { 0 } else { page_end });
        let mut rounds = 0;
        loop {
            // If most turn out false, checking ever more at once keeps the rounds few.
            let (page, leaders) =
                self.likely_page(fewest.saturating_mul(1 << (rounds / 2).min(30)));
            if self.query.is_provisional && rounds == PROVISIONAL_ROUNDS {
                return Ok(page);
            }
            let mut has_changed = false;
            for matched in &mut self.matched {
                has_changed |= matched.confirm(&leaders, &self.corpus, archive)?;
            }
            if !has_changed {
                return Ok(page);
            }
            rounds += 1;
        }
    }

    fn likely_page(&mut self, leading: usize) -> (Page, Leaders) {
        self.corpus.counts_echoes = false;
        let documents = self.documents();
        let idfs = Vec::from_iter(self.matched.iter().map(|it| it.idf(documents)));
        let mut candidates = self.candidates(&idfs);
        if candidates.is_empty() && self.query.filter.roles.is_empty() {
            self.corpus.counts_echoes = true;
            candidates = self.candidates(&idfs);
        }
        let Some(best_tier) = candidates.iter().map(|it| it.tier).min() else {
            return Default::default();
        };
        let counts = |it: &Candidate| best_tier == Tier::Relevance || it.tier != Tier::Relevance;
        if !self.query.is_sentence() || self.query.order == Order::Date {
            candidates.retain(counts);
        }
        let total = candidates.iter().filter(|it| counts(it)).count();
        self.thin_repeats(&mut candidates);
        let repeats = total - candidates.iter().filter(|it| counts(it)).count();

        let end = self.query.offset.saturating_add(self.query.limit).min(candidates.len());
        // Only the finalists change places, so that pages do not overlap however many are asked for.
        let finalists = candidates.len().min(match self.query.order {
            Order::Date => 0,
            Order::Relevance if self.query.is_prompt => FINALISTS_OF_PROMPT,
            Order::Relevance => FINALISTS,
        });
        let leading = leading.min(candidates.len());
        self.find_passages(&mut candidates[..end.max(leading).max(finalists)], &idfs);
        self.score_and_sort(&mut candidates[..finalists]);
        if !self.query.seen.is_empty() {
            let places = HashMap::<_, usize>::from_iter(self.query.seen.iter().zip(0..));
            candidates
                .sort_by_cached_key(|it| places.get(&it.session).map_or(usize::MAX, |it| *it));
            self.find_passages(&mut candidates[..end.max(leading)], &idfs);
        }

        let end_of_total = candidates.iter().rposition(counts).map_or(0, |last| last + 1);
        let length = if self.query.offset < end { end_of_total.max(end) } else { end_of_total };
        let is_estimate = candidates[leading..]
            .iter()
            .any(|it| counts(it) && it.tally.found != it.tally.found_for_certain);
        let shown =
            |it: &Candidate| it.passage.as_ref().map(|it| it.positions.clone()).unwrap_or_default();
        let leaders = candidates[..leading].iter().map(|it| (it.session, shown(it))).collect();
        let page = candidates.into_iter().take(end).skip(self.query.offset);
        let sessions = page.map(|candidate| self.ranked(candidate, &idfs)).collect();
        let best_tier = Some(best_tier);
        (Page { sessions, best_tier, total, is_estimate, repeats, length, end_of_total }, leaders)
    }

    fn documents(&self) -> f32 {
        let fewest = if self.query.is_prompt { FEWEST_DOCUMENTS } else { 0.0 };
        self.corpus.conversation_documents.max(fewest)
    }

    /// Every session that matches, in order of its rough score or its date.
    fn candidates(&self, idfs: &[f32]) -> Vec<Candidate> {
        let sought = bits_of(&self.matched, Need::is_sought);
        let required = bits_of(&self.matched, |need| need == Need::Required);
        let only_excludes = sought == 0 && self.matched.iter().any(|it| it.need == Need::Excluded);
        let nearest = HashMap::from_iter(self.nearest.iter().map(|it| (it.session, *it)));
        let now = Timestamp::now().as_second();
        let candidate = |(tally, session): (Tally, SessionNumber)| {
            let nearest = nearest.get(&session).copied();
            let is_found = tally.found != 0
                || only_excludes
                || nearest.is_some_and(|it| it.cosine >= LEAST_COSINE);
            let is_allowed = tally.found & required == required && !tally.is_ruled_out;
            let head = *self.corpus.head(session).filter(|_| is_found && is_allowed)?;
            let days_old = ((now - head.updated).max(0) / 86_400) as f32;
            let recency = 1.0 + RECENCY_BOOST / (1.0 + days_old / RECENCY_DAYS);
            let echo = if tally.echoed == sought { ECHO_PENALTY } else { 1.0 };
            let note = if head.is_note { NOTE_BOOST } else { 1.0 };
            let tier = match (tally.found_as_spelt == sought, tally.found == sought) {
                (true, _) => Tier::Exact,
                (_, true) => Tier::Close,
                _ => Tier::Relevance,
            };
            Some(Candidate {
                session,
                head,
                tally,
                nearest,
                tier,
                by_words: tally.best_messages + SESSION_WEIGHT * tally.as_a_whole,
                boost: tally.boost.exp() * self.hints.boost(session, &head) * recency * echo * note,
                score: 0.0,
                passage: None,
            })
        };
        let tallies = self.corpus.tallies(&self.matched, idfs);
        let mut candidates = Vec::with_capacity(tallies.iter().filter(|it| it.found != 0).count());
        candidates.extend(tallies.into_iter().zip((0..).map(SessionNumber)).filter_map(candidate));
        self.score_and_sort(&mut candidates);
        self.keep_one_of_each_family(&mut candidates);
        candidates
    }

    fn score_and_sort(&self, candidates: &mut [Candidate]) {
        let best = candidates.iter().map(|it| it.by_words).fold(1.0, f32::max);
        for it in candidates.iter_mut() {
            let cosine = it.nearest.map_or(0.0, |nearest| nearest.cosine.max(0.0));
            it.score = (it.by_words + MEANING_WEIGHT * best * cosine) * it.boost;
        }
        let is_sentence = self.query.is_sentence();
        // By key, since a candidate is too large to be moved about.
        candidates.sort_by_cached_key(|it| {
            // Scores are not negative, so their bits are in the same order.
            let merit = Reverse((it.is_complete_note(), it.score.to_bits()));
            let merit = match self.query.order {
                // A long session has every word of a sentence somewhere, so that says little.
                Order::Relevance if is_sentence => Some((Tier::Exact, merit)),
                Order::Relevance => Some((it.tier, merit)),
                Order::Date => None,
            };
            (merit, Reverse(it.head.updated), it.session)
        });
    }

    /// Copies of one conversation are one hit: of those with the most words, the best that matches in a
    /// message of its own.
    fn keep_one_of_each_family(&self, candidates: &mut Vec<Candidate>) {
        let mut chosen = HashMap::<SessionNumber, &Candidate>::default();
        for (candidate, family) in candidates.iter().filter_map(|it| Some((it, it.head.family?))) {
            let best = chosen.entry(family).or_insert(candidate);
            if (candidate.tier, !candidate.tally.has_own_match)
                < (best.tier, !best.tally.has_own_match)
            {
                *best = candidate;
            }
        }
        let chosen = HashSet::from_iter(chosen.values().map(|it| it.session));
        candidates.retain(|it| it.head.family.is_none() || chosen.contains(&it.session));
    }

    /// Keeps the runs of one job from filling the page: further runs of a scheduled job or subagent
    /// are left out, and further chats that open with the same prompt sink.
    fn thin_repeats(&self, candidates: &mut Vec<Candidate>) {
        let (mut runs, mut some_sank) = (HashMap::<u32, u32>::default(), false);
        candidates.retain_mut(|candidate| {
            if candidate.head.job == 0 {
                return true;
            }
            let runs = runs.entry(candidate.head.job).or_default();
            *runs += 1;
            if *runs > RUNS_SHOWN {
                candidate.boost *= REPEAT_PENALTY;
                some_sank = true;
            }
            *runs <= RUNS_SHOWN || candidate.head.is_chat || self.query.with_repeats
        });
        if some_sank {
            self.score_and_sort(candidates);
        }
    }

    fn find_passages(&self, candidates: &mut [Candidate], idfs: &[f32]) {
        let mut slots = self.corpus.for_each_session(usize::MAX);
        for (slot, candidate) in candidates.iter().enumerate() {
            slots[candidate.session.index()] = slot;
        }
        let mut marks = vec![Vec::new(); candidates.len()];
        let mut add = |mark: Mark| {
            if let Some(marks) = marks.get_mut(slots[mark.place.session().index()]) {
                marks.push(mark);
            }
        };

        let (mut terms, mut previous) = (Vec::new(), None::<(&ClauseMatches, f32)>);
        for (matched, &idf) in
            self.matched.iter().zip(idfs).filter(|(it, _)| it.need != Need::Excluded)
        {
            let (term, is_scored) = (terms.len(), matched.need.is_scored());
            terms.push(if is_scored { idf } else { 0.0 });
            for found in self.corpus.admitted(matched) {
                add(Mark {
                    place: found.place,
                    term,
                    worth: idf * found.strength,
                    is_scored,
                    certainty: found.certainty,
                });
            }
            if is_scored && let Some((before, its_idf)) = previous.replace((matched, idf)) {
                let (term, worth) = (terms.len(), PAIR_WEIGHT * idf.min(its_idf));
                terms.push(0.0);
                for place in before.pairs_with(matched) {
                    if self.corpus.admits(place, matched.need) {
                        add(Mark {
                            place,
                            term,
                            worth: worth * weight(place.kind()),
                            is_scored,
                            certainty: Certainty::Certain,
                        });
                    }
                }
            }
        }
        for (candidate, marks) in candidates.iter_mut().zip(marks) {
            let passage = Passage::best(marks, &terms);
            candidate.by_words = passage.score + SESSION_WEIGHT * candidate.tally.as_a_whole;
            candidate.passage = Some(passage);
        }
    }

    fn evidence(&self, candidate: &Candidate, idfs: &[f32]) -> Evidence {
        let sought =
            || with_bits(&self.matched).map(|(_, bit)| bit).zip(idfs).filter(|it| it.0 != 0);
        let found = sought().filter(|(bit, _)| candidate.tally.found & bit != 0);
        Evidence {
            strength: candidate.by_words / sought().map(|(_, idf)| idf).sum::<f32>(),
            rarity: found.map(|(_, idf)| idf).sum::<f32>() / idf(1, self.documents()),
        }
    }

    fn ranked(&self, candidate: Candidate, idfs: &[f32]) -> Ranked {
        let evidence = self.evidence(&candidate, idfs);
        let Candidate { session, tally, nearest, tier, score, passage, .. } = candidate;
        let by_meaning = nearest.filter(|_| tally.found == 0);
        let (count, positions) =
            passage.map(|it| (it.matching_messages, it.positions)).unwrap_or_default();
        let missing = with_bits(&self.matched).filter(|&(_, bit)| bit & !tally.found != 0);
        Ranked {
            session,
            tier,
            score,
            count,
            best_positions: by_meaning.map_or(positions, |it| vec![it.position]),
            missing: missing.map(|(matched, _)| matched.typed.clone()).collect(),
            is_by_meaning: by_meaning.is_some(),
            evidence,
        }
    }
}
