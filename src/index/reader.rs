//! Looks words up in the index. Scoring is the search's business, so this gives plain counts.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use levenshtein_automata::LevenshteinAutomatonBuilder;
use rayon::prelude::*;

use super::dictionary::Entry;
use super::document::{DocumentKey, SessionFacts, length_from_byte};
use super::manifest::{Manifest, SegmentFile};
use super::postings::Posting;
use super::segment::{Head, Run, Segment};
use super::{Damaged, phrases};
use crate::model::SessionNumber;

/// About how many words one prefix may stand for in each segment.
const MOST_COMPLETIONS: usize = 2000;

/// About how many documents hold each word.
pub type Frequencies = foldhash::HashMap<String, u64>;

/// The index as it was when it was opened. It takes no lock and writes nothing.
#[derive(Default)]
pub struct Reader {
    pub(super) segments: Vec<Arc<Segment>>,
    /// By session number, which segment has its newest head, and which of its heads that is.
    newest_heads: Vec<Option<(u16, u32)>>,
    /// For each segment, whether each of its runs is still true.
    current_runs: Vec<Vec<bool>>,
    facts: Vec<Option<SessionFacts>>,
}

/// A document that holds a word or phrase.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub place: DocumentKey,
    pub count: u32,
    /// The document's length in tokens, roughly.
    pub length: u32,
    /// A phrase in output or context is only likely. [`phrase_ends`](super::phrase_ends) in its text settles it.
    pub is_certain: bool,
}

/// Where in a document a phrase may stand.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Anywhere,
    /// Output is never found this way.
    Start,
}

impl Reader {
    /// An index that has not been built yet is empty.
    pub fn open(folder: &Path) -> Result<Arc<Self>, Damaged> {
        Arc::<Self>::default().reopen(folder)
    }

    /// The index as it is now. What this reader has open already is not read again.
    pub fn reopen(self: &Arc<Self>, folder: &Path) -> Result<Arc<Self>, Damaged> {
        let open = || {
            let listed = Manifest::read(folder)?.unwrap_or_default().segments;
            if listed.iter().map(|it| &it.name).eq(self.segments.iter().map(|it| &it.entry.name)) {
                return Ok(Arc::clone(self));
            }
            let open = |entry: SegmentFile| match self
                .segments
                .iter()
                .find(|it| it.entry.name == entry.name)
            {
                Some(segment) => Ok(Arc::clone(segment)),
                None => Segment::open(folder, entry).map(Arc::new),
            };
            Ok(Arc::new(Self::new(listed.into_iter().map(open).collect::<Result<_, _>>()?)))
        };
        // A writer may remove a segment between our reading of the list and our opening of it.
        open().or_else(|_: Damaged| open()).or_else(|_| open())
    }

    fn new(segments: Vec<Arc<Segment>>) -> Self {
        let sessions =
            segments.iter().flat_map(|it| &it.contents.heads).map(|it| it.session.index() + 1);
        let sessions = sessions.max().unwrap_or(0);
        let (mut newest_heads, mut facts) = (vec![None; sessions], vec![None; sessions]);
        for (segment, number) in segments.iter().zip(0..) {
            for (head, row) in segment.contents.heads.iter().zip(0..) {
                newest_heads[head.session.index()] = Some((number, row));
                facts[head.session.index()] = Some(head.facts);
            }
        }
        let mut reader = Self { segments, newest_heads, current_runs: Vec::new(), facts };
        let of_segment = |(segment, number): (&Arc<Segment>, u16)| {
            let is_current = |run: &Run| match reader.newest_head(run.session) {
                Some((holder, _)) if run.is_title => holder == number,
                Some((_, head)) => head.rewritten <= segment.entry.revision,
                None => false,
            };
            segment.contents.documents.runs.iter().map(is_current).collect()
        };
        reader.current_runs = reader.segments.iter().zip(0..).map(of_segment).collect();
        reader
    }

    /// With the number of the segment that has it.
    pub(super) fn newest_head(&self, session: SessionNumber) -> Option<(u16, &Head)> {
        let (segment, row) = (*self.newest_heads.get(session.index())?)?;
        Some((segment, &self.segments[usize::from(segment)].contents.heads[row as usize]))
    }

    /// The runs of one segment that are still true.
    pub(super) fn runs(&self, segment: usize) -> impl Iterator<Item = &Run> {
        let runs = self.segments[segment].contents.documents.runs.iter();
        runs.zip(&self.current_runs[segment]).filter(|(_, is_current)| **is_current).map(|it| it.0)
    }

    pub fn document_count(&self) -> usize {
        (0..self.segments.len()).flat_map(|it| self.runs(it)).map(|run| run.positions.len()).sum()
    }

    /// What is known of every session, at the index of its number.
    pub fn heads(&self) -> &[Option<SessionFacts>] {
        &self.facts
    }

    /// About how many documents hold each of the words.
    pub fn frequencies(&self, words: &[impl AsRef<str>]) -> Result<Vec<u64>, Damaged> {
        let mut in_order = Vec::from_iter(words.iter().map(AsRef::as_ref).zip(0..));
        in_order.sort_unstable();
        let (sorted, places): (Vec<&str>, Vec<usize>) = in_order.into_iter().unzip();
        let mut frequencies = vec![0; words.len()];
        for segment in &self.segments {
            segment.contents.dictionary.each_of(&segment.file, &sorted, |found, entry| {
                frequencies[places[found]] += u64::from(entry.documents);
            })?;
        }
        Ok(frequencies)
    }

    /// The words that start with `prefix`, with their frequencies.
    pub fn completions(&self, prefix: &str) -> Result<Frequencies, Damaged> {
        self.words_of_each(|segment, visit| {
            segment.contents.dictionary.each_completion(
                &segment.file,
                prefix,
                MOST_COMPLETIONS,
                visit,
            )
        })
    }

