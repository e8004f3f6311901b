//! CodeWhale, formerly DeepSeek TUI: one JSON document for each session, with Anthropic's messages.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::{ApiMessage, Block};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Text};
use crate::formats::paths::stem;
use crate::formats::{diff, tags, tools};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Parent, ReadError, Reading, Relation, Role, TitleRank};

pub(super) static CODEWHALE: Layout = Layout {
    refine: |_, mut scan| {
        scan.sources.retain(|source| !NOT_SESSIONS.contains(&&*stem(&source.path)));
        scan
    },
    resume: Some("codewhale --resume {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_CODEWHALE_ROOT", "CODEWHALE_HOME/sessions"],
            usual: &["~/.codewhale/sessions", "~/.deepseek/sessions"],
            files: &["*.json"],
        }],
        read,
    )
};

const NOT_SESSIONS: [&str; 3] = ["latest", "offline_queue", "session_boot_owners"];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Session<'a> {
    metadata: Metadata<'a>,
    messages: Field<'a, ApiMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metadata<'a> {
    id: Text<'a>,
    title: Text<'a>,
    workspace: Text<'a>,
    model: Text<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
    parent_session_id: Text<'a>,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(path)?;
    let Session { metadata, messages } = serde_json::from_str(&text)?;
    let environment = reading.environment;
    let mut chat = Chat::new(metadata.id.given().unwrap_or(&stem(path)));
    let details = chat.details(reading);
    details.offer_title(TitleRank::Given, &metadata.title);
    details.cwd = metadata.workspace.owned();
    details.model = metadata.model.owned();
    details.started = metadata.created_at.time(environment);
    details.updated = metadata.updated_at.time(environment);
    details.parent =
        metadata.parent_session_id.owned().map(|id| Parent { id, relation: Relation::Fork });

    for message in messages.objects() {
        // What comes before the conversation in another role is the system prompt.
        let Some(role) = message.speaker().or(chat.has_begun().then_some(Role::Context)) else {
            continue;
        };
        for block in message.content.blocks() {
            if let Err(error) = write(role, block, &mut chat.at(None, reading)) {
                reading.skip(json::cause(&error));
            }
        }
    }
    Ok(())
}

fn write(role: Role, block: Block, turn: &mut TurnWriter) -> serde_json::Result<()> {
    let Block::ToolUse { id, name: name @ ("edit" | "apply_patch"), input } = block else {
        return turn.block(role, block, |text| tags::without_outer(text, &["turn_meta"]));
    };
    let mut input: Value = serde_json::from_str(input.get())?;
    // Models often send the list as JSON in a string, and the agent accepts that.
    if let Some(edits) = input.get_mut("edits")
        && let Some(list) = edits.as_str().and_then(|text| serde_json::from_str(text).ok())
    {
        *edits = list;
    }
    let patched = diff::unified_edits(input["patch"].as_str().unwrap_or_default());
    match input["replace"].as_array() {
        Some(files) => {
            turn.start(id, files.iter().flat_map(|file| tools::messages("write", file)).collect())
        }
        None if patched.is_empty() => turn.call(id, name, &input),
        None => turn.start(id, patched),
    }
    Ok(())
}
