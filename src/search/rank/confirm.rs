//! Checks against the archive the phrases that the index finds only likely.
//!
//! Checking them all would mean reading much of the history. So only those are checked that decide what the user
//! sees: whether a leading session is a hit, and which of its messages are shown.

use std::mem;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::{ClauseMatches, Corpus};
use crate::archive::Archive;
use crate::index::{self, DocumentKey};
use crate::model::SessionNumber;
use crate::search::clause::Need;

/// Output that has all the pairs of so long a phrase, such as a pasted error, is as good as sure to have it.
const TRUSTED_WORDS: usize = 6;
const MOST_BOOSTS_CHECKED: usize = 10;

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
        let mut likely = Vec::from_iter(self.occurrences.extract_if(.., |it| !it.is_certain));
        let mut boosted = HashSet::from_iter(self.occurrences.iter().map(|it| it.place.session()));
        likely.sort_by(|a, b| b.strength.total_cmp(&a.strength).then(b.place.cmp(&a.place)));
        let mut checked = 0;
        for it in likely {
            if checked < MOST_BOOSTS_CHECKED && !boosted.contains(&it.place.session()) {
                checked += 1;
                if has_phrase(archive, it.place, &words)? {
                    boosted.insert(it.place.session());
                    self.occurrences.push(it);
                }
            }
        }
        Ok(())
    }

    /// Returns whether some occurrence was false, and has been removed.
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
        let mut false_ones = Vec::new();
        for (session, mut indices) in by_session {
            let shown = leaders.get(&session).map_or(&[][..], |it| it);
            let is_shown = |place: DocumentKey| shown.contains(&place.position());
            let mut is_met = indices
                .iter()
                .map(|&it| self.occurrences[it])
                .any(|it| it.is_certain && !self.variant(&it).is_correction);
            indices.sort_by_key(|&it| {
                (!is_shown(self.occurrences[it].place), self.occurrences[it].place)
            });
            for index in indices {
                let it = self.occurrences[index];
                // For a quotation the number of matches is to be exact too.
                if it.is_certain || (is_met && !is_shown(it.place) && self.need != Need::Required) {
                    continue;
                }
                match has_phrase(archive, it.place, &self.variant(&it).words)? {
                    false => false_ones.push(index),
                    true => (self.occurrences[index].is_certain, is_met) = (true, true),
                }
            }
        }
        false_ones.sort_unstable();
        for &index in false_ones.iter().rev() {
            self.occurrences.swap_remove(index);
        }
        Ok(!false_ones.is_empty())
    }
}
