//! `deja resume`.

use std::io::Write;

use anyhow::Result;

use super::filters::Chosen;
use crate::history::History;
use crate::terminal::{self, notice};

/// Print the command that reopens a session in its agent
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja resume 3f2a9c1e
  eval \"$(deja resume 'connection pool exhaustion')\"")]
pub(super) struct Arguments {
    #[command(flatten)]
    session: Chosen,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let resumption = history.plan_resume(arguments.session.find(history)?)?;
    resumption.warnings.iter().for_each(notice::warn);
    if arguments.json {
        return terminal::print_json(&resumption);
    }
    Ok(writeln!(std::io::stdout(), "{}", resumption.command)?)
}
