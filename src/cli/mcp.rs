//! `deja mcp`.

use anyhow::{Result, bail};

use crate::config::Config;

#[derive(clap::Args)]
pub(super) struct Arguments {}

pub(super) fn run(_: Config, _: Arguments) -> Result<()> {
    bail!("`deja mcp` is not built yet")
}
