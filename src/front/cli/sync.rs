//! `deja sync`.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::json;

use super::report;
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::history::{Destination, History};
use crate::model::Session;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::terminal::sessions::Printer;
use crate::render::text::clean;
use crate::render::{json, terminal};
use crate::sync::{Host, Synced, Traffic};

/// Share sessions between your machines, over SSH or PostgreSQL
///
/// On its own, it syncs both ways with the settings' `hub` (or DEJA_HUB) and `hosts`. Only redacted
/// text leaves, and none of the projects in the setting `private_projects`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja sync ssh server
  deja sync ssh server --both
  deja sync --dry-run
  DEJA_HUB=postgresql://me@db.example.com/history deja sync")]
pub(super) struct Arguments {
    #[command(subcommand)]
    way: Option<Way>,
    /// List what would leave this machine, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Way {
    /// Pull what is new from the deja on another machine
    Ssh {
        /// As you would give it to ssh
        host: String,
        /// Also send what is new here
        #[arg(long)]
        both: bool,
    },
    /// What `deja sync ssh` runs at the other end
    #[command(hide = true)]
    Answer,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
struct Report {
    peer: String,
    #[serde(flatten)]
    synced: Synced,
    /// In a dry run, those that would leave.
    sessions: Option<Vec<Session>>,
    /// And those that would be erased there.
    forgotten: Option<Vec<String>>,
    error: Option<String>,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let destinations = match &arguments.way {
        Some(Way::Answer) => {
            return history.answer_sync(
                &mut io::stdin().lock(),
                &mut io::stdout().lock(),
                &Bar::new(),
            );
        }
        Some(Way::Ssh { host, both }) => {
            vec![Destination::Host { host: Host::new(host)?, pushes: *both }]
        }
        None => history.destinations()?,
    };
    if destinations.is_empty() {
        bail!(Advice::new("there is nothing to sync with").hint(format!(
            "run `deja sync ssh HOST`, set DEJA_HUB, or set `hub` or `hosts` in {}",
            history.config().settings_file.display()
        )));
    }
    report::freshness(&history.catch_up_fully(&Bar::new())?);

    history.idle_rules()?.iter().for_each(notice::warn);

    let (mut reports, mut failures) = (Vec::new(), Vec::new());
    for destination in &destinations {
        let peer = destination.to_string();
        match sync(history, destination, arguments.dry_run)
            .with_context(|| format!("cannot sync with {peer}"))
        {
            Ok(report) => {
                report.synced.problems.iter().for_each(notice::warn);
                if !arguments.json {
                    print(history, &report)?;
                }
                reports.push(report);
            }
            Err(error) => {
                reports.push(Report {
                    peer,
                    error: Some(format!("{error:#}")),
                    ..Report::default()
                });
                failures.push(error);
            }
        }
    }
    if arguments.json {
        json::print(&json!({"dry_run": arguments.dry_run, "peers": reports}))?;
    }
    report::last_of(failures)
}

fn sync(history: &History, destination: &Destination, dry_run: bool) -> Result<Report> {
    let mut report = Report { peer: destination.to_string(), ..Report::default() };
    if dry_run {
        let outgoing = history.outgoing(destination, &Bar::new())?;
        (report.synced.sent, report.sessions) = (outgoing.traffic, Some(outgoing.sessions));
        report.forgotten = Some(outgoing.forgotten);
    } else {
        report.synced = history.sync(destination, &Bar::new())?;
    }
    Ok(report)
}

fn print(
    history: &History,
    Report { peer, synced, sessions, forgotten, .. }: &Report,
) -> Result<()> {
    let (mut out, peer, sent) = (terminal::stdout(), clean(peer), amount(synced.sent));
    match sessions {
        Some(sessions) => {
            Printer::new(history).rows(&mut out, sessions)?;
            forgotten
                .iter()
                .flatten()
                .try_for_each(|name| writeln!(out, "{}  to be erased", clean(name)))?;
            writeln!(out, "{peer}: would send {sent}.")?;
        }
        None => writeln!(out, "{peer}: received {}; sent {sent}.", amount(synced.received))?,
    }
    Ok(out.flush()?)
}

fn amount(Traffic { sessions, messages, forgets, unforgets }: Traffic) -> String {
    let parts = [
        (sessions, format!("{} ({})", counted(sessions, "session"), counted(messages, "message"))),
        (forgets, counted(forgets, "forget")),
        (unforgets, counted(unforgets, "unforget")),
    ];
    let parts: Vec<_> =
        parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text).collect();
    if parts.is_empty() { "nothing".to_owned() } else { parts.join(", ") }
}
