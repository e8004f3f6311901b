//! `deja embed`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::report;
use crate::common::wording::counted;
use crate::history::{History, MeaningStatus};
use crate::meaning::Effort;
use crate::render::json;
use crate::render::terminal::progress::Bar;

/// Turn on search by meaning, to find sessions in other words
///
/// It downloads the model all-MiniLM-L6-v2 (23 MB) from Hugging Face, once, and runs it on this
/// machine. It starts with the newest sessions. You can stop it at any time, and it goes on from there.
/// Afterwards `deja watch` or `deja index` embeds what is new.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja embed
  deja embed --model ~/models/all-MiniLM-L6-v2
  deja embed --off")]
pub(super) struct Arguments {
    /// Download nothing, and use the copy of Xenova/all-MiniLM-L6-v2 in this folder from now on
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    model: Option<PathBuf>,
    /// Turn search by meaning off, and remove the vectors
    #[arg(long, conflicts_with = "model")]
    off: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document {
    #[serde(flatten)]
    status: MeaningStatus,
    passages_added: usize,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    if arguments.off {
        history.turn_meaning_off(&Bar::new())?;
    } else {
        history.turn_meaning_on(arguments.model.as_deref(), &Bar::new())?;
        let freshness = history.catch_up_fully(&Bar::new())?;
        report::freshness(&freshness);
    }
    let passages_added = history.embed(Effort::Complete, &Bar::new())?;
    let status = history.meaning_status()?;
    if arguments.json {
        return json::print(&Document { status, passages_added });
    }
    let line = match status.coverage {
        Some(coverage) => format!(
            "Embedded {}. Search by meaning is on, for {}.",
            counted(passages_added, "new passage"),
            counted(coverage.sessions - coverage.missing, "session"),
        ),
        None => "Search by meaning is off, and its vectors are removed.".to_owned(),
    };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
