//! A session as Markdown. What was said keeps its formatting, unless a viewer would act on it.

use std::io::{self, Write};

use deja_adapters::Role;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::common::wording::{speaker, speaker_for_others};
use crate::history::{Passage, SharedSession};
use crate::model::{Message, Session};
use crate::render::text::{clean, clean_lines, ending};

pub(super) fn write(
    session: &Session,
    messages: impl Iterator<Item = anyhow::Result<Message>>,
    zone: &TimeZone,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let parent = session.relation.zip(session.parent.as_ref().map(|key| key.id()));
    writeln!(out, "# {}\n", escaped(session.headline()))?;
    write_fact("Session", Some(session.to_string()), out)?;
    write_setting(session, zone, out)?;
    let facts = [
        ("Tags", (!session.tags().is_empty()).then(|| session.tags().join(" "))),
        ("Parent", parent.map(|(relation, parent)| format!("{parent} ({relation})"))),
    ];
    for (name, value) in facts {
        write_fact(name, value, out)?;
    }
    if session.deleted {
        writeln!(out, "- Deleted in its agent; this is deja's copy")?;
    }
    for message in messages {
        let message = message?;
        write_message(&message, speaker(message.role), zone, out)?;
    }
    Ok(writeln!(out)?)
}

pub fn write_shared(
    shared: &SharedSession,
    zone: &TimeZone,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "# {}\n", escaped(shared.session.headline()))?;
    write_fact("Agent", Some(shared.session.agent.clone()), out)?;
    write_setting(&shared.session, zone, out)?;
    writeln!(out, "- Left out: {}", shared.left_out)?;
    for passage in &shared.passages {
        match passage {
            Passage::Message(it) => write_message(it, speaker_for_others(it.role), zone, out)?,
            Passage::ToolRun(run) => writeln!(out, "\n*{run}*")?,
        }
    }
    Ok(())
}

/// When, where and with which model it ran.
fn write_setting(session: &Session, zone: &TimeZone, out: &mut dyn Write) -> io::Result<()> {
    write_fact("Started", session.started.map(|time| local(time, zone)), out)?;
    write_fact("Folder", session.cwd.clone(), out)?;
    write_fact("Branch", session.branch.clone(), out)?;
    write_fact("Model", session.model.clone(), out)
}

fn write_fact(name: &str, value: Option<String>, out: &mut dyn Write) -> io::Result<()> {
    value.map_or(Ok(()), |value| writeln!(out, "- {name}: {}", code(&value)))
}

fn write_message(
    message: &Message,
    speaker: &str,
    zone: &TimeZone,
    out: &mut dyn Write,
) -> io::Result<()> {
    let details = [
        message.path.as_deref().map(code),
        ending(message),
        message.time.filter(|_| message.role != Role::Tool).map(|time| local(time, zone)),
        (!message.active).then(|| "inactive".to_owned()),
    ];
    let details: String = details.into_iter().flatten().map(|it| format!(" · {it}")).collect();
    writeln!(out, "\n**{speaker}**{details}\n")?;
    body(message, out)
}

fn local(time: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string()
}

fn body(message: &Message, out: &mut dyn Write) -> io::Result<()> {
    let text = clean_lines(message.text.trim_end()).collect::<Vec<_>>().join("\n");
    let language = match message.role {
        Role::Command => "sh",
        Role::Edit => "diff",
        Role::Call | Role::Tool | Role::Context => "text",
        Role::User | Role::Assistant | Role::Reasoning | Role::Summary => {
            // Within a quotation, an open fence or a heading ends with the message.
            let quoted: String = text.lines().map(|line| format!("> {line}\n")).collect();
            if is_inert(&quoted) {
                return out.write_all(quoted.as_bytes());
            }
            "text"
        }
    };
    let fence = backticks_around(&text, 3);
    writeln!(out, "{fence}{language}\n{text}\n{fence}")
}

/// Whether it has no markup, image or link but to the web, and defines none for other messages.
fn is_inert(markdown: &str) -> bool {
    let mut parser = Parser::new_ext(markdown, Options::ENABLE_TABLES);
    parser.reference_definitions().iter().next().is_none()
        && parser.all(|event| match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => false,
            Event::Start(Tag::Link { dest_url, .. }) => {
                !dest_url.contains([':', '&'])
                    || ["http://", "https://"].iter().any(|it| dest_url.starts_with(it))
            }
            _ => true,
        })
}

pub(super) fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for letter in clean(text).chars() {
        escaped.extend("\\`*[]<>&#".contains(letter).then_some('\\').into_iter().chain([letter]));
    }
    escaped
}

pub(super) fn code(text: &str) -> String {
    let (text, ticks) = (clean(text), backticks_around(text, 1));
    let padding = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

/// More backticks than the text has in a row.
fn backticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
