//! Tells what a person or a tool said from what Codex wrapped around it.

use std::borrow::Cow;

use serde::Deserialize;

use crate::formats::json::{self, Integer};
use crate::formats::tags::element;

const SUMMARY_PREAMBLE: &str = "Another language model started to solve this problem";

/// How parts of user messages begin that nobody typed.
const INJECTED: &[&str] = &[
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "<user_action>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<skill>",
    "<image>",
    "<image name=",
    "</image>",
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested via",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    "You have exceeded the maximum number of tokens, please stop coding",
    "You were originally given instructions from a user over one or more turns",
    SUMMARY_PREAMBLE,
];

/// The editor extension puts its context before this heading.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// A notice that poses as a reply.
pub(super) const COMPACTION_NOTICE: &str = "Compact task completed";

/// What the user typed, of all the parts of a message.
pub(super) fn prompt(parts: &[&str]) -> String {
    let typed = parts.iter().map(|part| part.trim());
    let typed = typed.filter(|part| !INJECTED.iter().any(|start| part.starts_with(start)));
    let text = typed.collect::<Vec<_>>().join("\n");
    text.split_once(REQUEST_HEADING).map_or(&*text, |(_, request)| request).trim().to_owned()
}

pub(super) fn working_directory(part: &str) -> Option<&str> {
    let context = part.trim_start().strip_prefix("<environment_context>")?;
    element(context, "cwd")
        .or_else(|| context.split_once("Current working directory: ")?.1.lines().next())
}

/// A `!` command, and how it ended.
pub(super) fn user_command(part: &str) -> Option<(&str, Outcome<'_>)> {
    let body = part.trim_start().strip_prefix("<user_shell_command>")?;
    let result = element(body, "result").unwrap_or_default();
    Some((element(body, "command")?.trim(), Outcome::of(result.trim_start())))
}

pub(super) fn summary(message: &str) -> &str {
    match message.strip_prefix(SUMMARY_PREAMBLE) {
        Some(rest) => rest.split_once('\n').map_or("", |(_, summary)| summary).trim(),
        None => message.trim(),
    }
}

/// A tool's output, apart from what its wrapper tells.
#[derive(Default)]
pub(super) struct Outcome<'a> {
    pub output: Cow<'a, str>,
    pub exit_code: Option<i32>,
    /// The number by which a command that is still running can be polled.
    pub process: Option<i64>,
}

impl<'a> Outcome<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        let plain = || Self { output: text.into(), ..Self::default() };
        Self::from_json(text).or_else(|| Self::from_headed(text)).unwrap_or_else(plain)
    }

    fn from_json(text: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Wrapper {
            output: String,
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            exit_code: Integer,
        }

        let json = text.starts_with('{').then(|| json::repair(text.as_bytes()))?;
        let Wrapper { output, metadata } = serde_json::from_str(&json).ok()?;
        Some(Self { output: output.into(), exit_code: metadata.exit_code.get(), process: None })
    }

    /// A few lines of facts, the line `Output:`, then the output.
    fn from_headed(mut text: &'a str) -> Option<Self> {
        const MAX_HEADER_LINES: usize = 8;
        const FIRST_LINES: &[&str] =
            &["Exit code: ", "Chunk ID: ", "Wall time", "Process ", "Script "];

        FIRST_LINES.iter().find(|start| text.starts_with(**start))?;
        let mut outcome = Self::default();
        for _ in 0..MAX_HEADER_LINES {
            let line;
            (line, text) = text.split_once('\n').unwrap_or((text, ""));
            let exited = line.strip_prefix("Process exited with code ");
            if let Some(code) = exited.or(line.strip_prefix("Exit code: ")) {
                outcome.exit_code = code.parse().ok();
            } else if let Some(process) = line.strip_prefix("Process running with session ID ") {
                outcome.process = process.parse().ok();
            } else if line == "Output:" {
                return Some(Self { output: text.into(), ..outcome });
            }
        }
        None
    }
}
