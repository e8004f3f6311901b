//! `deja index`.

use std::io::Write;

use anyhow::{Result, bail};
use serde::Serialize;

use super::report;
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::common::wording::{counted, grouped};
use crate::history::{History, PendingSettings};
use crate::meaning::Effort;
use crate::refresh::Problem;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::text::cut;
use crate::render::{json, terminal};

/// Index new messages now; other commands do this by themselves
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja index
  deja index --rebuild
  deja index --apply-settings")]
pub(super) struct Arguments {
    /// Read every store again and build a new search index. Deleted sessions are kept
    #[arg(long)]
    rebuild: bool,
    /// Review and apply a change of the privacy settings that is waiting for your approval
    #[arg(long)]
    apply_settings: bool,
    /// Do not ask
    #[arg(long, short, requires = "apply_settings")]
    yes: bool,
    /// Print only warnings
    #[arg(long, short)]
    quiet: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    files_read: usize,
    messages_added: u64,
    sessions: usize,
    deleted: usize,
    problems: &'a [Problem],
}

pub(super) fn run(mut history: History, arguments: Arguments) -> Result<()> {
    if arguments.apply_settings {
        confirm(&history.pending_settings(&Bar::new())?, arguments.yes)?;
        history = history.approve_settings(&Bar::new())?;
    }
    let refreshed = match arguments.rebuild {
        true => history.rebuild(&Bar::new())?,
        false => history.refresh(&Bar::new())?,
    };
    report::problems(&refreshed.problems);
    history.idle_rules()?.iter().for_each(notice::warn);
    // The archive is current even if the model is not usable.
    if let Err(error) = history.embed(Effort::UnlessBusy, &Bar::new()) {
        notice::warn(format_args!("cannot embed: {error:#}; `deja doctor` says what to do"));
    }
    let document = Document {
        files_read: refreshed.sources_read,
        messages_added: refreshed.messages_added,
        sessions: history.count(&Filter::default())?,
        deleted: history.count(&Filter { only_deleted: true, ..Filter::default() })?,
        problems: &refreshed.problems,
    };
    if arguments.json {
        json::print(&document)?;
    } else if !arguments.quiet {
        let deleted = match document.deleted {
            0 => String::new(),
            deleted => format!(", {deleted} of them deleted in their agent"),
        };
        writeln!(
            std::io::stdout(),
            "Read {} and indexed {}. The archive holds {}{deleted}.",
            counted(document.files_read, "file"),
            counted(document.messages_added, "new message"),
            counted(document.sessions, "session"),
        )?;
    }
    Ok(())
}

fn confirm(PendingSettings { patterns, ending }: &PendingSettings, yes: bool) -> Result<()> {
    for (pattern, toll) in patterns {
        let examples = toll.examples.iter().map(|word| cut(word, 20));
        notice::note(format_args!(
            "`{pattern}` will mask {} of {} words ({:.0}%) for good, such as: {}",
            grouped(toll.masked),
            grouped(toll.words),
            toll.percent(),
            Vec::from_iter(examples).join(" ")
        ));
    }
    for rule in ending {
        notice::note(format_args!("`{}` in `{}` will no longer apply", rule.text, rule.kind));
    }
    if patterns.is_empty() && ending.is_empty() {
        notice::note("no change of the settings is waiting for approval");
    } else if !yes && !terminal::is_interactive() {
        bail!(Advice::new("this needs confirmation").hint("add --yes to go ahead"));
    } else if !yes && !terminal::confirm("Apply this?")? {
        bail!("nothing was changed");
    }
    Ok(())
}
