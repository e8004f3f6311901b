//! `deja how`.

use anyhow::Result;

use super::answer;
use super::filters::Filters;
use crate::history::History;
use crate::terminal::cards::Cards;
use crate::terminal::progress::Bar;
use crate::terminal::{self, notice};

const USUAL_LIMIT: usize = 8;

/// List the commands that have worked for a task, the most used and most recent first
///
/// If no command has every word, deja looks at what was run after prompts that have them.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja how run the tests --here
  deja how docker compose
  deja how migrate the database --project shop-api")]
pub(super) struct Arguments {
    /// A program, or a task in a few words
    #[arg(required = true)]
    what: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(super) fn run(history: &History, Arguments { what, json, filters }: Arguments) -> Result<()> {
    let (filter, page) = (filters.after_refresh(history)?, filters.page(USUAL_LIMIT));
    let recipes = history.how(&what.join(" "), &filter, page.clone(), &Bar::new())?;
    if recipes.total == 0 {
        answer::note_emptiness(
            history,
            &filter,
            "no session has a command that succeeded for this",
        )?;
    }
    recipes.remarks().for_each(notice::note);
    if json {
        return terminal::print_json(&recipes);
    }
    let cards = Cards::new(history);
    answer::print_cards(recipes.hits.iter().map(|hit| cards.recipe(hit)))?;
    answer::note_rest(recipes.total, "command", &page);
    Ok(())
}
