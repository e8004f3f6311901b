//! Scores sessions by the messages that match.
//!
//! Every matching session gets a rough score from its best message for each word. The best few
//! hundred are then scored by their best passage, where words count more the closer they stand.

use std::cell::Cell;

use anyhow::Result;
use deja_adapters::Role;
use foldhash::HashMap;
use jiff::Timestamp;

use super::clause::{self, Clause, Need};
use super::hints::Hints;
use super::{Order, Query, Tier};
use crate::index::{DocumentKey, DocumentKind, Match, Reader, SessionFacts};
use crate::model::SessionNumber;

/// BM25's constants for one message, whose usual length is taken to be this many tokens.
const K1: f32 = 0.7;
const B: f32 = 0.5;
const USUAL_LENGTH: f32 = 40.0;
/// BM25's constants for a session as a whole, and its weight beside the best passage.
const SESSION_K1: f32 = 1.2;
const SESSION_B: f32 = 0.75;
const SESSION_WEIGHT: f32 = 0.7;
/// What a word is worth to a passage from its own message, from the next, and from the one after.
const NEARNESS: [f32; 3] = [1.0, 0.8, 0.6];
/// The most that being new adds, and the age at which it adds half of that.
const RECENCY_BOOST: f32 = 0.06;
const RECENCY_DAYS: f32 = 30.0;
/// How many runs of one job keep their place, and what becomes of the others' scores.
const RUNS_SHOWN: u32 = 3;
const REPEAT_PENALTY: f32 = 0.1;
/// A session that got every word from deja goes on to repeat them, but is not their source.
const ECHO_PENALTY: f32 = 0.35;
const FINALISTS: usize = 200;
/// How much a word's idf is counted in sessions rather than messages. A project's name is in few messages,
/// and yet in all its sessions.
const IDF_BY_SESSION: f32 = 0.5;
/// What a word's further mentions in a passage add, beside its best.
const FURTHER_MENTIONS: f32 = 0.3;

pub(super) fn weight(kind: DocumentKind) -> f32 {
    match kind {
        DocumentKind::Title => 1.5,
        DocumentKind::Message(Role::User | Role::Assistant) => 1.0,
        DocumentKind::Message(Role::Summary | Role::Command) => 0.7,
        DocumentKind::Message(Role::Reasoning | Role::Edit | Role::Call) => 0.5,
        DocumentKind::Message(Role::Tool | Role::Context) => 0.35,
        DocumentKind::Echo => 0.1,
    }
}

/// Where one clause is met.
pub struct ClauseMatches {
    need: Need,
    occurrences: Vec<Occurrence>,
    /// Known once the sessions are tallied.
    idf: Cell<f32>,
}

#[derive(Clone, Copy)]
struct Occurrence {
    place: DocumentKey,
    /// How much the message is about the clause: about 1 for one mention in speech.
    strength: f32,
    /// How much it adds to the session's count of the clause.
    mentions: f32,
    is_correction: bool,
}

impl Occurrence {
    fn new(Match { place, count, length }: Match, worth: f32, is_correction: bool) -> Self {
        let (count, worth) = (count as f32, worth * weight(place.kind()));
        let strength = worth * bm25(count, length as f32 / USUAL_LENGTH, K1, B);
        Self { place, strength, mentions: worth * count.min(3.0), is_correction }
    }
}

impl ClauseMatches {
    pub fn new(need: Need, matches: Vec<Match>) -> Self {
        Self {
            need,
            idf: Cell::default(),
            occurrences: matches.into_iter().map(|it| Occurrence::new(it, 1.0, false)).collect(),
        }
    }

    pub fn find(clause: &Clause, index: &Reader) -> Result<Self> {
        let mut occurrences = Vec::new();
        for variant in &clause.variants {
            index.each_match(&variant.words, |found| {
                occurrences.push(Occurrence::new(found, variant.weight, variant.is_correction));
            })?;
        }
        Ok(Self { need: clause.need, occurrences, idf: Cell::default() })
    }

