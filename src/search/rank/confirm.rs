//! Checks against the archive the phrases that the index finds only likely.
//!
//! Checking them all would mean reading much of the history. So only those are checked that decide what the user
//! sees: whether a leading session is a hit, and which of its messages are shown.

use std::mem;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::matches::Occurrence;
use super::{ClauseMatches, Corpus};
use crate::archive::Archive;
use crate::index::{self, DocumentKey};
use crate::model::SessionNumber;
use crate::search::clause::Need;

/// Output that has all the pairs of so long a phrase, such as a pasted error, is as good as sure to have it.
const TRUSTED_WORDS: usize = 6;
const MOST_BOOSTS_CHECKED: usize = 10;
/// How many of a session's messages are checked, once it is known to have the phrase.
const MOST_CHECKED_IN_SESSION: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty {
    Certain,
    Likely,
    /// Likely, in a session that has been checked enough. It is counted, but not shown.
    PassedOver,
    /// It still adds to the score of a session that has the phrase elsewhere. Were that score to fall, the next
    /// session would lead and have to be checked, and so on through all of them.
    False,
}

/// The sessions up to the end of the page, each with the positions of the messages that it would show.
pub type Leaders = HashMap<SessionNumber, Vec<u32>>;

/// Whether the words follow one another in a message.
pub fn has_phrase(archive: &Archive, place: DocumentKey, words: &[String]) -> Result<bool> {
    let message = archive.message(place.session(), place.position())?;
    Ok(message
        .is_some_and(|it| index::phrase_ends(words, &index::indexed_text(it)).next().is_some()))
}

impl ClauseMatches {
    /// A boost is settled before any ranking, so that every page has the same order. Common words may have
    /// thousands of likely occurrences, of which the shortest are checked and the rest go without the boost.
    pub(super) fn settle_boost(&mut self, corpus: &Corpus, archive: &Archive) -> Result<()> {
        if !matches!(self.need, Need::Boost(_)) || !mem::take(&mut self.has_doubts) {
            return Ok(());
        }
        let words =
            self.occurrences.first().map(|it| self.variant(it).words.clone()).unwrap_or_default();
        if words.len() >= TRUSTED_WORDS {
            return Ok(());
        }
        self.occurrences.retain(|it| corpus.admits(it.place, self.need));
        let mut likely =
            Vec::from_iter(self.occurrences.extract_if(.., |it| it.certainty == Certainty::Likely));
        let mut boosted = HashSet::from_iter(self.occurrences.iter().map(|it| it.place.session()));
        likely.sort_by(|a, b| b.strength.total_cmp(&a.strength).then(b.place.cmp(&a.place)));
        let mut checked = 0;
        for it in likely {
            if checked < MOST_BOOSTS_CHECKED && !boosted.contains(&it.place.session()) {
                checked += 1;
                if has_phrase(archive, it.place, &words)? {
                    boosted.insert(it.place.session());
                    self.occurrences.push(Occurrence { certainty: Certainty::Certain, ..it });
                }
            }
        }
        Ok(())
    }

    /// Returns whether some occurrence was false.
    pub(super) fn confirm(
        &mut self,
        leaders: &Leaders,
        corpus: &Corpus,
        archive: &Archive,
    ) -> Result<bool> {
        if !self.has_doubts {
            return Ok(false);
        }
        let mut by_session = HashMap::<SessionNumber, Vec<usize>>::default();
        for (index, it) in self.occurrences.iter().enumerate() {
            // A false exclusion would hide a session, which then never leads.
            let matters = self.need == Need::Excluded || leaders.contains_key(&it.place.session());
            if matters && corpus.admits(it.place, self.need) {
                by_session.entry(it.place.session()).or_default().push(index);
            }
        }
        let (mut without_phrase, mut has_changed) = (HashSet::default(), false);
        for (session, indices) in by_session {
            let shown = leaders.get(&session).map_or(&[][..], |it| it);
            if !self.confirm_in_session(&indices, shown, archive, &mut has_changed)? {
                without_phrase.insert(session);
            }
        }
        self.occurrences.retain(|it| {
            it.certainty != Certainty::False || !without_phrase.contains(&it.place.session())
        });
        Ok(has_changed)
    }

    /// Returns whether the session has the clause as it was spelt. `indices` are its occurrences.
    fn confirm_in_session(
        &mut self,
        indices: &[usize],
        shown: &[u32],
        archive: &Archive,
        has_changed: &mut bool,
    ) -> Result<bool> {
        let is_shown = |it: &Occurrence| shown.contains(&it.place.position());
        let mut is_met = (indices.iter().map(|&it| &self.occurrences[it]))
            .any(|it| it.certainty == Certainty::Certain && !self.variant(it).is_correction);
        let mut likely =
            Vec::from_iter(indices.iter().map(|&index| (index, self.occurrences[index])));
        likely.retain(|(_, it)| it.certainty == Certainty::Likely);
        likely.sort_by(|(_, a), (_, b)| {
            is_shown(b).cmp(&is_shown(a)).then(b.strength.total_cmp(&a.strength))
        });
        // A quotation's number of matches should be right too.
        let wanted = if self.need == Need::Required { MOST_CHECKED_IN_SESSION } else { 0 };
        for (checked, (index, it)) in likely.into_iter().enumerate() {
            let certainty = match is_met && !is_shown(&it) && checked >= wanted {
                true => Certainty::PassedOver,
                false if has_phrase(archive, it.place, &self.variant(&it).words)? => {
                    Certainty::Certain
                }
                false => Certainty::False,
            };
            is_met |= certainty == Certainty::Certain;
            *has_changed |= certainty == Certainty::False;
            self.occurrences[index].certainty = certainty;
        }
        Ok(is_met)
    }
}
