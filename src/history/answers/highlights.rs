//! Picks from a session what its successor most needs: what was decided, and what is still to do.

use std::cmp::Reverse;

use anyhow::Result;
use deja_adapters::Role;

use super::Corpus;
use super::markdown::{Block, line};
use crate::model::{Message, Session};

const REPLIES_READ: u32 = 300;
const CALLS_READ: u32 = 1000;
const MOST_DECISIONS: usize = 8;
const LONGEST_TASK: usize = 200;

/// Wordings that state a choice or a cause, and how surely.
const CUES: [(u32, &[&str]); 2] = [
    (
        3,
        &[
            "decision:",
            "decision**",
            "decision is ",
            "decisions:",
            "# decision",
            "key decision",
            "design decision",
            "decided",
            "we use ",
            "we'll use ",
            "we will use ",
            "going with ",
            "went with ",
            "settled on ",
            "i chose ",
            "we chose ",
            "root cause",
            "dead end",
            "rejected",
        ],
    ),
    (
        1,
        &[
            "instead of ",
            "rather than ",
            "the fix is ",
            "the cause is ",
            "the problem is ",
            "the issue is ",
            "the bug is ",
            "turns out",
            "won't work",
            "didn't work",
            "did not work",
            "trade-off",
            "tradeoff",
            "deliberately",
            "intentionally",
            "on purpose",
            "i recommend",
        ],
    ),
];

impl Corpus<'_> {
    pub(super) fn last_replies(&self, session: &Session) -> Result<Vec<Message>> {
        self.archive.last_messages(session.number, Role::Assistant, 0..u32::MAX, REPLIES_READ)
    }

    /// Those of the replies after which the agent waited for the user. The others only announce a step.
    pub(super) fn closing_replies(
        &self,
        session: &Session,
        replies: &[Message],
    ) -> Result<Vec<Message>> {
        let mut closing = Vec::new();
        for reply in replies.iter().rev() {
            let following = self.archive.roles(session.number, reply.number..reply.number + 8)?;
            if following.into_iter().find(|&role| role != Role::Context) == Some(Role::User) {
                closing.push(reply.clone());
            }
        }
        Ok(closing)
    }

    /// What the agent's own task list has not marked as done.
    pub(super) fn open_tasks(&self, session: &Session) -> Result<Vec<Block>> {
        let calls =
            self.archive.last_messages(session.number, Role::Call, 0..u32::MAX, CALLS_READ)?;
        let tasks = open_tasks(calls.iter().filter(|it| !it.has_failed()).map(|it| &it.text[..]));
        Ok(tasks.into_iter().map(|task| Block::Item(line(task, LONGEST_TASK))).collect())
    }
}

/// The replies that state a decision, each cut down to the lines that do. The surest come first, and
/// then the latest. A reply that closed a turn is surer than one that announced a step.
pub(super) fn decisions(replies: &[Message], closing: &[Message]) -> Vec<Message> {
    let mut found = Vec::from_iter(replies.iter().filter_map(|reply| {
        let (weight, text) = deciding_lines(&reply.text)?;
        let closes = closing.iter().any(|it| it.number == reply.number);
        Some((weight + u32::from(closes), Message { text, ..reply.clone() }))
    }));
    found.sort_by_key(|(weight, reply)| Reverse((*weight, reply.number)));
    found.into_iter().map(|(_, reply)| reply).take(MOST_DECISIONS).collect()
}

/// With the weight of the surest one.
fn deciding_lines(text: &str) -> Option<(u32, String)> {
    let prose = text.split("```").step_by(2).flat_map(str::lines).map(str::trim);
    let (mut surest, mut chosen, mut is_introduced) = (None, Vec::new(), false);
    for line in prose.filter(|line| !line.is_empty()) {
        let folded = line.to_lowercase().replace('’', "'");
        let cue = CUES.iter().find(|(_, cues)| cues.iter().any(|cue| folded.contains(cue)));
        chosen.extend((cue.is_some() || is_introduced).then_some(line));
        surest = surest.max(cue.map(|(weight, _)| *weight));
        // After a heading such as "Root cause", the next line says what it is.
        is_introduced = cue.is_some() && (line.starts_with('#') || line.ends_with([':', '*']));
    }
    Some((surest?, chosen.join("\n")))
}

/// Most agents send their whole list each time. Newer versions of Claude Code create tasks one by one,
/// and number them from 1.
fn open_tasks<'a>(calls: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut tasks: Vec<(&str, &str)> = Vec::new();
    for call in calls {
        let values = |names: &'static [&str]| {
            let pairs = call.lines().filter_map(|line| line.split_once(": "));
            pairs.filter(|(name, _)| names.contains(name)).map(|(_, value)| value)
        };
        match &call.lines().next().unwrap_or_default().to_lowercase()[..] {
            "todowrite" | "todo_write" | "write_todos" | "todo" | "update_plan" => {
                let list = values(&["content", "step", "description"]).zip(values(&["status"]));
                tasks = Some(Vec::from_iter(list)).filter(|it| !it.is_empty()).unwrap_or(tasks);
            }
            "taskcreate" => tasks.extend(values(&["subject"]).take(1).zip(["pending"])),
            "taskupdate" => {
                let index =
                    values(&["taskId"]).find_map(|id| id.parse::<usize>().ok()?.checked_sub(1));
                if let Some((task, status)) =
                    index.and_then(|it| tasks.get_mut(it)).zip(values(&["status"]).next())
                {
                    task.1 = status;
                }
            }
            _ => {}
        }
    }
    let open = tasks.into_iter().filter(|(_, status)| matches!(*status, "pending" | "in_progress"));
    open.map(|(task, _)| task).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_is_the_line_that_states_it() {
        let reply =
            "I read the pool.\n\n## Root cause\n\nNothing closes it.\nMore.\n```\n// decided\n```";
        assert_eq!(
            deciding_lines(reply),
            Some((3, "## Root cause\nNothing closes it.".to_owned()))
        );
        assert_eq!(deciding_lines("Let me read the file."), None);
    }

    #[test]
    fn the_last_state_of_each_task_counts() {
        let lists = [
            "update_plan\nstatus: pending\nstep: cap it\nstatus: pending\nstep: test it",
            "update_plan\nstatus: completed\nstep: cap it\nstatus: in_progress\nstep: test it",
            "todo",
        ];
        assert_eq!(open_tasks(lists.into_iter()), ["test it"]);
        let one_by_one = [
            "TaskCreate\nsubject: cap it",
            "TaskCreate\nsubject: test it",
            "TaskUpdate\nstatus: completed\ntaskId: 1",
            "TaskUpdate\nstatus: completed\ntaskId: 9",
        ];
        assert_eq!(open_tasks(one_by_one.into_iter()), ["test it"]);
    }
}
