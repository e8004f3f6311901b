//! `deja mcp`.

use std::io::{IsTerminal, stdin};

use anyhow::Result;

use crate::config::Config;
use crate::render::terminal::notice;

/// Run the MCP server, on standard input and output
///
/// Its tools are recall, recall_context, blame, fix, how, recent, read, file_versions, log and
/// blame_commit, which only read, and remember, which adds a note to deja's archive. An agent starts
/// the server itself, once `deja install` has registered it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja install claude
  claude mcp add deja -- deja mcp")]
pub(super) struct Arguments {}

pub(super) fn run(config: Config, _: Arguments) -> Result<()> {
    if stdin().is_terminal() {
        notice::note("waiting for an MCP client; Ctrl-D ends it, and `deja install` sets one up");
    }
    crate::front::mcp::serve(config)
}
