//! The earlier `.txt` transcripts. Nothing in them is escaped, and only the first line of a tool's
//! argument is indented.

use serde_json::{Map, Value};

use super::turns::Turns;
use crate::formats::chat::Chat;
use crate::formats::tools::CallResult;
use crate::{Reading, Role};

const MARKERS: [(&str, Role); 3] =
    [("[Thinking]", Role::Reasoning), ("[Tool call]", Role::Call), ("[Tool result]", Role::Tool)];
/// Arguments that hold source code, in which `  name: value` is seldom the next argument.
const CODE: [&str; 3] = ["contents", "old_string", "new_string"];
const AFTER_CODE: [&str; 4] = ["path", "old_string", "new_string", "replace_all"];

pub(super) fn write(text: &str, chat: &mut Chat, reading: &mut Reading) {
    let mut turns = Turns::default();
    for (role, lines) in sections(text) {
        let text = lines.join("\n");
        if role == Role::User {
            turns.note_time(&text);
        }
        let mut turn = chat.at(turns.time, reading);
        match role {
            Role::User => turns.prompt(&text, &mut turn),
            Role::Call => {
                let call = text.trim();
                let end = call.find(|it: char| !it.is_alphanumeric() && !"_-".contains(it));
                let (tool, rest) = call.split_at(end.unwrap_or(call.len()));
                turn.call("", tool, &arguments(rest));
            }
            // The marker's own line names the tool.
            Role::Tool => turn.result("", CallResult::text(lines[1..].join("\n").trim())),
            _ => turns.reply(role, &text, &mut turn),
        }
    }
}

fn sections(text: &str) -> Vec<(Role, Vec<&str>)> {
    let mut sections: Vec<(Role, Vec<&str>)> = Vec::new();
    for line in text.lines() {
        let marked = MARKERS.iter().find_map(|&(it, role)| Some((role, line.strip_prefix(it)?)));
        match (line.trim_end(), marked, sections.last_mut()) {
            ("user:", ..) => sections.push((Role::User, Vec::new())),
            ("assistant:", ..) => sections.push((Role::Assistant, Vec::new())),
            (_, _, Some((Role::User, lines))) => lines.push(line),
            (_, Some((role, rest)), _) => sections.push((role, vec![rest])),
            // No marker ends these, so an unindented line is taken for the reply.
            (_, _, Some((Role::Reasoning | Role::Tool, _)))
                if line.starts_with(|letter: char| !letter.is_whitespace()) =>
            {
                sections.push((Role::Assistant, vec![line]));
            }
            (_, _, Some((_, lines))) => lines.push(line),
            (_, _, None) => {}
        }
    }
    sections
}

/// A patch follows the tool's name directly, and is the only argument.
fn arguments(text: &str) -> Value {
    let mut named: Vec<(&str, String)> = Vec::new();
    for line in text.lines().skip_while(|line| line.is_empty()) {
        let in_code = named.last().is_some_and(|(name, _)| CODE.contains(name));
        let is_next = |name: &str| {
            name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
                && named.iter().all(|&(earlier, _)| earlier != name)
                && (!in_code || AFTER_CODE.contains(&name))
        };
        let next = line.strip_prefix("  ").and_then(|it| it.split_once(": "));
        match (next.filter(|(name, _)| is_next(name)), named.last_mut()) {
            (Some((name, value)), _) => named.push((name, value.to_owned())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => return text.trim().into(),
        }
    }
    Map::from_iter(named.into_iter().map(|(name, value)| (name.to_owned(), value.into()))).into()
}
