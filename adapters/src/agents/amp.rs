//! Amp: one JSON document for each thread, with Anthropic's blocks but its own format for tool
//! results. Current releases keep threads on a server, and leave only stubs here.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::{Usage, speaker};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::lazy_session::update;
use crate::formats::paths::stem;
use crate::formats::raw_json::RawList;
use crate::formats::tools::CallResult;
use crate::formats::vscode;
use crate::layout::{Layout, StoreLocation};
use crate::{Parent, ReadError, Reading, Relation, Role, Status, TitleRank};

pub(super) static AMP: Layout = Layout {
    resume: Some("amp threads continue {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_AMP_ROOT", "AMP_DATA_HOME/threads"],
            usual: &["<xdg-data>/amp/threads"],
            files: &["T-*.json"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Thread<'a> {
    title: Text<'a>,
    created: Field<'a>,
    env: Field<'a, Workspace<'a>>,
    meta: Field<'a, Meta<'a>>,
    messages: Field<'a, RawMessage<'a>>,
    #[serde(rename = "mainThreadID")]
    spawner: Text<'a>,
    #[serde(rename = "originThreadID")]
    original: Text<'a>,
    archived: Flag,
}

/// Any level of `env.initial.trees[].uri` or `env.initial.trees[].repository.ref`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Workspace<'a> {
    initial: Field<'a, Workspace<'a>>,
    trees: Field<'a, Workspace<'a>>,
    uri: Text<'a>,
    repository: Field<'a, Workspace<'a>>,
    r#ref: Text<'a>,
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
    content: RawList<'a, Block<'a>>,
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
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Block<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Value,
    #[serde(rename = "toolUseID")]
    call_id: Text<'a>,
    #[serde(alias = "toolRun")]
    run: Value,
    args: Value,
    summary: Value,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(path)?;
    let thread: Thread = serde_json::from_str(&text)?;
    let environment = reading.environment;
    let mut chat = Chat::new(&stem(path));
    let details = chat.details(reading);
    details.offer_title(TitleRank::Given, &thread.title);
    if let Some(tree) =
        thread.env.object().and_then(|it| it.initial.object()?.trees.objects().next())
    {
        details.cwd = vscode::uri_path(&tree.uri);
        let branch = tree.repository.object().and_then(|it| it.r#ref.strip_prefix("refs/heads/"));
        details.branch = branch.map(str::to_owned);
    }
    details.archived = Some(thread.archived.0);
    details.parent = thread.original.owned().map(|id| Parent { id, relation: Relation::Fork });
    if let Some(id) = thread.spawner.owned() {
        details.set_spawner(id);
    }
    details.started = thread.created.time(environment);
    let traces = thread.meta.object().into_iter().flat_map(|meta| meta.traces.items());
    details.updated = traces.filter_map(|trace| trace.object()?.end_time.time(environment)).max();

    let messages = Vec::from_iter(thread.messages.objects());
    let is_summary =
        |it: &&RawMessage| it.content.objects().any(|(it, _)| &*it.r#type == "summary");
    let first_active = messages.iter().rposition(is_summary).unwrap_or(0);
    for (position, message) in messages.into_iter().enumerate() {
        let role = speaker(&message.role).unwrap_or(Role::Context);
        let request = message.usage.object();
        let times = [
            request.map(|it| &it.timestamp),
            message.meta.object().map(|it| &it.sent_at),
            Some(&message.sent_at),
        ];
        let mut turn = chat.at(times.into_iter().find_map(|time| time?.time(environment)), reading);
        turn.active = position >= first_active;
        if let Some(request) = request {
            update(&mut turn.details().model, &request.model);
            turn.add_tokens(request.usage.usage());
        }
        for (index, (block, json)) in message.content.objects().enumerate() {
            block.write(&format!("{position}.{index}"), role, json, &mut turn);
        }
    }
    Ok(())
}

impl Block<'_> {
    fn write(&self, id: &str, role: Role, json: &str, turn: &mut TurnWriter) {
        match &*self.r#type {
            "text" if role == Role::Assistant => turn.say_with_id(id, role, &self.text),
            "text" => turn.say(role, &self.text),
            "thinking" => turn.say_with_id(id, Role::Reasoning, &self.thinking),
            "summary" => {
                turn.say(Role::Summary, self.summary["summary"].as_str().unwrap_or_default())
            }
            "tool_use" => turn.call(&self.id, &self.name, &self.input),
            "tool_result" => self.write_result(turn),
            "manual_bash_invocation" => {
                turn.call("", "bash", &self.args);
                self.write_result(turn);
            }
            "image" | "redacted_thinking" => {}
            kind => turn.keep_unknown_json(kind, json),
        }
    }

    fn write_result(&self, turn: &mut TurnWriter) {
        let status = match self.run["status"].as_str() {
            Some("done") => Some(Status::Ok),
            Some("error") => Some(Status::Failed),
            Some("cancelled" | "rejected-by-user") => Some(Status::Refused),
            _ => None,
        };
        let output = ["/error/message", "/result", "/reason"]
            .into_iter()
            .find_map(|it| self.run.pointer(it));
        let result = output.map(CallResult::value).unwrap_or_default();
        turn.result_with(&self.call_id, result, status);
    }
}
