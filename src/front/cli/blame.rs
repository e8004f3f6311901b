//! `deja blame`.

use anyhow::Result;

use super::filters::Filters;
use super::{answer, blame_commit};
use crate::history::History;
use crate::history::answers::BlameQuery;
use crate::render::json;
use crate::render::terminal::cards::Cards;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;

const USUAL_LIMIT: usize = 10;

/// Find the sessions that edited a file or made a commit
///
/// Edits in other worktrees of the repository count too, and so does a command that removed or moved
/// the file. A relative path that does not exist here is looked for in every project.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja blame src/pool.py
  deja blame src/pool.py:42
  deja blame Dockerfile --all-projects --since 30d
  deja blame --commit HEAD~2
  deja blame --pr 255")]
pub(super) struct Arguments {
    /// The file. With :LINE, only the edits that wrote what that line says now, with the agent's reason

    #[arg(required_unless_present = "work")]
    path: Option<String>,
    #[command(flatten)]
    work: blame_commit::Arguments,
    /// Look in every project: for a file, at any whose path ends in this one
    #[arg(long)]
    all_projects: bool,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    /// For deja-vu's scripts: each hit names its agent and prompt anyway
    #[arg(long, hide = true)]
    attribution: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let Arguments { path, work, all_projects, json, filters, .. } = arguments;
    if let Some(work) = work.named() {
        return blame_commit::run(history, work, &filters, all_projects, json);
    }
    let path = path.unwrap_or_default();
    let (filter, page) = (filters.after_refresh(history)?, filters.page(USUAL_LIMIT));
    let query = BlameQuery { path: &path, in_any_project: all_projects, filter, page };
    let blames = history.blame(&query, &Bar::new())?;
    if blames.total == 0 {
        answer::note_emptiness(history, &query.filter, &format!("no session has edited {path}"))?;
    }
    blames.remarks().for_each(notice::note);
    if json {
        return json::print_bare(&blames.hits);
    }
    let cards = Cards::new(history);
    answer::print_cards(blames.hits.iter().map(|hit| cards.blame(hit)))?;
    answer::note_rest(blames.total, "session", &query.page);
    blames
        .hits
        .first()
        .map_or(Ok(()), |first| answer::note_way_in(history, &first.session, first.at))
}
