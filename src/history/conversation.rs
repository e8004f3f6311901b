//! A session as prompts and replies, with each run of tool calls between them summed up.

use std::fmt;

use deja_adapters::{Role, Status};
use serde::Serialize;

use crate::common::wording::counted;
use crate::model::{Message, MessageMeta};

/// The roles that make up the conversation.
pub const SPEECH: [Role; 2] = [Role::User, Role::Assistant];

pub enum Passage {
    Message(Message),
    ToolRun(ToolRun),
}

/// The tool calls between two messages of the conversation.
#[derive(Default, Serialize)]
pub struct ToolRun {
    /// The numbers of its first and last message, outputs included.
    pub first: u32,
    pub last: u32,
    pub commands: u32,
    pub edits: u32,
    pub other_calls: u32,
    /// How many of all these failed or were refused.
    pub failed: u32,
    /// The files that were changed.
    pub files: Vec<String>,
}

impl ToolRun {
    /// `None` if there is no call among the numbered messages. It names no files yet.
    pub(super) fn of(messages: impl Iterator<Item = (u32, MessageMeta)>) -> Option<Self> {
        let mut run = Self { first: u32::MAX, ..Self::default() };
        for (number, message) in messages {
            match message.role {
                Role::Command => run.commands += 1,
                Role::Edit => run.edits += 1,
                Role::Call => run.other_calls += 1,
                Role::Tool => {}
                _ => continue,
            }
            let has_failed =
                matches!(message.outcome.status, Some(Status::Failed | Status::Refused));
            run.failed += u32::from(has_failed && message.role.is_call());
            (run.first, run.last) = (run.first.min(number), run.last.max(number));
        }
        (run.commands + run.edits + run.other_calls > 0).then_some(run)
    }
}

/// `2 commands, 1 edit (1 failed)`.
impl fmt::Display for ToolRun {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let other = if self.commands + self.edits > 0 { "other call" } else { "tool call" };
        let counts = [(self.commands, "command"), (self.other_calls, other), (self.edits, "edit")];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        out.write_str(
            &Vec::from_iter(counts.map(|(count, noun)| counted(count, noun))).join(", "),
        )?;
        if self.failed > 0 { write!(out, " ({} failed)", self.failed) } else { Ok(()) }
    }
}
