//! `deja resume`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::archive::Session;
use crate::history::{History, Lookup, Resumption, Wishes};
use crate::launch::{self, Tmux};
use crate::search;
use crate::terminal::progress::Bar;
use crate::terminal::{self, notice};

/// Reopen a session in its agent: print the command, or run it
///
/// The agent gets the arguments that hcom or deja last launched the session with, except prompts and
/// the like. Those after `--` are added, and win.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja resume --exec
  deja resume 3f2a9c1e
  deja resume \"connection pool exhaustion\" --tmux
  deja resume luna --exec -- --model opus")]
pub(super) struct Arguments {
    /// An id, its start, a title or an hcom name [default: this folder's latest session]
    id: Option<String>,
    /// Only this agent's sessions
    #[arg(long, visible_alias = "harness")]
    agent: Option<String>,
    /// Run the agent here, in place of deja
    #[arg(long, group = "way")]
    exec: bool,
    /// Run it in a tmux session named after it, or attach to that session
    #[arg(long, group = "way")]
    tmux: bool,
    /// Run it as the `terminal` setting says
    #[arg(long, group = "way")]
    terminal: bool,
    /// Print one JSON document, and run nothing
    #[arg(long, group = "way")]
    json: bool,
    /// Carry on in a copy, with the agent's own fork
    #[arg(long)]
    fork: bool,
    /// Inherit no arguments
    #[arg(long)]
    fresh: bool,
    /// Resume it even though a running program has it open
    #[arg(long)]
    force: bool,
    /// Resume it in this folder
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// Tag the session; without an ID, choose the latest that has this tag
    #[arg(long)]
    tag: Option<String>,
    /// Arguments for the agent
    #[arg(last = true, value_name = "AGENT ARGS")]
    arguments: Vec<String>,
}

pub(super) fn run(history: History, arguments: Arguments) -> Result<()> {
    let agent = arguments.agent.as_deref().map(search::known_agent).transpose()?;
    super::catch_up(&history)?;
    let session = match (&arguments.id, arguments.tag) {
        (None, tag) => history.latest(agent, tag)?,
        (Some(id), None) => history.find(id, agent, Lookup::PrefixOrTitle)?,
        (Some(id), Some(tag)) => history.retag(
            &history.find(id, agent, Lookup::PrefixOrTitle)?,
            &[tag],
            &[],
            &Bar::new(),
        )?,
    };
    let Arguments { fork, fresh, force, cwd, .. } = arguments;
    let wishes = Wishes { arguments: arguments.arguments, fresh, fork, force, cwd };
    if arguments.tmux {
        return in_tmux(&history, session, &wishes);
    }
    let resumption = history.plan_resume(session, &wishes)?;
    if arguments.exec {
        return exec(history, resumption);
    } else if arguments.terminal {
        announce(&resumption);
        return launch::in_terminal(&history, &resumption);
    }
    let resumption = resumption.with_obstacles_as_warnings(&history.config);
    announce(&resumption);
    if arguments.json {
        return terminal::print_json(&resumption);
    }
    history.remember_launch(&resumption, None)?;
    Ok(writeln!(std::io::stdout(), "{}", resumption.command)?)
}

pub(super) fn exec(history: History, resumption: Resumption) -> Result<()> {
    announce(&resumption);
    launch::exec(history, resumption)
}

pub(super) fn in_tmux(history: &History, session: Session, wishes: &Wishes) -> Result<()> {
    let mut tmux =
        Tmux::new(&history.config, &history.resumable(session.clone(), &mut Vec::new())?)?;
    if wishes.fork {
        tmux.name += &format!("-fork-{}", std::process::id());
    }
    if tmux.exists()? {
        notice::note(format_args!("it already runs in the tmux session {}", tmux.name));
    } else {
        let resumption = history.plan_resume(session, wishes)?;
        announce(&resumption);
        tmux.start(history, &resumption)?;
        notice::note(format_args!("started it in the tmux session {}", tmux.name));
    }
    tmux.attach()
}

fn announce(resumption: &Resumption) {
    resumption.warnings.iter().for_each(notice::warn);
    resumption.notes.iter().for_each(notice::note);
}
