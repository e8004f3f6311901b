//! The lines between the query and the rows: the tabs, how things stand, and the keys.

use strum::VariantArray;

use super::keys::LEGEND;
use super::state::{State, Tab};
use crate::common::wording::counted;
use crate::model::Session;
use crate::render::terminal::style::{BAD, FAINT, STRONG, WARNING, paint};
use crate::render::text::{clean, cut};

const MESSAGE_LINES: usize = 3;

pub(super) fn render(state: &State, width: usize) -> String {
    let last = match (&state.confirming, &state.message) {
        (Some(sessions), _) => wrapped(&question(sessions), width, BAD.bold()),
        (_, Some(message)) => wrapped(message, width, WARNING),
        _ => legend(state, width),
    };
    [tabs(state.tab), status(state, width), last].join("\n")
}

/// The brackets show the current one where there is no colour.
fn tabs(current: Tab) -> String {
    let label = |&tab: &Tab| match tab == current {
        true => paint(STRONG.invert(), format!("[{tab}]")).to_string(),
        false => paint(FAINT, format!(" {tab} ")).to_string(),
    };
    Tab::VARIANTS.iter().map(label).collect::<Vec<_>>().join(" ")
}

fn status(state: &State, width: usize) -> String {
    let found = &state.found;
    let facts = [
        found.asked.as_ref().map(|_| counted(found.total, "session")),
        (!state.marked.is_empty()).then(|| format!("{} marked", state.marked.len())),
        found.remark.clone(),
        state
            .refreshing
            .filter(|&percent| percent > 0)
            .map(|percent| format!("indexing, {percent}%")),
        state.warning.clone(),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let pending = if state.is_searching() { " …" } else { "" };
    paint(FAINT, cut(&format!(" {facts}{pending}"), width)).to_string()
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

fn wrapped(text: &str, width: usize, style: anstyle::Style) -> String {
    let text = clean(text);
    let lines = textwrap::wrap(&text, width.saturating_sub(2).max(10));
    lines
        .iter()
        .take(MESSAGE_LINES)
        .map(|line| format!(" {}", paint(style, line)))
        .collect::<Vec<_>>()
        .join("\n")
}

fn legend(state: &State, width: usize) -> String {
    let accept = match state.tab {
        _ if state.prints_id => "print",
        Tab::Deleted => "open",
        _ => "resume",
    };
    let (mut legend, mut used) = (String::new(), 0);
    for (key, effect) in [("enter", accept)].into_iter().chain(LEGEND) {
        let length = key.len() + effect.len() + 3;
        if used + length > width + 1 && used > 0 {
            legend.push('\n');
            used = 0;
        }
        legend += &format!(" {} {} ", paint(STRONG, key), paint(FAINT, effect));
        used += length;
    }
    legend
}
