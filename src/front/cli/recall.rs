//! `deja recall`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::filters::Filters;
use crate::history::History;
use crate::history::answers::quoted;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::{json, terminal};

/// Print the earlier sessions that are clearly relevant to a prompt
///
/// This is what deja's hook adds to a prompt: at most two sessions of this project, and usually none.
/// To see everything that matches, search.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja recall the connection pool is exhausted again
  deja recall --all-projects \"why did we drop the semaphore?\"")]
pub(super) struct Arguments {
    /// What you would ask an agent
    #[arg(required = true)]
    prompt: Vec<String>,
    /// Look in the other projects too, except private ones
    #[arg(long, conflicts_with = "here")]
    all_projects: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let Arguments { prompt, all_projects, json, filters } = arguments;
    let mut filter = filters.after_refresh(history)?;
    if !all_projects && filter.projects.is_empty() {
        filter.here = Some(history.current_project());
    }
    let hits = history.recall(&prompt.join(" "), filter, &history.audience()?, &Bar::new())?;
    let page = filters.page(hits.len());
    let hits = Vec::from_iter(hits.into_iter().take(page.end).skip(page.start));
    if json {
        return json::print(&json!({"hits": hits}));
    } else if hits.is_empty() {
        notice::note("no earlier session is clearly relevant to this");
        return Ok(());
    }
    let mut out = terminal::stdout();
    writeln!(out, "{}", quoted(&history.recall_text(&hits)))?;
    Ok(out.flush()?)
}
