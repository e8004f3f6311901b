//! Merges the messages of a record: a session from an export or another machine.
//!
//! A record's message is known by its role, text and time, and by how many equal ones come before it.
//! So any part of a session may arrive by any route, any number of times, and is stored once.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::alignment::{Alignment, Identity, Records, Status, update};
use super::versions::{self, Version};
use super::{Edit, TextOf};
use crate::model::{
    MachineNumber, MessageId, MessageMeta, NewMessage, Origin, SourceId, StoredMessage,
};

/// With how many stored messages an incoming one is compared, which keeps a merge linear.
const MOST_COMPARISONS: usize = 8;

/// One message of a record.
pub struct Received {
    pub message: NewMessage,
    /// Its place in the sender's session, from 1.
    pub number: u32,
    /// How many earlier messages of that session have the same role, text and time.
    pub repeat: u32,
}

/// Where a record comes from, and how far it is trusted over what is stored.
#[derive(Clone, Copy, Default)]
pub struct Sender {
    /// The machine that last read the session from its agent.
    pub machine: MachineNumber,
    /// It is this machine's own reading, back from a backup or an export, so any source here may take it over.
    pub is_own_reading: bool,
    /// The record has every message, not only those that we lacked.
    pub is_complete: bool,
    /// It came by sync. A file can be anything, so it only adds, and never replaces a text.
    pub is_peer: bool,
    /// It is an agent's own export of a session that deja has also read from the agent's store.
    pub is_agent_export: bool,
    /// It is at least as recent as ours, so it decides which messages are active.
    pub is_current: bool,
    /// It is more recent than ours, so a message that it has stopped sending is no longer active.
    pub is_newer: bool,
    /// An agent on this machine holds the session. No record changes what that agent's files say.
    pub is_held_here: bool,
    /// It was read by an older deja, and the same agent's files have been read again here since.
    pub is_outdated: bool,
    /// It has masked so much that no text of ours gives way to its own.
    pub masks_too_much: bool,
}

#[derive(Default)]
pub struct RecordMerge<'a> {
    pub edits: Vec<Edit<'a>>,
    /// The stored messages that the sender has too, each in the sender's state.
    pub matched: Vec<StoredMessage>,
    /// Whether a replaced text may hold a secret, so that its bytes must leave the disk.
    pub removes_text: bool,
    /// Each stored message that gives way to another text, with that text.
    pub replaced: Vec<(MessageId, &'a str)>,
}

pub fn merge_record<'a>(
    stored: Vec<StoredMessage>,
    incoming: &'a [Received],
    sender: Sender,
    text_of: TextOf,
) -> Result<RecordMerge<'a>> {
    let mut merge = RecordMerge::default();
    if incoming.is_empty() {
        return Ok(merge);
    }
    let origin = if sender.is_own_reading {
        Origin::Source(SourceId::GONE)
    } else {
        Origin::Machine(sender.machine)
    };
    let matcher = Matcher::new(&stored, incoming, sender, text_of);
    let mut reread_here = Records::default();
    stored.iter().filter(|_| sender.is_outdated).for_each(|it| reread_here.add(&it.meta));
    let (mut alignment, mut added) = (Alignment::new(stored, origin, |it| it == origin), 0);
    for received in incoming {
        if !sender.is_complete {
            // The messages that the sender left out are here already, and come before this one.
            let before = (received.number as usize).saturating_sub(1 + added);
            alignment.cursor = alignment.cursor.max(before.min(alignment.slots.len()));
        }
        if sender.is_peer {
            alignment.note_record(&received.message.meta);
        }
        match matcher.find(&mut alignment, received)? {
            Some((index, version)) if !sender.adds_beside(version) => {
                merge.reconcile(&mut alignment, index, version, &received.message, sender);
            }
            _ if reread_here.cover(&received.message.meta) => {}
            _ => {
                added += 1;
                merge.edits.push(alignment.append(&received.message));
            }
        }
    }
    if sender.is_complete && sender.is_newer {
        merge.edits.extend(alignment.settle_missing(|_| false));
    }
    merge.edits.extend(alignment.finish());
    Ok(merge)
}

