//! Sessions as one HTML file that needs nothing else, and can run or load nothing.

use std::io::Write;

use anyhow::Result;
use askama::Template;

use crate::common::wording::counted;
use crate::history::{History, Sequence};
use crate::model::Session;
use crate::render::html;
use crate::render::html::{Fact, Source, Transcript};

/// The document up to its first session.
#[derive(Template)]
#[template(path = "render/html/head.html")]
struct Head<'a> {
    sessions: &'a [Session],
}

/// A session up to its first message.
#[derive(Template)]
#[template(path = "render/html/heading.html")]
struct Heading<'a> {
    /// Its place in the document, from 1.
    number: usize,
    session: &'a Session,
    source: Source,
    facts: Vec<Fact>,
}

pub fn write(history: &History, sessions: &[Session], out: &mut dyn Write) -> Result<()> {
    let zone = history.time_zone();
    Head { sessions }.write_into(out)?;
    for (number, session) in (1..).zip(sessions) {
        let facts = html::facts(session, &zone);
        Heading { number, session, source: Source::of(session), facts }.write_into(out)?;
        let mut transcript = Transcript::new(zone.clone());
        for message in history.outline(session, Sequence::Reading)?.messages(..) {
            out.write_all(transcript.message(&message?, None)?.as_bytes())?;
        }
    }
    Ok(writeln!(out, "</body>\n</html>")?)
}
