//! Looks words up in the index. Scoring is the search's business, so this gives plain counts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tantivy::columnar::ColumnValues;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::query::FuzzyTermQuery;
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocId, DocSet, Index, InvertedIndexReader, SegmentReader, TERMINATED, Term};

use super::Damaged;
use super::layout::{self, DocumentKey, HEAD_COLUMNS, PLACE, SessionFacts};

/// How many words one prefix or misspelling may stand for in each segment.
const MOST_EXPANSIONS: usize = 2000;

pub struct Reader {
    text: Field,
    segments: Vec<Segment>,
}

struct Segment {
    reader: SegmentReader,
    words: Arc<InvertedIndexReader>,
    lengths: FieldNormReader,
    places: Arc<dyn ColumnValues<u64>>,
}

/// A document that holds a word or phrase.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub place: DocumentKey,
    pub count: u32,
    /// The document's length in tokens, roughly.
    pub length: u32,
}

/// Where in a document a phrase may stand.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Anywhere,
    Start,
}

fn damaged(error: impl std::fmt::Display) -> Damaged {
    Damaged(error.to_string())
}

impl Reader {
    /// Takes no lock and writes nothing. An index that has not been built yet is empty.
    pub fn open(folder: &Path) -> Result<Self, Damaged> {
        let text = layout::schema().1.text;
        if !folder.join("meta.json").exists() {
            return Ok(Self { text, segments: Vec::new() });
        }
        let open = || {
            let segments = Index::open_in_dir(folder)?.searchable_segments()?;
            segments
                .iter()
                .map(|segment| Segment::open(segment, text))
                .collect::<tantivy::Result<_>>()
        };
        // A writer may remove a segment between our reading of the list and our opening of it.
        let segments = open().or_else(|_| open()).or_else(|_| open());
        Ok(Self { text, segments: segments.map_err(damaged)? })
    }

    pub fn document_count(&self) -> u64 {
        self.segments.iter().map(|segment| u64::from(segment.reader.num_docs())).sum()
    }

    /// Every session's head, at the index of its number.
    pub fn heads(&self) -> Result<Vec<Option<SessionFacts>>, Damaged> {
        let mut heads = Vec::new();
        for segment in &self.segments {
            let open = |name| segment.reader.fast_fields().column_opt::<u64>(name).transpose();
            let columns = HEAD_COLUMNS.into_iter().filter_map(open).collect::<Result<Vec<_>, _>>();
            let Ok(columns) = <[_; HEAD_COLUMNS.len()]>::try_from(columns.map_err(damaged)?) else {
                continue;
            };
            let mut documents = Vec::new();
            columns[0].get_docids_for_value_range(
                0..=u64::MAX,
                0..segment.reader.max_doc(),
                &mut documents,
            );
            // Only heads have these columns, so the nth head has the nth value of each.
            for (row, document) in (0..).zip(documents) {
                if segment.reader.is_deleted(document) {
                    continue;
                }
                let session = DocumentKey(segment.places.get_val(document)).session().index();
                heads.resize(heads.len().max(session + 1), None);
                let values = columns.each_ref().map(|column| column.values.get_val(row));
                heads[session] = Some(SessionFacts::from_columns(values));
            }
        }
        Ok(heads)
    }

    /// About how many documents hold the word.
    pub fn frequency(&self, word: &str) -> Result<u64, Damaged> {
        let in_segment = |segment: &Segment| {
            Ok(segment.words.terms().get(word).map_err(damaged)?.map_or(0, |it| it.doc_freq.into()))
        };
        self.segments.iter().map(in_segment).sum()
    }

    /// The words that start with `prefix`, with their frequencies.
    pub fn completions(&self, prefix: &str) -> Result<HashMap<String, u64>, Damaged> {
        let mut found = HashMap::new();
        let end = [prefix.as_bytes(), &[0xff]].concat();
        for segment in &self.segments {
            let range = segment.words.terms().range().gt(prefix).lt(&end);
            let mut words = range.into_stream().map_err(damaged)?;
            for _ in 0..MOST_EXPANSIONS {
                let Some((word, info)) = words.next() else { break };
                *found.entry(String::from_utf8_lossy(word).into_owned()).or_default() +=
                    u64::from(info.doc_freq);
            }
        }
        Ok(found)
    }

    /// The words within `distance` edits of `word`, with their frequencies. A swap is one edit.
    pub fn near(&self, word: &str, distance: u8) -> Result<HashMap<String, u64>, Damaged> {
        let query = FuzzyTermQuery::new(Term::from_field_text(self.text, word), distance, true);
        let automaton = query.automaton().map_err(damaged)?;
        let mut found = HashMap::new();
        for segment in &self.segments {
            let mut words =
                segment.words.terms().search(&automaton).into_stream().map_err(damaged)?;
            while let Some((word, info)) = words.next() {
                *found.entry(String::from_utf8_lossy(word).into_owned()).or_default() +=
                    u64::from(info.doc_freq);
            }
        }
        Ok(found)
    }

    /// Visits the documents in which these words follow one another.
    pub fn each_match(
        &self,
        words: &[String],
        mut visit: impl FnMut(Match),
    ) -> Result<(), Damaged> {
        for segment in &self.segments {
            let mut found = |document: DocId, count: u32| {
                if let Some(found) = segment.match_of(document, count) {
                    visit(found);
                }
            };
            match words {
                [word] => segment.each_with_word(word, &mut found),
                _ => segment.each_with_phrase(words, |_| true, &mut |document, ends| {
                    found(document, ends.len() as u32);
                }),
            }
            .map_err(damaged)?;
        }
        Ok(())
    }

