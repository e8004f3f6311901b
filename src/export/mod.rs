//! Writes sessions out, one at a time: for people to read, or for a deja to import.

mod html;
mod markdown;

use std::io::Write;

use anyhow::Result;

use crate::archive::Session;
use crate::exchange::JSON_OPENING;
use crate::history::History;
use crate::terminal::write_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A line for each session: lossless, and the form to keep as a backup
    #[value(name = "jsonl")]
    JsonLines,
    /// The same sessions in one document
    Json,
    /// Markdown, for reading
    #[value(name = "md", alias = "markdown")]
    Markdown,
    /// One web page that needs no other file, for reading
    Html,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::JsonLines => "jsonl",
            Self::Json => "json",
            Self::Markdown => "md",
            Self::Html => "html",
        }
    }
}

pub fn write(
    history: &History,
    sessions: &[Session],
    format: Format,
    out: &mut dyn Write,
) -> Result<()> {
    let records = sessions.iter().filter_map(|session| history.record(session).transpose());
    match format {
        Format::JsonLines => {
            for record in records {
                write_json(&mut *out, &record?)?;
                writeln!(out)?;
            }
        }
        Format::Json => {
            write!(out, "{JSON_OPENING}")?;
            for (index, record) in records.enumerate() {
                writeln!(out, "{}", if index > 0 { "," } else { "" })?;
                write_json(&mut *out, &record?)?;
            }
            writeln!(out, "\n]}}")?;
        }
        Format::Markdown => {
            let zone = history.config.environment.time_zone();
            for record in records {
                markdown::write(&record?, &zone, out)?;
            }
        }
        Format::Html => html::write(history, sessions, out)?,
    }
    Ok(out.flush()?)
}
