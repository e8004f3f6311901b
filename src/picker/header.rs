//! The lines between the query and the rows: the tabs, how things stand, and the keys.

use strum::VariantArray;

use super::keys::LEGEND;
use super::{State, Tab};
use crate::terminal::sessions::title;
use crate::terminal::style::{BAD, FAINT, STRONG, WARNING, paint};
use crate::terminal::text::{clean, counted, cut};

const MESSAGE_LINES: usize = 3;

pub(super) fn render(state: &State, width: usize) -> String {
    let tabs = Tab::VARIANTS.iter().map(|&tab| {
        let name = match tab {
            Tab::All => "All",
            Tab::ThisProject => "This project",
            Tab::Automation => "Automation",
            Tab::Deleted => "Deleted",
        };
        // The brackets show it where there is no colour.
        if tab == state.tab {
            paint(STRONG.invert(), format!("[{name}]")).to_string()
        } else {
            paint(FAINT, format!(" {name} ")).to_string()
        }
    });
    let tabs = tabs.collect::<Vec<_>>().join(" ");
    let last = match (&state.confirming, &state.message) {
        (Some(sessions), _) => wrapped(&question(sessions), width, BAD.bold()),
        (_, Some(message)) => wrapped(message, width, WARNING),
        _ => legend(state, width),
    };
    format!("{tabs}\n{}\n{last}", standing(state, width))
}

fn standing(state: &State, width: usize) -> String {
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
    let pending = if state.found.generation == state.generation { "" } else { " …" };
    paint(
        FAINT,
        cut(
            &format!(" {}{pending}", facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")),
            width,
        ),
    )
    .to_string()
}

fn question(sessions: &[crate::archive::Session]) -> String {
    let what = match sessions {
        [only] => format!("\"{}\"", cut(title(only), 40)),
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
    let accept = (
        "enter",
        if state.prints_id {
            "print"
        } else if state.tab == Tab::Deleted {
            "open"
        } else {
            "resume"
        },
    );
    let (mut legend, mut used) = (String::new(), 0);
    for (key, effect) in [accept].into_iter().chain(LEGEND) {
        let length = key.len() + effect.len() + 3;
        if used + length > width + 1 && used > 0 {
            (legend, used) = (legend + "\n", 0);
        }
        legend += &format!(" {} {} ", paint(STRONG, key), paint(FAINT, effect));
        used += length;
    }
    legend
}
