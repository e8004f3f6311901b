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
use crate::{ReadError, Reading, Role, TitleRank, Usage};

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
    usage: Field<'a, Counts>,
}

/// No token is in two counts, except that the writes for an hour are among all writes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    input_tokens: Integer,
    output_tokens: Integer,
    cache_read_tokens: Integer,
    cache_write_tokens: Integer,
    cache_write1h_tokens: Integer,
}

impl Counts {
    fn usage(&self) -> Usage {
        let cache_write_1h = self.cache_write1h_tokens.or_zero();
        Usage {
            input: self.input_tokens.or_zero(),
            output: self.output_tokens.or_zero(),
            cache_read: self.cache_read_tokens.or_zero(),
            cache_write: self.cache_write_tokens.or_zero().saturating_sub(cache_write_1h),
            cache_write_1h,
        }
    }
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

    let mut branch = Branch { chat: Chat::new(&folder_name(source, 1)), nodes: HashMap::new() };
    *branch.chat.details(reading) = initial_details;
    for node in messages.objects() {
        let ids = node.lm_message_ids.iter().flatten().filter_map(|id| id.get::<u64>());
        for id in ids {
            let place = (node.is_active.0, node.timestamp.time(environment));
            branch.nodes.entry(id).and_modify(|known| *known = place.max(*known)).or_insert(place);
        }
    }
    jsonl::read(source, &mut branch, reading)
}

fn cwd_of(workspace: &Path) -> Option<String> {
    json::read_side_file(&workspace.join("workspace.json")).map(|Workspace { path }| path)
}

struct Branch {
    chat: Chat,
    /// For each message's id, whether its node is on the current branch, and the node's time.
    nodes: HashMap<u64, (bool, Option<Timestamp>)>,
}

impl Format for Branch {
    type Record<'a> = Line<'a>;
    type State = ();

    fn take(
        &mut self,
        Line { id, message }: Line,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let node = id.get().and_then(|id: u64| self.nodes.get(&id).copied());
        let (active, node_time) = node.unwrap_or_default();
        let role = speaker(&message.role).unwrap_or(Role::Context);
        let options = message.provider_options.object();
        let provider = options.and_then(|it| it.provider_metadata.object()?.positai.object());
        let time = provider.and_then(|provider| provider.timestamp.time(reading.environment));
        let mut turn = self.chat.at(time.or(node_time), reading);
        update(&mut turn.details().model, provider.map_or("", |provider| &provider.model_id));
        turn.active = active;
        if let Some(counts) = provider.and_then(|provider| provider.usage.object()) {
            turn.add_tokens(counts.usage());
        }
        message.content.write(&mut turn, role, |text| {
            without_outer(text, &["MESSAGESUMMARY", "CONVERSATIONSUMMARY"])
        });
        Ok(())
    }
}
