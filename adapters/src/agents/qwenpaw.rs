//! QwenPaw, formerly CoPaw: one JSON document for each chat. Version 1 holds the agent's memory as pairs
//! of a message and its marks, and version 2 as a list of turns.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::formats::anthropic::ApiMessage;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, Usage, dated_id};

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
    state: Field<'a, Conversation<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Conversation<'a> {
    session_id: Text<'a>,
    summary: Text<'a>,
    context: Field<'a, Turn<'a>>,
}

/// A prompt, or all that the agent did about one.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Turn<'a> {
    id: Text<'a>,
    role: Text<'a>,
    created_at: Field<'a>,
    metadata: Value,
    content: Field<'a, Block<'a>>,
    usage: Field<'a, Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Block<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    created_at: Field<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    name: Text<'a>,
    input: Value,
    output: Value,
    state: Text<'a>,
    hint: Value,
}

/// `input_tokens` includes those from the cache.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    input_tokens: Integer,
    output_tokens: Integer,
    cache_input_tokens: Integer,
    cache_creation_input_tokens: Integer,
}

impl Conversation<'_> {
    fn write(&self, chat: &mut Chat, reading: &mut Reading) {
        chat.at(None, reading).say(Role::Summary, &self.summary);
        for turn in self.context.objects() {
            let time = turn.created_at.time(reading.environment);
            let is_typed = turn.metadata["qwenpaw_tag"]
                .as_str()
                .is_none_or(|tag| tag == "external_user_query");
            let role = match &*turn.role {
                "assistant" => Role::Assistant,
                "user" if is_typed => Role::User,
                _ => Role::Context,
            };
            for block in turn.content.objects() {
                block.write(
                    role,
                    &mut chat.at(block.created_at.time(reading.environment).or(time), reading),
                );
            }
            if let Some(counts) = turn.usage.object() {
                let (cache_read, cache_write) = (
                    counts.cache_input_tokens.or_zero(),
                    counts.cache_creation_input_tokens.or_zero(),
                );
                let input = counts
                    .input_tokens
                    .or_zero()
                    .saturating_sub(cache_read.saturating_add(cache_write));
                let usage = Usage {
                    input,
                    output: counts.output_tokens.or_zero(),
                    cache_read,
                    cache_write,
                    cache_write_1h: 0,
                };
                chat.at(time, reading).request_with_id(&*turn.id, usage);
            }
        }
    }
}

impl Block<'_> {
    fn write(&self, role: Role, turn: &mut TurnWriter) {
        match &*self.r#type {
            "text" if role == Role::Assistant => {
                turn.say_growing(self.id.owned(), role, &self.text)
            }
            "text" => turn.say(role, &self.text),
            "thinking" => turn.say_growing(self.id.owned(), Role::Reasoning, &self.thinking),
            "tool_call" => turn.call(&self.id, &self.name, &self.input),
            "tool_result" => {
                // A command that fails still has the state `success`, and says so in its first line.
                let failed = Some(&*self.state != "success").filter(|_| !self.state.is_empty());
                turn.result(
                    &self.id,
                    CallResult::value(&self.output)
                        .failed(failed)
                        .refused(&*self.state == "denied"),
                );
            }
            // An image or another file.
            "data" => {}
            kind => turn.unknown(
                kind,
                &json!({"text": &*self.text, "hint": self.hint, "output": self.output}),
            ),
        }
    }
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(path)?;
    let state: State = serde_json::from_str(&text)?;
    if let Some(conversation) = state.agent.object().and_then(|agent| agent.state.object()) {
        // A compaction removes the first turns, so their time cannot be part of the id.
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        conversation
            .write(&mut Chat::new(conversation.session_id.given().unwrap_or(&name)), reading);
        return Ok(());
    }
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
