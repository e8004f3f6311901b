//! A query's words, for answers that want single messages and not ranked sessions.

use anyhow::Result;

use super::clause::{self, Clause, Variant};
use super::rank::{has_phrase, idf, weight};
use super::{Highlighter, Spelling, spelling};
use crate::archive::Archive;
use crate::index::{Anchor, DocumentKey, Reader};

pub struct Words {
    sought: Vec<Clause>,
}

/// A message that holds some of the words.
#[derive(Clone, Copy)]
pub struct WordMatch {
    pub place: DocumentKey,
    /// How many of them, in any form.
    pub words: usize,
    /// More for rarer words, and for speech.
    pub merit: f32,
}

impl Words {
    /// Reads the text as a search would, but takes only what it asks for.
    pub fn new(text: &str, index: &Reader) -> Result<Self> {
        let mut sought = clause::parse(text);
        sought.retain(|clause| clause.need.is_sought());
        spelling::expand(&mut sought, index, Spelling::MaySlip)?;
        Ok(Self { sought })
    }

    /// Without the spellings that may have been meant instead.
    pub fn uncorrected(mut self) -> Self {
        self.sought.iter_mut().for_each(|it| it.variants.retain(|variant| !variant.is_correction));
        self
    }

    /// Lets other words stand for each plain word.
    pub fn with_synonyms(mut self, synonyms: impl Fn(&str) -> Vec<&'static str>) -> Self {
        for clause in &mut self.sought {
            let others = clause.word().map(&synonyms).unwrap_or_default();
            clause.variants.extend(others.into_iter().map(|it| Variant::new(vec![it.into()], 1.0)));
        }
        self
    }

    pub fn count(&self) -> usize {
        self.sought.len()
    }

    pub fn highlighter(&self) -> Highlighter {
        Highlighter::new(&self.sought, None)
    }

    /// The admitted messages that hold any of the words, in order.
    pub fn find(
        &self,
        index: &Reader,
        archive: &Archive,
        admits: impl Fn(DocumentKey) -> bool,
    ) -> Result<Vec<WordMatch>> {
        let mut found = Vec::new();
        for clause in &self.sought {
            let mut places = Vec::new();
            for variant in &clause.variants {
                for place in index.places(&variant.words, Anchor::Anywhere, &admits)? {
                    let is_certain = variant.words.len() == 1 || place.kind().has_positions();
                    if is_certain || has_phrase(archive, place, &variant.words)? {
                        places.push(place);
                    }
                }
            }
            places.sort();
            places.dedup();
            let idf = idf(places.len(), index.document_count() as f32);
            let held = |place: DocumentKey| WordMatch {
                place,
                words: 1,
                merit: idf * weight(place.kind()),
            };
            found.extend(places.into_iter().map(held));
        }
        found.sort_by_key(|held| held.place);
        found.dedup_by(|next, kept| {
            let is_same = next.place == kept.place;
            if is_same {
                (kept.words, kept.merit) = (kept.words + 1, kept.merit + next.merit);
            }
            is_same
        });
        Ok(found)
    }
}