    fn is_scored(&self) -> bool {
        self.need.is_sought() || self.need == Need::Optional
    }
}

pub struct Ranked {
    pub session: SessionNumber,
    pub tier: Tier,
    pub score: f32,
    pub count: u32,
    /// The best message, then one that shows more of the query.
    pub best_positions: Vec<u32>,
    /// A bit for each sought clause that it lacks.
    pub missing: u64,
}

#[derive(Default)]
pub struct Page {
    pub sessions: Vec<Ranked>,
    pub best_tier: Option<Tier>,
    pub total: usize,
    pub repeats: usize,
}

/// What is known of one session so far.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// A bit for each sought clause that it has, and for each that it has as spelt.
    found: u64,
    found_as_spelt: u64,
    /// And for each that it asked deja for, or was told by deja.
    echoed: u64,
    best_messages: f32,
    as_a_whole: f32,
    /// The logarithm of its boosts.
    boost: f32,
    is_ruled_out: bool,
    /// Whether a message matches that it did not copy from another session.
    has_own_match: bool,
}

struct Candidate {
    has_own_match: bool,
    session: SessionNumber,
    tier: Tier,
    missing: u64,
    updated: i64,
    as_a_whole: f32,
    boost: f32,
    score: f32,
}

pub struct Ranking<'a> {
    query: &'a Query,
    /// By session number; `None` for one that is not to be found.
    heads: Vec<Option<SessionFacts>>,
    sessions: f32,
    usual_size: f32,
    documents: f32,
    /// Whether deja's own words, quoted in transcripts, count.
    counts_echoes: bool,
}

impl<'a> Ranking<'a> {
    pub fn new(index: &Reader, query: &'a Query) -> Result<Self> {
        let heads = index.heads()?;
        let sessions = heads.iter().flatten().count() as f32;
        let size = heads.iter().flatten().map(|head| head.size).sum::<u64>() as f32;
        let (usual_size, documents) = ((size / sessions).max(1.0), index.document_count() as f32);
        Ok(Self { query, heads, sessions, usual_size, documents, counts_echoes: false })
    }

    pub fn keep_only(&mut self, sessions: &[SessionNumber]) {
        self.heads = SessionFacts::only(&self.heads, sessions);
    }

    pub fn page(&mut self, matched: &[ClauseMatches], hints: &Hints) -> Page {
        let mut candidates = self.candidates(matched, hints);
        if candidates.is_empty() && self.query.filter.roles.is_empty() {
            self.counts_echoes = true;
            candidates = self.candidates(matched, hints);
        }
        let Some(best_tier) = candidates.iter().map(|it| it.tier).min() else {
            return Page::default();
        };
        let counts = |candidate: &Candidate| {
            best_tier == Tier::Relevance || candidate.tier != Tier::Relevance
        };
        let is_sentence = clause::is_sentence(&self.query.text) && !self.query.is_regex;
        if !is_sentence || self.query.order == Order::Date {
            candidates.retain(counts);
        }
        let total = candidates.iter().filter(|it| counts(it)).count();
        self.thin_repeats(&mut candidates);
        let repeats = total - candidates.iter().filter(|it| counts(it)).count();

        let end = self.query.offset.saturating_add(self.query.limit);
        // Only the finalists change places, so that pages do not overlap however many are asked for.
        let finalists =
            if self.query.order == Order::Date { 0 } else { candidates.len().min(FINALISTS) };
        candidates.truncate(end.max(finalists));
        let mut ranked = self.score_passages(&candidates, matched);
        let updated = |ranked: &Ranked| self.head(ranked.session).map(|head| head.updated);
        ranked[..finalists].sort_by(|a, b| {
            (a.tier.cmp(&b.tier))
                .then(b.score.total_cmp(&a.score))
                .then(updated(b).cmp(&updated(a)))
        });
        let sessions = ranked.into_iter().take(end).skip(self.query.offset).collect();
        Page { sessions, best_tier: Some(best_tier), total, repeats }
    }

