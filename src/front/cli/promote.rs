//! `deja promote`.

use anyhow::Result;
use deja_adapters::NoteState;

use super::filters::Chosen;
use super::remember::print_kept;
use crate::history::{Draft, History};
use crate::render::terminal::progress::Bar;

/// Make a note from a session, or mark its approach as rejected
///
/// The note is for the session's project. If you mark it as rejected, superseded or stale, search
/// results say so, with the note as the reason. If a session has several notes, the newest counts.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja promote 3f2a9c1e
  deja promote 3f2a9c1e --state rejected --note \"the semaphore deadlocks under load\"")]
pub(super) struct Arguments {
    #[command(flatten)]
    session: Chosen,
    /// The note's text [default: the session's title and the start of its last reply]
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// accepted, rejected, superseded or stale
    #[arg(long, default_value_t, value_parser = known_state)]
    state: NoteState,
    /// The same as --state rejected
    #[arg(long, conflicts_with = "state")]
    rejected: bool,
    /// Give the note this tag
    #[arg(long, value_delimiter = ',')]
    tag: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let Arguments { session, note, state, rejected, tag, json } = arguments;
    let state = if rejected { NoteState::Rejected } else { state };
    let draft = Draft { text: &note.unwrap_or_default(), tags: &tag, author: history.author() };
    print_kept(&history.promote(&session.find(history)?, state, &draft, &Bar::new())?, json)
}

fn known_state(name: &str) -> Result<NoteState, &'static str> {
    name.parse().map_err(|_| "use accepted, rejected, superseded or stale")
}
