//! ChatGPT's data export, once unpacked: JSON lists of conversations. Each is a tree of messages,
//! since an edit or a retry starts a branch.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{Field, Flag, Text};
use crate::formats::json_list;
use crate::formats::lazy_session::update;
use crate::formats::raw_json::RawList;
use crate::layout::{Layout, StoreLocation};
use crate::{Message, Reading, Role, TitleRank};

pub(super) static CHATGPT_EXPORT: Layout = Layout::new(
    &[StoreLocation {
        variables: &["DEJA_CHATGPT_EXPORT"],
        usual: &[],
        files: &["conversations*.json", "*/conversations*.json"],
    }],
    |path, reading| json_list::read(path, reading, read_conversation),
);

const NOTICES: [&str; 5] = [
    "model_editable_context",
    "reasoning_recap",
    "system_error",
    "tether_browsing_display",
    "user_editable_context",
];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Conversation<'a> {
    conversation_id: Text<'a>,
    id: Text<'a>,
    title: Text<'a>,
    create_time: Field<'a>,
    update_time: Field<'a>,
    is_archived: Flag,
    current_node: Text<'a>,
    mapping: BTreeMap<String, Node<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Node<'a> {
    parent: Text<'a>,
    message: Field<'a, RawMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    author: Field<'a, Author<'a>>,
    /// `all`, or a tool.
    recipient: Text<'a>,
    create_time: Field<'a>,
    metadata: Field<'a, Metadata<'a>>,
    content: RawList<'a, Content<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Author<'a> {
    role: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metadata<'a> {
    model_slug: Text<'a>,
    is_visually_hidden_from_conversation: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Content<'a> {
    content_type: Text<'a>,
    text: Text<'a>,
    parts: Field<'a, Part<'a>>,
    thoughts: Field<'a, Part<'a>>,
}

/// A thought has `content`, the transcript of a recording has `text`, and an image has neither.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Part<'a> {
    text: Text<'a>,
    content: Text<'a>,
}

pub(crate) fn read_conversation(json: &str, reading: &mut Reading) -> serde_json::Result<()> {
    let conversation: Conversation = serde_json::from_str(json)?;
    let Some(id) = conversation.conversation_id.given().or(conversation.id.given()) else {
        reading.skip("not a conversation from ChatGPT");
        return Ok(());
    };
    let environment = reading.environment;
    let mut chat = Chat::new(id);
    let details = chat.details(reading);
    details.offer_title(TitleRank::Given, &conversation.title);
    details.started = conversation.create_time.time(environment);
    details.updated = conversation.update_time.time(environment);
    details.archived = Some(conversation.is_archived.0);

    let current = conversation.current_branch();
    for (id, node) in conversation.nodes_in_order(&current) {
        let Some(message) = node.message.object() else { continue };
        let mut turn = chat.at(message.create_time.time(environment), reading);
        turn.active = current.is_empty() || current.contains(id);
        message.write(id, &node.parent, &mut turn);
    }
    Ok(())
}

impl<'a> Conversation<'a> {
    fn current_branch(&self) -> HashSet<&str> {
        let (mut branch, mut id) = (HashSet::new(), &*self.current_node);
        while let Some(node) = self.mapping.get(id)
            && branch.insert(id)
        {
            id = &node.parent;
        }
        branch
    }

    /// Depth first, with each abandoned branch before the one that replaced it.
    fn nodes_in_order(&self, current: &HashSet<&str>) -> Vec<(&str, &Node<'a>)> {
        let mut children = HashMap::<_, Vec<_>>::new();
        for (id, node) in &self.mapping {
            let parent = Some(&*node.parent).filter(|parent| self.mapping.contains_key(*parent));
            children.entry(parent).or_default().push((id.as_str(), node));
        }
        let (mut ordered, mut stack) = (Vec::new(), children.remove(&None).unwrap_or_default());
        while let Some((id, node)) = stack.pop() {
            ordered.push((id, node));
            let mut below = children.remove(&Some(id)).unwrap_or_default();
            below.sort_by_key(|(id, _)| !current.contains(id));
            stack.append(&mut below);
        }
        ordered
    }
}

impl RawMessage<'_> {
    fn write(&self, id: &str, parent: &str, turn: &mut TurnWriter) {
        let Some((content, json)) = self.content.objects().next() else { return };
        let metadata = self.metadata.object();
        update(&mut turn.details().model, metadata.map_or("", |it| &it.model_slug));
        let is_hidden = metadata.is_some_and(|it| it.is_visually_hidden_from_conversation.0);
        let role = match (self.author.object().map_or("", |it| &it.role), &*self.recipient) {
            ("user", _) => Role::User,
            ("assistant", "" | "all") => Role::Assistant,
            ("assistant", _) => Role::Call,
            ("tool", _) => Role::Tool,
            _ => Role::Context,
        };
        let (role, text) = match &*content.content_type {
            "text" | "multimodal_text" => (role, joined(&content.parts)),
            "thoughts" => (Role::Reasoning, joined(&content.thoughts)),
            "code" => (Role::Call, content.text.to_owned()),
            "execution_output" | "tether_quote" => (Role::Tool, content.text.to_owned()),
            kind if NOTICES.contains(&kind) => return turn.keep_json(kind, json),
            kind => return turn.keep_unknown_json(kind, json),
        };
        // A result is the child of its call.
        turn.push(match role {
            _ if is_hidden || role == Role::Context => Message::context(text),
            Role::Call => Message::new(role, text).with_id(id).of_call(id),
            Role::Tool => Message::new(role, text).with_id(id).of_call(parent),
            _ => Message::new(role, text).with_id(id),
        });
    }
}

fn joined(parts: &Field<Part>) -> String {
    let texts = parts.items().iter().filter_map(|part| match part.object() {
        Some(part) => part.text.given().or(part.content.given()),
        None => part.text(),
    });
    texts.collect::<Vec<_>>().join("\n")
}
