//! Separates what the user typed from the text that Hermes adds to `user` rows, which becomes context.

use crate::formats::injected;
use crate::{Message, Role};

/// Prefixes of rows that Hermes wrote entirely. Newer releases mark such rows with a `display_kind`.
const INJECTED: &[&str] = &[
    "[ASYNC DELEGATION",
    "[IMPORTANT: Background process",
    "[IMPORTANT: MCP servers",
    "[IMPORTANT: Watch",
    "[System: ",
    "[Continuing toward ",
    "[Session was just handed off from ",
    "[Your active task list was preserved",
    "(The user sent a message with no text content)",
    "Continue from the compressed conversation context above.",
    "You just executed tool calls but returned an empty response.",
    "You've reached the maximum number of tool-calling",
    "Review the conversation above and ",
];

/// The start and end of each preamble that cannot be measured by counting brackets.
const PREAMBLES: &[(&str, &str)] = &[
    ("[IMPORTANT: You are running as a scheduled cron job.", "and nothing more.]"),
    ("[Replying to", "\"]\n\n"),
    ("[Thread context", "[End of thread context]"),
];

/// Prefixes of bracketed notes that come before the user's text.
const NOTES: &[&str] = &[
    "[IMPORTANT: The following skill(s) were listed for this job",
    "[IMPORTANT: You are running as a scheduled cron job.",
    "[Note: model was just switched",
    "[Replying to",
    "[Skill config",
    "[Skill setup note: ",
    "[System note: ",
    "[The user attached ",
    "[The user sent ",
    "[Triggering message id: ",
    "[User sent ",
    "[Voice channel now: ",
    "[voice message could not be transcribed",
    STEERING_START,
];

/// How the additions after the user's text start.
const SUFFIXES: &[&str] = &[
    "\n\n--- Attached Context ---",
    "\n\n--- Context Warnings ---",
    "\n\n[Image attached at: ",
    "\n\n[Your active task list was preserved",
    STEERING_END,
];

const STEERING_START: &str = "[OUT-OF-BAND USER MESSAGE";
const STEERING_END: &str = "[/OUT-OF-BAND USER MESSAGE]";
const SKILL_START: &str = "[IMPORTANT: The user has invoked the \"";
const END_OF_BACKLOG: &str = "\n\n[New message]\n";
const LONGEST_SENDER: usize = 64;

/// A `user` row in its order, as what the user typed and the context around it.
pub(super) fn messages(text: &str, mut may_name_sender: bool) -> Vec<Message> {
    let (text, suffix) = split_at_first(text, SUFFIXES);
    let backlog = text.find(END_OF_BACKLOG).map_or(0, |start| start + END_OF_BACKLOG.len());
    let (backlog, mut rest) = text.split_at(backlog);
    let (mut messages, mut after) = (vec![context(backlog)], vec![context(suffix)]);
    loop {
        rest = rest.trim_start();
        if let Some(skill) = Skill::parse(rest) {
            messages.push(context(skill.before));
            after.push(context(skill.after));
            if skill.instruction.trim().is_empty() {
                messages.push(Message::new(Role::User, format!("/{}", skill.name)));
            }
            rest = skill.instruction;
        } else if let Some(length) = note_length(rest) {
            let note;
            (note, rest) = rest.split_at(length);
            let words = spoken(note).unwrap_or(&note[..0]);
            let [opening, closing] = injected::around(note, words);
            messages.extend(
                [opening, Some(Message::new(Role::User, words)), closing].into_iter().flatten(),
            );
        } else if let Some(length) = sender_length(rest).filter(|_| may_name_sender) {
            // Without an id, so that it is kept before each of the sender's messages.
            messages.push(Message::new(Role::Context, &rest[..length]));
            (rest, may_name_sender) = (&rest[length..], false);
        } else {
            break;
        }
    }
    messages.extend(injected::split(Role::User, rest));
    messages.extend(after.into_iter().rev());
    messages.retain(|message| !message.text.is_empty());
    messages
}

