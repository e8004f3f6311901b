//! `deja list` and `deja last`.

use std::io::Write;
use std::num::NonZeroUsize;

use anyhow::Result;
use serde::Serialize;

use super::filters::Filters;
use super::report;
use crate::archive::Notes;
use crate::history::History;
use crate::model::Session;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::terminal::sessions::Printer;
use crate::render::{json, terminal};

const USUAL_LIMIT: usize = 20;
const USUAL_LAST: NonZeroUsize = NonZeroUsize::new(10).unwrap();

/// List the most recent sessions
///
/// Those with the tag `pinned` come first. Subagents, empty sessions and earlier runs of a scheduled job
/// are left out unless you pass --all or --kind.
#[derive(clap::Args)]
#[group(id = "list")]
#[command(after_help = "\
Examples:
  deja list --here
  deja list --agent hermes --channel telegram --since 7d
  deja list --deleted --all")]
pub(super) struct Arguments {
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub filters: Filters,
    /// Pinned sessions are not lifted, so that `deja last 1` is the last one.
    #[arg(skip)]
    pub is_by_time: bool,
}

#[derive(clap::Args)]
#[command(about = "List the last N sessions", long_about = None, after_help = "\
Examples:
  deja last
  deja last 3 --agent codex")]
pub(super) struct LastArguments {
    /// How many [default: 10]
    #[arg(value_name = "N")]
    count: Option<NonZeroUsize>,
    #[command(flatten)]
    list: Arguments,
}

impl From<LastArguments> for Arguments {
    fn from(LastArguments { count, mut list }: LastArguments) -> Self {
        list.filters.limit =
            count.or(list.filters.limit).or((!list.filters.all).then_some(USUAL_LAST));
        Self { is_by_time: true, ..list }
    }
}

#[derive(Serialize)]
struct Document<'a> {
    total: usize,
    sessions: &'a [Session],
}

pub(super) fn run(
    history: &History,
    Arguments { json, filters, is_by_time }: Arguments,
) -> Result<()> {
    let mut filter = filters.after_refresh(history)?;
    filter.notes = Notes::Included;
    let list = if is_by_time { History::list } else { History::list_pinned_first };
    let listing = list(history, &filter, filters.all, filters.page(USUAL_LIMIT))?;
    let passing = history.count(&filter)?;
    if passing == 0 {
        report::emptiness(history.explain_emptiness(None, &Bar::new())?);
    }
    if json {
        return json::print(&Document { total: listing.total, sessions: &listing.sessions });
    }
    let mut out = terminal::stdout();
    Printer::new(history).rows(&mut out, &listing.sessions)?;
    out.flush()?;
    if listing.sessions.len() < passing && !filters.all {
        notice::note(format_args!(
            "{} of {passing} sessions; --all shows every one",
            listing.sessions.len()
        ));
    }
    Ok(())
}
