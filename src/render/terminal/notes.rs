//! Notes, each in full under a line that says whose it is.

use std::io::Write;

use anyhow::Result;

use super::sessions::labels;
use super::style::{FAINT, PROJECT, WARNING, paint};
use crate::common::wording::age;
use crate::history::History;
use crate::model::Note;
use crate::render::text::{clean, clean_lines};

pub fn write(history: &History, note: &Note, out: &mut impl Write) -> Result<()> {
    let Note { session, text, time } = note;
    let facts = [
        Some((FAINT, history.whole_id(session)?)),
        Some((PROJECT, note.scope().to_owned())),
        Some((FAINT, age(*time, &history.time_zone()))),
        session.promoted_from().map(|source| (FAINT, format!("from {source}"))),
        session.is_agents_note().then(|| (WARNING, "written by an agent".to_owned())),
    ];
    let facts = facts.into_iter().flatten().chain(labels(session).map(|label| (PROJECT, label)));
    let facts = Vec::from_iter(facts.map(|(style, fact)| paint(style, clean(&fact)).to_string()));
    writeln!(out, "{}", facts.join(&paint(FAINT, " · ").to_string()))?;
    Ok(clean_lines(text).try_for_each(|line| writeln!(out, "  {line}"))?)
}
