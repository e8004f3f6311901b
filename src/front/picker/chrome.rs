//! The lines around the rows: the views and how things stand above them, and the keys below.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use strum::VariantArray;

use super::complete::Completion;
use super::dialog::Dialog;
use super::state::{Mode, State, Tab};
use super::theme::{ACCENT, BAD, FAINT, PLAIN, STRONG, WARNING};
use crate::common::wording::counted;
use crate::model::Session;
use crate::render::text::{clean, cut};

const MESSAGE_LINES: usize = 3;
const CANDIDATES_SHOWN: usize = 30;
/// Most needed first, since the last are dropped on a narrow screen. Enter comes before them.
const KEYS: [(&str, &str); 10] = [
    ("^O", "read"),
    ("^D", "hand off"),
    ("^R", "rename"),
    ("^L", "tag"),
    ("tab", "view"),
    ("^Y", "copy"),
    ("^T", "tmux"),
    ("^S", "mark"),
    ("^X", "forget"),
    ("esc", "quit"),
];

/// The brackets show the current one where there is no colour.
fn label(tab: Tab, current: Tab) -> Span<'static> {
    match tab == current {
        true => Span::styled(format!(" [{tab}]"), ACCENT),
        false => Span::styled(format!("  {tab} "), FAINT),
    }
}

pub(super) fn tabs(current: Tab) -> Line<'static> {
    Tab::VARIANTS.iter().map(|&tab| label(tab, current)).collect()
}

pub(super) fn tab_at(column: u16) -> Option<Tab> {
    let mut end = 0;
    Tab::VARIANTS.iter().copied().find(|&tab| {
        end += label(tab, tab).width();
        usize::from(column) < end
    })
}

pub(super) fn status(state: &State) -> Line<'static> {
    let indexing = state.refreshing.filter(|&percent| percent > 0);
    let facts = [
        indexing.map(|percent| format!("indexing, {percent}%")),
        (!state.marked.is_empty()).then(|| format!("{} marked", state.marked.len())),
        state.found.asked.as_ref().map(|_| counted(state.found.total, "session")),
    ];
    let facts = Vec::from_iter(facts.into_iter().flatten()).join(" · ");
    Line::styled(format!(" {facts}{}", if state.is_searching() { '…' } else { ' ' }), FAINT)
}

/// What the user should know about these rows, beside the query.
pub(super) fn remark(state: &State, width: usize) -> Line<'static> {
    let remarks = [&state.found.remark, &state.warning].into_iter().flatten();
    let remarks = Vec::from_iter(remarks.map(String::as_str)).join(" · ");
    Line::styled(format!("{} ", cut(&remarks, width.saturating_sub(1))), WARNING)
}

/// One line, unless a question or a message needs more.
pub(super) fn footer(state: &State, width: usize) -> Vec<Line<'static>> {
    match (&state.dialog, &state.message, &state.completion) {
        (Some(Dialog::Forget(sessions)), ..) => wrapped(&question(sessions), width, BAD.bold()),
        (_, Some(message), _) => wrapped(message, width, WARNING),
        (.., Some(completion)) if completion.is_value || state.found.rows.is_empty() => {
            vec![candidates(state, completion)]
        }
        _ => vec![legend(state, width)],
    }
}

fn question(sessions: &[Session]) -> String {
    let what = match sessions {
        [only] => format!("\"{}\"", cut(only.headline(), 40)),
        _ => counted(sessions.len(), "session"),
    };
    let only_copy = if sessions.iter().any(|it| it.deleted) {
        " deja has the only copy: this cannot be undone."
    } else {
        ""
    };
    format!("Forget {what}? [y/N]{only_copy}")
}

fn wrapped(text: &str, width: usize, style: Style) -> Vec<Line<'static>> {
    let text = clean(text);
    let lines = textwrap::wrap(&text, width.saturating_sub(2).max(10));
    lines.iter().take(MESSAGE_LINES).map(|line| Line::styled(format!(" {line}"), style)).collect()
}

fn candidates(state: &State, completion: &Completion) -> Line<'static> {
    let mut line = match &state.dialog {
        Some(_) => Line::from_iter(dialog_keys(state).into_iter().flat_map(hint)),
        None => Line::default(),
    };
    line.extend(hint(if completion.is_value { ("tab", "complete") } else { ("→", "complete") }));
    for (rank, candidate) in completion.candidates.iter().take(CANDIDATES_SHOWN).enumerate() {
        line.push_span(Span::styled(
            format!(" {candidate} "),
            if rank == 0 { STRONG.reversed() } else { PLAIN },
        ));
    }
    line
}

fn dialog_keys(state: &State) -> [(&'static str, &'static str); 2] {
    let effect = match state.dialog {
        Some(Dialog::Handoff(..)) => "start",
        Some(Dialog::Rename(_)) => "save (an empty title goes back to the agent's)",
        _ => "save",
    };
    [("enter", effect), ("esc", "cancel")]
}

fn legend(state: &State, width: usize) -> Line<'static> {
    match state.mode() {
        Mode::Help => return Line::from_iter(hint(("esc", "back"))),
        Mode::Answering => return dialog_keys(state).into_iter().flat_map(hint).collect(),
        Mode::Browsing | Mode::Confirming => {}
    }
    let accept = match state.tab {
        _ if state.prints_id => "print",
        Tab::Deleted => "open",
        _ => "resume",
    };
    let help = Line::from_iter(hint((if state.text.is_empty() { "?" } else { "F1" }, "help")));
    let mut line = Line::default();
    let keys = [("enter", accept)].into_iter().chain(KEYS);
    let applies = |(key, _): &_| !state.found.rows.is_empty() || matches!(*key, "tab" | "esc");
    for key in keys.filter(applies).map(|key| Line::from_iter(hint(key))) {
        if line.width() + key.width() + help.width() > width {
            break;
        }
        line.extend(key);
    }
    line.extend(help);
    line
}

fn hint((key, effect): (&str, &str)) -> [Span<'static>; 2] {
    [Span::styled(format!(" {key} "), ACCENT), Span::styled(format!("{effect} "), FAINT)]
}
