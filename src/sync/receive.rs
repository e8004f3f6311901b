//! Stores a record from a file or another machine, joined with what the archive has.

use std::cell::Cell;

use anyhow::Result;
use deja_adapters::Role;

use super::checked::CheckedRecord;
use super::details;
use crate::archive::{Peer, Shared, Writer};
use crate::config::Config;
use crate::merge::{Edit, Received, RecordMerge, Sender, merge_record};
use crate::model::{Origin, Request, Session, SessionNumber};
use crate::redact::{Redactor, Toll, marked_kinds};
use crate::refresh::{is_left_out, judge_on_arrival};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reception {
    Forgotten,
    Excluded,
    Unchanged,
    Changed { messages_added: usize },
}

pub(super) struct Receiver<'a> {
    pub writer: &'a Writer<'a>,
    /// `None` to store excluded sessions too, which are then hidden.
    pub exclusions: Option<&'a Config>,
    pub redactor: &'a Redactor,
    /// `None` for a file. What came from a peer is not sent back to it.
    pub peer: Option<&'a Peer>,
    /// How many sessions came with so much masked that our own text was kept.
    pub overmasked: Cell<usize>,
}

impl Receiver<'_> {
    pub fn receive(&self, record: CheckedRecord) -> Result<Reception> {
        let (name, count) = (record.session.to_string(), record.messages.len());
        let reception = self.store(record)?;
        log::debug!("received {name} with {count} messages: {reception:?}");
        Ok(reception)
    }

    fn store(&self, record: CheckedRecord) -> Result<Reception> {
        let CheckedRecord {
            session: mut theirs,
            mut unmasked,
            messages,
            requests,
            folder_verdicts,
            is_from_format_1,
            is_complete,
            had_secret,
        } = record;
        let writer = self.writer;
        if writer.stays_forgotten(&theirs.agent, &theirs.key, theirs.spawner())? {
            return Ok(Reception::Forgotten);
        }
        let ours = writer.any_session_of(&theirs.agent, &theirs.key)?;
        unmasked.number = ours.as_ref().map(|it| it.number).unwrap_or_default();
        if self.exclusions.map_or(Ok(false), |config| is_left_out(writer, config, &unmasked))?
            || ours.as_ref().is_some_and(|it| it.excluded)
        {
            return Ok(Reception::Excluded);
        }
        let number = match &ours {
            Some(ours) => ours.number,
            None => writer.add_session(&theirs.agent, &theirs.key)?,
        };
        // Another archive may say that a rule matched, but only this one's own records that it did not.
        for (rule, matches) in folder_verdicts {
            if matches || self.exclusions.is_none() {
                writer.save_folder_verdict(number, rule, matches)?;
            }
        }
        (theirs.number, unmasked.number) = (number, number);
        if let Some(config) = self.exclusions {
            judge_on_arrival(writer, config, self.redactor, &unmasked)?;
        }
        let changes_before = writer.change_count();
        // Another program's export names no machine, and becomes this one's.
        if theirs.machine.id.is_empty() {
            theirs.machine.id = writer.this_machine()?.id;
        }
        theirs.machine.number =
            writer.register_machine(&self.redactor.redact_all(theirs.clone()))?;

        if self.peer.is_some() {
            writer.mark_as_peer(theirs.machine.number)?;
        }

        let our_version = ours.as_ref().map(|it| it.version);
        let is_held_here = writer.is_held_live(number)?;
        let mut sender = Sender {
            masks_too_much: false,
            machine: theirs.machine.number,
            is_own_reading: self.peer.is_none() && theirs.is_local(),
            is_complete,
            is_peer: self.peer.is_some(),
            is_agent_export: theirs.version == 0 && our_version > Some(0),
            is_current: ours
                .as_ref()
                .is_none_or(|ours| details::recency(&theirs) >= details::recency(ours)),
            is_newer: Some(theirs.version) > our_version,
            is_held_here,
            is_outdated: is_from_format_1 && is_held_here,
        };
        let merge_with = |sender| {
            merge_record(writer.stored_messages(number)?, &messages, sender, &|id| {
                writer.text_of(id)
            })
        };
        let mut merge = merge_with(sender)?;
        if self.masks_too_much(&merge, &messages)? {
            sender.masks_too_much = true;
            self.overmasked.update(|count| count + 1);
            merge = merge_with(sender)?;
        } else {
            self.store_details(ours.as_ref(), &theirs, sender.is_held_here)?;
        }
        writer.store_file_contents(messages.iter().flat_map(|it| &it.message.files))?;
        let appended = writer.apply_edits(number, &merge.edits)?;
        if merge.removes_text {
            writer.note_erasure(number)?;
        }
        if !appended.is_empty() {
            writer.derive_from_opening(number)?;
        }
        let requests = self.store_requests(number, requests, sender)?;
        let is_changed = writer.change_count() != changes_before;

        match self.peer {
            // The peer's copy holds a secret. Sending it the whole session next time replaces that copy.
            Some(peer) if had_secret => writer.unshare_all(peer, number)?,
            Some(peer) => {
                for edit in &merge.edits {
                    if let Edit::Delete(replaced) = edit {
                        writer.unshare(peer, number, *replaced)?;
                    }
                }
                let messages =
                    merge.matched.iter().chain(&appended).map(Shared::from).chain(requests);
                writer.share(
                    peer,
                    number,
                    messages.chain([Shared::Details { digest: details::digest(&theirs) }]),
                )?;
            }
            None => {}
        }
        Ok(match is_changed {
            true => Reception::Changed {
                messages_added: appended.iter().filter(|it| it.meta.role != Role::Context).count(),
            },
            false => Reception::Unchanged,
        })
    }

    /// Returns the requests as the sender has them.
    fn store_requests(
        &self,
        session: SessionNumber,
        requests: Vec<Request>,
        sender: Sender,
    ) -> Result<Vec<Shared>> {
        // An agent's own export may sum the same tokens under other ids than its store does.
        if sender.is_agent_export {
            return Ok(Vec::new());
        }
        let (origin, requests) =
            (Origin::Machine(sender.machine), self.redactor.redact_all(requests));
        self.writer.save_requests(session, origin, sender.is_current, &requests)?;
        if sender.is_complete && sender.is_newer && sender.is_peer {
            let keys = foldhash::HashSet::from_iter(requests.get().iter().map(|it| it.key));
            self.writer
                .drop_requests(session, origin, |it| !keys.is_empty() && !keys.contains(&it.key))?;
        }
        Ok(requests.get().iter().map(Shared::from).collect())
    }

    /// Whether the sender's own patterns have taken more than secrets would.
    fn masks_too_much(&self, merge: &RecordMerge, messages: &[Received]) -> Result<bool> {
        let custom_markers =
            |text: &str| marked_kinds(text).filter(|kind| *kind == "custom").count();
        let mut toll = Toll::default();
        for &(id, theirs) in merge.replaced.iter().filter(|(_, theirs)| custom_markers(theirs) > 0)
        {
            let ours = self.writer.text_of(id)?;
            if custom_markers(theirs) > custom_markers(&ours) {
                toll.add(&ours, theirs);
            }
        }
        if toll.masked > 0 {
            let unmasked =
                messages.iter().map(|it| &*it.message.text).filter(|it| custom_markers(it) == 0);
            unmasked.for_each(|text| toll.add(text, text));
        }
        Ok(toll.is_heavy())
    }

    fn store_details(
        &self,
        ours: Option<&Session>,
        theirs: &Session,
        is_held_here: bool,
    ) -> Result<()> {
        let joined = details::join(ours.unwrap_or(theirs), theirs, is_held_here);
        if ours.is_some_and(|ours| !details::differs(ours, &joined)) {
            return Ok(());
        }
        let masks_more =
            ours.is_some_and(|ours| details::markers(ours) < details::markers(&joined));
        let joined = self.redactor.redact_all(joined);
        self.writer.save_session(&joined)?;
        self.writer.adopt_names(&joined)?;
        if masks_more {
            self.writer.note_erasure(theirs.number)?;
            self.writer.recount(theirs.number)?;
        }
        self.writer.derive_from_opening(theirs.number)
    }
}
