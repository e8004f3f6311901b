//! `agent-transcripts`: Anthropic's blocks as JSON Lines or, earlier, plain text. Only prompts have
//! times, and tools' results are left out.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::plain_text;
use super::turns::Turns;
use crate::formats::anthropic::{Block, Content};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::{children, name, stem};
use crate::formats::raw_json::Raw;
use crate::{Environment, Kind, Parent, Platform, ReadError, Reading, Relation, Role};

/// Stands at the end of a reply for thinking that the provider hid.
const HIDDEN_THINKING: &str = "[REDACTED]";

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
        plain_text::write(&json::read_document(source)?, &mut chat, reading);
        return Ok(());
    }
    jsonl::read(source, &mut Transcript { chat, turns: Turns::default() }, reading)
}

/// Finds the project folder for a slug. A slug writes all but letters and digits as `-`, so it has to
/// be matched against real folders.
fn project(slug: &str, environment: &Environment) -> Option<PathBuf> {
    let words = words(slug);
    let fits = |folder: &&PathBuf| self::words(&folder.to_string_lossy()) == words;
    environment.projects.iter().find(fits).cloned().or_else(|| match &words[..] {
        [drive, rest @ ..] if environment.platform == Platform::Windows => {
            find_below(Path::new(&format!("{drive}:\\")), rest)
        }
        _ => find_below(Path::new("/"), &words),
    })
}

fn words(path: &str) -> Vec<&str> {
    let words = path.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).collect()
}

fn find_below(folder: &Path, words: &[&str]) -> Option<PathBuf> {
    if words.is_empty() {
        return Some(folder.to_owned());
    }
    // Guessing comes first, since it is faster and a folder may not allow listing.
    let guessed = (1..=words.len()).find_map(|count| {
        let child = Some(folder.join(words[..count].join("-"))).filter(|it| it.is_dir())?;
        find_below(&child, &words[count..])
    });
    guessed.or_else(|| {
        children(folder).find_map(|child| {
            let own = self::words(name(&child));
            let rest = words.strip_prefix(&own[..])?;
            let is_new = !own.is_empty() && name(&child) != own.join("-");
            (is_new && child.is_dir()).then(|| find_below(&child, rest))?
        })
    })
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    r#type: Text<'a>,
    error: Text<'a>,
    role: Text<'a>,
    message: Field<'a, Body<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Body<'a> {
    content: Content<'a>,
}

struct Transcript {
    chat: Chat,
    turns: Turns,
}

impl Format for Transcript {
    type Record<'a> = Raw<'a, Line<'a>>;
    type State = ();

    fn take(&mut self, raw: Raw<Line>, reading: &mut Reading) -> serde_json::Result<()> {
        let (line, role) = (&raw.record, &*raw.record.role);
        let body = line.message.object().filter(|_| matches!(role, "user" | "assistant" | "tool"));
        let Some(Body { content }) = body else {
            let mut turn = self.chat.at(self.turns.time, reading);
            match line.r#type.given().unwrap_or(role) {
                "turn_ended" => turn.say(Role::Context, &line.error),
                kind => turn.keep_unknown_json(kind, raw.json),
            }
            return Ok(());
        };
        if role == "user" {
            self.turns.note_time(&content.text());
        }
        let mut turn = self.chat.at(self.turns.time, reading);
        for block in content.blocks() {
            match block {
                Block::Text(text) if role == "user" => self.turns.prompt(text, &mut turn),
                Block::Text(text) => {
                    self.turns.reply(Role::Assistant, without_hidden_thinking(text), &mut turn);
                }
                _ => turn.block(Role::Assistant, block, |text| text)?,
            }
        }
        Ok(())
    }
}

fn without_hidden_thinking(mut text: &str) -> &str {
    while let Some(rest) = text.trim_end().strip_suffix(HIDDEN_THINKING)
        && (rest.is_empty() || rest.ends_with('\n'))
    {
        text = rest;
    }
    text
}
