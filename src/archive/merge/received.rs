//! Joins turns from a file or another machine with those that are stored.
//!
//! A turn is known by its role, text and time, and by how many like it come before it. So any part of
//! a session may arrive, by any route and any number of times, and each turn is stored once.

use anyhow::Result;
use foldhash::HashMap;

use super::likeness::{self, Likeness};
use super::{Fate, Identity, Merge, Reader};
use crate::archive::peers::Print;
use crate::archive::turn::Turn;
use crate::archive::{SessionId, Writer};

/// With how many stored turns a new one is compared, to see if it is another version of one.
const MOST_COMPARISONS: usize = 8;

pub(in crate::archive) struct Arriving {
    pub turn: Turn,
    /// Its place at the sender, from 1.
    pub number: u32,
    pub repeat: u32,
}

#[derive(Clone, Copy)]
pub(in crate::archive) struct Terms {
    /// The number of the machine whose account this is.
    pub machine: i64,
    /// No turn was left out for being known.
    pub is_whole: bool,
    /// An agent here holds the session, and alone has the say over the turns that it gave.
    pub is_held_here: bool,
    /// The account is at least as recent as ours, and so tells which turns are active.
    pub has_say: bool,
    /// It is more recent, so a turn that it once had and now lacks is no longer active.
    pub is_newer: bool,
    /// It is another program's export of a session that deja has read. In it,
    /// a compaction's copies of turns have new times.
    pub is_foreign: bool,
}

#[derive(Default)]
pub(in crate::archive) struct Received {
    pub added: usize,
    /// The stored turns that the sender has, in the state in which it has them.
    pub prints: Vec<Print>,
    /// The ids of the turns that gave way to a better version.
    pub replaced: Vec<i64>,
}

struct Union<'a> {
    writer: &'a Writer<'a>,
    merge: Merge,
    terms: Terms,
    /// Indexes into the stored turns, by digest and time.
    twins: HashMap<(i64, Option<i64>), Vec<usize>>,
    /// The same by the agent's id, or else by time.
    kin: HashMap<(Option<i64>, Option<i64>), Vec<usize>>,
    /// The same by digest alone, for a foreign account.
    copies: HashMap<i64, Vec<usize>>,
    received: Received,
}

fn kinship(key: Option<i64>, time: Option<i64>) -> (Option<i64>, Option<i64>) {
    (key, time.filter(|_| key.is_none()))
}

impl Writer<'_> {
    pub(in crate::archive) fn receive_turns(
        &self,
        session: SessionId,
        turns: &[Arriving],
        terms: Terms,
    ) -> Result<Received> {
        if turns.is_empty() {
            return Ok(Received::default());
        }
        let mut union = Union::new(self, session, terms)?;
        let mut new = Vec::new();
        for arriving in turns {
            if union.take(arriving)? {
                new.push(&arriving.turn);
            }
        }
        let Union { merge, received, .. } = union;
        merge.count_in(self, &new)?;
        merge.finish(self, terms.is_whole && terms.is_newer)?;
        if !new.is_empty() {
            self.execute("UPDATE sessions SET has_received = 1 WHERE id = ?", [session])?;
            self.touch(session)?;
            self.note_opening(session)?;
        }
        Ok(received)
    }
}

impl<'a> Union<'a> {
    fn new(writer: &'a Writer, session: SessionId, terms: Terms) -> Result<Self> {
        let reader = Reader { source: -1 - terms.machine, backup: true, replaces: false };
        let merge = Merge::new(writer, session, reader, false)?;
        let (mut twins, mut kin) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        let mut copies = HashMap::<_, Vec<_>>::default();
        for (index, stored) in merge.stored.turns.iter().enumerate() {
            twins.entry((stored.digest, stored.time)).or_default().push(index);
            kin.entry(kinship(stored.key, stored.time)).or_default().push(index);
            if terms.is_foreign {
                copies.entry(stored.digest).or_default().push(index);
            }
        }
        Ok(Self { writer, merge, terms, twins, kin, copies, received: Received::default() })
    }

