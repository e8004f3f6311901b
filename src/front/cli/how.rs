//! `deja how`.

use anyhow::Result;

use super::answer;
use super::filters::Filters;
use crate::history::History;
use crate::render::json;
use crate::render::terminal::cards::Cards;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;

const USUAL_LIMIT: usize = 8;

/// List the commands that worked for a task before
///
/// The most used and most recent come first. Words are matched against programs and their arguments,
/// but not against text such as a commit message.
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
    let commands = history.how(&what.join(" "), &filter, page.clone(), &Bar::new())?;
    if commands.total == 0 {
        answer::note_emptiness(
            history,
            &filter,
            "no session has a command that succeeded for this",
        )?;
    }
    commands.remarks().for_each(notice::note);
    if json {
        return json::print(&commands);
    }
    let cards = Cards::new(history);
    answer::print_cards(commands.hits.iter().map(|hit| cards.known_command(hit)))?;
    answer::note_rest(commands.total, "command", &page);
    Ok(())
}
