//! The sessions and messages that a query may find, and what each session holds of it.

use std::borrow::Cow;

use deja_adapters::Role;

use super::confirm::Certainty;
use super::matches::{ClauseMatches, Occurrence};
use super::weights::{MENTION_IN_WORK, SESSION};
use crate::index::{DocumentKey, DocumentKind, Reader, SessionFacts};
use crate::model::SessionNumber;
use crate::search::clause::{Need, Variant};

pub struct Corpus<'a> {
    /// By session number; `None` for one that is not to be found.
    heads: Cow<'a, [Option<SessionFacts>]>,
    roles: &'a [Role],
    usual_bytes: f32,
    usual_conversation_bytes: f32,
    /// How many titles, prompts and replies there are.
    pub(super) conversation_documents: f32,
    /// Whether deja's own words, quoted in transcripts, count.
    pub(super) counts_echoes: bool,
}

/// What one session holds of the query.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// A bit for each sought clause that it has, has as spelt, and has for certain.
    pub found: u64,
    pub found_as_spelt: u64,
    pub found_for_certain: u64,
    /// And for each that it asked deja for, or was told by deja.
    pub echoed: u64,
    /// The score of the best message for each clause, wherever these lie.
    pub best_messages: f32,
    pub as_a_whole: f32,
    /// The logarithm of its boosts.
    pub boost: f32,
    pub is_ruled_out: bool,
    /// Whether a message matches that it did not copy from another session.
    pub has_own_match: bool,
}

/// What one session holds of one clause.
#[derive(Clone, Copy, Default)]
struct Mentions {
    best_strength: f32,
    in_conversation: f32,
    in_work: f32,
}

/// Each clause with its bit in a [`Tally`], which is 0 for one that is not sought.
pub(super) fn with_bits(matched: &[ClauseMatches]) -> impl Iterator<Item = (&ClauseMatches, u64)> {
    let mut bits = (0..u64::BITS).map(|bit| 1 << bit);
    matched
        .iter()
        .map(move |it| (it, if it.need.is_sought() { bits.next().unwrap_or(0) } else { 0 }))
}

/// The bits of the clauses with such a need.
pub(super) fn bits_of(matched: &[ClauseMatches], has_need: impl Fn(Need) -> bool) -> u64 {
    with_bits(matched).filter(|(it, _)| has_need(it.need)).map(|(_, bit)| bit).sum()
}

impl<'a> Corpus<'a> {
    /// No roles means any.
    pub fn new(index: &'a Reader, roles: &'a [Role]) -> Self {
        let heads = index.heads();
        let sum = |of: fn(&SessionFacts) -> u64| heads.iter().flatten().map(of).sum::<u64>() as f32;
        let sessions = sum(|_| 1);
        Self {
            usual_bytes: (sum(|head| head.bytes) / sessions).max(1.0),
            usual_conversation_bytes: (sum(|head| head.conversation_bytes) / sessions).max(1.0),
            conversation_documents: sessions + sum(|head| head.conversation_messages.into()),
            heads: heads.into(),
            roles,
            counts_echoes: false,
        }
    }

    pub fn keep_only(&mut self, sessions: &[SessionNumber]) {
        self.heads = SessionFacts::only(&self.heads, sessions).into();
    }

    /// Whether some session has every clause that is sought.
    pub fn has_complete_match(&self, matched: &[ClauseMatches]) -> bool {
        let mut found = self.for_each_session(0u64);
        for (matched, bit) in with_bits(matched).filter(|&(_, bit)| bit != 0) {
            self.admitted(matched).for_each(|it| found[it.place.session().index()] |= bit);
        }
        found.contains(&bits_of(matched, Need::is_sought))
    }

    pub(super) fn head(&self, session: SessionNumber) -> Option<&SessionFacts> {
        self.heads.get(session.index())?.as_ref()
    }

    /// A list to index by session number.
    pub(super) fn for_each_session<T: Clone>(&self, value: T) -> Vec<T> {
        vec![value; self.heads.len()]
    }

    /// The occurrences that the query's filters admit.
    pub(super) fn admitted<'m>(
        &self,
        matched: &'m ClauseMatches,
    ) -> impl Iterator<Item = &'m Occurrence> {
        matched.occurrences.iter().filter(|it| self.admits(it.place, matched.need))
    }

    pub(super) fn admits(&self, place: DocumentKey, need: Need) -> bool {
        let is_searched = match place.kind() {
            DocumentKind::Echo => self.counts_echoes,
            DocumentKind::Message(Role::Context) => self.roles.contains(&Role::Context),
            _ if self.roles.is_empty() || need == Need::Excluded => true,
            DocumentKind::Message(role) => self.roles.contains(&role),
            DocumentKind::Title => false,
        };
        is_searched && self.head(place.session()).is_some()
    }

    /// By session number. `idfs` has an entry for each clause.
    pub(super) fn tallies(&self, matched: &[ClauseMatches], idfs: &[f32]) -> Vec<Tally> {
        let mut tallies = self.for_each_session(Tally::default());
        let (mut mentions, mut sessions) = (self.for_each_session(None::<Mentions>), Vec::new());
        for ((matched, bit), idf) in with_bits(matched).zip(idfs) {
            for occurrence in self.admitted(matched) {
                let Occurrence { place, strength, certainty, .. } = *occurrence;
                let Variant { weight, is_correction, .. } = *matched.variant(occurrence);
                let count = weight * f32::from(occurrence.mentions);
                let session = place.session().index();
                let met = mentions[session].get_or_insert_with(|| {
                    sessions.push(session);
                    Mentions::default()
                });
                met.best_strength = met.best_strength.max(strength);
                match place.kind().is_conversation() {
                    true => met.in_conversation += count,
                    false => met.in_work += count,
                }
                let tally = &mut tallies[session];
                tally.has_own_match |=
                    bit != 0 && !place.is_copy() && place.kind() != DocumentKind::Title;
                tally.found_as_spelt |= if is_correction { 0 } else { bit };
                tally.found_for_certain |= if certainty == Certainty::Certain { bit } else { 0 };
            }
            for echo in
                matched.occurrences.iter().filter(|it| it.place.kind() == DocumentKind::Echo)
            {
                if let Some(tally) = tallies.get_mut(echo.place.session().index()) {
                    tally.echoed |= bit;
                }
            }
            for session in sessions.drain(..) {
                let (met, tally) =
                    (mentions[session].take().unwrap_or_default(), &mut tallies[session]);
                match matched.need {
                    Need::Excluded => tally.is_ruled_out = true,
                    Need::Boost(factor) => tally.boost += factor.ln(),
                    Need::Required | Need::Wanted | Need::Optional => {
                        tally.found |= bit;
                        tally.best_messages += idf * met.best_strength;
                        tally.as_a_whole +=
                            idf * self.bm25f(met, self.heads[session].unwrap_or_default());
                    }
                }
            }
        }
        tallies
    }

    /// BM25 over two fields, the conversation and the work, each corrected for its own length.
    fn bm25f(&self, met: Mentions, head: SessionFacts) -> f32 {
        let conversation = head.conversation_bytes as f32 / self.usual_conversation_bytes;
        let in_conversation = SESSION.frequency(met.in_conversation, conversation);
        let in_work = SESSION.frequency(met.in_work, head.bytes as f32 / self.usual_bytes);
        SESSION.saturated(in_conversation + MENTION_IN_WORK * in_work)
    }
}
