//! `deja import`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::report;
use crate::common::advice::Advice;
use crate::history::History;
use crate::render::json;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::sync::{Imported, is_empty_export, is_part_of_export};

const PROBLEMS_SHOWN: usize = 20;

/// Add the sessions of an export to deja's archive
///
/// It reads deja's JSON Lines, JSON and archive files, the exports of Hermes, ChatGPT and Claude.ai, and
/// the files of deja-vu's `sync export`. Everything is redacted again, what you have forgotten stays out, and importing
/// twice changes nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja import backup.jsonl
  deja import ~/Downloads/chatgpt-export.zip
  deja import - < backup.jsonl")]
pub(super) struct Arguments {
    /// A file, a zip, the folder of an export, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let files = arguments.files.iter().map(|path| files_of(path)).collect::<Result<Vec<_>>>()?;
    report::freshness(&history.catch_up_fully(&Bar::new())?);
    let (mut imported, mut failures) = (Imported::default(), Vec::new());
    for file in files.iter().flatten() {
        let is_stdin = file == Path::new("-");
        let name = if is_stdin { "standard input".into() } else { file.to_string_lossy() };
        let before = imported.problems.len();
        let outcome = match is_stdin {
            true => history.import(&mut imported, &mut io::stdin().lock(), &Bar::new()),
            false => history.import_file(&mut imported, file, &Bar::new()),
        };
        match outcome {
            // A script that passes on each hour's export must not fail on a quiet one.
            Err(error) if is_empty_export(&error, is_stdin) => {
                notice::warn(format_args!("nothing to import from {name}: {error:#}"))
            }
            _ => failures.extend(outcome.with_context(|| format!("cannot import {name}")).err()),
        }
        imported.problems[before..].iter_mut().for_each(|it| *it = format!("{name}, {it}"));
    }

    match arguments.json {
        true => json::print(&imported)?,
        // The error says why there is nothing to count.
        false if imported.found() == 0 && !failures.is_empty() => {}
        false => writeln!(io::stdout(), "{imported}")?,
    }
    imported.problems.iter().take(PROBLEMS_SHOWN).for_each(notice::warn);
    report::last_of(failures)?;
    imported.advice_on_problems().map_or(Ok(()), |advice| Err(advice.into()))
}

fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.exists() && path != Path::new("-") {
        bail!(
            Advice::new(format!("there is no file {}", path.display()))
                .hint("to search for words that start with `import`, use `deja search`")
        );
    } else if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).with_context(|| format!("cannot list {}", path.display()))?;
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| is_part_of_export(file) && file.is_file());
    if files.is_empty() {
        bail!("{} holds no conversations.json and no .jsonl file", path.display());
    }
    files.sort();
    Ok(files)
}
