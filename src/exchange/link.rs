//! This machine's side of an exchange with one peer, however the batches travel.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};
use std::{mem, thread, vec};

use anyhow::{Result, bail};
use rayon::prelude::*;
use serde::Serialize;

use super::{BATCH_BYTES, LONGEST_RECORD, Local, Traffic, cause, parse_record};
use crate::advice::Advice;
use crate::archive::{Arrival, Lack, Peer, Receipt, Session, SessionId, Verdict};
use crate::config::{Exclusions, fingerprint, private};
use crate::redact::Redactor;

/// How long another exchange with the same peer is waited for. Without a limit, two machines that
/// call each other at once would wait for ever.
const TURN_WAIT: Duration = Duration::from_secs(30);

#[derive(Default, Serialize)]
pub struct Synced {
    pub sent: Traffic,
    pub received: Traffic,
    /// What had to be left out.
    pub problems: Vec<String>,
}

/// What a sync would send.
#[derive(Default)]
pub struct Outgoing {
    pub traffic: Traffic,
    pub sessions: Vec<Session>,
}

/// What travels in one go. It is stored whole or not at all.
pub(super) struct Batch {
    /// Random, and so known only to those who have the batch.
    pub token: i64,
    pub verdicts: Vec<Verdict>,
    pub parcels: Vec<Parcel>,
}

pub(super) struct Parcel {
    pub session: Session,
    pub record: String,
    pub receipt: Receipt,
}

pub(super) struct Link<'a> {
    local: Local<'a>,
    redactor: Redactor,
    id: String,
    pub peer: Peer,
    pub synced: Synced,
    _turn: File,
}

impl<'a> Link<'a> {
    pub fn open(local: Local<'a>, id: &str) -> Result<Self> {
        let turn = take_turn(local, id)?;
        let peer = match local.archive.peer(id)? {
            Some(peer) => peer,
            None => local.write(|writer| writer.start_over_with(id))?,
        };
        let (redactor, synced) = (local.redactor()?, Synced::default());
        Ok(Self { local, redactor, id: id.to_owned(), peer, synced, _turn: turn })
    }

    /// For a peer that has lost a batch, as one restored from a backup has.
    pub fn start_over(&mut self) -> Result<()> {
        self.peer = self.local.write(|writer| writer.start_over_with(&self.id))?;
        Ok(())
    }

    pub fn remember(&mut self, change: impl FnOnce(&mut Peer)) -> Result<()> {
        let before = self.peer;
        change(&mut self.peer);
        if self.peer == before {
            return Ok(());
        }
        self.local.write(|writer| writer.save_peer(&self.peer))
    }

    /// Stores what the peer has sent, and with it that we have all up to `token`.
    pub fn receive(
        &mut self,
        token: i64,
        verdicts: &[Verdict],
        records: Vec<String>,
    ) -> Result<()> {
        let (local, redactor) = (self.local, &self.redactor);
        let check = |json: String| {
            let record = parse_record(&json)?.map_err(|error| cause(&error));
            Ok(record.and_then(|it| Ok(Arrival::new(it, redactor, usize::MAX)?)))
        };
        let arrivals: Vec<_> = records.into_par_iter().map(check).collect::<Result<_, Advice>>()?;
        self.peer.token = Some(token);
        let Synced { received, problems, .. } = &mut self.synced;
        local.write(|writer| {
            for verdict in verdicts.iter().filter(|verdict| verdict.is_sound(redactor)) {
                received.forgets += usize::from(writer.obey(verdict)?);
            }
            for arrival in arrivals {
                match arrival {
                    Ok(it) => received.count(writer.receive(
                        it,
                        Some(&self.peer),
                        &local.config.exclusions,
                    )?),
                    Err(cause) => problems
                        .push(format!("skipped a damaged session: {}", &*redactor.redact(&cause))),
                }
            }
            writer.forget_orphans()?;
            writer.save_peer(&self.peer)
        })?;
        local.progress.moved("Receiving", received.sessions);
        Ok(())
    }

    /// Hands all that the peer lacks to `deliver`, which returns once the peer has stored a batch.
    pub fn send(&mut self, mut deliver: impl FnMut(&mut Self, &Batch) -> Result<()>) -> Result<()> {
        if self.synced.received.forgets > 0 {
            // An unforget may have let in a session that only an agent here still has.
            self.local.refresh()?;
        }
        let mut outbox = Outbox::new(self.local, self.peer)?;
        while let Some(batch) = self.pack(&mut outbox)? {
            deliver(self, &batch)?;
            self.local.write(|writer| {
                batch.verdicts.iter().try_for_each(|verdict| writer.confirm_verdict(verdict))?;
                batch.parcels.into_iter().try_for_each(|it| writer.confirm(&self.peer, it.receipt))
            })?;
            self.local.progress.moved("Sending", self.synced.sent.sessions);
        }
        self.remember(|peer| (peer.sent, peer.terms) = (outbox.revision, Some(outbox.terms)))
    }

