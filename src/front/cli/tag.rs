//! `deja tag`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::filters::Chosen;
use crate::history::History;
use crate::render::json;
use crate::render::terminal::progress::Bar;

/// Add or remove a session's tags, which only deja sees
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja tag 3f2a9c1e incident postgres
  deja tag 3f2a9c1e --remove incident
  deja list --tag postgres")]
pub(super) struct Arguments {
    #[command(flatten)]
    session: Chosen,
    /// Tags to add
    #[arg(value_delimiter = ',')]
    tags: Vec<String>,
    /// Tags to take off
    #[arg(long, short, value_name = "TAGS", value_delimiter = ',', num_args = 1..)]
    remove: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let mut session = arguments.session.find(history)?;
    if !arguments.tags.is_empty() || !arguments.remove.is_empty() {
        session = history.retag(&session, &arguments.tags, &arguments.remove, &Bar::new())?;
    }
    if arguments.json {
        return json::print(&json!({ "session": session }));
    }
    Ok(session.tags().iter().try_for_each(|tag| writeln!(std::io::stdout(), "{tag}"))?)
}