    fn head(&self, session: SessionNumber) -> Option<&SessionFacts> {
        self.heads.get(session.index())?.as_ref()
    }

    /// The occurrences that the query's filters admit.
    fn admitted<'e>(&self, matched: &'e ClauseMatches) -> impl Iterator<Item = &'e Occurrence> {
        let roles = &self.query.filter.roles[..];
        let is_exclusion = matched.need == Need::Excluded;
        matched.occurrences.iter().filter(move |occurrence| {
            let is_heard = match occurrence.place.kind() {
                DocumentKind::Echo => self.counts_echoes,
                DocumentKind::Message(Role::Context) => roles.contains(&Role::Context),
                _ if roles.is_empty() || is_exclusion => true,
                DocumentKind::Message(role) => roles.contains(&role),
                DocumentKind::Title => false,
            };
            is_heard && self.head(occurrence.place.session()).is_some()
        })
    }

    fn tallies(&self, matched: &[ClauseMatches]) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); self.heads.len()];
        let mut bits = (0..u64::BITS).map(|bit| 1 << bit);
        // For one clause at a time: each session's best strength and its mentions.
        let (mut met, mut sessions) = (vec![(0f32, 0f32); self.heads.len()], Vec::new());
        for matched in matched {
            let bit = if matched.need.is_sought() { bits.next().unwrap_or(0) } else { 0 };
            for occurrence in self.admitted(matched) {
                let session = occurrence.place.session().index();
                let (best, mentions) = &mut met[session];
                if *mentions == 0.0 {
                    sessions.push(session);
                }
                (*best, *mentions) =
                    (best.max(occurrence.strength), *mentions + occurrence.mentions);
                tallies[session].has_own_match |= bit != 0
                    && !occurrence.place.is_copy()
                    && occurrence.place.kind() != DocumentKind::Title;
                if !occurrence.is_correction {
                    tallies[session].found_as_spelt |= bit;
                }
            }
            for echo in
                matched.occurrences.iter().filter(|it| it.place.kind() == DocumentKind::Echo)
            {
                if let Some(tally) = tallies.get_mut(echo.place.session().index()) {
                    tally.echoed |= bit;
                }
            }
            let in_sessions = idf(sessions.len(), self.sessions);
            let in_messages = idf(matched.occurrences.len(), self.documents);
            matched.idf.set(in_messages + IDF_BY_SESSION * (in_sessions - in_messages));
            for session in sessions.drain(..) {
                let ((best, mentions), tally) =
                    (std::mem::take(&mut met[session]), &mut tallies[session]);
                match matched.need {
                    Need::Excluded => tally.is_ruled_out = true,
                    Need::Boost(factor) => tally.boost += factor.ln(),
                    _ => {
                        let size =
                            self.heads[session].unwrap_or_default().size as f32 / self.usual_size;

                        tally.found |= bit;
                        tally.best_messages += matched.idf.get() * best;
                        tally.as_a_whole +=
                            in_sessions * bm25(mentions, size, SESSION_K1, SESSION_B);
                    }
                }
            }
        }
        tallies
    }

    /// Every session that matches, by tier and rough score, or by date.
    fn candidates(&self, matched: &[ClauseMatches], hints: &Hints) -> Vec<Candidate> {
        let sought = matched.iter().filter(|it| it.need.is_sought()).zip(0..u64::BITS);
        let (all, required) = sought.fold((0u64, 0u64), |(all, required), (matched, bit)| {
            (all | 1 << bit, required | u64::from(matched.need == Need::Required) << bit)
        });
        let now = Timestamp::now().as_second();
        let candidate = |(tally, session): (Tally, SessionNumber)| {
            let matches =
                tally.found != 0 && tally.found & required == required && !tally.is_ruled_out;
            let head = self.head(session).filter(|_| matches)?;
            let days_old = ((now - head.updated).max(0) / 86_400) as f32;
            let recency = 1.0 + RECENCY_BOOST / (1.0 + days_old / RECENCY_DAYS);
            let echo = if tally.echoed == all { ECHO_PENALTY } else { 1.0 };
            let boost = tally.boost.exp() * hints.boost(session, head) * recency * echo;
            let tier = match (tally.found_as_spelt == all, tally.found == all) {
                (true, _) => Tier::Exact,
                (_, true) => Tier::Close,
                _ => Tier::Relevance,
            };
            let (missing, as_a_whole) = (all & !tally.found, SESSION_WEIGHT * tally.as_a_whole);
            let score = (tally.best_messages + as_a_whole) * boost;
            Some(Candidate {
                has_own_match: tally.has_own_match,
                session,
                tier,
                missing,
                updated: head.updated,
                as_a_whole,
                boost,
                score,
            })
        };
        let mut candidates: Vec<_> = self
            .tallies(matched)
            .into_iter()
            .zip((0..).map(SessionNumber))
            .filter_map(candidate)
            .collect();
        self.sort(&mut candidates);
        self.keep_one_of_each_family(&mut candidates);
        candidates
    }

    /// Copies of one conversation are one hit: the best of those that match in messages of their own.
    fn keep_one_of_each_family(&self, candidates: &mut Vec<Candidate>) {
        let family = |candidate: &Candidate| self.head(candidate.session)?.family;
        let mut chosen = HashMap::<SessionNumber, &Candidate>::default();
        for (candidate, family) in candidates.iter().filter_map(|it| Some((it, family(it)?))) {
            let best = chosen.entry(family).or_insert(candidate);
            if (candidate.tier, !candidate.has_own_match) < (best.tier, !best.has_own_match) {
                *best = candidate;
            }
        }
        let chosen = foldhash::HashSet::from_iter(chosen.values().map(|it| it.session));
        candidates.retain(|it| family(it).is_none() || chosen.contains(&it.session));
    }

    fn sort(&self, candidates: &mut [Candidate]) {
        candidates.sort_unstable_by(|a, b| {
            let by_merit = match self.query.order {
                Order::Relevance => a.tier.cmp(&b.tier).then(b.score.total_cmp(&a.score)),
                Order::Date => std::cmp::Ordering::Equal,
            };
            by_merit.then(b.updated.cmp(&a.updated)).then(a.session.cmp(&b.session))
        });
    }

    /// Keeps the runs of one job from filling the page: further runs of a scheduled job or subagent
    /// are left out, and further chats that open with the same prompt sink.
    fn thin_repeats(&self, candidates: &mut Vec<Candidate>) {
        let (mut runs, mut some_sank) = (HashMap::<u32, u32>::default(), false);
        candidates.retain_mut(|candidate| {
            let Some(head) = self.head(candidate.session).filter(|head| head.job != 0) else {
                return true;
            };
            let runs = runs.entry(head.job).or_default();
            *runs += 1;
            if *runs > RUNS_SHOWN {
                candidate.boost *= REPEAT_PENALTY;
                candidate.score *= REPEAT_PENALTY;
                some_sank = true;
            }
            *runs <= RUNS_SHOWN || head.is_chat || self.query.with_repeats
        });
        if some_sank {
            self.sort(candidates);
        }
    }

    fn score_passages(&self, candidates: &[Candidate], matched: &[ClauseMatches]) -> Vec<Ranked> {
        let mut slots = vec![usize::MAX; self.heads.len()];
        for (slot, candidate) in candidates.iter().enumerate() {
            slots[candidate.session.index()] = slot;
        }
        let mut marks: Vec<Vec<Mark>> = vec![Vec::new(); candidates.len()];
        for (clause, matched) in
            matched.iter().enumerate().filter(|(_, it)| it.need != Need::Excluded)
        {
            let idf = matched.idf.get();
            for occurrence in self.admitted(matched) {
                if let Some(marks) = marks.get_mut(slots[occurrence.place.session().index()]) {
                    let (place, is_scored) = (occurrence.place, matched.is_scored());
                    marks.push(Mark { place, clause, worth: idf * occurrence.strength, is_scored });
                }
            }
        }
        let rank = |(candidate, marks): (&Candidate, Vec<Mark>)| {
            let passage = Passage::best(marks, matched.len());
            Ranked {
                session: candidate.session,
                tier: candidate.tier,
                score: (passage.score + candidate.as_a_whole) * candidate.boost,
                count: passage.matching_messages,
                best_positions: passage.positions,
                missing: candidate.missing,
            }
        };
        candidates.iter().zip(marks).map(rank).collect()
    }
}

