//! Tells a tool's output from what Codex wrapped around it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Status;
use crate::formats::json::{self, Integer, Text};

/// How Codex's own words begin, where it has no result to give.
const ERRORS: &[&str] = &[
    "aborted",
    "apply_patch verification failed",
    "approval policy is",
    "Command blocked by",
    "exec command rejected",
    "exec_command failed",
    "execution error",
    "failed in sandbox",
    "failed to parse function arguments",
    "patch rejected",
    "rejected by",
    "This action was rejected",
    "Tool call blocked by",
    "unsupported call",
    "unsupported custom tool call",
    "user rejected",
    "write_stdin failed",
];
const REFUSALS: &[&str] = &["rejected", "Rejected(", "blocked by", "approval policy"];

#[derive(Default)]
pub(super) struct Output<'a> {
    pub text: Cow<'a, str>,
    pub exit_code: Option<i32>,
    /// The number by which a command that is still running can be polled.
    pub process: Option<i64>,
    /// Set if the text is Codex's own error.
    pub error: Option<Status>,
    pub script: Option<ScriptState>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScriptState {
    Completed,
    Failed,
    /// With the number of its cell, by which `wait` asks for the rest.
    Running(Option<i64>),
}

impl<'a> Output<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        let plain = || Self { error: error_status(text), ..Self::plain(text) };
        Self::from_json(text).or_else(|| Self::from_headed(text)).unwrap_or_else(plain)
    }

    fn plain(text: &'a str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// What a script printed: a command's whole result as JSON, or any text. With `has_labels`, the
    /// script's own words around the text may tell how the command ended, as in `exit=1`.
    pub(super) fn printed(text: &'a str, has_labels: bool) -> Self {
        let mut output = Self::of(text);
        if has_labels && output.exit_code.is_none() && output.process.is_none() {
            output.exit_code = labelled_number(text, &["exit_code", "exit code", "exit"]);
            output.process = labelled_number(text, &["session_id", "session"]);
        }
        output
    }

    pub(super) fn status(&self) -> Option<Status> {
        let running = self.process.map(|_| Status::Running);
        self.exit_code.map(Status::of_exit_code).or(running).or(self.error)
    }

    fn from_json(text: &str) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Wrapper {
            output: Option<String>,
            metadata: Option<Box<Wrapper>>,
            wall_time_seconds: Option<f64>,
            exit_code: Integer,
            session_id: Integer,
        }

        const STARTS: &[&str] = &[r#"{"output""#, r#"{"metadata""#, r#"{"chunk_id""#, r#"{"wall_"#];
        STARTS.iter().find(|start| text.starts_with(**start))?;
        let wrapper: Wrapper = serde_json::from_str(&json::repair(text.as_bytes())).ok()?;
        let facts =
            wrapper.metadata.as_deref().or(wrapper.wall_time_seconds.and(Some(&wrapper)))?;
        let (exit_code, process) = (facts.exit_code.get(), facts.session_id.get());
        Some(Self { text: wrapper.output?.into(), exit_code, process, ..Self::default() })
    }

    /// A few lines of facts, the line `Output:`, then the output.
    fn from_headed(mut text: &'a str) -> Option<Self> {
        const MAX_HEADER_LINES: usize = 8;
        const FIRST_LINES: &[&str] =
            &["Exit code: ", "Chunk ID: ", "Wall time", "Process ", "Script "];

        FIRST_LINES.iter().find(|start| text.starts_with(**start))?;
        let mut output = Self::default();
        for _ in 0..MAX_HEADER_LINES {
            let line;
            (line, text) = text.split_once('\n').unwrap_or((text, ""));
            let exited = line.strip_prefix("Process exited with code ");
            if let Some(code) = exited.or(line.strip_prefix("Exit code: ")) {
                output.exit_code = code.parse().ok();
            } else if let Some(process) = line.strip_prefix("Process running with session ID ") {
                output.process = process.parse().ok();
            } else if let Some(cell) = line.strip_prefix("Script running with cell ID ") {
                output.script = Some(ScriptState::Running(cell.parse().ok()));
            } else if line == "Script completed" {
                output.script = Some(ScriptState::Completed);
            } else if line.starts_with("Script ") {
                output.script = Some(ScriptState::Failed);
            } else if line == "Output:" {
                return Some(Self { text: text.into(), ..output });
            }
        }
        None
    }
}

fn error_status(text: &str) -> Option<Status> {
    let thrown = text.strip_prefix("Script error:").map(str::trim_start);
    let line = thrown.unwrap_or(text).lines().next()?;
    let line = line.strip_prefix("Error: ").unwrap_or(line);
    let is_forbidden_command = line.starts_with('`') && line.contains("` rejected: ");
    if is_forbidden_command || ERRORS.iter().any(|start| line.starts_with(start)) {
        let is_refusal = REFUSALS.iter().any(|words| line.contains(words));
        return Some(if is_refusal { Status::Refused } else { Status::Failed });
    }
    thrown.map(|_| Status::Failed)
}

/// The number after one of the labels, on the first or the last line.
fn labelled_number<T: std::str::FromStr>(text: &str, labels: &[&str]) -> Option<T> {
    const LONGEST_LINE: usize = 80;
    let mut lines = text.trim().lines();
    let ends = [lines.next(), lines.next_back()].into_iter().flatten();
    ends.filter(|line| line.len() <= LONGEST_LINE).map(str::to_ascii_lowercase).find_map(|line| {
        labels.iter().find_map(|label| {
            let value = line.split_once(label)?.1.strip_prefix(['=', ':'])?.trim_start();
            value.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
        })
    })
}

/// What the user chose or typed in reply to the agent's questions, an answer to a line.
pub(super) fn answers(output: &str) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(bound = "'de: 'a")]
    struct Reply<'a> {
        answers: BTreeMap<String, Answer<'a>>,
    }
    #[derive(Deserialize)]
    #[serde(bound = "'de: 'a")]
    struct Answer<'a> {
        answers: Vec<Text<'a>>,
    }

    let reply: Reply = serde_json::from_str(output).ok()?;
    let answers = reply.answers.values().flat_map(|it| &it.answers);
    let answers = answers.map(|it| it.strip_prefix("user_note: ").unwrap_or(it));
    Some(Vec::from_iter(answers).join("\n"))
}
