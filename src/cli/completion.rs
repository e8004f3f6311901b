//! `deja completion`.

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub(super) struct Arguments {}

pub(super) fn run(_: Arguments) -> Result<()> {
    bail!("`deja completion` is not built yet")
}

/// Returns whether a shell had asked for completions, and has its answer.
pub(super) fn answer_shell() -> Result<bool> {
    Ok(false)
}
