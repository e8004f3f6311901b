//! `deja log`.

use std::io::Write;

use anyhow::Result;

use super::answer;
use super::filters::Filters;
use crate::archive::Filter;
use crate::history::History;
use crate::history::answers::JournalQuery;
use crate::render::journal::JournalWriter;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::{json, terminal};

/// Show what you did on a day: projects, time, files and commits
///
/// Active time leaves out pauses of more than 15 minutes, and sessions that ran side by side count
/// once. Here --all adds scheduled jobs, lists subagents apart, and names every file.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja log
  deja log yesterday --here
  deja log last week --format md
  deja log --since monday --until wednesday")]
pub(super) struct Arguments {
    /// yesterday, monday, last week, 2026-03-02, or an age such as 3d [default: today]
    when: Vec<String>,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Print one JSON document
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// Markdown
    #[value(alias = "markdown")]
    Md,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let Arguments { when, format, json, filters } = arguments;
    let when = (!when.is_empty()).then(|| when.join(" "));
    let query = JournalQuery {
        when: when.as_deref(),
        filter: filters.after_refresh(history)?,
        everything: filters.all,
        page: filters.page(usize::MAX),
    };
    let journal = history.journal(&query, &Bar::new())?;
    if journal.total == 0 {
        note_emptiness(history, &query.filter)?;
    }
    if json {
        return json::print(&journal);
    }
    let (writer, mut out) = (JournalWriter::new(history, filters.all)?, terminal::stdout());
    match format {
        Format::Text => writer.write_text(&journal, &mut out)?,
        Format::Md => writer.write_markdown(&journal, &mut out)?,
    }
    out.flush()?;
    answer::note_rest(journal.total, "session", &query.page);
    Ok(())
}

fn note_emptiness(history: &History, filter: &Filter) -> Result<()> {
    answer::note_emptiness(history, filter, "no session was active in that time")?;
    let latest = history.list(filter, false, 0..1)?.sessions.pop().and_then(|it| it.updated);
    if let Some(time) = latest {
        let date = history.time_zone().to_datetime(time).date();
        notice::note(format_args!("`deja log {date}` shows the latest day with one"));
    }
    Ok(())
}
