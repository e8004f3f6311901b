//! Keeps track of which stored messages the incoming ones have matched, and where new ones belong.

use std::collections::VecDeque;

use deja_adapters::Role;
use foldhash::{HashMap, HashSet};

use super::Edit;
use crate::model::{
    MessageMeta, MessageState, NewMessage, Origin, StoredMessage, may_be_same_moment,
};

pub(super) struct Alignment {
    /// Where the incoming messages come from.
    pub origin: Origin,
    /// In order, so an index is a position.
    pub slots: Vec<Slot>,
    /// One past the last stored message that has been matched. A new message belongs here.
    pub cursor: usize,
    by_identity: HashMap<Identity, VecDeque<usize>>,
    appended: Vec<Appended>,
    /// The agent's records that the incoming messages were read from.
    records: Records,
}

pub(super) struct Slot {
    pub stored: StoredMessage,
    /// Whether the input is responsible for this message, so that its absence means it was dropped.
    /// A message that another source gave may still be in that source.
    pub is_owned: bool,
    pub status: Status,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Unmatched,
    Matched,
    /// An appended message takes its place.
    Replaced,
}

/// The ways to look up a stored message, strictest first.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Identity {
    /// Needs the time too: a "yes" that another source has at another time is another message.
    Exact { key: Option<i64>, digest: i64, time: Option<i64> },
    /// An agent may write a message again with a new time.
    AnyTime { key: Option<i64>, digest: i64 },
    /// The same record, with whatever text.
    Key(i64),
}

/// The ids and times of some messages. A message that shares one was read from the same record.
#[derive(Default)]
pub(super) struct Records {
    keys: HashSet<i64>,
    times: HashSet<i64>,
    /// Of calls and results, which a new reader may take from another of the agent's records.
    digests: HashSet<i64>,
}

impl Records {
    pub fn add(&mut self, message: &MessageMeta) {
        self.keys.extend(message.key);
        self.times.extend(message.time);
        if matches!(message.role, Role::Command | Role::Edit | Role::Call | Role::Tool) {
            self.digests.insert(message.digest);
        }
    }

    pub fn cover(&self, message: &MessageMeta) -> bool {
        message.key.is_some_and(|key| self.keys.contains(&key))
            || message.time.is_some_and(|time| self.times.contains(&time))
            || self.digests.contains(&message.digest)
    }
}

struct Appended {
    /// How many stored messages must come before it.
    after: usize,
    time: Option<i64>,
}

impl Alignment {
    pub fn new(
        stored: Vec<StoredMessage>,
        origin: Origin,
        is_owned: impl Fn(Origin) -> bool,
    ) -> Self {
        let slot = |stored: StoredMessage| Slot {
            is_owned: is_owned(stored.origin),
            stored,
            status: Status::Unmatched,
        };
        let slots: Vec<Slot> = stored.into_iter().map(slot).collect();
        let mut by_identity = HashMap::<_, VecDeque<_>>::default();
        for (index, slot) in slots.iter().enumerate() {
            let MessageMeta { key, digest, time, .. } = slot.stored.meta;
            let identities = [
                Some(Identity::Exact { key, digest, time }),
                (slot.is_owned || key.is_some()).then_some(Identity::AnyTime { key, digest }),
                key.filter(|_| slot.is_owned).map(Identity::Key),
            ];
            for identity in identities.into_iter().flatten() {
                by_identity.entry(identity).or_default().push_back(index);
            }
        }
        Self {
            origin,
            slots,
            cursor: 0,
            by_identity,
            appended: Vec::new(),
            records: Records::default(),
        }
    }

    /// Equal messages are matched in order, so that each stored one is used once.
    pub fn first_unmatched(&mut self, identity: Identity) -> Option<usize> {
        let indexes = self.by_identity.get_mut(&identity)?;
        while indexes.pop_front_if(|at| self.slots[*at].status != Status::Unmatched).is_some() {}
        indexes.front().copied()
    }

