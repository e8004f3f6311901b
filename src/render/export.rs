//! Writes sessions out, one at a time: for people to read, or for a deja to import.

use std::io::Write;

use anyhow::Result;
use deja_adapters::Role;

use super::{html, markdown};
use crate::history::{History, Sequence};
use crate::model::Session;
use crate::render::json;
use crate::sync::JSON_OPENING;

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

/// With `roles`, only the messages that have one of them are written.
pub fn write(
    history: &History,
    sessions: &[Session],
    roles: &[Role],
    format: Format,
    out: &mut dyn Write,
) -> Result<()> {
    history.require_no_held_pattern()?;
    let records = sessions.iter().filter_map(|session| history.record(session).transpose());
    let records = records.map(|record| record.map(|it| it.with_roles(roles)));
    match format {
        Format::JsonLines => {
            for record in records {
                json::write(&mut *out, &record?)?;
                writeln!(out)?;
            }
        }
        Format::Json => {
            write!(out, "{JSON_OPENING}")?;
            for (index, record) in records.enumerate() {
                writeln!(out, "{}", if index > 0 { "," } else { "" })?;
                json::write(&mut *out, &record?)?;
            }
            writeln!(out, "\n]}}")?;
        }
        Format::Markdown => {
            let zone = history.time_zone();
            for session in sessions {
                let outline = history.outline(session, Sequence::Reading)?.with_roles(roles);
                markdown::write(session, outline.messages(..), &zone, out)?;
            }
        }
        Format::Html => html::document::write(history, sessions, roles, out)?,
    }
    Ok(out.flush()?)
}
