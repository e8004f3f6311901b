//! What a peer lacks, of all that may leave this machine.

use std::vec;

use anyhow::Result;

use super::Traffic;
use super::delta::Delta;
use crate::archive::Peer;
use crate::common::fingerprint;
use crate::model::{ForgetEvent, Session, SessionNumber};
use crate::refresh::Context;

/// What a sync would send.
#[derive(Default)]
pub struct Outgoing {
    pub traffic: Traffic,
    pub sessions: Vec<Session>,
    /// The names of the sessions that it would have erased.
    pub forgotten: Vec<String>,
}

/// The default peer is one that has nothing.
pub(super) fn outgoing(context: Context, peer: Peer) -> Result<Outgoing> {
    let _snapshot = context.archive.snapshot()?;
    let (mut outbox, mut outgoing) = (Outbox::new(context, peer)?, Outgoing::default());
    for event in outbox.events.iter().filter(|event| event.is_unsent) {
        outgoing.traffic.count_event(event);
        outgoing
            .forgotten
            .extend(event.forgotten.is_on.then(|| format!("{}:{}", event.agent, event.key)));
    }
    while let Some(delta) = outbox.next_delta()? {
        outgoing.traffic.sessions += 1;
        outgoing.traffic.messages += delta.message_count();
        outgoing.sessions.push(delta.session);
    }
    Ok(outgoing)
}

/// What has changed since a peer was last brought up to date.
pub(super) struct Outbox<'a> {
    context: Context<'a>,
    peer: Peer,
    /// What the peer will be up to date with, once it has all this.
    pub revision: i64,
    pub settings: i64,
    pub events: Vec<ForgetEvent>,
    sessions: vec::IntoIter<SessionNumber>,
    /// Sessions that became private after they were sent, and whose copy there now differs.
    pub uncorrected: Vec<Session>,
}

impl<'a> Outbox<'a> {
    pub fn new(context: Context<'a>, peer: Peer) -> Result<Self> {
        let (archive, private) = (context.archive, &context.config.private_projects);
        let revision = archive.position()?.revision;
        // These change what is sent without changing any session.
        let settings = fingerprint(&(private, archive.machine_renames()?)).cast_signed();
        let since = if peer.settings == Some(settings) { peer.sent } else { 0 };
        let events = archive.forget_events_since(peer.sent)?;
        let sessions = archive.changed_since(since)?.into_iter();
        Ok(Self { context, peer, revision, settings, events, sessions, uncorrected: Vec::new() })
    }

    pub fn next_delta(&mut self) -> Result<Option<Delta>> {
        while let Some(session) = self.sessions.next() {
            match Delta::find(self.context.archive, &self.peer, session)? {
                Some(delta) if !self.is_private(&delta.session)? => return Ok(Some(delta)),
                Some(delta) if delta.is_correction => self.uncorrected.push(delta.session),
                _ => {}
            }
        }
        Ok(None)
    }

    fn is_private(&self, session: &Session) -> Result<bool> {
        let is_private =
            crate::refresh::is_private(self.context.archive, self.context.config, session)?;
        if is_private {
            log::debug!("{session} is private, so it stays here");
        }
        Ok(is_private)
    }
}
