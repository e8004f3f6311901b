//! Separates what the user typed from the text that Hermes adds to `user` rows.

/// Prefixes of rows that Hermes wrote entirely.
const INJECTED: &[&str] = &[
    "[ASYNC DELEGATION",
    "[IMPORTANT: Background process",
    "[IMPORTANT: MCP servers",
    "[System: ",
    "[Continuing toward ",
    "[Your active task list was preserved",
    "You've reached the maximum number of tool-calling",
    "Review the conversation above and ",
];

/// The start of each long preamble, and the text that ends it if the user's text follows.
const PREAMBLES: &[(&str, &str)] = &[
    ("[IMPORTANT: You are running as a scheduled cron job.", "and nothing more.]"),
    ("[IMPORTANT: The user has invoked the ", "alongside the skill invocation: "),
];

/// Prefixes of bracketed notes that come before the user's text.
const NOTES: &[&str] = &[
    "[IMPORTANT: You are running as a scheduled cron job.",
    "[System note: ",
    "[Note: model was just switched",
    "[The user sent ",
    "[The user attached ",
    "[Replying to",
];

/// How the additions after the user's text start.
const SUFFIXES: &[&str] = &[
    "\n\n--- Attached Context ---",
    "\n\n[Image attached at: ",
    "\n\n[Your active task list was preserved",
];

const END_OF_BACKLOG: &str = "\n\n[New message]\n";
const LONGEST_SENDER: usize = 64;

/// The part of a `user` row that the user typed. It may be empty.
pub(super) fn typed_text(text: &str, may_name_sender: bool) -> &str {
    let end = SUFFIXES.iter().filter_map(|suffix| text.find(suffix)).min();
    let text = &text[..end.unwrap_or(text.len())];
    let text = without_notes(text.split_once(END_OF_BACKLOG).map_or(text, |(_, new)| new));
    after_sender(text).filter(|_| may_name_sender).map_or(text, without_notes)
}

/// A tool's own text, and the messages that were typed during the turn and appended to it.
pub(super) fn split_interjections(text: &str) -> (&str, Vec<&str>) {
    let mut blocks = text.split("[OUT-OF-BAND USER MESSAGE");
    let own = blocks.next().unwrap_or_default();
    let typed: Vec<_> = blocks
        .filter_map(|block| block.split_once("[/OUT-OF-BAND USER MESSAGE]")?.0.split_once(']'))
        .map(|(_, message)| message.trim())
        .collect();
    (if typed.is_empty() { text } else { own.trim_end() }, typed)
}

fn without_notes(mut text: &str) -> &str {
    while let Some(rest) = after_note(text.trim_start()) {
        text = rest.trim_start();
    }
    text
}

fn after_note(text: &str) -> Option<&str> {
    let opens_with = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
    let preamble = PREAMBLES.iter().find(|(opening, _)| text.starts_with(opening));
    match preamble.and_then(|(_, end)| text.split_once(end)) {
        Some((_, rest)) => Some(rest),
        None if opens_with(NOTES) => after_brackets(text),
        None => (preamble.is_some() || opens_with(INJECTED)).then_some(""),
    }
}

fn after_brackets(text: &str) -> Option<&str> {
    let mut depth = 0;
    let balanced = text.bytes().position(|byte| {
        depth += i64::from(byte == b'[') - i64::from(byte == b']');
        depth == 0
    });
    // A note that quotes a message may hold a stray bracket.
    Some(&text[balanced.or_else(|| text.find("]\n"))? + 1..])
}

fn after_sender(text: &str) -> Option<&str> {
    let (sender, rest) = text.strip_prefix('[')?.split_once("] ")?;
    (sender.len() <= LONGEST_SENDER && !sender.contains(['\n', ']'])).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_are_removed() {
        for row in [
            "[System note: the turn [2] was interrupted]\n\nship it",
            "[Replying to: \"see a[0\"]\n\n[Dana] ship it",
            "[Lee] earlier\n\n[New message]\n[Dana] ship it",
            "ship it\n\n--- Attached Context ---\nfn main() {}",
            "[IMPORTANT: You are running as a scheduled cron job. Be brief.]\n\nship it",
            "[IMPORTANT: The user has invoked the \"x\" skill]\nalongside the skill invocation: \
             [IMPORTANT: You are running as a scheduled cron job. [SILENT] and nothing more.]\n\n\
             ship it",
        ] {
            assert_eq!(typed_text(row, true), "ship it", "{row}");
        }
    }

    #[test]
    fn injected_rows_leave_nothing() {
        assert_eq!(typed_text("[IMPORTANT: Background process 7 ended] output", true), "");
        assert_eq!(
            typed_text("[IMPORTANT: The user has invoked the \"x\" skill]\nSteps", false),
            ""
        );
    }

    #[test]
    fn a_tag_outside_a_group_chat_is_typed_text() {
        assert_eq!(typed_text("[WIP] ship it", false), "[WIP] ship it");
    }
}
