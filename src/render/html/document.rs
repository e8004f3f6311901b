//! Sessions as one HTML file that needs nothing else, and can run or load nothing.

use std::io::Write;

use anyhow::Result;
use askama::Template;
use deja_adapters::Role;
use jiff::tz::TimeZone;

use crate::common::wording::counted;
use crate::history::{History, Passage, Sequence, SharedSession, ToolRun};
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

#[derive(Template)]
#[template(path = "render/html/tool_run.html")]
struct ToolRunLine<'a> {
    run: &'a ToolRun,
}

pub fn write(
    history: &History,
    sessions: &[Session],
    roles: &[Role],
    out: &mut dyn Write,
) -> Result<()> {
    let zone = history.time_zone();
    Head { sessions }.write_into(out)?;
    for (number, session) in (1..).zip(sessions) {
        let facts = html::facts(session, &zone);
        Heading { number, session, source: Source::of(session), facts }.write_into(out)?;
        let mut transcript = Transcript::new(zone.clone()).with_folded_raw_text();
        for message in history.outline(session, Sequence::Reading)?.with_roles(roles).messages(..) {
            out.write_all(transcript.message(&message?, None)?.as_bytes())?;
        }
    }
    Ok(writeln!(out, "</body>\n</html>")?)
}

pub fn write_shared(shared: &SharedSession, zone: &TimeZone, out: &mut dyn Write) -> Result<()> {
    let session = &shared.session;
    Head { sessions: std::slice::from_ref(session) }.write_into(out)?;
    let mut facts = html::facts(session, zone);
    facts.retain(|fact| matches!(fact.name, "Started" | "Model" | "Folder" | "Branch"));
    facts.push(Fact { name: "Left out", value: shared.left_out.to_string() });
    Heading { number: 1, session, source: Source::of(session), facts }.write_into(out)?;
    let mut transcript = Transcript::new(zone.clone()).for_others().with_folded_raw_text();
    for passage in &shared.passages {
        match passage {
            Passage::Message(it) => out.write_all(transcript.message(it, None)?.as_bytes())?,
            Passage::ToolRun(run) => ToolRunLine { run }.write_into(out)?,
        }
    }
    Ok(writeln!(out, "</body>\n</html>")?)
}
