//! Merges what an adapter read from one source, batch by batch.

use std::collections::VecDeque;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::alignment::{Alignment, Identity, Status, update};
use super::{Edit, TextOf};
use crate::model::{MessageMeta, NewMessage, Origin, SourceId, StoredMessage, may_be_same_moment};

/// Which source is read, and why.
#[derive(Clone, Copy)]
pub struct SourceReading {
    pub source: SourceId,
    /// A backup may be out of date. It adds messages, but changes none that another source gave.
    pub is_backup: bool,
    /// Set if the adapter or the settings have changed since the source was last read.
    pub reread: Option<Reread>,
    /// It starts where an earlier reading stopped, so it only appends.
    pub is_continued: bool,
}

/// What the new reader is given. It may read a record differently, and the old reading must then go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reread {
    /// So every difference is the reader's.
    SameFile,
    /// A message that is missing may also have been dropped by the agent.
    ChangedFile,
}

pub struct SourceMerge {
    reading: SourceReading,
    alignment: Alignment,
    /// The keys and digests so far. Agents write some records twice, as when they compact a session.
    seen: HashSet<(i64, i64)>,
    /// In a continued reading, the messages that came by sync, by digest. Two machines may read one
    /// store, and the other may have got further.
    received: HashMap<i64, VecDeque<StoredMessage>>,
}

impl SourceMerge {
    /// `holders` are the sources that hold the session now.
    pub fn new(
        mut stored: Vec<StoredMessage>,
        reading: SourceReading,
        holders: &[SourceId],
    ) -> Self {
        let (mut seen, mut received) = (HashSet::default(), HashMap::<_, VecDeque<_>>::default());
        if reading.is_continued {
            for message in stored.drain(..) {
                seen.extend(message.meta.key.map(|key| (key, message.meta.digest)));
                if message.origin.is_received() {
                    received.entry(message.meta.digest).or_default().push_back(message);
                }
            }
        }
        // When a file is moved or renamed, the new source takes over the old one's messages.
        let is_owned = |origin| match origin {
            Origin::Source(source) if source == reading.source => true,
            Origin::Source(source) => !reading.is_backup && !holders.contains(&source),
            Origin::Machine(_) => false,
        };
        let alignment = Alignment::new(stored, Origin::Source(reading.source), is_owned);
        Self { reading, alignment, seen, received }
    }

    /// Takes the reading's next messages.
    pub fn extend<'a>(
        &mut self,
        messages: &'a [NewMessage],
        text_of: TextOf,
    ) -> Result<Vec<Edit<'a>>> {
        let mut edits = Vec::new();
        for message in messages {
            let meta = &message.meta;
            if self.reading.reread.is_some() {
                self.alignment.note_record(meta);
            }
            if let Some(stored) = self.take_received(meta) {
                edits.extend(update(stored, self.alignment.origin, stored.meta.or(meta)));
            } else if meta.key.is_some_and(|key| !self.seen.insert((key, meta.digest))) {
                continue;
            } else if let Some(index) = self.find(message) {
                edits.extend(self.confirm(index, meta));
            } else {
                self.replace_if_grown(message, text_of)?;
                edits.push(self.alignment.append(message));
            }
        }
        Ok(edits)
    }

    /// Only a reading that `is_complete` shows that a message is gone: what a damaged source seems to
    /// lack may be in the damaged part.
    pub fn finish(mut self, is_complete: bool) -> Vec<Edit<'static>> {
        let (origin, is_same_file) =
            (self.alignment.origin, self.reading.reread == Some(Reread::SameFile));
        let mut edits = match self.reading.reread {
            _ if is_complete => {
                self.alignment.settle_missing(|it| is_same_file && it.origin == origin)
            }
            // A damaged source is not read again until it changes, so its old reading must go now.
            Some(_) => self.alignment.settle_missing(|_| false),
            None => Vec::new(),
        };
        edits.retain(|_| is_complete);
        edits.extend(self.alignment.finish());
        edits
    }

    fn take_received(&mut self, meta: &MessageMeta) -> Option<StoredMessage> {
        let equal = self.received.get_mut(&meta.digest)?;
        equal.remove(equal.iter().position(|it| may_be_same_moment(it.meta.time, meta.time))?)
    }

    /// The stored message that this one is, or is a preview of.
    fn find(&mut self, message: &NewMessage) -> Option<usize> {
        let meta = &message.meta;
        let MessageMeta { key, digest, time, .. } = *meta;
        (self.alignment.first_unmatched(Identity::Exact { key, digest, time }))
            .or_else(|| self.alignment.first_unmatched(Identity::AnyTime { key, digest }))
            .or_else(|| self.alignment.next_in_other_zone(meta))
            .or_else(|| {
                self.alignment.first_unmatched(Identity::Key(key.filter(|_| message.is_preview)?))
            })
    }

    /// The source still has this message, perhaps in another state.
    fn confirm(&mut self, index: usize, meta: &MessageMeta) -> Option<Edit<'static>> {
        let (stored, origin) = (self.alignment.mark(index, Status::Matched), self.alignment.origin);
        if self.reading.is_backup && stored.origin != origin {
            return None;
        }
        update(stored, origin, meta.or(&stored.meta))
    }

    /// A streamed reply grows in place. Its earlier start holds no word that the new text lacks.
    fn replace_if_grown(&mut self, message: &NewMessage, text_of: TextOf) -> Result<()> {
        let key = message.meta.key;
        if let Some(index) = key.and_then(|key| self.alignment.first_unmatched(Identity::Key(key)))
            && message.text.starts_with(&text_of(self.alignment.slots[index].stored.id)?)
        {
            self.alignment.mark(index, Status::Replaced);
        }
        Ok(())
    }
}