    /// The words that start with `prefix` and are within one edit of `word`, or two, with their
    /// frequencies. A swap is one edit.
    pub fn near(&self, word: &str, edits: u8, prefix: &str) -> Result<Frequencies, Damaged> {
        type Builder = LevenshteinAutomatonBuilder;
        static ONE_EDIT: LazyLock<Builder> = LazyLock::new(|| Builder::new(1, true));
        static TWO_EDITS: LazyLock<Builder> = LazyLock::new(|| Builder::new(2, true));
        let automaton = if edits == 1 { &ONE_EDIT } else { &TWO_EDITS }.build_dfa(word);
        self.words_of_each(|segment, visit| {
            segment.contents.dictionary.each_accepted(&segment.file, prefix, &automaton, visit)
        })
    }

    /// Adds up the words that `list` finds in each segment.
    fn words_of_each(
        &self,
        list: impl Fn(&Segment, &mut dyn FnMut(&[u8], Entry)) -> Result<(), Damaged> + Sync,
    ) -> Result<Frequencies, Damaged> {
        let of_segment = |segment: &Arc<Segment>| {
            let mut words = Vec::new();
            list(segment, &mut |word, entry| {
                words.push((String::from_utf8_lossy(word).into_owned(), entry.documents))
            })?;
            Ok(words)
        };
        let lists: Result<Vec<_>, _> = self.segments.par_iter().map(of_segment).collect();
        let mut found = Frequencies::default();
        for (word, documents) in lists?.into_iter().flatten() {
            *found.entry(word).or_default() += u64::from(documents);
        }
        Ok(found)
    }

    /// Visits the documents in which these words follow one another.
    pub fn each_match(
        &self,
        words: &[String],
        mut visit: impl FnMut(Match),
    ) -> Result<(), Damaged> {
        let [word] = words else { return self.each_match_with_positions(words, |it, _| visit(it)) };
        for (segment, mut locator) in self.locators() {
            let postings = segment.postings(word)?.map(|it| it.documents).unwrap_or_default();
            postings.into_iter().filter_map(|it| locator.match_of(it, true)).for_each(&mut visit);
        }
        Ok(())
    }

    /// Like [`each_match`](Self::each_match), and for a document that has positions it also gives those of
    /// the matches' last tokens.
    pub fn each_match_with_positions(
        &self,
        words: &[String],
        mut visit: impl FnMut(Match, &[u32]),
    ) -> Result<(), Damaged> {
        for (segment, mut locator) in self.locators() {
            let mut found = |posting, ends: &[u32]| {
                if let Some(found) = locator.match_of(posting, words.len() == 1 || !ends.is_empty())
                {
                    visit(found, ends);
                }
            };
            let has_positions = |document| segment.contents.documents.has_positions(document);
            match words {
                [word] => segment
                    .postings(word)?
                    .into_iter()
                    .for_each(|it| it.each_with_positions(has_positions, &mut found)),
                _ => phrases::find(segment, words, |_| true)?
                    .iter()
                    .for_each(|it| found(it.posting, &it.ends)),
            }
        }
        Ok(())
    }

    /// The admitted documents in which these words follow one another, in order. Of output and context it
    /// may give a few too many, as [`Match::is_certain`] explains.
    pub fn places(
        &self,
        words: &[String],
        anchor: Anchor,
        admits: impl Fn(DocumentKey) -> bool,
    ) -> Result<Vec<DocumentKey>, Damaged> {
        let mut places = Vec::new();
        if let ([_], Anchor::Anywhere) = (words, anchor) {
            self.each_match(words, |it| places.extend(admits(it.place).then_some(it.place)))?;
        } else {
            for (segment, mut locator) in self.locators() {
                let mut early = locator.clone();
                let found =
                    phrases::find(segment, words, |it| early.key_of(it).is_some_and(&admits))?;
                let at_start = words.len().checked_sub(1).map(|last| last as u32);
                let anchored = found.iter().filter(|it| {
                    anchor == Anchor::Anywhere || it.ends.first().copied() == at_start
                });
                places.extend(anchored.filter_map(|it| locator.key_of(it.posting.document)));
            }
        }
        places.sort();
        Ok(places)
    }

    fn locators(&self) -> impl Iterator<Item = (&Segment, Locator<'_>)> {
        self.segments.iter().zip(&self.current_runs).map(|(segment, is_current)| {
            (&**segment, Locator { segment, is_current, run: 0, first_document: 0 })
        })
    }
}

/// Says which message each of a segment's documents is. It only moves forward.
#[derive(Clone)]
struct Locator<'a> {
    segment: &'a Segment,
    is_current: &'a [bool],
    run: usize,
    first_document: u32,
}

impl Locator<'_> {
    /// `None` if the document is out of date.
    #[inline]
    fn key_of(&mut self, document: u32) -> Option<DocumentKey> {
        let documents = &self.segment.contents.documents;
        loop {
            let Run { session, ref positions, .. } = documents.runs[self.run];
            let position = positions.start + (document - self.first_document);
            if position < positions.end {
                let tag = documents.tags[document as usize];
                return self.is_current[self.run]
                    .then(|| DocumentKey::from_parts(session, position, tag));
            }
            (self.run, self.first_document) =
                (self.run + 1, self.first_document + (positions.end - positions.start));
        }
    }

    #[inline]
    fn match_of(
        &mut self,
        Posting { document, count }: Posting,
        is_certain: bool,
    ) -> Option<Match> {
        let length = length_from_byte(self.segment.contents.documents.lengths[document as usize]);
        Some(Match { place: self.key_of(document)?, count, length, is_certain })
    }
}
