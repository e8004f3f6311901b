//! `deja statusline`.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use anyhow::Result;
use deja_platform::process::spawn_detached;
use serde_json::json;

use super::filters::Filters;
use crate::archive;
use crate::common::wording::rounded;
use crate::config::Config;
use crate::history::cost::CostReport;
use crate::history::{BackgroundRefresh, History};
use crate::render::{cost, json};
use crate::search::when;

/// Print today's cost in one line, for a prompt or a status bar
///
/// It answers at once from deja's archive, and reads no input. To keep the next answer current, it
/// starts a refresh in the background, at most every ten seconds. The cost is at API list prices.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja statusline
  deja statusline --here --agent claude
  deja statusline --since monday")]
pub(super) struct Arguments {
    /// Start no refresh, as when `deja watch` keeps the archive current
    #[arg(long)]
    no_refresh: bool,
    /// Be that refresh, and print nothing
    #[arg(long, hide = true)]
    refresh: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(super) fn run(config: Config, arguments: Arguments) -> Result<()> {
    let refresh = BackgroundRefresh::new(&config);
    if arguments.refresh {
        return refresh.run(config);
    }
    let counted = match count(config, &arguments.filters) {
        Err(error) if archive::is_busy(&error) => Ok(None),
        counted => counted,
    };
    // The line is of use without a refresh, as on a read-only disk.
    if !arguments.no_refresh
        && let Err(error) = start(&refresh)
    {
        log::debug!("cannot start a refresh: {error:#}");
    }
    match (counted?, arguments.json) {
        (Some((report, _)), true) => json::print(&cost::json::document(&report)),
        (None, true) => json::print(&json!({"currency": "USD"})),
        (Some((report, is_today)), false) => {
            let (money, tokens) = (cost::money(&report.total), rounded(report.total.tokens()));
            let today = if is_today { " today" } else { "" };
            Ok(writeln!(io::stdout(), "{money}{today} · {tokens} tokens")?)
        }
        (None, false) => Ok(writeln!(io::stdout(), "cost not counted yet")?),
    }
}

/// The report, and whether it is today's. `None` if the archive cannot be read without a wait.
fn count(config: Config, filters: &Filters) -> Result<Option<(CostReport, bool)>> {
    let Some(history) = History::peek(config)? else { return Ok(None) };
    let mut filter = filters.parse(&history)?;
    filters.find_session(&history, &mut filter)?;
    let is_today = filter.since.is_none() && filter.until.is_none();
    if is_today {
        let today = when::period("today", history.environment())?;
        (filter.since, filter.until) = (Some(today.start), Some(today.end));
    }
    Ok(Some((history.cost(&filter, &[], 0..0)?, is_today)))
}

fn start(refresh: &BackgroundRefresh) -> Result<()> {
    if refresh.claim()? { start_refresh() } else { Ok(()) }
}

/// In a process of its own, which outlives this one.
pub(super) fn start_refresh() -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    // The caller waits until every process has closed the pipe that it reads the answer from.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    spawn_detached(command.args(["statusline", "--refresh"]))?;
    Ok(())
}
