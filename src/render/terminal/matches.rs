//! The matching messages of one session, a line each.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::sessions::highlighted;
use super::style::{AGENT, FAINT, STRONG, paint};
use crate::common::wording::{counted, speaker};
use crate::history::MessageMatch;
use crate::model::Session;
use crate::render::text::{clean, cut};

pub fn write(
    out: &mut dyn Write,
    session: &Session,
    id: &str,
    matches: &[MessageMatch],
) -> io::Result<()> {
    let width = super::width().unwrap_or(usize::MAX);
    writeln!(out, "{}", paint(STRONG, cut(session.headline(), width)))?;
    let facts = format!("· {} · {}", clean(id), counted(matches.len(), "matching message"));
    writeln!(out, "  {} {}", paint(AGENT, clean(&session.agent)), paint(FAINT, facts))?;

    let label = |it: &MessageMatch| format!("#{}", it.message.number);
    let widest = matches.last().map_or(0, |last| label(last).len());
    for found in matches {
        let margin = format!("  {:>widest$} {:8} ", label(found), speaker(found.message.role));
        let snippet = highlighted(&found.snippet, width.saturating_sub(margin.width()));
        writeln!(out, "{}{snippet}", paint(FAINT, margin))?;
    }
    Ok(())
}
