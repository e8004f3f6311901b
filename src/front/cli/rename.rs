//! `deja rename`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::filters::Chosen;
use crate::history::History;
use crate::render::json;
use crate::render::terminal::progress::Bar;
use crate::render::text::clean;

/// Give a session your own title; its agent keeps the old one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja rename 3f2a9c1e Pool exhaustion, the real cause
  deja rename 3f2a9c1e --clear")]
pub(super) struct Arguments {
    #[command(flatten)]
    session: Chosen,
    /// The new title
    #[arg(required_unless_present = "clear")]
    title: Vec<String>,
    /// Go back to the agent's title
    #[arg(long, conflicts_with = "title")]
    clear: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let session = history.rename(
        &arguments.session.find(history)?,
        &arguments.title.join(" "),
        &Bar::new(),
    )?;
    if arguments.json {
        return json::print(&json!({ "session": session }));
    }
    Ok(writeln!(std::io::stdout(), "deja now calls it: {}", clean(session.headline()))?)
}
