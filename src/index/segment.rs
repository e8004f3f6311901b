//! One file of the index. It is written once, and never changed.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Damaged;
use super::chunks::ChunkReader;
use super::dictionary::{Dictionary, Entry};
use super::document::{DocumentKey, SessionFacts};
use super::manifest::SegmentFile;
use super::pairs::Pairs;
use super::postings::Postings;
use crate::model::SessionNumber;

/// What is read when a segment is opened. The rest is read as it is needed.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub dictionary: Dictionary,
    pub pairs: Pairs,
    pub documents: Documents,
    pub heads: Vec<Head>,
}

/// A session as it was when the segment was written. The newest segment that has its head is right.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Head {
    pub session: SessionNumber,
    pub facts: SessionFacts,
    /// How many messages it has.
    pub length: u32,
    /// The revision at which its messages last changed or moved. Older segments are wrong about them.
    pub rewritten: i64,
}

/// The documents are numbered from 0.
#[derive(Default, Serialize, Deserialize)]
pub struct Documents {
    pub runs: Vec<Run>,
    /// For each document its [tag](DocumentKey::tag), and its length as a byte.
    #[serde(with = "serde_bytes")]
    pub tags: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub lengths: Vec<u8>,
}

/// Documents in a row that are messages in a row, or one title.
#[derive(Serialize, Deserialize)]
pub struct Run {
    pub session: SessionNumber,
    pub positions: Range<u32>,
    pub is_title: bool,
}

impl Documents {
    pub fn has_positions(&self, document: u32) -> bool {
        DocumentKey::kind_of(self.tags[document as usize]).has_positions()
    }
}

pub struct Segment {
    pub entry: SegmentFile,
    pub file: ChunkReader,
    pub contents: Contents,
}

impl Segment {
    pub fn open(folder: &Path, entry: SegmentFile) -> Result<Self, Damaged> {
        let file = ChunkReader::open(&folder.join(&entry.name))?;
        let contents = postcard::from_bytes(&file.read(entry.contents)?).map_err(Damaged::by)?;
        Ok(Self { entry, file, contents })
    }

    pub fn word(&self, word: &str) -> Result<Option<Entry>, Damaged> {
        let mut found = None;
        self.contents.dictionary.each_of(&self.file, &[word], |_, entry| found = Some(entry))?;
        Ok(found)
    }

    pub fn postings(&self, word: &str) -> Result<Option<Postings>, Damaged> {
        self.word(word)?.map(|entry| entry.postings(&self.file)).transpose()
    }

    /// The sessions of which it has a document or a head, current or not. Some come more than once.
    pub fn sessions(&self) -> impl Iterator<Item = SessionNumber> {
        let runs = self.contents.documents.runs.iter().map(|run| run.session);
        runs.chain(self.contents.heads.iter().map(|head| head.session))
    }

    /// Reads all of it.
    pub fn verify(&self) -> Result<(), Damaged> {
        self.contents.dictionary.verify(&self.file)?;
        self.contents.pairs.verify(&self.file)
    }
}