    /// Returns whether the turn was inserted.
    fn take(&mut self, Arriving { turn, number, repeat }: &Arriving) -> Result<bool> {
        if !self.terms.is_whole {
            // The turns that were left out are here already, and come before it.
            let before = (*number as usize).saturating_sub(1 + self.received.added);
            self.merge.reached = self.merge.reached.max(before.min(self.merge.stored.turns.len()));
        }
        let found = match self.find_twin(turn, *repeat).or_else(|| self.find_original(turn)) {
            Some(index) => Some((index, None)),
            None => self.find_version(turn)?.map(|(index, likeness)| (index, Some(likeness))),
        };
        let Some((index, likeness)) = found else {
            self.received.added += 1;
            return self.insert(turn);
        };
        self.merge.reached = self.merge.reached.max(index + 1);
        let is_ours_to_tell = self.terms.is_held_here && self.merge.stored.turns[index].source > 0;
        match likeness {
            Some(better @ (Likeness::Grown | Likeness::BetterRedacted)) if !is_ours_to_tell => {
                self.replace(index, turn, better)
            }
            _ => self.keep(index, turn, self.terms.has_say && !is_ours_to_tell),
        }
    }

    fn find_twin(&mut self, turn: &Turn, repeat: u32) -> Option<usize> {
        let stored = &mut self.merge.stored;
        let twins = self.twins.get(&(turn.digest, turn.time)).map_or(&[][..], Vec::as_slice);
        let is_taken = |index: &usize| stored.turns[*index].fate != Fate::Unmatched;
        let later = twins.get(repeat as usize..).unwrap_or_default();
        let twin = later.get(later.partition_point(is_taken)).filter(|index| !is_taken(index));
        // Machines in two zones disagree about a time that the agent wrote without one.
        twin.copied()
            .or_else(|| stored.first_unmatched(Identity::Untimed(Some(turn.key?), turn.digest)))
    }

    /// The last turn with this text that is no later and has no twin, if the account is foreign.
    fn find_original(&self, turn: &Turn) -> Option<usize> {
        let stored = &self.merge.stored.turns;
        let is_original = |index: &usize| {
            stored[*index].fate == Fate::Unmatched && stored[*index].time <= turn.time
        };
        self.copies
            .get(&turn.digest)?
            .iter()
            .rev()
            .take(MOST_COMPARISONS)
            .copied()
            .find(is_original)
    }

    fn find_version(&self, turn: &Turn) -> Result<Option<(usize, Likeness)>> {
        let Some(kin) = self.kin.get(&kinship(turn.key, turn.time)) else { return Ok(None) };
        let first = match turn.key {
            Some(_) => 0,
            None => kin.partition_point(|&index| index < self.merge.reached),
        };
        let text = turn.text.unpack()?;
        for &index in kin[first..].iter().take(MOST_COMPARISONS) {
            let stored = &self.merge.stored.turns[index];
            if stored.fate == Fate::Unmatched
                && stored.role == turn.role as u8
                && let Some(likeness) =
                    likeness::compare(&self.writer.text_of(stored.id)?, &text, turn.key.is_some())
            {
                return Ok(Some((index, likeness)));
            }
        }
        Ok(None)
    }

    fn insert(&mut self, turn: &Turn) -> Result<bool> {
        self.merge.insert(self.writer, turn)?;
        let id = self.writer.connection.last_insert_rowid();
        self.received.prints.push(Print::new(id, turn.digest, turn.standing, turn.exit_code));
        Ok(true)
    }

    fn replace(&mut self, index: usize, turn: &Turn, likeness: Likeness) -> Result<bool> {
        let stored = &mut self.merge.stored.turns[index];
        stored.fate = Fate::Superseded;
        self.received.replaced.push(stored.id);
        if likeness == Likeness::BetterRedacted {
            self.writer.note_erasure(self.merge.session)?;
        }
        self.insert(turn)
    }

    fn keep(&mut self, index: usize, turn: &Turn, takes_standing: bool) -> Result<bool> {
        let stored = &mut self.merge.stored.turns[index];
        stored.fate = Fate::Matched;
        self.received.prints.push(Print::new(
            stored.id,
            stored.digest,
            turn.standing,
            turn.exit_code,
        ));
        let standing = if takes_standing { turn.standing } else { stored.standing };
        let exit_code = stored.exit_code.or(turn.exit_code);
        if (standing, exit_code) != (stored.standing, stored.exit_code) {
            let sql = "UPDATE messages SET standing = ?, exit_code = ? WHERE id = ?";
            self.writer.execute(sql, (standing as u8, exit_code, stored.id))?;
            self.writer.touch(self.merge.session)?;
        }
        Ok(false)
    }
}
