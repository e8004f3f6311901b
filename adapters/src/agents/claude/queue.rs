//! Prompts that were typed while the agent worked.
//!
//! Each is first recorded by an `enqueue` operation. After `dequeue` a `user` record repeats it, and
//! after `remove` an attachment may. Such a record is preferred, because it has the uuid by which
//! copies of a session are recognised. So the text is held back until it is clear that none will come.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Message;
use crate::formats::recent::Recent;

/// Bounds the bookmark, and the time that each record takes.
const MOST_ENTRIES: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Queue {
    entries: Vec<Entry>,
    /// Hashes of the prompts that were released, in case an attachment repeats one after all.
    released: Recent<u64, 16>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    stage: Stage,
    time: Option<Timestamp>,
    /// `None` for a notice, or a prompt that a record has repeated. The entry still keeps its place,
    /// because most operations do not say which entry they mean.
    #[serde(skip)]
    prompt: Option<Message>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    Waiting,
    /// It starts the next turn.
    Dequeued,
    /// It was handed to the model within a turn.
    Removed,
    /// A turn has started, and so far without it.
    Overdue,
}

impl Entry {
    /// A fork's file begins with its new prompt being queued, and only then has the copied turns.
    /// Those say nothing about what became of the prompt.
    fn is_later_than(&self, record: Option<Timestamp>) -> bool {
        record.is_some() && self.time > record
    }

    fn has_text(&self, matches: impl Fn(&str) -> bool) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| matches(&prompt.text))
    }
}

/// The methods return the prompts that no record will repeat, for the caller to add to the session.
impl Queue {
    pub(super) fn enqueue(
        &mut self,
        prompt: Option<Message>,
        time: Option<Timestamp>,
    ) -> Option<Message> {
        self.entries.push(Entry { stage: Stage::Waiting, time, prompt });
        if self.entries.len() > MOST_ENTRIES { self.entries.remove(0).prompt } else { None }
    }

    pub(super) fn dequeue(&mut self) {
        if let Some(index) = self.waiting("") {
            self.entries[index].stage = Stage::Dequeued;
        }
    }

    pub(super) fn remove(&mut self, text: &str) {
        if let Some(index) = self.waiting(text) {
            self.entries[index].stage = Stage::Removed;
        }
    }

    /// The user took a prompt back to edit it, so the model never saw it in this form.
    pub(super) fn take_back(&mut self, text: &str) -> Option<Message> {
        let prompt = self.entries.remove(self.waiting(text)?).prompt?;
        Some(Message { active: false, ..prompt })
    }

    /// The entry that an operation with this content means. Without content, it means the oldest.
    fn waiting(&self, text: &str) -> Option<usize> {
        let find = |matches: &dyn Fn(&Entry) -> bool| {
            self.entries.iter().position(|entry| entry.stage == Stage::Waiting && matches(entry))
        };
        find(&|entry| text.is_empty() || entry.has_text(|held| held == text))
            .or_else(|| find(&|entry| entry.prompt.is_none()))
    }

    /// Notes that a record has this text. Returns whether it was in the queue.
    pub(super) fn repeated(&mut self, text: &str) -> bool {
        if let Some(entry) = self.entries.iter_mut().find(|it| it.has_text(|held| held == text)) {
            entry.prompt = None;
            return true;
        }
        // Prompts that are dequeued together may be joined into one.
        let is_part = |entry: &&mut Entry| {
            matches!(entry.stage, Stage::Dequeued | Stage::Overdue)
                && entry.has_text(|held| text.contains(held))
        };
        self.entries.iter_mut().filter(is_part).filter_map(|entry| entry.prompt.take()).count() > 0
    }

    pub(super) fn was_released(&mut self, text: &str) -> bool {
        let hash = xxh3_64(text.as_bytes());
        self.released.take(|&released| released == hash).is_some()
    }

    /// Call it before a `user` record's prompt. One that did not come through the queue shows that the
    /// entries still waiting are left from a program that has ended.
    pub(super) fn turn_starts(&mut self, was_queued: bool, now: Option<Timestamp>) -> Vec<Message> {
        let is_live = was_queued
            || self.entries.iter().any(|it| matches!(it.stage, Stage::Dequeued | Stage::Overdue));
        for entry in &mut self.entries {
            if entry.stage == Stage::Dequeued && !entry.is_later_than(now) {
                entry.stage = Stage::Overdue;
            }
        }
        self.release(now, |stage| stage == Stage::Removed || !is_live)
    }

    /// Call it before a reply.
    pub(super) fn model_replies(&mut self, now: Option<Timestamp>) -> Vec<Message> {
        self.release(now, |stage| matches!(stage, Stage::Removed | Stage::Overdue))
    }

    fn release(&mut self, now: Option<Timestamp>, is_due: impl Fn(Stage) -> bool) -> Vec<Message> {
        let due = self.entries.extract_if(.., |it| is_due(it.stage) && !it.is_later_than(now));
        let prompts = Vec::from_iter(due.filter_map(|entry| entry.prompt));
        prompts.iter().for_each(|prompt| self.released.add(xxh3_64(prompt.text.as_bytes())));
        prompts
    }

    /// The prompts that are still held back.
    pub(super) fn held(&self) -> impl Iterator<Item = &Message> {
        self.entries.iter().filter_map(|entry| entry.prompt.as_ref())
    }
}
