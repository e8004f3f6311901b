//! Amp: one JSON document for each thread, with Anthropic's blocks but its own format for tool
//! results. Current releases keep threads on a server, and leave only stubs here.

use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::{Usage, speaker};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Text};
use crate::formats::lazy_session::update;
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, Role, TitleRank};

pub(super) static AMP: Layout = Layout::new(
    &[StoreLocation {
        variables: &["DEJA_AMP_ROOT", "AMP_DATA_HOME/threads"],
        usual: &["<xdg-data>/amp/threads"],
        files: &["T-*.json"],
    }],
    read,
);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Thread<'a> {
    title: Text<'a>,
    created: Field<'a>,
    env: Field<'a, Workspace<'a>>,
    meta: Field<'a, Meta<'a>>,
    messages: Field<'a, RawMessage<'a>>,
}

/// Any level of `env.initial.trees[].uri`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Workspace<'a> {
    initial: Field<'a, Workspace<'a>>,
    trees: Field<'a, Workspace<'a>>,
    uri: Text<'a>,
}

/// The metadata of a thread, of one of its traces, or of a message.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Meta<'a> {
    traces: Field<'a, Meta<'a>>,
    end_time: Field<'a>,
    sent_at: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    content: Field<'a, Block<'a>>,
    usage: Field<'a, Request<'a>>,
    meta: Field<'a, Meta<'a>>,
    sent_at: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Request<'a> {
    model: Text<'a>,
    timestamp: Field<'a>,
    #[serde(flatten)]
    usage: Usage,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Block<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Value,
    #[serde(rename = "toolUseID")]
    call_id: Text<'a>,
    run: Value,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(path)?;
    let thread: Thread = serde_json::from_str(&text)?;
    let environment = reading.environment;
    let mut chat = Chat::new(&stem(path));
    let details = chat.details(reading);
    details.offer_title(TitleRank::Given, &thread.title);
    details.cwd = thread.env.object().and_then(Workspace::folder);
    details.started = thread.created.time(environment);
    let traces = thread.meta.object().into_iter().flat_map(|meta| meta.traces.items());
    details.updated = traces.filter_map(|trace| trace.object()?.end_time.time(environment)).max();

    for message in thread.messages.objects() {
        let Some(role) = speaker(&message.role) else { continue };
        let request = message.usage.object();
        let times = [
            request.map(|it| &it.timestamp),
            message.meta.object().map(|it| &it.sent_at),
            Some(&message.sent_at),
        ];
        let mut turn = chat.at(times.into_iter().find_map(|time| time?.time(environment)), reading);
        if let Some(request) = request {
            update(&mut turn.details().model, &request.model);
            turn.add_tokens(request.usage.usage());
        }
        for block in message.content.objects() {
            block.write(role, &mut turn);
        }
    }
    Ok(())
}

impl Workspace<'_> {
    fn folder(&self) -> Option<String> {
        let tree = self.initial.object()?.trees.items().first()?.object()?;
        Some(percent_decode_str(tree.uri.strip_prefix("file://")?).decode_utf8_lossy().into_owned())
    }
}

impl Block<'_> {
    fn write(&self, role: Role, turn: &mut TurnWriter) {
        match &*self.r#type {
            "text" => turn.say(role, &self.text),
            "thinking" => turn.say(Role::Reasoning, &self.thinking),
            "tool_use" => turn.call(&self.id, &self.name, &self.input),
            "tool_result" => {
                let error = self.run.pointer("/error/message");
                turn.result(&self.call_id, CallResult::value(error.unwrap_or(&self.run["result"])));
            }
            _ => {}
        }
    }
}
