//! `deja handoff`.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::ctx::Size;
use crate::common::files;
use crate::history::answers::HandoffOptions;
use crate::history::{History, Lookup};
use crate::model::Session;
use crate::render::export::{self, Format};
use crate::render::json;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::{launch, search};

/// Continue a session in another agent
///
/// The new agent starts from a digest of the session. Use it when you reach a usage limit, or when the
/// agent has deleted the session. Without --exec,
/// deja prints the prompt and starts nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja handoff --to codex --exec
  deja handoff 3f2a9c1e --to claude --exec
  deja handoff 3f2a9c1e > prompt.md")]
pub(super) struct Arguments {
    /// An id, its start, a title or an hcom name [default: this folder's latest session]
    id: Option<String>,
    /// The agent to start: claude, codex, gemini, hermes, opencode, cursor...
    #[arg(long, value_name = "AGENT")]
    to: Option<String>,
    /// Start it in the session's folder, in place of deja
    #[arg(long, requires = "to", conflicts_with = "json")]
    exec: bool,
    /// Start it in this folder
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// The agent that the session is from
    #[arg(long, visible_alias = "harness")]
    agent: Option<String>,
    #[command(flatten)]
    size: Size,
    /// Also write the whole conversation to a private file, which the prompt names
    #[arg(long)]
    full: bool,
    /// Print one JSON document, and start nothing
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: History, arguments: Arguments) -> Result<()> {
    let known = |name: &Option<String>| name.as_deref().map(search::known_agent).transpose();
    let (from, to) = (known(&arguments.agent)?, known(&arguments.to)?);
    super::catch_up(&history)?;
    let session = match &arguments.id {
        Some(id) => history.find(id, from, Lookup::PrefixOrTitle)?,
        None => history.latest(from, None)?,
    };
    let options = HandoffOptions {
        agent: to,
        cwd: arguments.cwd,
        budget: arguments.size.budget,
        conversation: arguments.full.then(|| write_conversation(&history, &session)).transpose()?,
    };
    let handoff = history.plan_handoff(session, options, &Bar::new())?;
    if arguments.exec {
        return launch::hand_off(history, &handoff);
    } else if arguments.json {
        json::print(&handoff)?;
    } else {
        writeln!(std::io::stdout(), "{}", handoff.prompt)?;
    }
    match to.map(|agent| (agent, handoff.runnable(history.config()))) {
        Some((agent, Ok((_, folder)))) if !arguments.json => {
            notice::note(format_args!("add --exec to start {agent} on this prompt in {folder}"));
        }
        Some((_, Err(obstacle))) => {
            notice::warn(&obstacle);
            obstacle.hints.iter().for_each(notice::hint);
        }
        _ => {}
    }
    Ok(())
}

fn write_conversation(history: &History, session: &Session) -> Result<PathBuf> {
    let (file, sessions) = (history.conversation_file(session)?, std::slice::from_ref(session));
    files::replace(&file, |out| {
        export::write(history, sessions, &[], Format::Markdown, &mut BufWriter::new(out))
    })?;
    Ok(file)
}
