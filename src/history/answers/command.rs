//! What a recorded command line does, and how it ended.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Result;
use deja_adapters::{Role, Status};

use super::purpose::Purpose;
use super::{Corpus, error_line, is_among};
use crate::common::script::{self, Invocation};
use crate::model::{Message, SessionNumber};

/// What agents pipe a command into to keep its output short.
const TRIMMERS: &str = "cat head tail";
/// How many calls, and how many outputs, one turn is taken to have at most.
const MOST_AT_ONCE: u32 = 12;

/// A command line without what agents put around it: `cd api && make 2>&1 | tail` is `make`.
pub(super) struct Line<'a> {
    pub folder: Option<&'a str>,
    pub text: &'a str,
    /// Whether the exit code may be that of a later part of the line.
    pub hides_failure: bool,
}

impl<'a> Line<'a> {
    pub fn new(line: &'a str) -> Self {
        let moved = line.trim().strip_prefix("cd ").and_then(|rest| rest.split_once("&&"));
        let (folder, mut text) = match moved.filter(|(folder, _)| !folder.contains([';', '\n'])) {
            Some((folder, rest)) => (Some(folder.trim().trim_matches(['"', '\''])), rest.trim()),
            None => (None, line.trim()),
        };
        let hides_failure = text.contains(['|', ';', '\n']);
        while let Some((start, last)) = text.rsplit_once('|')
            && is_among(last.split_whitespace().next().unwrap_or_default(), TRIMMERS)
            && !last.contains(['"', '\'', ';', '&', '>', ')', '\n'])
            && !start.ends_with('|')
        {
            text = start.trim_end();
        }
        Self { folder, text: text.trim_end_matches("2>&1").trim_end(), hides_failure }
    }

    /// Whether both run the same thing, whatever they do with its output.
    pub fn is_same(&self, other: &Line) -> bool {
        self.folder.zip(other.folder).is_none_or(|(one, other)| one == other)
            && self.first_stage().eq(other.first_stage())
    }

    /// What it runs, without what only fills in an argument.
    pub fn invocations(&self) -> Vec<Invocation> {
        let mut invocations = script::invocations(self.text);
        invocations.retain(|invocation| !invocation.is_substituted);
        invocations
    }

    pub fn purposes(&self) -> impl Iterator<Item = Purpose> + use<> {
        self.invocations().into_iter().map(|invocation| Purpose::of(&invocation))
    }

    pub fn only_looks(&self) -> bool {
        !self.purposes().any(Purpose::acts)
    }

    fn first_stage(&self) -> impl Iterator<Item = &'a str> {
        self.text.split_whitespace().take_while(|&word| word != "|").filter(|&word| word != "2>&1")
    }
}

/// A command without the lines of its here-documents, which would hide what comes after them.
pub fn without_documents(command: &str) -> Cow<'_, str> {
    if !command.contains("<<") {
        return command.into();
    }
    let invocations = script::invocations(command).into_iter().filter(|it| !it.is_substituted);
    let joined =
        invocations.map(|it| format!("{} {}", if it.is_piped { " |" } else { ";" }, it.text));
    String::from_iter(joined).trim_start_matches([';', ' ']).to_owned().into()
}

/// The positions of calls that an agent made at once, and of the outputs that follow them. They are
/// paired by their order if the agent's record does not link them.
struct Round {
    calls: Range<u32>,
    outputs: Range<u32>,
}

impl Round {
    /// A blank output is not kept, and then there is no telling which belongs to which.
    fn paired(position: u32, own: Range<u32>, others: Range<u32>) -> Range<u32> {
        let paired = others.start + (position - own.start);
        if own.len() == others.len() { paired..paired + 1 } else { others }
    }
}

impl Corpus<'_> {
    pub(super) fn outputs_of(
        &self,
        session: SessionNumber,
        command: &Message,
    ) -> Result<Vec<Message>> {
        let position = command.number - 1;
        if let Some(linked) = self.archive.results_of(session, position)? {
            return Ok(linked);
        }
        let Round { calls, outputs } = self.round(session, position)?;
        self.archive.messages(session, Round::paired(position, calls, outputs))
    }

    /// The command that printed this, if it was one. Of several, one that failed is likeliest.
    pub(super) fn command_of(
        &self,
        session: SessionNumber,
        output: &Message,
    ) -> Result<Option<Message>> {
        if let Some(call) = output.call {
            return Ok(self
                .archive
                .message(session, call - 1)?
                .filter(|it| it.role == Role::Command));
        }
        let position = output.number - 1;
        let Round { calls, outputs } = self.round(session, position)?;
        let calls = self.archive.messages(session, Round::paired(position, outputs, calls))?;
        let commands = calls.into_iter().filter(|call| call.role == Role::Command);
        Ok(commands.max_by_key(|command| command.exit_code.is_some_and(|code| code != 0)))
    }

    /// Whether it succeeded. `None` if it was refused, if it has not ended, or if its agent did not say.
    pub(super) fn succeeded(
        &self,
        session: SessionNumber,
        command: &Message,
    ) -> Result<Option<bool>> {
        let line = Line::new(&command.text);
        match command.status {
            Some(Status::Ok) if line.hides_failure && !line.only_looks() => {}
            Some(Status::Ok) => return Ok(Some(true)),
            Some(Status::Failed) => return Ok(Some(false)),
            Some(Status::Refused | Status::Running) | None => return Ok(None),
        }
        let outputs = self.outputs_of(session, command)?;
        Ok(Some(!outputs.iter().any(|output| error_line::reports_failure(&output.text))))
    }

    fn round(&self, session: SessionNumber, position: u32) -> Result<Round> {
        let first = position.saturating_sub(2 * MOST_AT_ONCE);
        let roles = self.archive.roles(session, first..position + 2 * MOST_AT_ONCE)?;
        let role = |at: u32| roles.get(at.wrapping_sub(first) as usize);
        let is_output = |at: u32| role(at) == Some(&Role::Tool);
        let is_call = |at: u32| matches!(role(at), Some(Role::Command | Role::Edit | Role::Call));
        let run_end = |from: u32, belongs: &dyn Fn(u32) -> bool| {
            from + (from..).take_while(|&at| belongs(at)).count() as u32
        };
        let run_start = |to: u32, belongs: &dyn Fn(u32) -> bool| {
            to - (0..to).rev().take_while(|&at| belongs(at)).count() as u32
        };
        let middle = match is_output(position) {
            true => run_start(position, &is_output),
            false => run_end(position, &is_call),
        };
        let (start, end) = (run_start(middle, &is_call), run_end(middle, &is_output));
        Ok(Round { calls: start..middle, outputs: middle..end })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_agents_put_around_a_command_is_taken_off() {
        let line = Line::new("cd \"my api\" && cargo test 2>&1 | tail -20");
        assert_eq!(
            (line.folder, line.text, line.hides_failure),
            (Some("my api"), "cargo test", true)
        );
        for kept in ["make || cat log", "grep 'a|head x'", "ps | grep deja", "ls | head > list"] {
            assert_eq!(Line::new(kept).text, kept);
        }
    }

    #[test]
    fn a_command_is_the_same_however_its_output_is_filtered() {
        let is_same = |one, other| Line::new(one).is_same(&Line::new(other));
        assert!(is_same("cd api && pytest  -q 2>&1 | grep FAIL", "pytest -q"));
        assert!(!is_same("pytest -q", "pytest -q tests/one.py"));
        assert!(!is_same("cd api && make", "cd web && make"));
    }
}
