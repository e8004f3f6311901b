//! Tells what a person or the model said from what Codex wrapped around it.

use super::output::Output;
use crate::formats::injected;
use crate::formats::tags::element;
use crate::{Message, Role};

const SUMMARY_PREAMBLE: &str = "Another language model started to solve this problem";

/// How injected parts of user messages begin, where [`injected::split`] cannot tell them.
const INJECTED: &[&str] = &[
    "<environment_context>",
    "<user_instructions>",
    "<skill>",
    "<image name=",
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec processes",
    "Warning: Your account was flagged for",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    "You have exceeded the maximum number of tokens, please stop coding",
    "You were originally given instructions from a user over one or more turns",
    SUMMARY_PREAMBLE,
];

/// The editor extension and the desktop app put their context before this heading.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// A notice that poses as a reply.
pub(super) const COMPACTION_NOTICE: &str = "Compact task completed";

/// A user message as context and at most one prompt. Each part comes with its mark, if it has one.
pub(super) fn prompt<'a>(parts: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> Vec<Message> {
    let (mut messages, mut typed) = (Vec::new(), Vec::new());
    for (part, mark) in parts.map(|(part, mark)| (part.trim(), mark)) {
        if matches!(part, "<image>" | "</image>") {
            continue;
        }
        let is_injected = mark.is_some_and(|mark| !mark.starts_with("user."))
            || INJECTED.iter().any(|start| part.starts_with(start))
            || part.starts_with('<')
                && injected::split(Role::User, part).iter().all(|it| it.role == Role::Context);
        if is_injected { messages.push(Message::context(part)) } else { typed.push(part) }
    }
    let typed = typed.join("\n");
    let (context, request) = typed.rsplit_once(REQUEST_HEADING).unwrap_or(("", &typed));
    messages.extend((!context.is_empty()).then(|| Message::context(context.trim())));
    messages.extend(injected::split(Role::User, request));
    messages
}

/// Takes an element out of a reply. The event that repeats the reply is without it.
pub(super) fn take_element(reply: &mut String, tag: &str) -> Option<String> {
    let (opening, closing) = (format!("<{tag}>\n"), format!("</{tag}>"));
    let start = reply.find(&opening)?;
    let end = start + reply[start..].find(&closing)?;
    let inside = reply[start + opening.len()..end].to_owned();
    reply.replace_range(start..end + closing.len(), "");
    Some(inside)
}

pub(super) fn working_directory(part: &str) -> Option<&str> {
    let context = part.trim_start().strip_prefix("<environment_context>")?;
    element(context, "cwd")
        .or_else(|| context.split_once("Current working directory: ")?.1.lines().next())
}

/// A `!` command, and how it ended.
pub(super) fn user_command(part: &str) -> Option<(&str, Output<'_>)> {
    let body = part.trim_start().strip_prefix("<user_shell_command>")?;
    let result = element(body, "result").unwrap_or_default();
    Some((element(body, "command")?.trim(), Output::of(result.trim_start())))
}

pub(super) fn summary(message: &str) -> &str {
    match message.strip_prefix(SUMMARY_PREAMBLE) {
        Some(rest) => rest.split_once('\n').map_or("", |(_, summary)| summary).trim(),
        None => message.trim(),
    }
}
