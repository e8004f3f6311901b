//! Posit Assistant: a folder for each conversation, with a log of messages and a tree that says
//! which of them are on the current branch.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use crate::formats::ai_sdk::{Parts, speaker};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::paths::folder_name;
use crate::formats::subagents::subagent_details;
use crate::formats::tags::without_outer;
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, TitleRank};

const TREE: &str = "conversation.json";

pub(super) static POSIT_ASSISTANT: Layout = Layout {
    companions: &[TREE],
    ..Layout::new(
        &[StoreLocation {
            variables: &[],
            usual: &["~/.posit/assistant/workspaces"],
            files: &["*/*/lm-messages.jsonl", "*/*/subagents/*/lm-messages.jsonl"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Tree<'a> {
    root: Root<'a>,
    messages: Field<'a, Node<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Root<'a> {
    title: Text<'a>,
    timestamp: Field<'a>,
    metadata: Field<'a, Metadata<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Metadata<'a> {
    git_branch: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Node<'a> {
    is_active: Flag,
    timestamp: Field<'a>,
    lm_message_ids: Option<Vec<Integer>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    id: Integer,
    message: Body<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Body<'a> {
    role: Text<'a>,
    content: Parts<'a>,
    provider_options: Field<'a, Provider<'a>>,
}

/// Any level of `{"providerMetadata": {"positai": {"timestamp": …, "modelId": …}}}`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Provider<'a> {
    provider_metadata: Field<'a, Provider<'a>>,
    positai: Field<'a, Provider<'a>>,
    timestamp: Field<'a>,
    model_id: Text<'a>,
}

#[derive(Deserialize)]
struct Workspace {
    path: String,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let (tree, environment) =
        (json::read_document(&source.with_file_name(TREE))?, reading.environment);
    let Tree { root, messages } = serde_json::from_str(&tree)?;
    let mut initial_details = subagent_details(source, 2, "subagents");
    initial_details.cwd = source
        .ancestors()
        .nth(if initial_details.parent.is_some() { 4 } else { 2 })
        .and_then(cwd_of);
    initial_details.branch =
        root.metadata.object().and_then(|metadata| metadata.git_branch.owned());
    initial_details.started = root.timestamp.time(environment);
    initial_details.offer_title(TitleRank::Given, &root.title);

    let mut branch = Branch { chat: Chat::new(&folder_name(source, 1)), times: HashMap::new() };
    *branch.chat.details(reading) = initial_details;
    for node in messages.objects().filter(|node| node.is_active.0) {
        let ids = node.lm_message_ids.iter().flatten().filter_map(|id| id.get::<u64>());
        branch.times.extend(ids.map(|id| (id, node.timestamp.time(environment))));
    }
    jsonl::read(source, &mut branch, reading)
}

fn cwd_of(workspace: &Path) -> Option<String> {
    json::read_side_file(&workspace.join("workspace.json")).map(|Workspace { path }| path)
}

struct Branch {
    chat: Chat,
    /// The ids of the messages on the current branch, each with its node's time.
    times: HashMap<u64, Option<Timestamp>>,
}

impl Format for Branch {
    type Record<'a> = Line<'a>;
    type State = ();

    fn take(
        &mut self,
        Line { id, message }: Line,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let on_branch = id.get().and_then(|id: u64| self.times.remove(&id));
        let Some((node_time, role)) = on_branch.zip(speaker(&message.role)) else { return Ok(()) };
        let options = message.provider_options.object();
        let provider = options.and_then(|it| it.provider_metadata.object()?.positai.object());
        let time = provider.and_then(|provider| provider.timestamp.time(reading.environment));
        let mut turn = self.chat.at(time.or(node_time), reading);
        update(&mut turn.details().model, provider.map_or("", |provider| &provider.model_id));
        message.content.write(&mut turn, role, |text| {
            without_outer(text, &["MESSAGESUMMARY", "CONVERSATIONSUMMARY"])
        });
        Ok(())
    }
}