impl Sender {
    /// A file may not replace a text, so its newer reading of a message is kept beside the old one.
    fn adds_beside(self, version: Version) -> bool {
        version == Version::ReadDifferently && self.is_current && !self.is_peer
    }

    fn replaces_with(self, version: Version) -> bool {
        match version {
            Version::Same | Version::Worse => false,
            Version::Longer => true,
            _ if self.masks_too_much => false,
            Version::MoreRedacted => self.is_peer,
            Version::RedactedDifferently => self.is_peer && self.is_current,
            Version::ReadDifferently => self.is_peer && self.is_newer,
        }
    }
}

impl<'a> RecordMerge<'a> {
    /// Keeps one of two versions of a message.
    fn reconcile(
        &mut self,
        alignment: &mut Alignment,
        index: usize,
        version: Version,
        theirs: &'a NewMessage,
        sender: Sender,
    ) {
        let is_read_here =
            sender.is_held_here && !alignment.slots[index].stored.origin.is_received();
        if sender.replaces_with(version) && !is_read_here {
            self.replaced.push((alignment.mark(index, Status::Replaced).id, &theirs.text));
            self.edits.push(alignment.append(theirs));
            self.removes_text |= version != Version::Longer;
            return;
        }
        let ours = alignment.mark(index, Status::Matched);
        let MessageMeta { state, call, outcome, .. } = theirs.meta;
        self.matched.push(StoredMessage {
            meta: MessageMeta { state, call, outcome, ..ours.meta },
            ..ours
        });
        let joined = if sender.is_current && !is_read_here {
            theirs.meta.or(&ours.meta)
        } else {
            ours.meta.or(&theirs.meta)
        };
        self.edits.extend(update(ours, ours.origin, joined));
    }
}

/// What the versions of one message have in common, though their texts differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Anchor {
    Key(i64),
    /// For an agent that gives its messages no ids.
    Time(Option<i64>),
}

impl Anchor {
    fn of(meta: &MessageMeta) -> Self {
        meta.key.map_or(Self::Time(meta.time), Self::Key)
    }
}

/// Finds the stored message that an incoming one is a version of. The maps hold positions.
struct Matcher<'a> {
    by_digest_and_time: HashMap<(i64, Option<i64>), Vec<usize>>,
    by_anchor: HashMap<Anchor, Vec<usize>>,
    sender: Sender,
    /// Filled only for an agent's export, and for this machine's own reading.
    by_digest: HashMap<i64, Vec<usize>>,
    /// The digests of a complete record.
    incoming: Option<HashSet<i64>>,
    text_of: TextOf<'a>,
}

impl<'a> Matcher<'a> {
    fn new(
        stored: &[StoredMessage],
        incoming: &[Received],
        sender: Sender,
        text_of: TextOf<'a>,
    ) -> Self {
        let mut matcher = Self {
            by_digest_and_time: HashMap::default(),
            by_anchor: HashMap::default(),
            sender,
            by_digest: HashMap::default(),
            incoming: sender
                .is_complete
                .then(|| incoming.iter().map(|it| it.message.meta.digest).collect()),
            text_of,
        };
        let own = incoming.iter().filter(|_| sender.is_own_reading).map(|it| it.message.meta);
        let own = HashSet::from_iter(own.map(|it| (it.digest, it.time)));
        for (index, StoredMessage { meta, .. }) in stored.iter().enumerate() {
            matcher.by_digest_and_time.entry((meta.digest, meta.time)).or_default().push(index);
            matcher.by_anchor.entry(Anchor::of(meta)).or_default().push(index);
            if sender.is_agent_export
                || (sender.is_own_reading && !own.contains(&(meta.digest, meta.time)))
            {
                matcher.by_digest.entry(meta.digest).or_default().push(index);
            }
        }
        matcher
    }

