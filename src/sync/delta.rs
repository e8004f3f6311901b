//! The part of a session that a peer lacks.

use anyhow::Result;
use deja_adapters::Role;
use foldhash::HashSet;

use super::details;
use super::record::Record;
use crate::archive::{Archive, Peer, Shared, Writer};
use crate::model::{Request, Session, SessionNumber, StoredMessage};
use crate::redact::Redactor;

pub(super) struct Delta {
    pub session: Session,
    /// All of the session's.
    messages: Vec<StoredMessage>,
    requests: Vec<Request>,
    /// What need not be sent.
    shared: HashSet<Shared>,
    /// Whether the peer has something that is masked or gone here.
    pub is_correction: bool,
}

impl Delta {
    /// `None` if the peer lacks nothing. Call this and [`record`](Self::record) in one snapshot.
    pub fn find(archive: &Archive, peer: &Peer, number: SessionNumber) -> Result<Option<Self>> {
        let Some(session) = archive.session(number)? else { return Ok(None) };
        let (messages, requests) = (archive.stored_messages(number)?, archive.requests(number)?);
        let mut shared = HashSet::from_iter(archive.shared_with(peer, number)?);

        // If the peer has a text that is gone from here, it may hold a secret, and a request that is
        // gone would be counted twice. Only a complete record replaces them.
        let texts: HashSet<_> = messages.iter().map(|it| (it.id, it.meta.digest)).collect();
        let keys: HashSet<_> = requests.iter().map(|it| it.key).collect();
        let is_gone = |part: &Shared| match *part {
            Shared::Details { .. } => false,
            Shared::Message { id, digest, .. } => !texts.contains(&(id, digest)),
            Shared::Request { key, .. } => !keys.contains(&key),
        };
        let is_correction = shared.iter().any(is_gone);
        if is_correction {
            shared.clear();
        }
        let delta = Self { session, messages, requests, shared, is_correction };
        let has_all = delta.missing().next().is_none()
            && delta.missing_requests().next().is_none()
            && delta.shared.contains(&delta.details());
        Ok((!has_all).then_some(delta))
    }

    /// Without context.
    pub fn message_count(&self) -> usize {
        self.missing().filter(|it| it.meta.role != Role::Context).count()
    }

    /// Whether it has every message, and so replaces all earlier records of the session.
    pub fn is_complete(&self) -> bool {
        self.missing().count() == self.messages.len()
    }

    pub fn record(&self, archive: &Archive, redactor: &Redactor) -> Result<Record> {
        // A complete record replaces the earlier ones, so it must have all that they had.
        let requests = if self.is_complete() {
            self.requests.clone()
        } else {
            self.missing_requests().cloned().collect()
        };
        Record::load(
            archive,
            &self.session,
            &self.messages,
            |it| self.is_missing(it),
            requests,
            redactor,
        )
    }

    /// Records that the peer has stored it.
    pub fn confirm(&self, writer: &Writer, peer: &Peer) -> Result<()> {
        let (number, is_complete) = (self.session.number, self.is_complete());
        if is_complete {
            writer.unshare_all(peer, number)?;
        }
        // It may have been forgotten while it was under way.
        if writer.session(number)?.is_none() {
            return Ok(());
        }
        let requests = self
            .requests
            .iter()
            .map(Shared::from)
            .filter(|it| is_complete || !self.shared.contains(it));
        writer.share(
            peer,
            number,
            self.missing().map(Shared::from).chain(requests).chain([self.details()]),
        )
    }

    fn details(&self) -> Shared {
        Shared::Details { digest: details::digest(&self.session) }
    }

    fn missing(&self) -> impl Iterator<Item = &StoredMessage> {
        self.messages.iter().filter(|message| self.is_missing(message))
    }

    fn missing_requests(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|&request| !self.shared.contains(&request.into()))
    }

    fn is_missing(&self, message: &StoredMessage) -> bool {
        !self.shared.contains(&message.into())
    }
}