    /// The message at the cursor, if it is this one as read in another time zone. Without this, two
    /// machines that share a store would double every message whose time names no zone.
    pub fn next_in_other_zone(&self, incoming: &MessageMeta) -> Option<usize> {
        let Slot { stored, status, .. } = self.slots.get(self.cursor)?;
        let is_from_elsewhere = stored.origin != self.origin
            && (stored.origin.is_received() || self.origin.is_received());
        let is_same = stored.meta.digest == incoming.digest
            && may_be_same_moment(stored.meta.time, incoming.time);
        (*status == Status::Unmatched && is_from_elsewhere && is_same).then_some(self.cursor)
    }

    /// Records what became of a stored message, and moves the cursor past it.
    pub fn mark(&mut self, index: usize, status: Status) -> StoredMessage {
        self.slots[index].status = status;
        self.cursor = self.cursor.max(index + 1);
        self.slots[index].stored
    }

    pub fn append<'a>(&mut self, message: &'a NewMessage) -> Edit<'a> {
        self.appended.push(Appended { after: self.cursor, time: message.meta.time });
        Edit::Append(message, self.origin)
    }

    /// Call it for every incoming message, if the reader may have changed.
    pub fn note_record(&mut self, message: &MessageMeta) {
        self.records.add(message);
    }

    /// Deals with the owned messages that the input lacks. One whose record the input has is only read
    /// differently now, and keeping it would double it. So is one that `is_reread`. Any other was dropped
    /// by its agent, and stays as inactive.
    pub fn settle_missing(
        &mut self,
        is_reread: impl Fn(&StoredMessage) -> bool,
    ) -> Vec<Edit<'static>> {
        let mut edits = Vec::new();
        for Slot { stored, status, .. } in
            self.slots.iter_mut().filter(|slot| slot.is_owned && slot.status == Status::Unmatched)
        {
            match stored.meta.state {
                MessageState::Dropped => {}
                _ if is_reread(stored) || self.records.cover(&stored.meta) => {
                    *status = Status::Replaced
                }
                _ => edits.extend(update(
                    *stored,
                    stored.origin,
                    MessageMeta { state: MessageState::Dropped, ..stored.meta },
                )),
            }
        }
        edits
    }

    /// Removes what was replaced, and moves the appended messages to their places.
    pub fn finish(self) -> Vec<Edit<'static>> {
        let order = self.order();
        if order.iter().copied().eq(0..(self.slots.len() + self.appended.len()) as u32) {
            return Vec::new();
        }
        let replaced = self.slots.iter().filter(|slot| slot.status == Status::Replaced);
        replaced.map(|slot| Edit::Delete(slot.stored.id)).chain([Edit::Reorder(order)]).collect()
    }

    /// A new message follows the last match before it. Between two matches, new messages and
    /// unmatched stored ones are interleaved by time.
    fn order(&self) -> Vec<u32> {
        let slots = self.slots.iter().enumerate();
        let mut kept = slots.filter(|(_, slot)| slot.status != Status::Replaced).peekable();
        let mut order = Vec::new();
        for (position, new) in (self.slots.len()..).zip(&self.appended) {
            let comes_first = |&(index, slot): &(usize, &Slot)| {
                let is_later =
                    slot.stored.meta.time.zip(new.time).is_some_and(|(old, new)| old > new);
                index < new.after || (slot.status == Status::Unmatched && !is_later)
            };
            while let Some((index, _)) = kept.next_if(comes_first) {
                order.push(index as u32);
            }
            order.push(position as u32);
        }
        order.extend(kept.map(|(index, _)| index as u32));
        order
    }
}

/// The edit that gives a stored message this origin, and the state, link and outcome of `new`, unless it
/// has them already.
pub(super) fn update(
    stored: StoredMessage,
    origin: Origin,
    new: MessageMeta,
) -> Option<Edit<'static>> {
    let MessageMeta { state, call, outcome, .. } = new;
    let updated = StoredMessage {
        origin,
        meta: MessageMeta { state, call, outcome, ..stored.meta },
        ..stored
    };
    (updated != stored).then_some(Edit::Update(updated))
}