    fn find(
        &self,
        alignment: &mut Alignment,
        received: &Received,
    ) -> Result<Option<(usize, Version)>> {
        let meta = &received.message.meta;
        let by_key = meta.key.map(|key| Identity::AnyTime { key: Some(key), digest: meta.digest });
        let same = (self.nth_equal(alignment, meta, received.repeat))
            .or_else(|| alignment.first_unmatched(by_key?))
            .or_else(|| alignment.next_in_other_zone(meta))
            .or_else(|| self.original_of_copy(alignment, meta));
        if let Some(index) = same {
            return Ok(Some((index, Version::Same)));
        }
        let reread = || Some((self.earlier_reading(alignment, meta)?, Version::ReadDifferently));
        Ok(self.other_version(alignment, &received.message)?.or_else(reread))
    }

    /// The first unmatched one among the equal messages from number `repeat` on.
    fn nth_equal(&self, alignment: &Alignment, meta: &MessageMeta, repeat: u32) -> Option<usize> {
        let equal =
            self.by_digest_and_time.get(&(meta.digest, meta.time))?.get(repeat as usize..)?;
        let is_taken = |index: &usize| alignment.slots[*index].status != Status::Unmatched;
        equal.get(equal.partition_point(is_taken)).copied().filter(|index| !is_taken(index))
    }

    /// When Hermes compacts a session it copies messages with a new time, and its export has only the
    /// copies. deja has stored the originals. In an archive that was made anew it is the other way round.
    fn original_of_copy(&self, alignment: &Alignment, meta: &MessageMeta) -> Option<usize> {
        let is_original = |&index: &usize| {
            let slot = &alignment.slots[index];
            let (ours, theirs) = (slot.stored.meta.time, meta.time);
            slot.status == Status::Unmatched
                && if self.sender.is_own_reading { theirs <= ours } else { ours <= theirs }
        };
        self.by_digest
            .get(&meta.digest)?
            .iter()
            .rev()
            .take(MOST_COMPARISONS)
            .copied()
            .find(is_original)
    }

    /// A message with the same anchor whose text is the same but for its length or its masks.
    fn other_version(
        &self,
        alignment: &Alignment,
        new: &NewMessage,
    ) -> Result<Option<(usize, Version)>> {
        let anchor = Anchor::of(&new.meta);
        let Some(candidates) = self.by_anchor.get(&anchor) else { return Ok(None) };
        let first = match anchor {
            Anchor::Key(_) => 0,
            // Many messages can share a time, or have none, so only those ahead are tried.
            Anchor::Time(_) => candidates.partition_point(|&index| index < alignment.cursor),
        };
        for &index in candidates[first..].iter().take(MOST_COMPARISONS) {
            let slot = &alignment.slots[index];
            if slot.status == Status::Unmatched
                && slot.stored.meta.role == new.meta.role
                && let Some(version) = versions::compare(
                    &(self.text_of)(slot.stored.id)?,
                    &new.text,
                    new.meta.key.is_some(),
                )
            {
                return Ok(Some((index, version)));
            }
        }
        Ok(None)
    }

    /// A machine keeps even the messages that its agent has dropped. So if its complete record has
    /// another text where it once had ours, it has read that message again, with other settings or a
    /// newer adapter.
    fn earlier_reading(&self, alignment: &Alignment, meta: &MessageMeta) -> Option<usize> {
        let slot = alignment.slots.get(alignment.cursor)?;
        let ours = &slot.stored;
        let read_by = if ours.origin.is_received() {
            ours.origin
        } else {
            Origin::Machine(MachineNumber::THIS)
        };
        let is_in_its_place = slot.status == Status::Unmatched
            && ours.meta.role == meta.role
            && Anchor::of(&ours.meta) == Anchor::of(meta);
        let is_gone = !self.incoming.as_ref()?.contains(&ours.meta.digest);
        (is_in_its_place && read_by == Origin::Machine(self.sender.machine) && is_gone)
            .then_some(alignment.cursor)
    }
}
