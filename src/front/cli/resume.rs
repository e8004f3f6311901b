//! `deja resume`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::history::{History, Lookup, ResumeOptions, ResumePlan};
use crate::launch::Tmux;
use crate::model::Session;
use crate::render::json;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::{launch, search};

/// Reopen a session in its agent: print the command, or run it
///
/// If deja or hcom started the session before, the agent gets the same flags again, but not the same
/// prompt. Arguments after `--` are added, and override those.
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
    /// Continue in a copy of the session, if the agent can fork
    #[arg(long)]
    fork: bool,
    /// Do not reuse the flags from last time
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
    let options = ResumeOptions {
        arguments: arguments.arguments,
        fresh,
        fork,
        force,
        cwd,
        is_preview: false,
    };
    if arguments.tmux {
        return in_tmux(&history, session, &options);
    }
    let plan = history.plan_resume(session, &options)?;
    if arguments.exec {
        return exec(history, plan);
    } else if arguments.terminal {
        announce(&plan);
        return launch::in_terminal(&history, &plan);
    }
    let plan = plan.with_obstacles_as_warnings(history.config());
    announce(&plan);
    if arguments.json {
        return json::print(&plan);
    }
    history.remember_launch(&plan, None)?;
    Ok(writeln!(std::io::stdout(), "{}", plan.command)?)
}

pub(super) fn exec(history: History, plan: ResumePlan) -> Result<()> {
    announce(&plan);
    launch::exec(history, plan)
}

pub(super) fn in_tmux(history: &History, session: Session, options: &ResumeOptions) -> Result<()> {
    let mut tmux =
        Tmux::new(history.config(), &history.resumable(session.clone(), &mut Vec::new())?)?;
    if options.fork {
        tmux.name += &format!("-fork-{}", std::process::id());
    }
    if tmux.exists()? {
        notice::note(format_args!("it already runs in the tmux session {}", tmux.name));
    } else {
        let plan = history.plan_resume(session, options)?;
        announce(&plan);
        tmux.start(history, &plan)?;
        notice::note(format_args!("started it in the tmux session {}", tmux.name));
    }
    tmux.attach()
}

fn announce(plan: &ResumePlan) {
    plan.warnings.iter().for_each(notice::warn);
    plan.notes.iter().for_each(notice::note);
}
