//! What each tool answers.

use std::ops::Range;

use anyhow::{Result, bail};

use super::arguments::Arguments;
use super::reply::{OVERHEAD, Page, Remarks, note};
use crate::archive::Filter;
use crate::common::wording::counted;
use crate::history::answers::{BlameQuery, DigestQuery, quoted, shortened};
use crate::history::{Author, Draft, History, Lookup, Sequence};
use crate::model::Message;
use crate::refresh::Silent;
use crate::render::terminal::cards::Cards;
use crate::render::text::ending;
use crate::search;
use crate::search::{Query, Tier, when};

/// More would not fit in a reply.
const MOST_RESULTS: u32 = 50;
pub(super) const READING_BYTES: usize = 8192 - OVERHEAD;
/// What one of several messages may take in a reading, unless it is the first.
const LONGEST_FURTHER_MESSAGE: usize = 1500;
const LONGEST_NAME: usize = 200;
const WORDS_ALONE: &str = "search by meaning has failed, so this went by words alone";

pub(super) fn recall(history: &History, arguments: &Arguments) -> Result<String> {
    let page = page(arguments, 5)?;
    let query =
        Query::parse(&arguments.subject, filter(history, arguments)?, history.environment())?;
    let exclusion = query.remark_on_exclusion().map(|it| shortened(&it, LONGEST_NAME).into_owned());
    let results =
        history.search(&Query { offset: page.start, limit: page.len(), ..query }, &Silent)?;
    let (cards, total) = (Cards::new(history), results.length);
    let repeats = (results.repeats > 0)
        .then(|| format!("left out {} of the same jobs", counted(results.repeats, "more run")));
    let inexactness = inexactness(results.tier).filter(|_| total > 0);
    let remarks =
        inexactness.into_iter().chain(results.meaning_failure.is_some().then_some(WORDS_ALONE));
    let remarks = remarks.map(str::to_owned).chain(repeats).chain(exclusion).collect();
    Page { noun: "session", offset: page.start, total, remarks }
        .reply(results.hits.iter().map(|hit| cards.hit(hit)))
}

pub(super) fn recall_context(history: &History, arguments: &Arguments) -> Result<String> {
    let (filter, offset) = (filter(history, arguments)?, page(arguments, 1)?.start);
    let query = DigestQuery { text: &arguments.subject, filter, offset, budget: READING_BYTES };
    let remarks = Remarks::default();
    let Some(digest) = history.find_digest(&query, &remarks)? else {
        return Ok(format!(
            "Found no session with this id or these words.{}",
            remarks.into_notes()
        ));
    };
    let mut reply = quoted(&digest.markdown) + "\nread(session, at) opens it at a message.";
    if offset + 1 < digest.total {
        reply +=
            &format!(" {} sessions match; for the next, pass offset={}.", digest.total, offset + 1);
    }
    reply.extend(inexactness(digest.tier).map(note));
    Ok(reply + &remarks.into_notes())
}

pub(super) fn blame(history: &History, arguments: &Arguments) -> Result<String> {
    let page = page(arguments, if arguments.is_set("all") { MOST_RESULTS } else { 10 })?;
    let (offset, filter) = (page.start, filter(history, arguments)?);
    let query = BlameQuery { path: &arguments.subject, in_any_project: false, filter, page };
    let (blames, cards) = (history.blame(&query, &Silent)?, Cards::new(history));
    let remarks = blames.remarks().map(str::to_owned).collect();
    Page { noun: "session", offset, total: blames.total, remarks }
        .reply(blames.hits.iter().map(|hit| cards.blame(hit)))
}

pub(super) fn fix(history: &History, arguments: &Arguments) -> Result<String> {
    let (page, cards) = (page(arguments, 3)?, Cards::new(history));
    let fixes =
        history.fix(&arguments.subject, &filter(history, arguments)?, page.clone(), &Silent)?;
    let remarks = Vec::from_iter(fixes.remark().map(str::to_owned));
    Page { noun: "session", offset: page.start, total: fixes.total, remarks }
        .reply(fixes.hits.iter().map(|hit| cards.fix(hit)))
}

pub(super) fn how(history: &History, arguments: &Arguments) -> Result<String> {
    let (page, cards) = (page(arguments, 8)?, Cards::new(history));
    let commands =
        history.how(&arguments.subject, &filter(history, arguments)?, page.clone(), &Silent)?;
    let remarks = commands.remarks().collect();
    Page { noun: "command", offset: page.start, total: commands.total, remarks }
        .reply(commands.hits.iter().map(|hit| cards.known_command(hit)))
}

