//! Posit Assistant: a folder for each conversation, with a log of messages and a tree that says
//! which of them are on the current branch.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::paths::folder_name;
use crate::formats::subagents::lineage;
use crate::formats::tags::without_outer;
use crate::formats::typed_parts::{Parts, speaker};
use crate::layout::{Layout, Place};
use crate::{ReadError, Reading, TitleRank};

const TREE: &str = "conversation.json";

pub(super) static POSIT_ASSISTANT: Layout = Layout {
    companions: &[TREE],
    ..Layout::new(
        &[Place {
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
    let mut known = lineage(source, 2, "subagents");
    known.cwd = source.ancestors().nth(if known.parent.is_some() { 4 } else { 2 }).and_then(cwd_of);
    known.branch = root.metadata.object().and_then(|metadata| metadata.git_branch.owned());
    known.started = root.timestamp.time(environment);
    known.offer_title(TitleRank::Given, &root.title);

    let mut branch = Branch { chat: Chat::new(&folder_name(source, 1)), times: HashMap::new() };
    *branch.chat.details(reading) = known;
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
    /// The messages on it, each with its node's time.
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
        let facts = options.and_then(|it| it.provider_metadata.object()?.positai.object());
        let time = facts.and_then(|facts| facts.timestamp.time(reading.environment));
        let mut turn = self.chat.at(time.or(node_time), reading);
        update(&mut turn.details().model, facts.map_or("", |facts| &facts.model_id));
        message.content.write(&mut turn, role, |text| {
            without_outer(text, &["MESSAGESUMMARY", "CONVERSATIONSUMMARY"])
        });
        Ok(())
    }
}
