//! `deja uninstall`.

use anyhow::Result;

use super::install::{self, Choice};
use crate::config::Config;
use crate::launch::register::Direction;

/// Take deja's MCP server and hooks out of an agent
///
/// deja runs the agent's own `mcp remove` command. Where there is none, it says what to remove and
/// where. The archive stays as it is.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja uninstall claude
  deja uninstall --all --dry-run")]
pub(super) struct Arguments {
    #[command(flatten)]
    choice: Choice,
    /// For deja-vu's scripts: hooks are always removed
    #[arg(long, hide = true)]
    auto: bool,
}

pub(super) fn run(config: &Config, Arguments { choice, .. }: Arguments) -> Result<()> {
    install::apply(config, &choice, Direction::Uninstall, true)
}
