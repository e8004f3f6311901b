//! `deja fix`.

use std::io::{self, IsTerminal, Read};

use anyhow::{Result, bail};

use super::answer;
use super::filters::Filters;
use crate::common::advice::Advice;
use crate::history::History;
use crate::render::json;
use crate::render::terminal::cards::Cards;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;

const USUAL_LIMIT: usize = 3;
const LONGEST_LOG: u64 = 64 << 20;

/// Find where you saw an error before, and what fixed it
///
/// Shows the edits and commands that followed the error, until the failing command passed. Paths,
/// numbers and addresses are ignored. From a whole log, deja picks the line that states the error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja fix \"ModuleNotFoundError: No module named 'yaml'\"
  cargo build 2>&1 | deja fix")]
pub(super) struct Arguments {
    /// The error [default: standard input]
    error: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(super) fn run(history: &History, Arguments { error, json, filters }: Arguments) -> Result<()> {
    let error = if error.is_empty() || error == ["-"] { read_log()? } else { error.join(" ") };
    let (filter, page) = (filters.after_refresh(history)?, filters.page(USUAL_LIMIT));
    let fixes = history.fix(&error, &filter, page.clone(), &Bar::new())?;
    if error.trim().contains('\n') {
        notice::note(format_args!("looked for: {}", fixes.error_line));
    }
    if fixes.total == 0 {
        answer::note_emptiness(history, &filter, "no session has seen this error")?;
    }
    fixes.remark().into_iter().for_each(notice::note);
    if json {
        return json::print(&fixes);
    }
    let cards = Cards::new(history);
    answer::print_cards(fixes.hits.iter().map(|hit| cards.fix(hit)))?;
    answer::note_rest(fixes.total, "session", &page);
    fixes.hits.first().map_or(Ok(()), |it| answer::note_way_in(history, &it.session, it.episode.at))
}

fn read_log() -> Result<String> {
    let mut log = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin().take(LONGEST_LOG + 1).read_to_end(&mut log)?;
    }
    if log.trim_ascii().is_empty() {
        bail!(
            Advice::new("there is no error to look for")
                .hint("give it in quotes, or pipe it in: `make 2>&1 | deja fix`")
        );
    } else if log.len() as u64 > LONGEST_LOG {
        bail!(
            Advice::new(format!("the input is longer than {} MiB", LONGEST_LOG >> 20))
                .hint("pipe it through `tail` first")
        );
    }
    Ok(String::from_utf8_lossy(&log).into_owned())
}
