//! Joins turns from a file or another machine with those that are stored.

use anyhow::Result;

use super::counterpart::Counterparts;
use super::likeness::Likeness;
use super::{Fate, Merge, Reader, received_from};
use crate::archive::peers::Holding;
use crate::archive::turn::Turn;
use crate::archive::{SessionId, Writer};

pub(in crate::archive) struct Arriving {
    pub turn: Turn,
    /// Its place at the sender, from 1.
    pub number: u32,
    pub repeat: u32,
    /// Our rules masked something that the sender's did not.
    pub had_secret: bool,
}

/// What kind of account of a session the turns belong to, beside ours.
#[derive(Clone, Copy)]
pub(in crate::archive) struct Account {
    /// The number of the machine whose account it is.
    pub machine: i64,
    /// No turn was left out for being known.
    pub is_whole: bool,
    /// It came by sync. A file may only add, and never has a turn's text replaced.
    pub is_from_peer: bool,
    /// It is another program's export of a session that deja has read.
    pub is_foreign: bool,
    /// It is at least as recent as ours, and so tells which turns are active.
    pub has_say: bool,
    /// It is more recent, so a turn that it once had and now lacks is no longer active.
    pub is_newer: bool,
    /// An agent here holds the session, and alone has the say over the turns that it gave.
    pub is_held_here: bool,
}

#[derive(Default)]
pub(in crate::archive) struct Received {
    pub added: usize,
    /// The stored turns that the sender has, in the state in which it has them.
    pub holdings: Vec<Holding>,
    /// The ids of the turns that gave way to a better version.
    pub replaced: Vec<i64>,
}

struct Union<'a> {
    writer: &'a Writer<'a>,
    merge: Merge,
    account: Account,
    counterparts: Counterparts,
    received: Received,
}

impl Writer<'_> {
    pub(in crate::archive) fn receive_turns(
        &self,
        session: SessionId,
        turns: &[Arriving],
        account: Account,
    ) -> Result<Received> {
        if turns.is_empty() {
            return Ok(Received::default());
        }
        let reader =
            Reader { source: received_from(account.machine), backup: true, replaces: false };
        let merge = Merge::new(self, session, reader, false)?;
        let counterparts = Counterparts::new(&merge.stored, turns, account);
        let mut union =
            Union { writer: self, merge, account, counterparts, received: Received::default() };
        let mut new = Vec::new();
        for arriving in turns {
            if union.take(arriving)? {
                new.push(&arriving.turn);
            }
        }
        let Union { merge, received, .. } = union;
        merge.count_in(self, &new)?;
        merge.finish(self, account.is_whole && account.is_newer)?;
        if !new.is_empty() {
            self.execute("UPDATE sessions SET has_received = 1 WHERE id = ?", [session])?;
            self.touch(session)?;
            self.note_opening(session)?;
        }
        Ok(received)
    }
}

impl Union<'_> {
    /// Returns whether the turn was inserted.
    fn take(&mut self, arriving: &Arriving) -> Result<bool> {
        let Account { is_whole, is_from_peer, has_say, is_newer, is_held_here, .. } = self.account;
        if !is_whole {
            // The turns that were left out are here already, and come before it.
            let before = (arriving.number as usize).saturating_sub(1 + self.received.added);
            self.merge.reached = self.merge.reached.max(before.min(self.merge.stored.turns.len()));
        }
        let found = self.counterparts.find(self.writer, &mut self.merge, arriving)?;
        // A file's new reading is kept beside the old one, which it may not replace.
        let is_added = |likeness| likeness == Likeness::ReadOtherwise && has_say && !is_from_peer;
        let Some((index, likeness)) = found.filter(|(_, likeness)| !is_added(*likeness)) else {
            self.received.added += 1;
            return self.insert(&arriving.turn).map(|()| true);
        };
        self.merge.reached = self.merge.reached.max(index + 1);
        let is_ours_to_tell = is_held_here && !self.merge.stored.turns[index].is_received();
        let is_better = match likeness {
            Likeness::Same | Likeness::Worse => false,
            Likeness::Grown => true,
            Likeness::BetterRedacted => is_from_peer,
            Likeness::RedactedOtherwise => is_from_peer && has_say,
            Likeness::ReadOtherwise => is_from_peer && is_newer,
        };
        if is_better && !is_ours_to_tell {
            self.replace(index, likeness)?;
            return self.insert(&arriving.turn).map(|()| true);
        }
        self.keep(index, &arriving.turn, has_say && !is_ours_to_tell).map(|()| false)
    }

    fn insert(&mut self, turn: &Turn) -> Result<()> {
        self.merge.insert(self.writer, turn)?;
        let id = self.writer.connection.last_insert_rowid();
        self.received.holdings.push(Holding::new(id, turn.digest, turn.standing, turn.exit_code));
        Ok(())
    }

    fn replace(&mut self, index: usize, likeness: Likeness) -> Result<()> {
        let stored = &mut self.merge.stored.turns[index];
        stored.fate = Fate::Superseded;
        self.received.replaced.push(stored.id);
        if likeness == Likeness::Grown {
            Ok(())
        } else {
            self.writer.note_erasure(self.merge.session)
        }
    }

    fn keep(&mut self, index: usize, turn: &Turn, takes_standing: bool) -> Result<()> {
        let stored = &mut self.merge.stored.turns[index];
        stored.fate = Fate::Matched;
        let holding = Holding::new(stored.id, stored.digest, turn.standing, turn.exit_code);
        self.received.holdings.push(holding);
        let standing = if takes_standing { turn.standing } else { stored.standing };
        let exit_code = stored.exit_code.or(turn.exit_code);
        if (standing, exit_code) != (stored.standing, stored.exit_code) {
            let sql = "UPDATE messages SET standing = ?, exit_code = ? WHERE id = ?";
            self.writer.execute(sql, (standing as u8, exit_code, stored.id))?;
            self.writer.touch(self.merge.session)?;
        }
        Ok(())
    }
}
