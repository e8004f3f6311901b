//! `deja sources`.

use std::io::Write;

use anyhow::Result;
use deja_adapters::AGENTS;
use indicatif::HumanBytes;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::archive::{Filter, Patience};
use crate::history::{History, StoreReport};
use crate::terminal;
use crate::terminal::progress::Bar;
use crate::terminal::style::{AGENT, FAINT, WARNING, paint};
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
    history.refresh(Patience::Unlimited, &Bar::new())?;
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
            for store in agent.adapter.stores(&history.config.environment) {
                writeln!(out, "  {}", clean(&store.root.to_string_lossy()))?;
            }
        }
    }
    let path = |store: &StoreReport| clean(&store.path.to_string_lossy()).into_owned();
    let agent_width = document.sources.iter().map(|store| store.harness.len()).max().unwrap_or(0);
    let path_width = document.sources.iter().map(|store| path(store).width()).max().unwrap_or(0);
    for store in &document.sources {
        writeln!(
            out,
            "{}  {}  {}, {} {}",
            paint(AGENT, fit(store.harness, agent_width)),
            fit(&path(store), path_width),
            counted(store.sessions, "session"),
            counted(store.messages, "message"),
            paint(
                FAINT,
                format!(
                    "({}{})",
                    HumanBytes(store.bytes),
                    if store.backup { ", a backup" } else { "" }
                )
            ),
        )?;
        for problem in &store.problems {
            writeln!(out, "  {}", paint(WARNING, clean(&problem.to_string())))?;
        }
    }
    if document.deleted > 0 {
        writeln!(
            out,
            "deja also keeps {} that their agents have deleted.",
            counted(document.deleted, "session")
        )?;
    }
    Ok(out.flush()?)
}
