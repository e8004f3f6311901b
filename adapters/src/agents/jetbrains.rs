//! JetBrains AI Assistant: chats are options in a workspace's XML settings. An agent's replies lie
//! in a log of their own, as Junie's blocks in base64.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::junie::{self, Block, Timeline};
use crate::formats::json::{self, Text};
use crate::formats::raw_json::RawList;
use crate::formats::time;
use crate::layout::{Layout, StoreLocation};
use crate::{Message, ReadError, Reading, Role, Scan, Store, TitleRank};

/// These agents also keep the whole chat in their own store, so their chats are skipped here.
const SELF_RECORDING: [&str; 7] = [
    "acp.registry.junie",
    "claude-acp",
    "cline",
    "codex-acp",
    "github-copilot",
    "kilo",
    "opencode",
];

pub(super) static JETBRAINS: Layout = Layout {
    refine: absorb_logs,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_JETBRAINS_ROOT"],
            usual: &["<config>/JetBrains"],
            files: &["*/workspace/*.xml", "*/aia-task-history/*.events"],
        }],
        read,
    )
};

/// Only the XML says which logs belong to a workspace, so each workspace's stamp includes all logs
/// of its IDE.
fn absorb_logs(_: &Store, mut scan: Scan) -> Scan {
    let logs: Vec<_> =
        scan.sources.extract_if(.., |it| it.path.extension() == Some("events".as_ref())).collect();
    for log in &logs {
        let workspaces = scan.sources.iter_mut().filter(|it| ide(&it.path) == ide(&log.path));
        workspaces.for_each(|workspace| workspace.absorb(log));
    }
    scan
}

fn ide(file: &Path) -> &Path {
    file.ancestors().nth(2).unwrap_or(file)
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let settings = json::read_document(source)?;
    let Some((_, chats)) = settings.split_once("ChatSessionStateTemp") else { return Ok(()) };
    let cwd = project(source, &reading.environment.home);
    for chat in elements(chats, "SerializedChat") {
        let Some(id) = option(chat, "uid").filter(|id| !id.contains(['/', '\\'])) else {
            reading.skip("a chat has no usable `uid`");
            continue;
        };
        let side_file = |extension| {
            json::read_document(&ide(source).join(format!("aia-task-history/{id}.{extension}")))
        };
        if side_file("agentsession")
            .is_ok_and(|it| SELF_RECORDING.iter().any(|name| it.contains(name)))
        {
            continue;
        }
        let mut timeline = Timeline::default();
        match side_file("events") {
            Ok(log) => replay(&log, &mut timeline, reading),
            Err(_) => elements(chat, "SerializedChatMessage")
                .filter_map(message)
                .for_each(|it| timeline.add(it)),
        }
        let nested = |outer, name| option(from_option(chat, outer)?, name);
        let time = |text: Option<String>| time::from_text(&text?, reading.environment);
        let details = &mut timeline.details;
        details.offer_title(TitleRank::Given, &nested("title", "text").unwrap_or_default());
        details.cwd = cwd.clone().or(details.cwd.take());
        details.model = details.model.take().or_else(|| option(chat, "chatModelId"));
        details.started = time(nested("statisticInformation", "timestamp"));
        details.updated = time(option(chat, "modifiedAt"));
        timeline.write(&id, reading);
    }
    Ok(())
}

fn message(xml: &str) -> Option<Message> {
    let is_reply = option(xml, "author").is_some_and(|author| author == "Assistant");
    let text = option(xml, "displayContent").or_else(|| option(xml, "internalContent"))?;
    Some(Message::new(if is_reply { Role::Assistant } else { Role::User }, text))
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Event<'a> {
    r#type: Text<'a>,
    prompt: Text<'a>,
    event: RawList<'a, Block<'a>>,
}

fn replay(log: &str, timeline: &mut Timeline, reading: &mut Reading) {
    // The first line names the format.
    for line in log.lines().skip(1).filter(|line| !line.is_empty()) {
        let Ok(decoded) = BASE64_STANDARD.decode(line) else {
            reading.skip("an event is not base64");
            continue;
        };
        match serde_json::from_str::<Event>(&json::repair(&decoded)) {
            Ok(event) if junie::class(&event.r#type) == "ChatSessionUserPromptEvent" => {
                timeline.add(Message::new(Role::User, &*event.prompt));
            }
            Ok(event) => {
                event.event.objects().for_each(|(block, json)| timeline.update(block, json, None))
            }
            Err(error) => reading.skip(json::cause(&error)),
        }
    }
}

fn project(workspace: &Path, home: &Path) -> Option<String> {
    let id = workspace.file_stem()?.to_str()?;
    let recent = json::read_document(&ide(workspace).join("options/recentProjects.xml")).ok()?;
    let entry = recent.split("<entry ").skip(1).find(|entry| {
        let named = attribute(entry, "projectWorkspaceId");
        named.or_else(|| option(entry, "projectWorkspaceId")).is_some_and(|named| named == id)
    })?;
    Some(attribute(entry, "key")?.replace("$USER_HOME$", &home.to_string_lossy()))
}

// The IDE keeps all text in attributes, where `<` and `"` are escaped, so markup can be found as text.

fn elements<'a>(xml: &'a str, tag: &str) -> impl Iterator<Item = &'a str> {
    let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
    let mut rest = xml;
    std::iter::from_fn(move || {
        let inside;
        (inside, rest) = rest.split_once(&open)?.1.split_once(&close)?;
        Some(inside)
    })
}

/// All that follows the option's name.
fn from_option<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<option name=\"{name}\""))?.1)
}

/// The shallowest option of that name: a chat's messages have a `uid` too.
fn option(xml: &str, name: &str) -> Option<String> {
    let wanted = format!("option name=\"{name}\"");
    let depths = xml.split('<').skip(1).scan(0, |depth, tag| {
        let own = *depth;
        *depth +=
            if tag.starts_with('/') { -1 } else { i32::from(!tag.trim_end().ends_with("/>")) };
        Some((own, tag))
    });
    let within = depths.take_while(|&(depth, _)| depth >= 0);
    let (_, tag) =
        within.filter(|(_, tag)| tag.starts_with(&wanted)).min_by_key(|&(depth, _)| depth)?;
    attribute(tag, "value")
}

fn attribute(xml: &str, name: &str) -> Option<String> {
    let (value, _) = xml.split_once(&format!("{name}=\""))?.1.split_once('"')?;
    let mut pieces = value.split('&');
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        let known = piece.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest)));
        let (letter, rest) = known.unwrap_or(('&', piece));
        text.push(letter);
        text += rest;
    }
    Some(text)
}

fn entity(name: &str) -> Option<char> {
    match name {
        "amp" => Some('&'),
        "apos" => Some('\''),
        "gt" => Some('>'),
        "lt" => Some('<'),
        "quot" => Some('"'),
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        }),
    }
}
