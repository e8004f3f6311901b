//! Removes the duplicates that compaction creates. A compaction writes copies of the first few
//! turns (the head), a summary, and copies of the last few (the tail). Copies are found by their
//! position, since equal text is not enough: a user can say "yes" twice.

use std::collections::{HashMap, VecDeque};

use super::rows::State;
use super::turn::{DecodedTurn, Speaker};

/// The longest copied head to look for. Hermes copies three turns by default, but a setting can
/// raise that.
const LONGEST_HEAD: usize = 256;

/// The turns in order, without copies.
#[derive(Default)]
pub(super) struct Conversation {
    turns: Vec<DecodedTurn>,
    /// How many of the first turns are the parent session's.
    inherited: usize,
    position_by_uid: HashMap<String, usize>,
    /// Held apart, since they would interrupt the runs of turns that copies are matched with.
    system_turns: Vec<DecodedTurn>,
}

impl Conversation {
    /// A conversation that continues `parent`. Earlier ancestors are not needed: any of their turns
    /// that can be copied again is also in the parent.
    pub fn after(parent: Vec<DecodedTurn>) -> Self {
        let mut conversation = Self::default();
        conversation.extend(parent);
        Self { inherited: conversation.turns.len(), system_turns: Vec::new(), ..conversation }
    }

    pub fn extend(&mut self, turns: Vec<DecodedTurn>) {
        let (system, turns): (Vec<_>, Vec<_>) =
            turns.into_iter().partition(|turn| turn.speaker == Speaker::System);
        self.system_turns.extend(system);
        let mut pending = VecDeque::from(turns);
        while let Some(turn) = pending.pop_front() {
            if turn.speaker == Speaker::Summary {
                self.drop_copied_head();
                let originals = self.copied_tail(pending.make_contiguous());
                self.merge(pending.drain(..originals.len()), &originals);
            }
            match self.find_original(&turn) {
                Some(original) => self.merge([turn], &[original]),
                None => {
                    self.position_by_uid.extend(turn.uid.clone().zip(Some(self.turns.len())));
                    self.turns.push(turn);
                }
            }
        }
    }

    /// Whether no more copies can follow: there is no summary, or a new turn follows the last one.
    pub fn is_settled(&self) -> bool {
        let Some(summary) = self.turns.iter().rposition(|turn| turn.speaker == Speaker::Summary)
        else {
            return true;
        };
        let (before, after) = self.turns.split_at(summary);
        after[1..].iter().any(|turn| !before.iter().any(|earlier| repeats(turn, earlier)))
    }

    pub fn into_own_turns(mut self) -> Vec<DecodedTurn> {
        let mut turns = self.turns.split_off(self.inherited);
        turns.append(&mut self.system_turns);
        turns.sort_by_key(|turn| turn.row);
        turns
    }

    /// Removes the copied head: the longest run of turns at the end that repeats the first turns.
    fn drop_copied_head(&mut self) {
        let end = self.turns.len();
        let found = (self.inherited.max(end.saturating_sub(LONGEST_HEAD))..end).find_map(|start| {
            let (earlier, run) = self.turns.split_at(start);
            let mut matches = alignments(run, earlier, 0).map(|(originals, _)| originals);
            Some((start, matches.find(|originals| originals.len() == run.len())?))
        });
        if let Some((start, originals)) = found {
            let copies = self.turns.split_off(start);
            self.merge(copies, &originals);
        }
    }

    /// Finds the copied tail: the positions of the longest run of last turns that is repeated at
    /// the start of `following`.
    fn copied_tail(&self, following: &[DecodedTurn]) -> Vec<usize> {
        let Some(first) = following.first() else { return Vec::new() };
        let starts = (0..self.turns.len()).filter(|&start| repeats(first, &self.turns[start]));
        let runs = starts.flat_map(|start| alignments(following, &self.turns, start));
        let complete = runs.filter(|(_, end)| *end == self.turns.len());
        complete.map(|(originals, _)| originals).max_by_key(Vec::len).unwrap_or_default()
    }

    /// The position of the turn that this one copies, if its uid or its summary text shows that.
    fn find_original(&self, turn: &DecodedTurn) -> Option<usize> {
        if turn.speaker == Speaker::Summary {
            return self.turns.iter().rposition(|earlier| repeats(turn, earlier));
        }
        let position = *self.position_by_uid.get(turn.uid.as_ref()?)?;
        repeats(turn, self.turns.get(position)?).then_some(position)
    }

    /// Folds copies into their originals. A turn keeps its original position and time, but takes
    /// the state of its latest copy, which says whether the model still sees it.
    fn merge(&mut self, copies: impl IntoIterator<Item = DecodedTurn>, originals: &[usize]) {
        for (copy, &original) in copies.into_iter().zip(originals) {
            self.turns[original].state = copy.state;
        }
    }
}

/// Matches the start of `run` against `turns[start..]`. Yields the positions that matched, and the
/// position at which matching stopped. A withdrawn turn was either undone, and so not copied, or
/// replaced by its copy. There is one result for each of the two assumptions.
fn alignments(
    run: &[DecodedTurn],
    turns: &[DecodedTurn],
    start: usize,
) -> impl Iterator<Item = (Vec<usize>, usize)> {
    [false, true].into_iter().map(move |withdrawn_were_copied| {
        let mut originals = Vec::new();
        for (position, turn) in turns.iter().enumerate().skip(start) {
            let is_withdrawn = turn.state == State::Withdrawn;
            if turn.speaker == Speaker::Summary || (is_withdrawn && !withdrawn_were_copied) {
                continue;
            }
            if run.get(originals.len()).is_some_and(|next| repeats(next, turn)) {
                originals.push(position);
            } else if !is_withdrawn {
                return (originals, position);
            }
        }
        (originals, turns.len())
    })
}

/// Calls and results are compared by id alone, because their copies may be cut short.
fn repeats(copy: &DecodedTurn, original: &DecodedTurn) -> bool {
    let is_same_result = copy.speaker == Speaker::Tool && copy.answers.is_some();
    copy.speaker == original.speaker
        && copy.answers == original.answers
        && (is_same_result || copy.text.trim() == original.text.trim())
        && copy.calls.iter().map(|call| &call.id).eq(original.calls.iter().map(|call| &call.id))
        && copy.uid.as_ref().zip(original.uid.as_ref()).is_none_or(|(a, b)| a == b)
}
