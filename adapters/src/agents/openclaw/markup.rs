//! Finds the user's and the model's own words among what OpenClaw adds to them.

use jiff::civil::Date;

use crate::Role;

const CONTEXT_START: &str = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>";
const CONTEXT_END: &str = "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>";
const MACHINE_PROMPTS: [&str; 4] = [
    "[OpenClaw heartbeat poll]",
    "Read HEARTBEAT.md if it exists",
    "A new session was started via /new or /reset",
    "Pre-compaction memory flush.",
];
const SILENT_REPLIES: [&str; 2] = ["HEARTBEAT_OK", "NO_REPLY"];

pub(super) fn strip_injected(role: Role, text: &str) -> &str {
    let mut text = text.trim();
    if role == Role::Assistant {
        let text = text.trim_start_matches("[[reply_to_current]]").trim_start();
        return if SILENT_REPLIES.contains(&text) { "" } else { text };
    }
    let preambles = [after_context, after_metadata, after_system_event, after_time];
    while let Some(rest) = preambles.iter().find_map(|after| after(text)) {
        text = rest.trim_start();
    }
    if MACHINE_PROMPTS.iter().any(|prompt| text.starts_with(prompt)) {
        return "";
    }
    match text.ends_with(CONTEXT_END) {
        true => text.split_once(CONTEXT_START).map_or(text, |(said, _)| said.trim_end()),
        false => text,
    }
}

fn after_context(text: &str) -> Option<&str> {
    Some(text.strip_prefix(CONTEXT_START)?.split_once(CONTEXT_END).map_or("", |(_, rest)| rest))
}

/// A heading such as `Sender (untrusted metadata):`, and its block of JSON.
fn after_metadata(text: &str) -> Option<&str> {
    let (heading, rest) = text.split_once('\n')?;
    let (_, rest) = rest.strip_prefix("```json")?.split_once("\n```")?;
    (heading.starts_with("Conversation info") || heading.contains("(untrusted")).then_some(rest)
}

fn after_system_event(text: &str) -> Option<&str> {
    let event = text.strip_prefix("System: [").or(text.strip_prefix("System (untrusted): ["))?;
    Some(event.split_once('\n').map_or("", |(_, rest)| rest))
}

/// `[Mon 2026-03-02 09:00 UTC]`
fn after_time(text: &str) -> Option<&str> {
    let (time, rest) = text.strip_prefix('[')?.split_once(']')?;
    time.get("Mon ".len().."Mon 2026-03-02".len())?.parse::<Date>().ok().map(|_| rest)
}
