//! `deja brief`.

use std::io::Write;

use anyhow::Result;

use crate::history::History;
use crate::render::terminal::progress::Bar;
use crate::render::{json, terminal};
use crate::search;

/// Print what an agent should know when it starts in this project
///
/// It is about 1.5 KB, and has the notes, the pinned and the latest sessions with where each stopped, the commands that
/// build and test the project, and errors that keep coming back. If there is none of these, it prints nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja brief
  deja brief --project shop-api")]
pub(super) struct Arguments {
    /// Another project than this one: its name or folder
    #[arg(long, value_name = "NAME|FOLDER")]
    project: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: &History, Arguments { project, json }: Arguments) -> Result<()> {
    super::catch_up(history)?;
    let project = match project {
        Some(project) => search::project(&project, history.environment()),
        None => history.current_project(),
    };
    let brief = history.brief(&project, &history.audience()?, &Bar::new())?;
    if json {
        return json::print(&brief);
    }
    let mut out = terminal::stdout();
    write!(out, "{}", brief.markdown)?;
    Ok(out.flush()?)
}