/// BM25's term-frequency part. `length` is relative to the usual one.
fn bm25(count: f32, length: f32, k1: f32, b: f32) -> f32 {
    count * (k1 + 1.0) / (count + k1 * (1.0 - b + b * length))
}

/// BM25's inverse document frequency.
pub(super) fn idf(holders: usize, of: f32) -> f32 {
    let holders = (holders as f32).min(of);
    (1.0 + (of - holders + 0.5) / (holders + 0.5)).ln()
}

/// One clause, met in one message of a session.
#[derive(Clone, Copy)]
struct Mark {
    place: DocumentKey,
    clause: usize,
    worth: f32,
    /// If not, it only helps to choose which message to show.
    is_scored: bool,
}

struct Passage {
    score: f32,
    positions: Vec<u32>,
    matching_messages: u32,
}

impl Passage {
    /// The title counts as part of every passage.
    fn best(mut marks: Vec<Mark>, clauses: usize) -> Self {
        let mut in_title = vec![0f32; clauses];
        for mark in marks.extract_if(.., |mark| mark.place.kind() == DocumentKind::Title) {
            if mark.is_scored {
                in_title[mark.clause] = in_title[mark.clause].max(mark.worth);
            }
        }
        marks.sort_unstable_by_key(|mark| mark.place);
        let messages: Vec<&[Mark]> = marks.chunk_by(|a, b| a.place == b.place).collect();

        let (mut score, mut worths) = (in_title.iter().sum::<f32>(), Vec::new());
        let mut merits = Vec::with_capacity(messages.len());
        for (index, message) in messages.iter().enumerate() {
            let reach = NEARNESS.len() - 1;
            let around =
                &messages[index.saturating_sub(reach)..messages.len().min(index + reach + 1)];
            worths.clone_from(&in_title);
            for mark in around.iter().copied().flatten().filter(|mark| mark.is_scored) {
                let distance = mark.place.position().abs_diff(message[0].place.position());
                let nearness = NEARNESS.get(distance as usize).unwrap_or(&0.0);
                let (old, new) = (worths[mark.clause], nearness * mark.worth);
                worths[mark.clause] = old.max(new) + FURTHER_MENTIONS * old.min(new);
            }
            let passage: f32 = worths.iter().sum();
            score = score.max(passage);
            merits.push(passage + message.iter().map(|mark| mark.worth).sum::<f32>());
        }

        let best_by = |merit: &dyn Fn(usize) -> f32| {
            (0..messages.len())
                .rev()
                .filter(|&it| merit(it) > 0.0)
                .max_by(|&a, &b| merit(a).total_cmp(&merit(b)))
        };
        let first = best_by(&|index| merits[index]);
        let second = first.and_then(|first| {
            let is_shown =
                |mark: &Mark| messages[first].iter().any(|shown| shown.clause == mark.clause);
            let adds_a_word = |index: usize| !messages[index].iter().all(is_shown);
            best_by(&|index| {
                merits[index]
                    * f32::from(index != first)
                    * if adds_a_word(index) { 10.0 } else { 1.0 }
            })
        });
        let positions =
            [first, second].into_iter().flatten().map(|it| messages[it][0].place.position());
        Self {
            score,
            positions: positions.collect(),
            matching_messages: (messages.len() as u32).max(1),
        }
    }
}
