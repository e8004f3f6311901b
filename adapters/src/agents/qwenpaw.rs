//! QwenPaw, formerly CoPaw: one JSON document for each chat, which holds the agent's memory as
//! pairs of a message and its marks.

use std::path::Path;

use serde::Deserialize;

use crate::formats::anthropic::ApiMessage;
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, dated_id};

pub(super) static QWENPAW: Layout = Layout {
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &[],
            usual: &["~/.qwenpaw/workspaces", "~/.copaw/workspaces"],
            files: &["*/sessions/*.json", "*/sessions/*/*.json"],
        }],
        read,
    )
};

/// Any level of `agent.memory.content`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct State<'a> {
    agent: Field<'a, State<'a>>,
    memory: Field<'a, State<'a>>,
    content: Field<'a, ApiMessage<'a>>,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(path)?;
    let state: State = serde_json::from_str(&text)?;
    let Some(memory) = state.agent.object().and_then(|agent| agent.memory.object()) else {
        return Ok(());
    };
    let messages =
        || memory.content.items().iter().filter_map(|pair| pair.items().first()?.object());
    let environment = reading.environment;
    let started = messages().find_map(|message| message.timestamp.time(environment));

    let bare = path.with_extension("");
    let parts: Vec<_> = bare.iter().map(|part| part.to_string_lossy()).collect();
    let (name, channel) = match &parts[..] {
        [.., workspace, folder, name] if folder == "sessions" => {
            (format!("{workspace}/sessions/{name}"), None)
        }
        [.., workspace, _, channel, name] => {
            (format!("{workspace}/sessions/{channel}/{name}"), Some(channel.to_string()))
        }
        _ => (parts.join("/"), None),
    };
    let mut chat = Chat::new(&dated_id(&name, started));
    chat.details(reading).channel = channel;

    for message in messages() {
        let mut turn = chat.at(message.timestamp.time(environment), reading);
        let written = match message.speaker() {
            Some(role) => turn.blocks(role, &message.content, |text| text),
            // Tool results have the `system` role. That role's plain text is context.
            None => turn.blocks(Role::Context, &message.content, |text| text),
        };
        written.unwrap_or_else(|error| reading.skip(json::cause(&error)));
    }
    Ok(())
}
