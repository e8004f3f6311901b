//! `deja secrets`.

use anyhow::Result;

use super::answer;
use super::filters::Filters;
use crate::history::History;
use crate::redact;
use crate::render::json;
use crate::render::terminal::cards::Cards;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;

const USUAL_LIMIT: usize = 20;

/// List the credentials that sessions have exposed
///
/// It names each session, and the agent's files that still contain the secret. No value is shown,
/// and deja has stored none. Rotate each one: it was sent to a model, even if no
/// file holds it any more. Sure findings come first. One marked `maybe` is a guess from a name such
/// as `password`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja secrets
  deja secrets github --since 90d --all")]
pub(super) struct Arguments {
    /// Only the kinds whose name contains this: github, aws, private-key...
    #[arg(value_name = "KIND")]
    secret_kind: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let Arguments { secret_kind, json, filters } = arguments;
    let (filter, page) = (filters.after_refresh(history)?, filters.page(USUAL_LIMIT));
    let exposures = history.secrets(secret_kind.as_deref(), &filter, page.clone(), &Bar::new())?;
    if exposures.total == 0 {
        let credential = if secret_kind.is_some() { "such a credential" } else { "a credential" };
        answer::note_emptiness(history, &filter, &format!("found no session with {credential}"))?;
    }
    if json {
        return json::print(&exposures);
    }
    let cards = Cards::new(history);
    answer::print_cards(exposures.hits.iter().map(|hit| cards.exposure(hit)))?;
    let (guesses, sure): (Vec<_>, Vec<_>) =
        exposures.kinds.iter().partition(|(kind, _)| redact::is_guess(kind));
    for (label, kinds) in [("sessions by kind", sure), ("sessions with a guess", guesses)] {
        let kinds = Vec::from_iter(kinds.iter().map(|(kind, count)| format!("{kind} {count}")));
        if !kinds.is_empty() {
            notice::note(format_args!("{label}: {}", kinds.join(", ")));
        }
    }
    answer::note_rest(exposures.total, "session", &page);
    Ok(())
}
