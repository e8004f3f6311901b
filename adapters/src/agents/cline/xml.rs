//! Tool calls that a model writes into its text, as tags in which nothing is escaped.

use std::{iter, mem};

use serde_json::{Map, Value, json};

const ELEMENTS: &[&str] = &[
    "access_mcp_resource",
    "act_mode_respond",
    "apply_diff",
    "apply_patch",
    "ask_followup_question",
    "attempt_completion",
    "browser_action",
    "codebase_search",
    "condense",
    "edit_file",
    "execute_command",
    "fetch_instructions",
    "insert_content",
    "list_code_definition_names",
    "list_files",
    "load_mcp_documentation",
    "new_rule",
    "new_task",
    "plan_mode_respond",
    "plan_mode_response",
    "read_file",
    "replace_in_file",
    "search_and_replace",
    "search_files",
    "summarize_task",
    "switch_mode",
    "task_progress",
    "thinking",
    "update_todo_list",
    "use_mcp_tool",
    "use_skill",
    "web_fetch",
    "web_search",
    "write_to_file",
];

pub(super) enum Piece<'a> {
    Text(&'a str),
    /// A name and a body, which runs to the end if the reply was cut off.
    Element(&'static str, &'a str),
}

pub(super) fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    iter::from_fn(move || {
        let opening = text.match_indices('<').find_map(|(start, _)| {
            let after = |name| text[start + 1..].strip_prefix(name)?.strip_prefix('>');
            ELEMENTS.iter().find_map(|&name| Some((start, name, after(name)?)))
        });
        let (piece, rest) = match opening {
            _ if text.is_empty() => return None,
            Some((0, name, inside)) => {
                let (body, rest) = until_closed(name, inside);
                (Piece::Element(name, body), rest)
            }
            Some((start, ..)) => (Piece::Text(&text[..start]), &text[start..]),
            None => (Piece::Text(text), ""),
        };
        text = rest;
        Some(piece)
    })
}

/// The children of a call's element, as an object of strings.
pub(super) fn arguments(mut body: &str) -> Value {
    let mut arguments = Map::new();
    while let Some((name, inside)) = body.split_once('<').and_then(|(_, it)| it.split_once('>')) {
        // A file may itself contain the closing tag.
        let whole_file = if name == "content" { inside.rsplit_once("</content>") } else { None };
        let (value, rest) = whole_file.unwrap_or_else(|| until_closed(name, inside));
        arguments.insert(name.to_owned(), value.trim_matches('\n').into());
        body = rest;
    }
    arguments.into()
}

fn until_closed<'a>(name: &str, inside: &'a str) -> (&'a str, &'a str) {
    inside.split_once(&format!("</{name}>")).unwrap_or((inside, ""))
}

/// The old and new text of each block from `------- SEARCH` over `=======` to `+++++++ REPLACE`.
pub(super) fn replacements(diff: &str) -> Value {
    let (mut replacements, mut old, mut lines) = (Vec::new(), String::new(), Vec::new());
    for line in diff.lines() {
        match line.trim_start_matches(['-', '<', '+', '>']) {
            " SEARCH" if line.starts_with(['-', '<']) => lines.clear(),
            " REPLACE" if line.starts_with(['+', '>']) => {
                replacements.push(json!({"old": mem::take(&mut old), "new": lines.join("\n")}));
            }
            // Roo adds a line number after `SEARCH`, and a line of dashes below it.
            "" if line == "-------" && lines.iter().all(|it: &&str| it.starts_with(':')) => {
                lines.clear();
            }
            "=======" => old = mem::take(&mut lines).join("\n"),
            _ => lines.push(line),
        }
    }
    replacements.into()
}