pub(super) fn recent(history: &History, arguments: &Arguments) -> Result<String> {
    let (page, cards) = (page(arguments, 10)?, Cards::new(history));
    let listing = history.list(&filter(history, arguments)?, false, page.clone())?;
    let rows = listing.sessions.iter().map(|session| Ok(cards.row(session)?.trim_end().to_owned()));
    Page { noun: "session", offset: page.start, total: listing.total, remarks: Vec::new() }
        .reply(rows)
}

pub(super) fn read(history: &History, arguments: &Arguments) -> Result<String> {
    let agent = arguments.text("harness").as_deref().map(search::known_agent).transpose()?;
    let session = history.find(&arguments.subject, agent, Lookup::ToRead)?;
    let (first, total) = (arguments.number("at")?.unwrap_or(1).max(1), session.length);
    let outline = history.outline(&session, Sequence::Stored)?;
    let start = outline.index_of(first);
    let messages =
        outline.messages(start..start + page(arguments, 20)?.len()).collect::<Result<Vec<_>>>()?;
    let Some((opening, further)) = messages.split_first() else {
        bail!("there is no message {first}: the session has {}", counted(total, "message"));
    };

    let first = opening.number;
    let row = anstream::adapter::strip_str(&Cards::new(history).row(&session)?).to_string();
    let mut body = format!("{}\n{}", shortened(row.trim_end(), LONGEST_NAME), heading(opening));
    let start =
        opening.text.floor_char_boundary(arguments.number("skip_bytes")?.unwrap_or(0) as usize);
    let end = opening.text.floor_char_boundary(start + READING_BYTES - body.len());
    body += &opening.text[start..end];
    if end < opening.text.len() {
        let place = format!("Part of message {first} of {total}.");
        return Ok(format!(
            "{}\n{place} For more, pass at={first} and skip_bytes={end}.",
            quoted(&body)
        ));
    }

    let mut last = first;
    for message in further {
        let mut entry =
            format!("\n{}{}", heading(message), shortened(&message.text, LONGEST_FURTHER_MESSAGE));
        if message.text.len() > LONGEST_FURTHER_MESSAGE {
            entry += &format!("\n(cut; at={} has all of it)", message.number);
        }
        if body.len() + entry.len() > READING_BYTES {
            break;
        }
        body += &entry;
        last = message.number;
    }
    let next = if outline.index_of(last) + 1 < outline.len() {
        format!(" For more, pass at={}.", last + 1)
    } else {
        String::new()
    };
    Ok(format!("{}\nMessages {first}-{last} of {total}.{next}", quoted(&body)))
}

/// An agent cannot write a note for every project: text that it had picked up in one would reach them all.
pub(super) fn remember(history: &History, arguments: &Arguments) -> Result<String> {
    let project = arguments.text("project").unwrap_or(".".to_owned());
    let project = search::project(&project, history.environment());
    let draft =
        Draft { text: &arguments.subject, tags: &arguments.words("tags"), author: Author::Agent };
    let note = history.remember(&draft, Some(&project), &Silent)?.session;
    let project = shortened(note.project.as_deref().unwrap_or_default(), LONGEST_NAME);
    Ok(format!("Kept as {}, for the project `{project}`.", note.id()))
}

fn heading(message: &Message) -> String {
    let facts = [
        Some(format!("{} {}", message.number, message.role)),
        message.path.as_deref().map(|path| shortened(path, LONGEST_NAME).into_owned()),
        ending(message),
        message
            .call
            .filter(|call| call + 1 != message.number)
            .map(|call| format!("result of {call}")),
        (!message.active).then(|| "compacted or rewound".to_owned()),
    ];
    format!("\n[{}]\n", Vec::from_iter(facts.into_iter().flatten()).join(", "))
}

fn inexactness(tier: Tier) -> Option<&'static str> {
    match tier {
        Tier::Exact => None,
        Tier::Close => Some("a spelling was corrected"),
        Tier::Relevance => Some("not every word was found; this is the nearest that there is"),
    }
}

pub(super) fn filter(history: &History, arguments: &Arguments) -> Result<Filter> {
    let environment = history.environment();
    let agent = arguments.text("harness").as_deref().map(search::known_agent).transpose()?;
    let project = arguments.text("project").map(|name| match &name[..] {
        "." => history.current_project(),
        name => search::project(name, environment),
    });
    let since = arguments.text("since").map(|time| when::period(&time, environment)).transpose()?;
    Ok(Filter {
        agents: Vec::from_iter(agent),
        projects: Vec::from_iter(project),
        since: since.map(|period| period.start),
        ..Filter::default()
    })
}

/// A limit of 0 is one that was left out.
pub(super) fn page(arguments: &Arguments, usual_limit: u32) -> Result<Range<usize>> {
    let limit = arguments.number("limit")?.filter(|&limit| limit > 0).unwrap_or(usual_limit);
    let offset = arguments.number("offset")?.unwrap_or(0) as usize;
    Ok(offset..offset + limit.min(MOST_RESULTS) as usize)
}