    /// Like [`each_match`](Self::each_match), and for a document of the conversation it also gives the
    /// positions of the matches' last tokens.
    pub fn each_match_with_positions(
        &self,
        words: &[String],
        mut visit: impl FnMut(Match, &[u32]),
    ) -> Result<(), Damaged> {
        for segment in &self.segments {
            match words {
                [word] => segment.each_with_positions(word, &mut visit),
                _ => segment.each_with_phrase(words, |_| true, &mut |document, ends| {
                    if let Some(found) = segment.match_of(document, ends.len() as u32) {
                        visit(found, if found.place.kind().is_conversation() { ends } else { &[] });
                    }
                }),
            }
            .map_err(damaged)?;
        }
        Ok(())
    }

    /// The admitted documents in which these words follow one another, in order. For common words
    /// it is quicker than [`each_match`](Self::each_match), since it asks before it reads positions.
    pub fn places(
        &self,
        words: &[String],
        anchor: Anchor,
        admits: impl Fn(DocumentKey) -> bool,
    ) -> Result<Vec<DocumentKey>, Damaged> {
        let mut places = Vec::new();
        for segment in &self.segments {
            let place = |document| DocumentKey(segment.places.get_val(document));
            let admits = |document| admits(place(document)) && !segment.reader.is_deleted(document);
            match (words, anchor) {
                ([word], Anchor::Anywhere) => segment.each_with_word(word, &mut |document, _| {
                    places.extend(admits(document).then(|| place(document)));
                }),
                _ => segment.each_with_phrase(words, admits, &mut |document, ends| {
                    let is_at_start = ends[0] as usize + 1 == words.len();
                    if is_at_start || anchor == Anchor::Anywhere {
                        places.push(place(document));
                    }
                }),
            }
            .map_err(damaged)?;
        }
        places.sort_unstable();
        Ok(places)
    }
}

impl Segment {
    fn open(segment: &tantivy::Segment, text: Field) -> tantivy::Result<Self> {
        let reader = SegmentReader::open(segment)?;
        Ok(Self {
            words: reader.inverted_index(text)?,
            lengths: reader.get_fieldnorms_reader(text)?,
            places: reader.fast_fields().u64(PLACE)?.values,
            reader,
        })
    }

    /// `None` if the document is deleted.
    fn match_of(&self, document: DocId, count: u32) -> Option<Match> {
        (!self.reader.is_deleted(document)).then(|| Match {
            place: DocumentKey(self.places.get_val(document)),
            count,
            length: self.lengths.fieldnorm(document),
        })
    }

    fn each_with_positions(
        &self,
        word: &str,
        visit: &mut impl FnMut(Match, &[u32]),
    ) -> std::io::Result<()> {
        let Some(info) = self.words.terms().get(word)? else { return Ok(()) };
        let option = IndexRecordOption::WithFreqsAndPositions;
        let (mut list, mut positions) =
            (self.words.read_postings_from_terminfo(&info, option)?, Vec::new());
        while list.doc() != TERMINATED {
            if let Some(found) = self.match_of(list.doc(), list.term_freq()) {
                positions.clear();
                if found.place.kind().is_conversation() {
                    list.positions(&mut positions);
                }
                visit(found, &positions);
            }
            list.advance();
        }
        Ok(())
    }

    fn each_with_word(
        &self,
        word: &str,
        found: &mut impl FnMut(DocId, u32),
    ) -> std::io::Result<()> {
        let Some(info) = self.words.terms().get(word)? else { return Ok(()) };
        let mut block =
            self.words.read_block_postings_from_terminfo(&info, IndexRecordOption::WithFreqs)?;
        while !block.docs().is_empty() {
            block
                .docs()
                .iter()
                .zip(block.freqs())
                .for_each(|(&document, &count)| found(document, count));
            block.advance();
        }
        Ok(())
    }

    /// Gives each document with the positions at which the phrase ends in it.
    fn each_with_phrase(
        &self,
        words: &[String],
        admits: impl Fn(DocId) -> bool,
        found: &mut impl FnMut(DocId, &[u32]),
    ) -> std::io::Result<()> {
        // Each list comes with the offset that puts its positions on the phrase's last word.
        let mut lists: Vec<(SegmentPostings, u32)> = Vec::new();
        for (word, offset) in words.iter().rev().zip(0..) {
            let Some(info) = self.words.terms().get(word)? else { return Ok(()) };
            let option = IndexRecordOption::WithFreqsAndPositions;
            lists.push((self.words.read_postings_from_terminfo(&info, option)?, offset));
        }
        lists.sort_by_key(|(list, _)| list.doc_freq());
        let Some(((rarest, first_offset), others)) = lists.split_first_mut() else { return Ok(()) };

        let (mut ends, mut positions) = (Vec::new(), Vec::new());
        let mut document = rarest.doc();
        while document != TERMINATED {
            if !admits(document) {
                document = rarest.advance();
                continue;
            }
            let mut ahead = others.iter_mut().map(|(list, _)| match list.doc() {
                at if at < document => list.seek(document),
                at => at,
            });
            if let Some(next) = ahead.find(|&at| at > document) {
                document = rarest.seek(next);
                continue;
            }
            rarest.positions_with_offset(*first_offset, &mut ends);
            for (list, offset) in others.iter_mut() {
                list.positions_with_offset(*offset, &mut positions);
                ends.retain(|end| positions.binary_search(end).is_ok());
                if ends.is_empty() {
                    break;
                }
            }
            if !ends.is_empty() {
                found(document, &ends);
            }
            document = rarest.advance();
        }
        Ok(())
    }
}
