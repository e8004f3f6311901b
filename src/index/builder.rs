//! Gathers documents in memory, and writes them as one segment.

use std::path::Path;

use anyhow::{Context, Result};
use deja_adapters::Role;

use super::bits::LARGEST;
use super::chunks::ChunkWriter;
use super::dictionary::Dictionary;
use super::document::{DocumentKey, DocumentKind, length_to_byte};
use super::manifest::{SEGMENT_ENDING, SegmentFile};
use super::pairs::PairRecorder;
use super::postings::Encoder;
use super::segment::{Contents, Documents, Head, Run};
use super::tokens::{SnakeCase, TokenKind, Tokens};
use super::vocabulary::Vocabulary;

/// What a word and one of its occurrences take in memory, about.
const BYTES_PER_WORD: usize = 120;
const BYTES_PER_TOKEN: usize = 3;

#[derive(Default)]
pub struct Builder {
    words: Vocabulary,
    documents: Documents,
    heads: Vec<Head>,
    pairs: PairRecorder,
    /// The hashes of the current document's words.
    hashes: Vec<u32>,
    tokens: usize,
}

impl Builder {
    pub fn is_empty(&self) -> bool {
        self.heads.is_empty() && self.documents.tags.is_empty()
    }

    pub fn memory(&self) -> usize {
        self.words.len() * BYTES_PER_WORD + self.tokens * BYTES_PER_TOKEN
    }

    pub fn add_head(&mut self, head: Head, title: &str) {
        if !title.is_empty() {
            self.add(DocumentKey::new(head.session, 0, DocumentKind::Title), title);
        }
        self.heads.push(head);
    }

    pub fn add(&mut self, key: DocumentKey, text: &str) {
        let document = self.begin_document(key);
        let has_positions = key.kind().has_positions();
        let snake_case = match key.kind() {
            DocumentKind::Message(Role::Tool) => SnakeCase::PartsOnly,
            _ => SnakeCase::WholeAndParts,
        };
        let (mut tokens, mut length) = (Tokens::with(text, snake_case), 0);
        self.hashes.clear();
        while length < LARGEST && tokens.step() {
            let word = self.words.word(&tokens);
            word.postings.add(document, has_positions.then_some(tokens.position() as u32));
            if !has_positions && tokens.shape() != TokenKind::Whole {
                self.hashes.push(word.hash);
            }
            length += 1;
        }
        self.pairs.add(document, &self.hashes);
        self.documents.lengths.push(length_to_byte(length));
        self.tokens += length as usize + 1;
    }

    fn begin_document(&mut self, key: DocumentKey) -> u32 {
        let Documents { runs, tags, .. } = &mut self.documents;
        let (session, position) = (key.session(), key.position());
        let is_title = key.kind() == DocumentKind::Title;
        if runs.last().is_some_and(|run| run.session != session) {
            self.pairs.end_group();
        }
        match runs.last_mut().filter(|run| run.session == session && run.is_title == is_title) {
            Some(run) if run.positions.end == position => run.positions.end += 1,
            _ => runs.push(Run { session, positions: position..position + 1, is_title }),
        }
        tags.push(key.tag());
        tags.len() as u32 - 1
    }

    /// `revision` is that of the archive from which the documents were read.
    pub fn write(self, folder: &Path, revision: i64) -> Result<SegmentFile> {
        // A name is never used twice, since a reader may still be about to open the old file.
        let name = format!("{:016x}{SEGMENT_ENDING}", getrandom::u64()?);
        let path = folder.join(&name);
        let write = || {
            let mut file = ChunkWriter::create(&path)?;
            let mut encoder = Encoder::new(|document| self.documents.has_positions(document));
            let lists =
                self.words.in_order().map(|(word, postings)| (word, encoder.encode(postings)));
            let contents = Contents {
                dictionary: Dictionary::write(&mut file, lists)?,
                pairs: self.pairs.write(&mut file)?,
                documents: self.documents,
                heads: self.heads,
            };
            let contents = file.write(&postcard::to_stdvec(&contents)?)?;
            file.finish()?;
            anyhow::Ok(SegmentFile { name, contents, revision, tokens: self.tokens })
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
