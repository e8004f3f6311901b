//! The part of a session that a peer lacks.

use anyhow::Result;
use foldhash::HashSet;

use super::details;
use super::record::Record;
use crate::archive::{Archive, Peer, Shared, Writer};
use crate::model::{Session, SessionNumber, StoredMessage};
use crate::redact::Redactor;

pub(super) struct Delta {
    pub session: Session,
    /// All of the session's.
    messages: Vec<StoredMessage>,
    /// What need not be sent.
    shared: HashSet<Shared>,
}

impl Delta {
    /// `None` if the peer lacks nothing. Call this and [`record`](Self::record) in one snapshot.
    pub fn find(archive: &Archive, peer: &Peer, number: SessionNumber) -> Result<Option<Self>> {
        let Some(session) = archive.session(number)? else { return Ok(None) };
        let messages = archive.stored_messages(number)?;
        let mut shared = HashSet::from_iter(archive.shared_with(peer, number)?);

        // If the peer has a text that is gone from here, it may hold a secret. Only a complete record
        // replaces it.
        let texts: HashSet<_> = messages.iter().map(|it| (it.id, it.meta.digest)).collect();
        let is_gone = |part: &Shared| matches!(*part, Shared::Message { id, digest, .. } if !texts.contains(&(id, digest)));
        if shared.iter().any(is_gone) {
            shared.clear();
        }
        let delta = Self { session, messages, shared };
        let has_all = delta.missing().next().is_none() && delta.shared.contains(&delta.details());
        Ok((!has_all).then_some(delta))
    }

    pub fn message_count(&self) -> usize {
        self.missing().count()
    }

    /// Whether it has every message, and so replaces all earlier records of the session.
    pub fn is_complete(&self) -> bool {
        self.message_count() == self.messages.len()
    }

    pub fn record(&self, archive: &Archive, redactor: &Redactor) -> Result<Record> {
        Record::load(archive, &self.session, &self.messages, |it| self.is_missing(it), redactor)
    }

    /// Records that the peer has stored it.
    pub fn confirm(&self, writer: &Writer, peer: &Peer) -> Result<()> {
        let number = self.session.number;
        if self.is_complete() {
            writer.unshare_all(peer, number)?;
        }
        // It may have been forgotten while it was under way.
        if writer.session(number)?.is_none() {
            return Ok(());
        }
        writer.share(peer, number, self.missing().map(Shared::from).chain([self.details()]))
    }

    fn details(&self) -> Shared {
        Shared::Details { digest: details::digest(&self.session) }
    }

    fn missing(&self) -> impl Iterator<Item = &StoredMessage> {
        self.messages.iter().filter(|message| self.is_missing(message))
    }

    fn is_missing(&self, message: &StoredMessage) -> bool {
        !self.shared.contains(&message.into())
    }
}
