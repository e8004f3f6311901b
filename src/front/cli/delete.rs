//! `deja delete`, which exists to say what to do instead.

use anyhow::Result;

use super::filters::Chosen;
use crate::history::History;

/// Explain how to delete a session in its agent; deja never does
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  deja delete 3f2a9c1e")]
pub(super) struct Arguments {
    #[command(flatten)]
    session: Chosen,
    /// Changes nothing, since this command always refuses
    #[arg(long, short, alias = "dry-run", alias = "json", hide = true, action = clap::ArgAction::Count)]
    yes: u8,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    Err(history.refuse_deletion(&arguments.session.find(history)?)?.into())
}
