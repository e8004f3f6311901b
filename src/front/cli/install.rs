//! `deja install`.

use std::io::Write;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::common::wording::counted;
use crate::config::Config;
use crate::front::mcp;
use crate::launch::register::hooks::{HookPlan, Hooks};
use crate::launch::register::{Client, Direction, Plan, State};
use crate::render::terminal::notice;
use crate::render::text::clean;
use crate::render::{json, terminal};

/// Let an agent search the history over MCP; `--auto` adds hooks
///
/// deja runs the agent's own `mcp add` command, for all of your projects. Where there is none, it
/// prints what to add and where.
///
/// Hooks add to a session without being asked: the project's brief at the start, earlier sessions that are relevant to a prompt, and the session's own work after a compaction. That text goes to the agent's model
/// provider. deja shows what it changes, and `deja uninstall` undoes it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja install claude codex
  deja install claude --auto
  deja install --all --dry-run")]
pub(super) struct Arguments {
    #[command(flatten)]
    choice: Choice,
    /// Set up hooks as well, for the named agents or with --all
    #[arg(long)]
    auto: bool,
}

#[derive(clap::Args)]
pub(super) struct Choice {
    /// hermes, claude, codex, gemini, opencode or cursor
    #[arg(value_name = "AGENT", required_unless_present_any = ["all", "auto"])]
    agents: Vec<String>,
    /// Every one of them that is on this machine
    #[arg(long, conflicts_with = "agents")]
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

pub(super) fn run(config: &Config, Arguments { choice, auto }: Arguments) -> Result<()> {
    crate::launch::own_program::require_installed()?;
    // Scripts use `--auto` alone to mean `--all`, and hooks must be asked for by name.
    let is_alone = auto && !choice.all && choice.agents.is_empty();
    if is_alone {
        notice::hint(
            "`--auto` alone is the same as `--all`; for hooks, add `--all` or name agents",
        );
    }
    apply(config, &choice, Direction::Install, auto && !is_alone)
}

/// An agent that fails costs only itself.
pub(super) fn apply(
    config: &Config,
    choice: &Choice,
    direction: Direction,
    with_hooks: bool,
) -> Result<()> {
    let clients = match choice.agents.is_empty() {
        true => Client::present(config)?,
        false => choice.agents.iter().map(|name| Client::named(name)).collect::<Result<_, _>>()?,
    };
    let mut agents = Vec::new();
    for client in clients {
        let mut plan = client.plan(direction, config)?;
        if !choice.dry_run {
            plan.carry_out(config);
        }
        let hooks = Hooks::of(client, config).filter(|_| with_hooks);
        if let Some(hooks) =
            hooks.filter(|it| direction == Direction::Install || it.are_installed())
        {
            let hook_plan = plan.hooks.insert(hooks.plan(direction, config)?);
            if !choice.dry_run {
                hooks.carry_out(hook_plan, direction, config);
            }
        }
        if !choice.json {
            print(&plan, direction)?;
            match &plan.hooks {
                Some(hooks) => print_hooks(plan.name(), hooks, direction)?,
                None if with_hooks && direction == Direction::Install => {
                    notice::note(format_args!("{}: deja has no hooks for it", plan.name()))
                }
                None => {}
            }
        }
        agents.push(plan);
    }
    let failures = agents.iter().filter(|plan| plan.has_failed()).count();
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
            writeln!(out, "{name}: registered; its next session has deja's tools")?;
            if plan.harness == "claude" {
                out.flush()?;
                explain_permission();
            }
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

/// Claude Code asks before it uses a tool, and refuses it where it cannot ask.
fn explain_permission() {
    let tools = Vec::from_iter(mcp::read_only_tools().map(|name| format!("mcp__deja__{name}")));
    notice::hint(format_args!(
        "`claude -p` refuses them unless you allow them: add these, which only read, to \
         `permissions.allow` in its settings, or pass `--allowedTools {}`",
        tools.join(",")
    ));
}

fn print_hooks(name: &str, plan: &HookPlan, direction: Direction) -> Result<()> {
    let (mut out, path) = (terminal::stdout(), clean(&plan.path));
    if let Some(problem) = &plan.problem {
        notice::warn(format_args!("{name}: {problem}"));
    }
    let outcome = match (plan.state, direction) {
        (State::Planned, _) => "hooks would change",
        (State::Done, Direction::Install) => "hooks are on, in",
        (State::Done, Direction::Uninstall) => "hooks are off, in",
        (State::Manual | State::Failed, _) => "hooks need this change in",
    };
    writeln!(out, "{name}: {outcome} {path}")?;
    plan.changes.iter().try_for_each(|change| writeln!(out, "  {}", clean(change)))?;
    out.flush()?;
    if (plan.state, direction) == (State::Done, Direction::Install) {
        plan.next_step.into_iter().for_each(notice::hint);
        notice::note("what they add goes to the agent's model provider; `deja hook-log` shows it");
    }
    Ok(())
}
