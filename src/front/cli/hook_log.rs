//! `deja hook-log`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use crate::history::History;
use crate::render::terminal::notice;
use crate::render::terminal::style::{STRONG, paint};
use crate::render::text::{clean, clean_lines};
use crate::render::{json, terminal};

/// Show what deja's hooks last added to an agent's session
///
/// The text is exactly what the agent was given. A forget, or a change of the privacy settings,
/// empties this log.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja hook-log
  deja hook-log -n 10")]
pub(super) struct Arguments {
    /// How many additions to show, the latest first
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1)]
    limit: usize,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    super::catch_up(history)?;
    let mut entries = history.hook_log()?;
    if entries.is_empty() && !arguments.json {
        notice::note("the log is empty; `deja doctor` shows which agents have deja's hooks");
    }
    entries.truncate(arguments.limit);
    if arguments.json {
        return json::print(&json!({"additions": entries}));
    }
    let (mut out, zone) = (terminal::stdout(), history.time_zone());
    for (index, entry) in entries.iter().enumerate() {
        let time = zone.to_datetime(entry.time).strftime("%Y-%m-%d %H:%M:%S");
        let heading = format!("{time}  {}:{}", entry.harness, entry.session);
        let gap = if index > 0 { "\n" } else { "" };
        writeln!(out, "{gap}{}", paint(STRONG, clean(&heading)))?;
        clean_lines(&entry.text).try_for_each(|line| writeln!(out, "{line}"))?;
    }
    Ok(out.flush()?)
}
