//! `deja sources`.

use std::io::Write;

use anyhow::Result;
use deja_adapters::{AGENTS, Agent, Evidence};
use indicatif::HumanBytes;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::archive::Filter;
use crate::common::wording::counted;
use crate::history::{History, StoreReport, StoreState};
use crate::render::terminal::progress::Bar;
use crate::render::terminal::style::{AGENT, FAINT, GOOD, WARNING, paint};
use crate::render::text::{clean, fit};
use crate::render::{json, terminal};

/// Show which agents' history deja found, and where
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja sources
  deja sources --all
  HERMES_HOME=/srv/hermes deja sources --json")]
pub(super) struct Arguments {
    /// Also list the agents that were not found, with where deja looks for them
    #[arg(long)]
    all: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct AgentReport<'a> {
    harness: &'static str,
    name: &'static str,
    evidence: Evidence,
    stores: Vec<&'a StoreReport>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct Document<'a> {
    sources: &'a [StoreReport],
    agents: Option<Vec<AgentReport<'a>>>,
    sessions: usize,
    deleted: usize,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    // The problems are shown beside their stores.
    history.catch_up(&Bar::new())?.staleness.iter().for_each(terminal::notice::warn);
    let sources = history.stores()?;
    let report = |agent: &Agent| {
        let stores = sources.iter().filter(|store| store.harness == agent.id).collect();
        AgentReport { harness: agent.id, name: agent.name, evidence: agent.evidence, stores }
    };
    let document = Document {
        sources: &sources,
        agents: arguments.all.then(|| AGENTS.iter().map(report).collect()),
        sessions: history.count(&Filter::default())?,
        deleted: history.count(&Filter { only_deleted: true, ..Filter::default() })?,
    };
    if arguments.json {
        return json::print(&document);
    }

    let mut out = terminal::stdout();
    if document.sources.is_empty() && !arguments.all {
        writeln!(out, "Found no agent's history. `deja sources --all` shows where deja looks.")?;
    }
    print_stores(&mut out, document.sources, true)?;
    for (agent, _) in
        AGENTS.iter().zip(document.agents.iter().flatten()).filter(|(_, it)| it.stores.is_empty())
    {
        let place = history
            .config()
            .stores(agent)
            .first()
            .map(|store| format!("; not at {}", store.root.display()));
        let about =
            format!("{} (evidence: {}){}", agent.name, agent.evidence, place.unwrap_or_default());
        writeln!(out, "{}  {}", paint(AGENT, fit(agent.id, 15)), paint(FAINT, clean(&about)))?;
    }
    for unread in history.unread_stores() {
        terminal::notice::note(unread.problem);
        terminal::notice::hint(unread.remedy);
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