/// A tool's own text, and the messages that were typed during the turn and appended to it.
pub(super) fn split_steering(text: &str) -> (&str, Vec<Message>) {
    let start = text.find(STEERING_START).filter(|&start| text[start..].contains(STEERING_END));
    let Some(start) = start else { return (text, Vec::new()) };
    let block = |block: &str| match block.trim_start().starts_with(STEERING_START) {
        true => messages(block, false),
        false => vec![context(block)],
    };
    (
        text[..start].trim_end(),
        text[start..].split_inclusive(STEERING_END).flat_map(block).collect(),
    )
}

fn context(text: &str) -> Message {
    Message::context(text.trim())
}

fn split_at_first<'a>(text: &'a str, markers: &[&str]) -> (&'a str, &'a str) {
    text.split_at(markers.iter().filter_map(|marker| text.find(marker)).min().unwrap_or(text.len()))
}

/// A `/skill` command, which Hermes expands to the skills' files.
struct Skill<'a> {
    /// `plan`, or `plan /review` for several.
    name: &'a str,
    before: &'a str,
    /// What the user typed after the command.
    instruction: &'a str,
    after: &'a str,
}

impl<'a> Skill<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        const IN_BUNDLE: &str = "\nUser instruction: ";
        const AFTER_SKILL: &str = "alongside the skill invocation: ";
        let (name, rest) = text.strip_prefix(SKILL_START)?.split_once('"')?;
        // A bundle has the instruction before its skills, and a single skill has it last. The skills'
        // own text may quote either marker.
        let (start, end) = if rest.lines().next()?.contains(" skill bundle,") {
            let end = split_at_first(text, &["\n\n[Loaded as part of the "]).0.len();
            (text[..end].find(IN_BUNDLE).map_or(end, |at| at + IN_BUNDLE.len()), end)
        } else {
            let start = text.rfind(AFTER_SKILL).map_or(text.len(), |at| at + AFTER_SKILL.len());
            (start, start + split_at_first(&text[start..], &["\n\n[Runtime note:"]).0.len())
        };
        Some(Self {
            name: name.trim_start_matches('/'),
            before: &text[..start],
            instruction: &text[start..end],
            after: &text[end..],
        })
    }
}

/// The length of the note or notice that the text starts with.
fn note_length(text: &str) -> Option<usize> {
    let opens_with = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
    let preamble = PREAMBLES.iter().find(|(opening, _)| text.starts_with(opening));
    match preamble.and_then(|(_, end)| Some(text.find(end)? + end.len())) {
        Some(length) => Some(length),
        None if opens_with(NOTES) => bracket_length(text),
        None if opens_with(INJECTED) || is_batch_of_notices(text) => Some(text.len()),
        None => auto_loaded_skills_length(text),
    }
}

fn is_batch_of_notices(text: &str) -> bool {
    let counted = text.strip_prefix("[IMPORTANT: ").and_then(|rest| rest.split_once(' '));
    counted.is_some_and(|(_, rest)| rest.starts_with("background processes completed"))
}

/// A channel's skills come before its first message. Only their last sentence shows where they end.
fn auto_loaded_skills_length(text: &str) -> Option<usize> {
    const ENDS: [&str; 2] = ["terminal tool using the absolute path.", "/scripts/foo.js`)."];
    let (_, rest) = text.strip_prefix("[IMPORTANT: The \"")?.split_once('"')?;
    let ends = ENDS.iter().filter_map(|end| Some(text.rfind(end)? + end.len()));
    rest.starts_with(" skill is auto-loaded.").then(|| ends.max())?
}

fn bracket_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let balanced = text.bytes().position(|byte| {
        depth += i64::from(byte == b'[') - i64::from(byte == b']');
        depth == 0
    });
    // A note that quotes a message may hold a stray bracket.
    Some(balanced.or_else(|| text.find("]\n"))? + 1)
}

