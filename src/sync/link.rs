//! This machine's side of a sync with one peer, however the batches travel.

use std::collections::HashSet;
use std::mem;
use std::time::Duration;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::checked::{CheckedRecord, is_session_name};
use super::delta::Delta;
use super::forget::receive_event;
use super::outbox::Outbox;
use super::receive::{Receiver, Reception};
use super::{BATCH_BYTES, LONGEST_RECORD, Traffic, cause, parse_record};
use crate::archive::Peer;
use crate::common::advice::Advice;
use crate::common::files::{FileLock, LockTimeout};
use crate::common::fingerprint;
use crate::common::wording::counted;
use crate::model::ForgetEvent;
use crate::redact::Redactor;
use crate::refresh::Context;

/// How long another sync with the same peer is waited for. Without a limit, two machines that
/// call each other at once would wait for ever.
const LOCK_WAIT: Duration = Duration::from_secs(30);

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
    pub events: Vec<ForgetEvent>,
    pub parcels: Vec<Parcel>,
}

pub(super) struct Parcel {
    pub delta: Delta,
    /// The delta as JSON.
    pub record: String,
}

pub(super) struct Link<'a> {
    context: Context<'a>,
    redactor: Redactor,
    id: String,
    pub peer: Peer,
    pub synced: Synced,
    /// Whether this side will send too.
    pub sends: bool,
    /// The names of the sessions that have changed, each of which counts once.
    changed: HashSet<String>,
    _lock: FileLock,
}

impl<'a> Link<'a> {
    pub fn open(context: Context<'a>, id: &str) -> Result<Self> {
        let lock = lock_peer(context, id)?;
        let peer = match context.archive.peer(id)? {
            Some(peer) => peer,
            None => context.write(|writer| writer.reset_peer(id))?,
        };
        let (redactor, synced) = (context.config.redactor()?, Synced::default());
        Ok(Self {
            context,
            redactor,
            id: id.to_owned(),
            peer,
            synced,
            sends: true,
            changed: HashSet::new(),
            _lock: lock,
        })
    }

    /// For a peer that has lost a batch, as one restored from a backup has.
    pub fn start_over(&mut self) -> Result<()> {
        log::debug!("the peer lacks a batch that it once had, so everything is exchanged again");
        self.peer = self.context.write(|writer| writer.reset_peer(&self.id))?;
        Ok(())
    }

    pub fn remember(&mut self, change: impl FnOnce(&mut Peer)) -> Result<()> {
        let before = self.peer;
        change(&mut self.peer);
        if self.peer == before {
            return Ok(());
        }
        self.context.write(|writer| writer.save_peer(&self.peer))
    }

    /// Stores what the peer has sent, and with it that we have all up to `token`.
    pub fn receive(
        &mut self,
        token: i64,
        events: &[ForgetEvent],
        records: Vec<String>,
    ) -> Result<()> {
        let (context, redactor) = (self.context, &self.redactor);
        let check = |json: String| {
            let record = parse_record(&json)?.map_err(|error| cause(&error));
            Ok(record.and_then(|it| Ok(CheckedRecord::new(it, redactor, usize::MAX)?)))
        };
        let records: Vec<_> = records.into_par_iter().map(check).collect::<Result<_, Advice>>()?;
        self.peer.token = Some(token);
        let Synced { received, problems, .. } = &mut self.synced;
        let mut skip = |cause: String| {
            problems.push(format!("skipped a damaged session: {}", &*redactor.redact(&cause)))
        };
        let records = CheckedRecord::coalesce(
            records.into_iter().filter_map(|record| record.map_err(&mut skip).ok()),
        );
        context.write(|writer| {
            for event in events.iter().filter(|event| is_session_name(&event.agent, &event.key)) {
                if receive_event(writer, event, self.sends)? {
                    received.count_event(event);
                }
            }
            let receiver = Receiver {
                writer,
                exclusions: Some(context.config),
                overmasked: Default::default(),
                redactor,
                peer: Some(&self.peer),
            };
            for record in records {
                let name = record.session.to_string();
                if let Reception::Changed { messages_added } = receiver.receive(record)? {
                    received.sessions += usize::from(self.changed.insert(name));
                    received.messages += messages_added;
                }
            }
            if receiver.overmasked.get() > 0 {
                problems.push(format!(
                    "another machine has masked much of {}; the text here is kept, until you add \
                     that pattern to `redact_patterns` here too",
                    counted(receiver.overmasked.get(), "session")
                ));
            }
            writer.forget_orphans()?;
            writer.save_peer(&self.peer)
        })?;
        context.progress.moved("Receiving", received.sessions);
        Ok(())
    }

    /// Hands all that the peer lacks to `deliver`, which returns once the peer has stored a batch.
    pub fn send(&mut self, mut deliver: impl FnMut(&mut Self, &Batch) -> Result<()>) -> Result<()> {
        if self.synced.received.unforgets > 0 {
            // An unforget may have let in a session that only an agent here still has.
            self.context.refresh(LockTimeout::Never)?.require_current()?;
        }
        let mut outbox = Outbox::new(self.context, self.peer)?;
        while let Some(batch) = self.pack(&mut outbox)? {
            deliver(self, &batch)?;
            self.context.write(|writer| {
                batch.events.iter().try_for_each(|event| writer.mark_sent(event))?;
                batch.parcels.iter().try_for_each(|it| it.delta.confirm(writer, &self.peer))
            })?;
            self.context.progress.moved("Sending", self.synced.sent.sessions);
        }
        self.synced.problems.extend(outbox.uncorrected.iter().map(|session| {
            format!(
                "{session} is private now, so the copy that was sent earlier keeps what is masked \
                 or gone here; `deja forget` erases that copy"
            )
        }));
        self.remember(|peer| (peer.sent, peer.settings) = (outbox.revision, Some(outbox.settings)))
    }

    fn pack(&mut self, outbox: &mut Outbox) -> Result<Option<Batch>> {
        let _snapshot = self.context.archive.snapshot()?;
        let Synced { sent, problems, .. } = &mut self.synced;
        let (events, mut parcels, mut bytes) = (mem::take(&mut outbox.events), Vec::new(), 0);
        events.iter().filter(|it| it.is_unsent).for_each(|event| sent.count_event(event));
        while bytes < BATCH_BYTES
            && let Some(delta) = outbox.next_delta()?
        {
            let record = delta.record(self.context.archive, &self.redactor)?;
            let (json, session) = (serde_json::to_string(&record)?, &delta.session);
            if record.is_damaged {
                problems.push(format!("{session} is damaged in the archive, and stays here"));
                continue;
            } else if json.len() > LONGEST_RECORD {
                problems.push(format!(
                    "{session} is over {} MiB, and stays here",
                    LONGEST_RECORD >> 20
                ));
                continue;
            }
            bytes += json.len();
            sent.sessions += 1;
            sent.messages += delta.message_count();
            log::debug!(
                "sending {session} with {} of its {} messages",
                delta.message_count(),
                session.message_count
            );
            parcels.push(Parcel { delta, record: json });
        }
        let token = getrandom::u64()?.cast_signed();
        Ok((events.len() + parcels.len() > 0).then_some(Batch { token, events, parcels }))
    }
}

fn lock_peer(context: Context, id: &str) -> Result<FileLock> {
    let file = context.config.data_folder.join(format!("sync-{:016x}.lock", fingerprint(&id)));
    let busy = || Advice::new("another deja is already syncing with it").hint("let that finish");
    Ok(FileLock::acquire(&file, LockTimeout::After(LOCK_WAIT), || ())?.ok_or_else(busy)?)
}
