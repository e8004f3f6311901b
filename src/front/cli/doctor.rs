//! `deja doctor`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use deja_adapters::Structure;
use serde::Serialize;

use super::sources::print_stores;
use crate::common::wording::counted;
use crate::config::Config;
use crate::front::watch;
use crate::history::{Checkup, Health, MeaningStatus, Rescue};
use crate::launch::register::hooks::{Hooks, InstalledHooks};
use crate::render::terminal::progress::Bar;
use crate::render::terminal::style::{BAD, GOOD, STRONG, WARNING, paint};
use crate::render::text::clean;
use crate::render::{json, terminal};

/// Check for problems, and say how to fix them
///
/// It fails only if the archive is damaged.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja doctor
  deja doctor --json
  deja doctor --rescue
  deja doctor --structure session.jsonl")]
pub(super) struct Arguments {
    /// Rebuild a damaged archive from what can be read and from the backup. The damaged file is kept
    #[arg(long)]
    rescue: bool,
    /// Print the record types, keys and counts of an agent's file, and none of its text, for a report
    #[arg(long, value_name = "FILE", conflicts_with = "rescue")]
    structure: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// For deja-vu's scripts: every check is always made, and none goes online
    #[arg(long, aliases = ["offline", "all"], hide = true, action = clap::ArgAction::Count)]
    deep: u8,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    checkup: &'a Checkup,
    hooks: Vec<InstalledHooks>,
}

pub(super) fn run(config: Config, arguments: Arguments) -> Result<()> {
    if let Some(file) = &arguments.structure {
        let structure = Structure::of(file, &config.environment)
            .with_context(|| format!("cannot read {}", file.display()))?;
        return if arguments.json {
            json::print(&serde_json::json!({"structure": structure}))
        } else {
            print_structure(&structure)
        };
    } else if arguments.rescue {
        let rescue = Rescue::run(config, &Bar::new())?;
        return if arguments.json { json::print(&rescue) } else { print_rescue(&rescue) };
    }
    let watching = watch::is_running(&config);
    let hooks = Hooks::installed(&config);
    let mut checkup = Checkup::run(config, watching, &Bar::new())?;
    for InstalledHooks { harness, path, .. } in hooks.iter().filter(|it| !it.runs_this_deja) {
        checkup.find(
            format!("the hooks in {path} run another deja, or one that has moved"),
            format!("run `deja install {harness} --auto`"),
        );
    }
    let report = Report { checkup: &checkup, hooks };
    if arguments.json { json::print(&report) } else { print(&report) }?;
    if checkup.archive.state == Health::Damaged {
        bail!("the archive is damaged; deja has left it as it is");
    }
    Ok(())
}

fn print(Report { checkup, hooks }: &Report) -> Result<()> {
    let mut out = terminal::stdout();
    for (name, component) in [("archive", &checkup.archive), ("index  ", &checkup.index)] {
        let style = if component.state == Health::Ok { GOOD } else { BAD };
        writeln!(
            out,
            "{}  {}  {}",
            paint(STRONG, name),
            paint(style, component.state),
            clean(&component.path)
        )?;
    }
    if let Some(meaning) = &checkup.meaning {
        writeln!(out, "{}  {}", paint(STRONG, "meaning"), describe(meaning))?;
    }
    writeln!(out, "{}  {}", paint(STRONG, "hooks  "), describe_hooks(hooks))?;
    writeln!(
        out,
        "{}  {}\n",
        paint(STRONG, "watch  "),
        if checkup.watching { "running" } else { "not running" }
    )?;
    print_stores(&mut out, &checkup.stores, false)?;
    for finding in &checkup.findings {
        writeln!(out, "\n{} {}", paint(WARNING.bold(), "problem:"), clean(&finding.problem))?;
        writeln!(out, "{}  {}", paint(STRONG, "remedy:"), clean(&finding.remedy))?;
    }
    if checkup.findings.is_empty() {
        writeln!(out, "\nNothing is wrong.")?;
    }
    Ok(out.flush()?)
}

fn describe(meaning: &MeaningStatus) -> String {
    let Some(coverage) = meaning.coverage else {
        return "off; `deja embed` turns it on".to_owned();
    };
    let current = coverage.sessions - coverage.waiting();
    format!("on, with current vectors for {current} of {}", counted(coverage.sessions, "session"))
}

fn describe_hooks(hooks: &[InstalledHooks]) -> String {
    if hooks.is_empty() {
        return "off; `deja install AGENT --auto` turns them on".to_owned();
    }
    let agents = Vec::from_iter(hooks.iter().map(|it| it.harness)).join(", ");
    format!("on in {agents}; `deja hook-log` shows what they last added")
}

fn print_rescue(Rescue { kept, sessions, incomplete, unreadable }: &Rescue) -> Result<()> {
    let mut out = terminal::stdout();
    writeln!(out, "The new archive holds {}.", counted(*sessions, "session"))?;
    if let Some(cause) = unreadable {
        writeln!(
            out,
            "They are from the stores and the backup, since nothing could be read of the old one: {cause}."
        )?;
    }
    for session in incomplete {
        writeln!(out, "{} has lost some messages.", clean(session))?;
    }
    writeln!(
        out,
        "The damaged file is now {}. `deja forget` does not erase from it, so delete it once you are sure that nothing is missing.",
        clean(kept)
    )?;
    Ok(out.flush()?)
}

fn print_structure(Structure(shapes): &Structure) -> Result<()> {
    let mut out = terminal::stdout();
    for (name, shape) in shapes {
        writeln!(out, "{} ({})", paint(STRONG, name), shape.count)?;
        for (field, count) in &shape.fields {
            writeln!(out, "{count:>8}  {field}")?;
        }
    }
    Ok(out.flush()?)
}
