//! `agent-transcripts`: Anthropic's blocks as JSON Lines or, earlier, plain text. Neither has times.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::typed_text;
use crate::formats::anthropic::Content;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::{Environment, Kind, Parent, ReadError, Reading, Relation, Role};

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut chat = Chat::new(&stem(source));
    let name_above = |folder| {
        source.ancestors().find(|it| it.ends_with(folder))?.parent()?.file_name()?.to_str()
    };
    let cwd = name_above("agent-transcripts").and_then(|slug| project(slug, reading.environment));
    let details = chat.details(reading);
    details.cwd = cwd.map(|cwd| cwd.to_string_lossy().into_owned());
    if let Some(parent) = name_above("subagents") {
        details.kind = Some(Kind::Subagent);
        details.parent = (parent != "agent-transcripts")
            .then(|| Parent { id: parent.to_owned(), relation: Relation::Subagent });
    }
    if source.extension() == Some("txt".as_ref()) {
        write_text(&json::read_document(source)?, &mut chat.at(None, reading));
        return Ok(());
    }
    jsonl::read(source, &mut Transcript(chat), reading)
}

/// Finds the project folder for a slug. A slug writes both `/` and `-` as `-`, so it has to be
/// matched against real folders.
fn project(slug: &str, environment: &Environment) -> Option<PathBuf> {
    let words: Vec<&str> = words(slug).collect();
    let fits = |folder: &&PathBuf| self::words(&folder.to_string_lossy()).eq(words.iter().copied());
    environment.projects.iter().find(fits).cloned().or_else(|| find_below(Path::new("/"), &words))
}

fn words(path: &str) -> impl Iterator<Item = &str> {
    path.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn find_below(folder: &Path, words: &[&str]) -> Option<PathBuf> {
    if words.is_empty() {
        return Some(folder.to_owned());
    }
    (1..=words.len()).find_map(|count| {
        let child = Some(folder.join(words[..count].join("-"))).filter(|it| it.is_dir())?;
        find_below(&child, &words[count..])
    })
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    role: Text<'a>,
    message: Field<'a, Body<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Body<'a> {
    content: Content<'a>,
}

struct Transcript(Chat);

impl Format for Transcript {
    type Record<'a> = Line<'a>;
    type State = ();

    fn take(&mut self, line: Line, reading: &mut Reading) -> serde_json::Result<()> {
        let Some(Body { content }) = line.message.object() else { return Ok(()) };
        let mut turn = self.0.at(None, reading);
        match &*line.role {
            "user" => turn.blocks(Role::User, content, typed_text),
            "assistant" | "tool" => turn.blocks(Role::Assistant, content, |text| text),
            _ => Ok(()),
        }
    }
}

const MARKERS: [(&str, Role); 3] =
    [("[Thinking]", Role::Reasoning), ("[Tool call]", Role::Call), ("[Tool result]", Role::Tool)];

fn write_text(text: &str, turn: &mut TurnWriter) {
    let mut sections: Vec<(Role, Vec<&str>)> = Vec::new();
    for line in text.lines() {
        let marked = MARKERS.iter().find_map(|&(it, role)| Some((role, line.strip_prefix(it)?)));
        match (line.trim_end(), marked, sections.last_mut()) {
            ("user:", ..) => sections.push((Role::User, Vec::new())),
            ("assistant:", ..) => sections.push((Role::Assistant, Vec::new())),
            (_, _, Some((Role::User, lines))) => lines.push(line),
            (_, Some((role, rest)), _) => sections.push((role, vec![rest])),
            // A marker's content is indented, so an unindented line is the assistant's text again.
            (_, _, Some((Role::Reasoning | Role::Call | Role::Tool, _)))
                if line.starts_with(|letter: char| !letter.is_whitespace()) =>
            {
                sections.push((Role::Assistant, vec![line]));
            }
            (_, _, Some((_, lines))) => lines.push(line),
            (_, _, None) => {}
        }
    }
    for (role, lines) in sections {
        match (role, &lines[..]) {
            (Role::User, _) => turn.say(role, typed_text(lines.join("\n").trim())),
            (Role::Call, [tool, arguments @ ..]) => {
                let pairs =
                    arguments.iter().map(|line| line.split_once(": ").unwrap_or(("", line)));
                let arguments: Value = pairs.map(|(name, value)| (name.trim(), value)).collect();
                turn.call("", tool.trim(), &arguments);
            }
            _ => turn.say(role, lines.join("\n").trim()),
        }
    }
}
