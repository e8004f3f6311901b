//! `deja restore`.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use similar::TextDiff;

use super::answer;
use super::filters::Filters;
use crate::common::advice::Advice;
use crate::common::files;
use crate::common::wording::age;
use crate::history::History;
use crate::history::answers::{RestoreQuery, RestoredFile};
use crate::redact::MARKER;
use crate::render::json;
use crate::render::terminal::progress::Bar;
use crate::render::terminal::style::{PLAIN, diff_style, paint};
use crate::render::terminal::{self, notice, versions};
use crate::render::text::clean_lines;
use crate::search::when;

const USUAL_LIMIT: usize = 30;
/// After this long, the diff is still correct but may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Print a file as an agent left it
///
/// deja rebuilds it from the files and edits that sessions recorded, also after their agent has deleted
/// them. It warns if a secret is masked or the text may not be exact, and fails if it knows only a part.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja restore src/pool.py -o src/pool.py
  deja restore src/pool.py --list
  deja restore src/pool.py --at tuesday --diff
  deja restore src/pool.py --session 3f2a9c1e")]
pub(super) struct Arguments {
    /// The file, which need not exist any more
    path: String,
    /// As it was then, or at the end of that day: 2h, tuesday, "2026-03-02 14:30"
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// The version that has this number in --list
    #[arg(long, value_name = "N")]
    number: Option<NonZeroUsize>,
    /// List its versions, the newest first
    #[arg(long, conflicts_with_all = ["diff", "output"])]
    list: bool,
    /// Show what restoring would change in the file on the disk
    #[arg(long, conflicts_with = "output")]
    diff: bool,
    /// Write to this file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Let --output replace a file
    #[arg(long, requires = "output")]
    force: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    file: &'a RestoredFile,
    diff: Option<&'a str>,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let Arguments { path, filters, .. } = &arguments;
    let at =
        arguments.at.as_deref().map(|it| when::period(it, history.environment())).transpose()?;
    let number = arguments.number.map(NonZeroUsize::get);
    let query = RestoreQuery { path, filter: filters.after_refresh(history)?, at, number };
    if arguments.list {
        return list(history, &query, &arguments);
    }

    let file = history.restore(&query, &Bar::new())?;
    let output = arguments.output.as_deref().filter(|path| *path != Path::new("-"));
    let written =
        output.map(|path| write(history, path, &file.text, arguments.force)).transpose()?;
    let diff = arguments.diff.then(|| diff(history, path, &file)).transpose()?;
    if arguments.json {
        json::print(&Document { file: &file, diff: diff.as_deref() })?;
    } else if written.is_none() {
        print(diff.as_deref().unwrap_or(&file.text), arguments.diff)?;
    }

    let version = &file.version;
    notice::note(format_args!(
        "version {}{}, {} in message {} of {} ({}){}",
        version.number,
        if file.is_elsewhere { format!(" of {}", file.path) } else { String::new() },
        version.change,
        version.at,
        history.short_id(&version.session)?,
        age(version.time, &history.time_zone()),
        written.map(|path| format!(", is now in {}", path.display())).unwrap_or_default(),
    ));
    file.warnings.iter().for_each(notice::warn);
    Ok(())
}

fn list(history: &History, query: &RestoreQuery, arguments: &Arguments) -> Result<()> {
    let page = arguments.filters.page(USUAL_LIMIT);
    let found = history.versions(query, &page, &Bar::new())?;
    match &found.path {
        None => answer::note_emptiness(
            history,
            &query.filter,
            &format!("found no version of {}", query.path),
        )?,
        Some(path) if found.is_elsewhere => {
            notice::note(format_args!("these are versions of {path}"))
        }
        Some(_) => {}
    }
    if arguments.json {
        return json::print(&found);
    }
    answer::print_cards(versions::rows(history, &found.versions)?.into_iter().map(Ok))?;
    answer::note_rest(found.total, "version", &page);
    Ok(())
}

/// A pipe gets the very bytes. A terminal gets nothing that it would act on.
fn print(text: &str, is_diff: bool) -> Result<()> {
    if !io::stdout().is_terminal() {
        let mut out = io::stdout().lock();
        out.write_all(text.as_bytes())?;
        return Ok(out.flush()?);
    }
    let mut out = terminal::stdout();
    for line in clean_lines(text) {
        writeln!(out, "{}", paint(if is_diff { diff_style(&line) } else { PLAIN }, &line))?;
    }
    Ok(out.flush()?)
}

fn write(history: &History, path: &Path, text: &str, may_replace: bool) -> Result<PathBuf> {
    let path = history.writable_path(path)?;
    let existing = fs::symlink_metadata(&path).ok();
    if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
        bail!(Advice::new(format!("{} is a folder", path.display())).hint("name a file in it"));
    } else if existing.is_some() && text.contains(MARKER) {
        bail!(
            Advice::new(format!(
                "{} is left as it was: this version has masks where the file may have real secrets",
                path.display()
            ))
            .hint("write the version to another file, and take what you need from it")
        );
    } else if existing.is_some() && !may_replace {
        bail!(
            Advice::new(format!("{} exists, and is left as it was", path.display()))
                .hint("`--diff` shows what would change, and `--force` replaces it")
        );
    }
    path.parent().map(files::create_folder).transpose()?;
    files::replace(&path, |out| Ok(out.write_all(text.as_bytes())?))
        .with_context(|| format!("cannot write {}", path.display()))?;
    if let Some(replaced) = existing.filter(fs::Metadata::is_file) {
        fs::set_permissions(&path, replaced.permissions())?;
    }
    Ok(path)
}

/// From the file on the disk to the version, as `patch` takes it.
fn diff(history: &History, typed: &str, file: &RestoredFile) -> Result<String> {
    let typed = history.environment().resolve(Path::new(typed));
    let path = if typed.exists() { typed } else { file.path.clone().into() };
    let (name, on_disk) = if path.is_file() {
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        (path.to_string_lossy(), String::from_utf8_lossy(&bytes).into_owned())
    } else {
        ("/dev/null".into(), String::new())
    };
    // Otherwise each marker would stand beside the secret that it hides.
    let on_disk = history.redacted(&on_disk)?;
    if on_disk == file.text {
        notice::note("the file on the disk does not differ");
    } else if on_disk.lines().eq(file.text.lines()) {
        notice::note("the file on the disk differs only in its line endings");
    }
    let changes = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&on_disk, &file.text);
    Ok(changes.unified_diff().header(&name, &path.to_string_lossy()).to_string())
}
