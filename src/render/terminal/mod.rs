//! Drawing on a terminal. Transcripts are strangers' text, so all of it passes through [`text`](crate::render::text).

mod body;
pub mod cards;
pub mod chart;
mod line;
mod markdown;
pub mod matches;
pub mod notes;
pub mod notice;
pub mod pager;
pub mod progress;
pub mod sessions;
pub mod style;
mod table;
pub mod transcript;
pub mod versions;

use std::io::{self, BufWriter, IsTerminal, Write};

use anstream::AutoStream;
use anyhow::Result;
use unicode_width::UnicodeWidthStr;

/// Standard output, which drops colour where it is not wanted.
pub fn stdout() -> impl Write {
    BufWriter::new(AutoStream::auto(io::stdout().lock()))
}

/// The terminal's width, or `None` if output goes elsewhere and must not be cut.
pub fn width() -> Option<usize> {
    let columns = || terminal_size::terminal_size().map_or(80, |(width, _)| width.0.into());
    io::stdout().is_terminal().then(columns)
}

/// The terminal's height, or `None` if output goes elsewhere.
pub fn height() -> Option<usize> {
    let rows = || terminal_size::terminal_size().map_or(24, |(_, height)| height.0.into());
    io::stdout().is_terminal().then(rows)
}

/// How many rows of the terminal this styled text fills.
pub fn rows_filled(text: &str) -> usize {
    let columns = width().unwrap_or(usize::MAX).max(1);
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.lines().map(|line| line.width().div_ceil(columns).max(1)).sum()
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question to which no is the safe answer.
pub fn confirm(question: &str) -> Result<bool> {
    anstream::eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
