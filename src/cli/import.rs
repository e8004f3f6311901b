//! `deja import`.

use anyhow::{Result, bail};

use crate::history::History;

#[derive(clap::Args)]
pub(super) struct Arguments {}

pub(super) fn run(_: &History, _: Arguments) -> Result<()> {
    bail!("`deja import` is not built yet")
}
