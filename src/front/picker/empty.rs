//! What stands in place of the rows when there are none.

use std::path::Path;

use deja_adapters::AGENTS;
use ratatui::text::{Line, Span};

use super::theme::{self, AGENT_COLOURS, FAINT, STRONG};
use crate::common::wording::counted;
use crate::config::Config;
use crate::history::Emptiness;
use crate::render::text::{clean, fit};

pub(super) fn explain(emptiness: &Emptiness, config: &Config) -> Vec<Line<'static>> {
    match emptiness {
        Emptiness::NoStores => no_stores(config),
        Emptiness::NoSessions => notice(
            "No session could be read, or all are excluded or forgotten.",
            "`deja sources` shows the state of each store.",
        ),
        Emptiness::Filtered(sessions) => notice(
            "Nothing passes this view and its filters.",
            &format!("Without them there would be {}.", counted(*sessions, "session")),
        ),
        Emptiness::NoMatch { sessions, .. } => notice(
            &format!("No match in {}.", counted(*sessions, "session")),
            "Try fewer words, or other ones.",
        ),
    }
}

pub(super) fn notice(problem: &str, hint: &str) -> Vec<Line<'static>> {
    let line = |text, style| Line::styled(format!("   {}", clean(text)), style);
    vec![Line::default(), line(problem, STRONG), line(hint, FAINT)]
}

/// No screen has room for every agent, so it names the best-known.
fn no_stores(config: &Config) -> Vec<Line<'static>> {
    let mut lines = notice("Found no agent's history on this machine.", "deja looked in:");
    lines.push(Line::default());
    let mut named = 0;
    for agent in AGENT_COLOURS.iter().filter_map(|(id, _)| deja_adapters::agent(id)) {
        let Some(store) = config.stores(agent).into_iter().next() else { continue };
        let root = match store.root.strip_prefix(&config.environment.home) {
            Ok(within) => Path::new("~").join(within),
            Err(_) => store.root,
        };
        lines.push(Line::from_iter([
            Span::styled(format!("   {}", fit(agent.id, 10)), theme::agent(agent.id)),
            clean(&root.to_string_lossy()).into_owned().into(),
        ]));
        named += 1;
    }
    let others = AGENTS.len() - named;
    let rest = format!("   `deja sources --all` shows where it looks for {others} more agents.");
    lines.extend([Line::default(), Line::styled(rest, FAINT)]);
    lines
}
