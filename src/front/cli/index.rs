//! `deja index`.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::report;
use crate::archive::Filter;
use crate::common::wording::counted;
use crate::history::History;
use crate::refresh::Problem;
use crate::render::terminal::progress::Bar;
use crate::render::{json, terminal};

/// Take in what is new; every other command does this by itself
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja index
  deja index --rebuild")]
pub(super) struct Arguments {
    /// Read every store again and build a new search index. Deleted sessions are kept
    #[arg(long)]
    rebuild: bool,
    /// Print only warnings
    #[arg(long, short)]
    quiet: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    files_read: usize,
    messages_added: u64,
    sessions: usize,
    deleted: usize,
    problems: &'a [Problem],
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let refreshed = match arguments.rebuild {
        true => history.rebuild(&Bar::new())?,
        false => history.refresh(&Bar::new())?,
    };
    report::problems(&refreshed.problems);
    for rule in history.idle_exclusions()? {
        terminal::notice::warn(format_args!("the exclusion `{rule}` matches no session"));
    }
    let document = Document {
        files_read: refreshed.sources_read,
        messages_added: refreshed.messages_added,
        sessions: history.count(&Filter::default())?,
        deleted: history.count(&Filter { only_deleted: true, ..Filter::default() })?,
        problems: &refreshed.problems,
    };
    if arguments.json {
        json::print(&document)?;
    } else if !arguments.quiet {
        let deleted = match document.deleted {
            0 => String::new(),
            deleted => format!(", {deleted} of them deleted in their agent"),
        };
        writeln!(
            std::io::stdout(),
            "Read {} and took in {}. The archive holds {}{deleted}.",
            counted(document.files_read, "file"),
            counted(document.messages_added, "new message"),
            counted(document.sessions, "session"),
        )?;
    }
    Ok(())
}
