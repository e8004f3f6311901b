//! This machine's side of an exchange with one peer, however the batches travel.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Result, bail};
use rayon::prelude::*;
use serde::Serialize;

use super::outbox::Outbox;
use super::{BATCH_BYTES, LONGEST_RECORD, Local, Traffic, cause, parse_record};
use crate::advice::Advice;
use crate::archive::{Arrival, Peer, Receipt, Reception, Session, Verdict};
use crate::config::{fingerprint, private};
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
    /// Whether this side will send too.
    pub sends: bool,
    /// The names of the sessions that have changed, each of which counts once.
    changed: HashSet<String>,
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
        Ok(Self {
            local,
            redactor,
            id: id.to_owned(),
            peer,
            synced,
            sends: true,
            changed: HashSet::new(),
            _turn: turn,
        })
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
        let mut skip = |cause: String| {
            problems.push(format!("skipped a damaged session: {}", &*redactor.redact(&cause)))
        };
        let arrivals = Arrival::gather(
            arrivals.into_iter().filter_map(|arrival| arrival.map_err(&mut skip).ok()),
        );
        local.write(|writer| {
            for verdict in verdicts.iter().filter(|verdict| verdict.is_sound()) {
                if writer.obey(verdict, self.sends)? {
                    received.count_verdict(verdict);
                }
            }
            for arrival in arrivals {
                let name = arrival.name();
                let reception =
                    writer.receive(arrival, Some(&self.peer), &local.config.exclusions)?;
                if let Reception::Changed { messages_added } = reception {
                    received.sessions += usize::from(self.changed.insert(name));
                    received.messages += messages_added;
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
        if self.synced.received.unforgets > 0 {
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
        self.remember(|peer| (peer.sent, peer.settings) = (outbox.revision, Some(outbox.settings)))
    }

    fn pack(&mut self, outbox: &mut Outbox) -> Result<Option<Batch>> {
        let _snapshot = self.local.archive.snapshot()?;
        let Synced { sent, problems, .. } = &mut self.synced;
        let (verdicts, mut parcels, mut bytes) = (mem::take(&mut outbox.verdicts), Vec::new(), 0);
        verdicts.iter().filter(|it| it.is_fresh).for_each(|verdict| sent.count_verdict(verdict));
        while bytes < BATCH_BYTES
            && let Some(lack) = outbox.next_lack()?
        {
            let (record, receipt) = self.local.archive.parcel(lack, &self.redactor)?;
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
