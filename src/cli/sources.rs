//! `deja sources`.

use std::io::Write;

use anyhow::Result;
use deja_adapters::AGENTS;
use indicatif::HumanBytes;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::archive::Filter;
use crate::history::{History, StoreReport, StoreState};
use crate::terminal;
use crate::terminal::progress::Bar;
use crate::terminal::style::{AGENT, FAINT, GOOD, WARNING, paint};
use crate::terminal::text::{clean, counted, fit};

/// Show which stores were found, and what was read from each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja sources
  HERMES_HOME=/srv/hermes deja sources --json")]
pub(super) struct Arguments {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document {
    sources: Vec<StoreReport>,
    sessions: usize,
    deleted: usize,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let outcome = history.refresh(super::PATIENCE, &Bar::new())?;
    super::report::staleness(&outcome);
    let document = Document {
        sources: history.stores()?,
        sessions: history.count(&Filter::default())?,
        deleted: history.count(&Filter { only_deleted: true, ..Filter::default() })?,
    };
    if arguments.json {
        return terminal::print_json(&document);
    }

    let mut out = terminal::stdout();
    if document.sources.is_empty() {
        writeln!(out, "Found no agent's history. deja looked in:")?;
        for agent in AGENTS {
            for store in history.config.stores(agent) {
                writeln!(out, "  {}", clean(&store.root.to_string_lossy()))?;
            }
        }
    }
    print_stores(&mut out, &document.sources, true)?;
    if document.deleted > 0 {
        writeln!(
            out,
            "deja also keeps {} that their agents have deleted.",
            counted(document.deleted, "session")
        )?;
    }
    Ok(out.flush()?)
}

pub(super) fn print_stores(
    out: &mut impl Write,
    stores: &[StoreReport],
    with_problems: bool,
) -> Result<()> {
    let path = |store: &StoreReport| clean(&store.path.to_string_lossy()).into_owned();
    let agent_width = stores.iter().map(|store| store.harness.len()).max().unwrap_or(0);
    let path_width = stores.iter().map(|store| path(store).width()).max().unwrap_or(0);
    for store in stores {
        let backup = if store.backup { ", a backup" } else { "" };
        writeln!(
            out,
            "{}  {}  {}  {}, {} {}",
            paint(AGENT, fit(store.harness, agent_width)),
            fit(&path(store), path_width),
            paint(if store.state == StoreState::Ok { GOOD } else { WARNING }, store.state),
            counted(store.sessions, "session"),
            counted(store.messages, "message"),
            paint(FAINT, format!("({}{backup})", HumanBytes(store.bytes))),
        )?;
        for problem in store.problems.iter().filter(|_| with_problems) {
            writeln!(out, "  {}", paint(WARNING, clean(&problem.to_string())))?;
        }
    }
    Ok(())
}
