//! Finds the stored turn that an arriving one is, or is another version of.
//!
//! A turn is known by its role, text and time, and by how many like it come before it. So any part of
//! a session may arrive, by any route and any number of times, and each turn is stored once.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::likeness::{self, Likeness};
use super::received::{Account, Arriving};
use super::{Fate, Identity, Merge, Stored, StoredTurn};
use crate::archive::Writer;
use crate::archive::turn::Turn;

/// With how many stored turns a new one is compared, to see if it is another version of one.
const MOST_COMPARISONS: usize = 8;

/// The agent's id for a turn, or else its time.
type Kinship = (Option<i64>, Option<i64>);

fn kinship(key: Option<i64>, time: Option<i64>) -> Kinship {
    (key, time.filter(|_| key.is_none()))
}

/// Indexes into the stored turns.
#[derive(Default)]
pub(super) struct Counterparts {
    by_digest_and_time: HashMap<(i64, Option<i64>), Vec<usize>>,
    by_kinship: HashMap<Kinship, Vec<usize>>,
    /// Only for a foreign account.
    by_digest: HashMap<i64, Vec<usize>>,
    /// The digests of a whole account.
    arriving: Option<HashSet<i64>>,
}

impl Counterparts {
    pub fn new(stored: &Stored, turns: &[Arriving], account: Account) -> Self {
        let arriving = account.is_whole.then(|| turns.iter().map(|it| it.turn.digest).collect());
        let mut all = Self { arriving, ..Self::default() };
        for (index, &StoredTurn { key, digest, time, .. }) in stored.turns.iter().enumerate() {
            all.by_digest_and_time.entry((digest, time)).or_default().push(index);
            all.by_kinship.entry(kinship(key, time)).or_default().push(index);
            if account.is_foreign {
                all.by_digest.entry(digest).or_default().push(index);
            }
        }
        all
    }

    pub fn find(
        &self,
        writer: &Writer,
        merge: &mut Merge,
        Arriving { turn, repeat, .. }: &Arriving,
    ) -> Result<Option<(usize, Likeness)>> {
        let same = (self.twin(&merge.stored, turn, *repeat))
            .or_else(|| {
                merge.stored.first_unmatched(Identity::Untimed(Some(turn.key?), turn.digest))
            })
            .or_else(|| merge.next_in_another_zone(turn))
            .or_else(|| self.original(&merge.stored, turn));
        if let Some(index) = same {
            return Ok(Some((index, Likeness::Same)));
        }
        let reread =
            || self.other_reading(merge, turn).map(|index| (index, Likeness::ReadOtherwise));
        Ok(self.version(writer, merge, turn)?.or_else(reread))
    }

    fn twin(&self, stored: &Stored, turn: &Turn, repeat: u32) -> Option<usize> {
        let twins =
            self.by_digest_and_time.get(&(turn.digest, turn.time))?.get(repeat as usize..)?;
        let is_taken = |index: &usize| stored.turns[*index].fate != Fate::Unmatched;
        twins.get(twins.partition_point(is_taken)).copied().filter(|index| !is_taken(index))
    }

    /// The turn that a compaction's copy was made of.
    fn original(&self, stored: &Stored, turn: &Turn) -> Option<usize> {
        let is_original = |index: &usize| {
            stored.turns[*index].fate == Fate::Unmatched && stored.turns[*index].time <= turn.time
        };
        self.by_digest
            .get(&turn.digest)?
            .iter()
            .rev()
            .take(MOST_COMPARISONS)
            .copied()
            .find(is_original)
    }

    fn version(
        &self,
        writer: &Writer,
        merge: &Merge,
        turn: &Turn,
    ) -> Result<Option<(usize, Likeness)>> {
        let Some(kin) = self.by_kinship.get(&kinship(turn.key, turn.time)) else { return Ok(None) };
        let first = match turn.key {
            Some(_) => 0,
            None => kin.partition_point(|&index| index < merge.reached),
        };
        let text = turn.text.unpack()?;
        for &index in kin[first..].iter().take(MOST_COMPARISONS) {
            let stored = &merge.stored.turns[index];
            if stored.fate == Fate::Unmatched
                && stored.role == turn.role as u8
                && let Some(likeness) =
                    likeness::compare(&writer.text_of(stored.id)?, &text, turn.key.is_some())
            {
                return Ok(Some((index, likeness)));
            }
        }
        Ok(None)
    }

    /// A machine keeps even the turns that its agent has dropped. So if its whole account has another
    /// text in a turn's place, it has read that turn anew, with other settings or another adapter.
    fn other_reading(&self, merge: &Merge, turn: &Turn) -> Option<usize> {
        let stored = merge.stored.turns.get(merge.reached)?;
        let machine = if stored.is_received() { stored.source } else { super::received_from(0) };
        let is_in_its_place = stored.fate == Fate::Unmatched
            && stored.role == turn.role as u8
            && kinship(stored.key, stored.time) == kinship(turn.key, turn.time);
        (is_in_its_place
            && machine == merge.reader.source
            && !self.arriving.as_ref()?.contains(&stored.digest))
        .then_some(merge.reached)
    }
}
