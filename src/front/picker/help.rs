//! The page that lists every key, and what can be typed.

use ratatui::text::{Line, Span};

use super::theme::{ACCENT, STRONG};
use crate::render::text::fit;

const KEYS: &[(&str, &str)] = &[
    ("enter", "resume the session (or double-click)"),
    ("ctrl-o", "read it in the pager, where n finds the next match"),
    ("ctrl-d", "hand it off to another agent"),
    ("ctrl-t", "resume it in tmux"),
    ("ctrl-y", "copy the command that resumes it"),
    ("ctrl-r", "rename it"),
    ("ctrl-l", "tag it, or all that are marked"),
    ("ctrl-s", "mark it"),
    ("ctrl-x", "forget it, or all that are marked"),
    ("tab", "complete a filter, or go to the next view"),
    ("shift-↑ ↓", "scroll the preview (or the wheel; shift-drag selects text)"),
    ("F1", "show this page (or ? on an empty line)"),
    ("esc", "quit"),
];

const SYNTAX: &[(&str, &str)] = &[
    ("words", "pool timeout   \"an exact phrase\"   -unwanted"),
    ("where", "agent:codex   project:shop   branch:main   machine:laptop"),
    ("when", "since:2w   until:yesterday"),
    ("what", "tag:incident   model:opus   role:user   kind:subagent"),
];

pub(super) fn page() -> Vec<Line<'static>> {
    let section = |title: &'static str, entries: &'static [(&str, &str)]| {
        let entry = |&(name, about): &(&str, &'static str)| {
            Line::from_iter([Span::styled(format!("   {}", fit(name, 12)), STRONG), about.into()])
        };
        [Line::styled(format!(" {title}"), ACCENT)].into_iter().chain(entries.iter().map(entry))
    };
    let keys = section("Keys", KEYS);
    let blank = || [Line::default()];
    blank().into_iter().chain(keys).chain(blank()).chain(section("Searching", SYNTAX)).collect()
}
