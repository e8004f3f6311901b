//! Tells what a person or a tool said from what Claude Code wrapped around it.

use crate::formats::anthropic::without_reminders;
use crate::formats::tags::{element, without_outer};
use crate::{Message, Role};

/// Context that can share a block with real text.
const CONTEXT_TAGS: &[&str] = &["system-reminder", "ide_opened_file", "ide_selection"];

/// How blocks begin that nobody typed.
const NOTICES: &[&str] = &[
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<task-notification>",
    "<user-prompt-submit-hook>",
    "<system-reminder>",
    "<ide_opened_file>",
    "<ide_selection>",
    "[Request interrupted by user",
];

const SUMMARY_PREAMBLE: &str = "This session is being continued from a previous conversation";
const SUMMARY_POSTSCRIPTS: &[&str] = &[
    "\nIf you need specific details",
    "\nPlease continue the conversation from where",
    "\nContinue the conversation from where",
];

/// The message in a text block of the user's side, if there is one.
pub(super) fn user_message(text: &str) -> Option<Message> {
    let text = without_outer(text, CONTEXT_TAGS).trim();
    if text.starts_with("<bash-input>") {
        Some(Message::command(element(text, "bash-input")?, None))
    } else if text.starts_with("<bash-stdout>") || text.starts_with("<bash-stderr>") {
        let streams = ["bash-stdout", "bash-stderr"].map(|tag| element(text, tag).unwrap_or(""));
        Some(Message::new(Role::Tool, streams.join("\n").trim_matches('\n')))
    } else if text.starts_with(SUMMARY_PREAMBLE) {
        Some(summary(text))
    } else if text.is_empty() || NOTICES.iter().any(|notice| text.starts_with(notice)) {
        None
    } else {
        Some(Message::new(Role::User, text))
    }
}

/// A compaction's summary without the fixed wording around it.
pub(super) fn summary(text: &str) -> Message {
    let after_preamble = || text.strip_prefix(SUMMARY_PREAMBLE)?.split_once('\n');
    let text = text.split_once("\nSummary:").or_else(after_preamble).map_or(text, |(_, rest)| rest);
    let end = SUMMARY_POSTSCRIPTS.iter().filter_map(|postscript| text.rfind(postscript)).min();
    Message::new(Role::Summary, text[..end.unwrap_or(text.len())].trim())
}

pub(super) fn tool_output(text: &str) -> &str {
    let text = without_reminders(text);
    let error = || text.strip_prefix("<tool_use_error>")?.strip_suffix("</tool_use_error>");
    error().unwrap_or(text)
}

/// A shell command's exit code and plain output. Success carries no number; nor does a refusal, a
/// time-out, or any failure in 1.x.
pub(super) fn command_outcome(output: &str, is_error: bool) -> (Option<i32>, &str) {
    if let Some(report) = output.strip_prefix("Command: ")
        && report.contains("\nDirectory: ")
        && let Some((_, rest)) = report.rsplit_once("\nExit Code: ")
    {
        // The report of Gemini CLI's shell, which iFlow uses.
        return (rest.lines().next().and_then(|code| code.parse().ok()), output);
    }
    if !is_error {
        return (Some(0), output);
    }
    let (first_line, rest) = output.split_once('\n').unwrap_or((output, ""));
    match first_line.strip_prefix("Exit code ").and_then(|code| code.trim().parse().ok()) {
        Some(code) => (Some(code), rest),
        None => (None, output),
    }
}
