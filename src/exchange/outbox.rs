//! What a peer lacks, of all that may leave this machine.

use std::collections::HashSet;
use std::vec;

use anyhow::Result;

use super::{Local, Traffic};
use crate::archive::{Lack, Peer, Session, SessionId, Verdict};
use crate::config::{Exclusions, fingerprint};

/// What a sync would send.
#[derive(Default)]
pub struct Outgoing {
    pub traffic: Traffic,
    pub sessions: Vec<Session>,
    /// The names of the sessions that it would have erased.
    pub forgotten: Vec<String>,
}

/// The default peer is one that has nothing.
pub(super) fn outgoing(local: Local, peer: Peer) -> Result<Outgoing> {
    let _snapshot = local.archive.snapshot()?;
    let (mut outbox, mut outgoing) = (Outbox::new(local, peer)?, Outgoing::default());
    for verdict in outbox.verdicts.iter().filter(|verdict| verdict.is_fresh) {
        outgoing.traffic.count_verdict(verdict);
        outgoing.forgotten.extend(verdict.forgets().then(|| verdict.name()));
    }
    while let Some(lack) = outbox.next_lack()? {
        outgoing.traffic.sessions += 1;
        outgoing.traffic.messages += lack.message_count();
        outgoing.sessions.push(lack.session().clone());
    }
    Ok(outgoing)
}

/// What has changed since a peer was last brought up to date.
pub(super) struct Outbox<'a> {
    local: Local<'a>,
    peer: Peer,
    private: Exclusions,
    /// What the peer will be up to date with, once it has all this.
    pub revision: i64,
    pub settings: i64,
    pub verdicts: Vec<Verdict>,
    sessions: vec::IntoIter<SessionId>,
}

impl<'a> Outbox<'a> {
    pub fn new(local: Local<'a>, peer: Peer) -> Result<Self> {
        let (archive, private) = (local.archive, local.config.private_projects());
        let revision = archive.position()?.revision;
        // These change what is sent without changing any session.
        let settings = fingerprint(&(&private, archive.machine_renames()?)).cast_signed();
        let since = if peer.settings == Some(settings) { peer.sent } else { 0 };
        let verdicts = archive.verdicts_since(peer.sent)?;
        let sessions = archive.changed_since(since)?.into_iter();
        Ok(Self { local, peer, private, revision, settings, verdicts, sessions })
    }

    pub fn next_lack(&mut self) -> Result<Option<Lack>> {
        while let Some(session) = self.sessions.next() {
            if let Some(lack) = self.local.archive.lack(&self.peer, session)?
                && !self.is_private(lack.session())?
            {
                return Ok(Some(lack));
            }
        }
        Ok(None)
    }

    /// A subagent or a continuation need not say where it ran, so its ancestors count too.
    fn is_private(&self, session: &Session) -> Result<bool> {
        let (mut next, mut seen) =
            ((!self.private.is_empty()).then(|| session.clone()), HashSet::new());
        while let Some(session) = next.take_if(|it| seen.insert(it.number)) {
            if self.private.hide((&session).into()) {
                return Ok(true);
            } else if let Some(parent) = &session.parent_key {
                next = self.local.archive.session_of(&session.agent, parent)?;
            }
        }
        Ok(false)
    }
}
