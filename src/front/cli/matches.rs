//! `deja search --session`: every matching message, with its number.

use std::io::Write;

use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;
use serde::Serialize;

use crate::common::shell::quote;
use crate::common::wording::counted;
use crate::history::{History, MessageMatch};
use crate::model::Session;
use crate::render::terminal::pager::Pager;
use crate::render::terminal::progress::Bar;
use crate::render::terminal::sessions::Printer;
use crate::render::terminal::{matches, notice};
use crate::render::{json, terminal};
use crate::search::{Query, Results, Snippet};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    results: &'a Results,
    matches: Vec<MatchJson<'a>>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct MatchJson<'a> {
    session: &'a str,
    number: u32,
    role: Role,
    time: Option<Timestamp>,
    snippet: &'a Snippet,
    every_word: bool,
}

type Found<'a> = Vec<(&'a Session, Vec<MessageMatch>)>;

/// Without `all`, the text leaves out messages that have only some of the words, if any has them all.
pub(super) fn print(
    history: &History,
    query: &Query,
    results: &Results,
    all: bool,
    as_json: bool,
) -> Result<()> {
    let mut found = Found::new();
    for session in results.hits.iter().map(|hit| &hit.session) {
        found.push((session, history.matches(session, query, &results.highlighter, &Bar::new())?));
    }
    if as_json {
        return json::print(&Document { results, matches: to_json(&found) });
    }

    let mut partial = 0;
    for (_, matches) in &mut found {
        if !all && matches.iter().any(|it| it.has_every_word) {
            partial += matches.extract_if(.., |it| !it.has_every_word).count();
        }
    }
    let printer = Printer::new(history);
    let write = |out: &mut dyn Write| {
        for (session, found) in &found {
            matches::write(out, session, &printer.id(session)?, found)?;
        }
        Ok(out.flush()?)
    };
    match Pager::find(history.config()).filter(|_| !found.is_empty()) {
        Some(pager) => pager.show(0, write)?,
        None => write(&mut terminal::stdout())?,
    }

    for correction in &results.corrections {
        let (meant, typed) = (&correction.corrected, &correction.typed);
        notice::note(format_args!("also searched for `{meant}` in place of `{typed}`"));
    }
    if partial > 0 {
        let messages = counted(partial, "message");
        notice::note(format_args!(
            "left out {messages} with only some of the words; --all lists them"
        ));
    }
    if let Some((session, [first, ..])) = found.first().map(|(session, all)| (session, &all[..])) {
        if !found.iter().flat_map(|(_, all)| all).any(|it| it.has_every_word) {
            notice::note("no one message has every word; these have some");
        }
        let (id, at) = (quote(&printer.id(session)?), first.message.number);
        notice::note(format_args!("read the first with `deja show {id} --at {at}`"));
    }
    Ok(())
}

fn to_json<'a>(found: &'a Found) -> Vec<MatchJson<'a>> {
    let of_session = |(session, matches): &'a (&Session, Vec<MessageMatch>)| {
        matches.iter().map(|MessageMatch { message, snippet, has_every_word }| MatchJson {
            session: session.id(),
            number: message.number,
            role: message.role,
            time: message.time,
            snippet,
            every_word: *has_every_word,
        })
    };
    found.iter().flat_map(of_session).collect()
}