/// The words of a voice message, which older releases put inside a note.
fn spoken(note: &str) -> Option<&str> {
    let (_, words) = note.strip_prefix("[The user sent a voice message")?.split_once("said: \"")?;
    words.strip_suffix("\"]")
}

fn sender_length(text: &str) -> Option<usize> {
    let (sender, _) = text.strip_prefix('[')?.split_once("] ")?;
    (sender.len() <= LONGEST_SENDER && !sender.contains(['\n', ']'])).then_some(sender.len() + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(row: &str, may_name_sender: bool) -> Vec<String> {
        let typed = messages(row, may_name_sender).into_iter().filter(|it| it.role == Role::User);
        typed.map(|message| message.text).collect()
    }

    #[test]
    fn wrappers_become_context_and_lose_no_word() {
        for row in [
            "[System note: the turn [2] was interrupted]\n\nship it",
            "[Replying to: \"see a[0\"]\n\n[Dana] ship it",
            "[Replying to: \"a) or b] then\"]\n\n[Dana] ship it",
            "[Lee] earlier\n\n[New message]\n[Dana] ship it",
            "[Triggering message id: `12` — for replies.]\n\n[Dana] ship it",
            "[Dana] [Thread context — earlier:]\nLee: lunch?\n[End of thread context]\n\nship it",
            "ship it\n\n--- Attached Context ---\nfn main() {}",
            "ship it\n<memory-context>\nDana likes tabs\n</memory-context>",
            "[OUT-OF-BAND USER MESSAGE — from the user]\nship it\n[/OUT-OF-BAND USER MESSAGE]",
            "[IMPORTANT: You are running as a scheduled cron job. Be brief.]\n\nship it",
            "[IMPORTANT: The user has invoked the \"x\" skill]\nalongside the skill invocation: \
             [IMPORTANT: You are running as a scheduled cron job. [SILENT] and nothing more.]\n\n\
             ship it",
            "[IMPORTANT: The user has invoked the \"x\" skill]\nalongside the skill invocation: is \
             quoted\nalongside the skill invocation: ship it\n\n[Runtime note: be quick]",
            "[Dana] [IMPORTANT: The user has invoked the \"/a /b\" stacked skill bundle, two.]\n\n\
             User instruction: ship it\n\n[Loaded as part of the bundle.]\nUser instruction: quoted",
            "[IMPORTANT: The \"x\" skill is auto-loaded.]\nSteps\nRun them with the terminal tool \
             using the absolute path.\n\n[Skill config:\n  a = 1\n]\n\nship it",
        ] {
            assert_eq!(typed(row, true), ["ship it"], "{row}");
            let kept: String = messages(row, true).into_iter().map(|it| it.text).collect();
            assert_eq!(kept.replace([' ', '\n'], ""), row.replace([' ', '\n'], ""));
        }
    }

    #[test]
    fn a_notice_is_all_context() {
        let notice = "[IMPORTANT: Background process 7 ended] output";
        assert_eq!(messages(notice, true), [Message::context(notice)]);
    }

    #[test]
    fn a_skill_without_an_instruction_is_its_command() {
        assert_eq!(
            typed("[IMPORTANT: The user has invoked the \"x\" skill]\nSteps", false),
            ["/x"]
        );
        let bundle = "[IMPORTANT: The user has invoked the \"/a /b\" stacked skill bundle, two.]\n\n\
                      [Loaded as part of the bundle.]\nUser instruction: quoted";
        assert_eq!(typed(bundle, false), ["/a /b"]);
    }

    #[test]
    fn a_voice_message_is_the_users() {
        let row = "[The user sent a voice message~ Here's what they said: \"ship it\"]";
        assert_eq!(typed(row, true), ["ship it"]);
    }

    #[test]
    fn only_the_first_tag_in_a_group_chat_is_a_sender() {
        assert_eq!(typed("[WIP] ship it", false), ["[WIP] ship it"]);
        assert_eq!(typed("[Dana] [WIP] ship it", true), ["[WIP] ship it"]);
    }
}
