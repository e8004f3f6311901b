//! Decides what an update must index, and which segments it replaces.
//!
//! Segments are never merged or edited. One that must go is dropped, and what is still true of it is read from
//! the archive again, along with what is new.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;

use anyhow::Result;
use foldhash::HashSet;

use super::Reader;
use super::manifest::SegmentFile;
use crate::archive::{Archive, Change};
use crate::model::SessionNumber;

/// When this many segments are of about one size, they become one. So a message is indexed again a few times
/// in its life, and a search opens few files.
const FAN_IN: usize = 4;
/// The sizes that count as alike start here and grow by [`FAN_IN`]. From the second figure on, a segment is left
/// alone, since building it again would hold up a search.
const SMALLEST_TIER_TOKENS: usize = 1 << 10;
const SETTLED_TOKENS: usize = 1 << 22;
const BYTES_PER_TOKEN: u64 = 6;

pub struct Plan {
    pub kept: Vec<SegmentFile>,
    /// In the order of the sessions' numbers.
    pub tasks: Vec<Task>,
}

/// A session's head, and some of its messages.
pub struct Task {
    pub session: Change,
    pub positions: Vec<Range<u32>>,
}

impl Task {
    /// An estimate.
    pub fn tokens(&self) -> usize {
        let messages: usize = self.positions.iter().map(|it| it.len()).sum();
        let per_message =
            self.session.text_bytes / BYTES_PER_TOKEN / u64::from(self.session.length.max(1));
        1 + messages * (1 + per_message as usize)
    }
}

impl Plan {
    /// `index` has followed the archive up to `revision`.
    pub fn new(index: &Reader, revision: i64, archive: &Archive) -> Result<Self> {
        let mut tasks = BTreeMap::new();
        let mut rewritten = HashSet::default();
        for session in archive.changes_since(revision)? {
            let head = index.newest_head(session.number).filter(|_| session.rewritten <= revision);
            rewritten.extend(head.is_none().then_some(session.number));
            let positions =
                Vec::from_iter(iter::once(head.map_or(0, |(_, head)| head.length)..session.length));
            tasks.insert(session.number, Task { session, positions });
        }

        let erased = HashSet::from_iter(archive.erased_since(revision)?);
        let still_true = |segment| {
            index.runs(segment).filter(|run| !run.is_title && !rewritten.contains(&run.session))
        };
        let mut is_dropped = Vec::new();
        for (number, segment) in index.segments.iter().enumerate() {
            let runs = segment.contents.documents.runs.iter().filter(|run| !run.is_title);
            let all: usize = runs.map(|run| run.positions.len()).sum();
            let is_stale =
                still_true(number).map(|run| run.positions.len()).sum::<usize>() < all / 2;
            // Hiding would not do for these: their words must leave the disk.
            is_dropped.push(is_stale || segment.sessions().any(|it| erased.contains(&it)));
        }
        let sizes = Vec::from_iter(index.segments.iter().map(|it| it.entry.tokens));
        drop_full_tiers(&sizes, tasks.values().map(Task::tokens).sum(), &mut is_dropped);

        let mut kept = Vec::new();
        for (number, segment) in index.segments.iter().enumerate() {
            if !is_dropped[number] {
                kept.push(segment.entry.clone());
                continue;
            }
            let sessions: HashSet<SessionNumber> =
                segment.sessions().filter(|it| !tasks.contains_key(it)).collect();
            for session in sessions {
                let task = archive
                    .change_of(session)?
                    .map(|session| Task { session, positions: Vec::new() });
                tasks.extend(task.map(|task| (session, task)));
            }
            for run in still_true(number) {
                tasks
                    .get_mut(&run.session)
                    .into_iter()
                    .for_each(|it| it.positions.push(run.positions.clone()));
            }
        }
        let mut tasks = Vec::from_iter(tasks.into_values().filter(|task| !task.session.excluded));
        tasks.iter_mut().for_each(|task| task.positions.sort_by_key(|it| it.start));
        Ok(Self { kept, tasks })
    }
}

/// Drops the segments whose tier the new one, of `new_tokens`, would fill. That makes the new one larger, so
/// it may fill the next tier too.
fn drop_full_tiers(sizes: &[usize], mut new_tokens: usize, is_dropped: &mut [bool]) {
    let tier = |tokens: usize| (tokens * FAN_IN / SMALLEST_TIER_TOKENS).max(1).ilog(FAN_IN);
    while new_tokens < SETTLED_TOKENS {
        let alike = |&it: &usize| !is_dropped[it] && tier(sizes[it]) <= tier(new_tokens);
        let alike = Vec::from_iter((0..sizes.len()).filter(alike));
        if alike.len() + 1 < FAN_IN {
            break;
        }
        for segment in alike {
            (is_dropped[segment], new_tokens) = (true, new_tokens + sizes[segment]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_small_updates_leave_few_segments_and_repeat_little_work() {
        let (mut sizes, mut new, mut indexed) = (Vec::new(), 0, 0);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let tokens = random.usize(1..600);
            let mut is_dropped = vec![false; sizes.len()];
            drop_full_tiers(&sizes, tokens, &mut is_dropped);
            let mut is_dropped = is_dropped.into_iter();
            let built =
                tokens + sizes.extract_if(.., |_| is_dropped.next().unwrap()).sum::<usize>();
            sizes.push(built);
            (new, indexed) = (new + tokens, indexed + built);
            assert!(sizes.len() < 24, "{sizes:?}");
        }
        assert!(indexed < 10 * new, "{indexed} tokens were indexed for {new}");
    }
}