    fn pack(&mut self, outbox: &mut Outbox) -> Result<Option<Batch>> {
        let _snapshot = self.local.archive.snapshot()?;
        let Synced { sent, problems, .. } = &mut self.synced;
        let (verdicts, mut parcels, mut bytes) = (mem::take(&mut outbox.verdicts), Vec::new(), 0);
        sent.forgets += verdicts.iter().filter(|verdict| verdict.is_fresh).count();
        while bytes < BATCH_BYTES
            && let Some(lack) = outbox.next_lack()?
        {
            let (record, receipt) = self.local.archive.parcel(lack)?;
            let json = serde_json::to_string(&record)?;
            let session = record.header.session;
            if json.len() > LONGEST_RECORD {
                problems.push(format!(
                    "{session} is over {} MiB, and stays here",
                    LONGEST_RECORD >> 20
                ));
                continue;
            }
            bytes += json.len();
            sent.sessions += 1;
            sent.messages += record.messages.len();
            parcels.push(Parcel { session, record: json, receipt });
        }
        let token = getrandom::u64()?.cast_signed();
        Ok((verdicts.len() + parcels.len() > 0).then_some(Batch { token, verdicts, parcels }))
    }
}

/// What would be sent to the peer with this id; `None` is one that is not set up yet.
pub(super) fn outgoing(local: Local, id: Option<&str>) -> Result<Outgoing> {
    let _snapshot = local.archive.snapshot()?;
    let peer = id.map(|id| local.archive.peer(id)).transpose()?.flatten();
    let (mut outbox, mut outgoing) =
        (Outbox::new(local, peer.unwrap_or_default())?, Outgoing::default());
    outgoing.traffic.forgets = outbox.verdicts.iter().filter(|verdict| verdict.is_fresh).count();
    while let Some(lack) = outbox.next_lack()? {
        outgoing.traffic.sessions += 1;
        outgoing.traffic.messages += lack.message_count();
        outgoing.sessions.push(lack.session().clone());
    }
    Ok(outgoing)
}

/// What has changed since a peer was last brought up to date.
struct Outbox<'a> {
    local: Local<'a>,
    peer: Peer,
    private: Exclusions,
    /// What the peer will be up to date with, once it has all this.
    revision: i64,
    terms: i64,
    verdicts: Vec<Verdict>,
    sessions: vec::IntoIter<SessionId>,
}

impl<'a> Outbox<'a> {
    fn new(local: Local<'a>, peer: Peer) -> Result<Self> {
        let (archive, private) = (local.archive, local.config.private_projects());
        let revision = archive.position()?.revision;
        // These change what is sent without changing any session.
        let terms = fingerprint(&(&private, archive.machine_renames()?)).cast_signed();
        let since = if peer.terms == Some(terms) { peer.sent } else { 0 };
        let verdicts = archive.verdicts_since(peer.sent)?;
        let sessions = archive.changed_since(since)?.into_iter();
        Ok(Self { local, peer, private, revision, terms, verdicts, sessions })
    }

    fn next_lack(&mut self) -> Result<Option<Lack>> {
        while let Some(session) = self.sessions.next() {
            if let Some(lack) = self.local.archive.lack(&self.peer, session)?
                && !self.is_private(lack.session())?
            {
                return Ok(Some(lack));
            }
        }
        Ok(None)
    }

    /// A subagent need not say where it ran, so the session that started it counts too.
    fn is_private(&self, session: &Session) -> Result<bool> {
        let spawner = session.spawner().filter(|_| !self.private.is_empty());
        let spawner =
            spawner.map(|key| self.local.archive.session_of(&session.agent, key)).transpose()?;
        Ok([session]
            .into_iter()
            .chain(spawner.iter().flatten())
            .any(|it| self.private.hide(it.into())))
    }
}

fn take_turn(local: Local, id: &str) -> Result<File> {
    let name = format!("sync-{:016x}.lock", fingerprint(&id));
    let (lock, start) = (private::open_lock(&local.config.data_folder.join(name))?, Instant::now());
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(_) if start.elapsed() < TURN_WAIT => thread::sleep(Duration::from_millis(20)),
            Err(_) => bail!(
                Advice::new("another deja is already syncing with it").hint("let that finish")
            ),
        }
    }
}
