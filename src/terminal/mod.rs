//! Drawing on a terminal. Transcripts are strangers' text, so all of it passes through [`text`].

pub mod cards;
pub mod chart;
pub mod notice;
pub mod pager;
pub mod progress;
pub mod sessions;
pub mod style;
pub mod text;
pub mod transcript;

use std::io::{self, BufWriter, IsTerminal, Write};

use anstream::AutoStream;
use anyhow::Result;
use serde::Serialize;

use crate::history::is_unprintable;

/// Standard output, which drops colour where it is not wanted.
pub fn stdout() -> impl Write {
    BufWriter::new(AutoStream::auto(io::stdout().lock()))
}

/// The terminal's width, or `None` if output goes elsewhere and must not be cut.
pub fn width() -> Option<usize> {
    let columns = || terminal_size::terminal_size().map_or(80, |(width, _)| width.0.into());
    io::stdout().is_terminal().then(columns)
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

/// Prints one document, with the fields of `body` after the schema's version.
pub fn print_json(body: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        schema_version: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    print_bare_json(&Document { schema_version: 2, body })
}

pub fn print_bare_json(document: &impl Serialize) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    write_json(&mut out, document)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

/// JSON on one line that is safe to show on a terminal.
pub fn write_json(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, InertJson))?)
}

/// Also escapes the characters that JSON allows raw but a terminal would act on.
struct InertJson;

impl serde_json::ser::Formatter for InertJson {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((at, letter)) =
            text.char_indices().find(|&(_, letter)| is_unprintable(letter))
        {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(letter))?;
            text = &text[at + letter.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}
