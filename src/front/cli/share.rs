//! `deja share`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::show::Named;
use crate::common::files;
use crate::history::{History, LeftOut};
use crate::render::terminal::notice;
use crate::render::{html, json, markdown};

/// Write a session's conversation, to pass on to someone else
///
/// It holds the prompts and replies, with `~` for the home folder. Commands, their output, edits and
/// reasoning are left out, and it says how many.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja share 3f2a9c1e -o pool.md
  deja share \"pool exhaustion\" -o pool.html")]
pub(super) struct Arguments {
    #[command(flatten)]
    session: Named,
    /// [default: as the output's name ends, or else md]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print one JSON document, which holds the text
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Format {
    /// Markdown
    #[value(alias = "markdown")]
    Md,
    /// One web page that needs no other file
    Html,
}

#[derive(Serialize)]
struct Document<'a> {
    format: Format,
    text: &'a str,
    left_out: &'a LeftOut,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let session = arguments.session.find(history)?;
    let shared = history.share(&session)?;
    let output = arguments.output.filter(|path| path != Path::new("-"));
    let format =
        arguments.format.unwrap_or_else(|| output.as_deref().map_or(Format::Md, format_of));

    let mut text = Vec::new();
    match format {
        Format::Md => markdown::write_shared(&shared, &history.time_zone(), &mut text)?,
        Format::Html => html::document::write_shared(&shared, &history.time_zone(), &mut text)?,
    }
    if let Some(path) = &output {
        files::replace(path, |out| Ok(out.write_all(&text)?))
            .with_context(|| format!("cannot write {}", path.display()))?;
        notice::note(format_args!("wrote \"{}\" to {}", shared.session.headline(), path.display()));
    }
    if arguments.json {
        let text = str::from_utf8(&text)?;
        return json::print(&Document { format, text, left_out: &shared.left_out });
    } else if output.is_none() {
        io::stdout().write_all(&text)?;
    }
    notice::note(format_args!("left out {}", shared.left_out));
    notice::note("read it before you send it: redaction can miss a secret");
    Ok(())
}

fn format_of(path: &Path) -> Format {
    let ends_in = |name| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(name));
    if ends_in("html") || ends_in("htm") { Format::Html } else { Format::Md }
}
