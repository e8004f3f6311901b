//! `deja install`.

use std::io::Write;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::common::wording::counted;
use crate::config::Config;
use crate::launch::register::{Client, Direction, Plan, State};
use crate::render::terminal::notice;
use crate::render::text::clean;
use crate::render::{json, terminal};

/// Register deja's MCP server with an agent
///
/// deja runs the agent's own `mcp add` command, for all of your projects. Where there is none, it
/// prints what to add and where. It edits no agent's file itself.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja install claude codex
  deja install --all --dry-run")]
pub(super) struct Arguments {
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
pub(super) struct Choice {
    /// hermes, claude, codex, gemini, opencode or cursor
    #[arg(value_name = "AGENT", required_unless_present = "all")]
    agents: Vec<String>,
    /// Every one of them that is on this machine
    #[arg(long, alias = "auto", conflicts_with = "agents")]
    all: bool,
    /// Show what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// For deja-vu's scripts: deja writes no guidance
    #[arg(long, hide = true)]
    no_guidance: bool,
    /// For deja-vu's scripts: deja builds no index here
    #[arg(long, hide = true)]
    no_index: bool,
}

#[derive(Serialize)]
struct Document {
    agents: Vec<Plan>,
}

pub(super) fn run(config: &Config, Arguments { choice }: Arguments) -> Result<()> {
    apply(config, &choice, Direction::Install)
}

/// An agent that fails costs only itself.
pub(super) fn apply(config: &Config, choice: &Choice, direction: Direction) -> Result<()> {
    let clients = match choice.all {
        true => Client::present(config)?,
        false => choice.agents.iter().map(|name| Client::named(name)).collect::<Result<_, _>>()?,
    };
    let mut agents = Vec::new();
    for client in clients {
        let mut plan = client.plan(direction, config)?;
        if !choice.dry_run {
            plan.carry_out(config);
        }
        if !choice.json {
            print(&plan, direction)?;
        }
        agents.push(plan);
    }
    let failures = agents.iter().filter(|plan| plan.state == State::Failed).count();
    if choice.json {
        json::print(&Document { agents })?;
    }
    if failures > 0 {
        bail!("it did not work for {}", counted(failures, "agent"));
    }
    Ok(())
}

fn print(plan: &Plan, direction: Direction) -> Result<()> {
    let (mut out, name) = (terminal::stdout(), plan.name());
    match (plan.state, direction) {
        (State::Planned, _) => plan.command_lines().try_for_each(|line| writeln!(out, "{line}"))?,
        (State::Done, Direction::Install) => {
            writeln!(out, "{name}: registered; its next session has deja's tools")?
        }
        (State::Done, Direction::Uninstall) => writeln!(out, "{name}: not registered any more")?,
        (State::Manual | State::Failed, _) => {}
    }
    if let Some(problem) = &plan.problem {
        notice::warn(format_args!("{name}: {problem}"));
    }
    if let (State::Manual | State::Failed, file) = (plan.state, clean(&plan.file)) {
        match &plan.snippet {
            Some(snippet) => writeln!(out, "{name}: merge this into {file}\n\n{snippet}\n")?,
            None => writeln!(out, "{name}: remove the MCP server `deja` from {file}")?,
        }
    }
    Ok(out.flush()?)
}
