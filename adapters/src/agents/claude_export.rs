//! The data export of claude.ai, once unpacked: one JSON list of conversations.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{Field, Flag, Text};
use crate::formats::json_list;
use crate::formats::raw_json::RawList;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{Message, Reading, Role, Status, TitleRank};

pub(super) static CLAUDE_EXPORT: Layout = Layout::new(
    &[StoreLocation {
        variables: &["DEJA_CLAUDE_EXPORT"],
        usual: &[],
        files: &["conversations.json", "*/conversations.json"],
    }],
    |path, reading| json_list::read(path, reading, read_conversation),
);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Conversation<'a> {
    uuid: Text<'a>,
    name: Text<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
    chat_messages: Field<'a, RawMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    sender: Text<'a>,
    created_at: Field<'a>,
    uuid: Text<'a>,
    parent_message_uuid: Text<'a>,
    attachments: Field<'a, Attachment<'a>>,
    content: RawList<'a, Block<'a>>,
    /// Repeats `content`, which old exports lack.
    text: Text<'a>,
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
    tool_use_id: Text<'a>,
    content: Value,
    is_error: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Attachment<'a> {
    file_name: Text<'a>,
    extracted_content: Text<'a>,
}

pub(crate) fn read_conversation(json: &str, reading: &mut Reading) -> serde_json::Result<()> {
    let conversation: Conversation = serde_json::from_str(json)?;
    let Some(id) = conversation.uuid.given() else {
        reading.skip("not a conversation from claude.ai");
        return Ok(());
    };
    let environment = reading.environment;
    let mut chat = Chat::new(id);
    let details = chat.details(reading);
    details.offer_title(TitleRank::Given, &conversation.name);
    details.started = conversation.created_at.time(environment);
    details.updated = conversation.updated_at.time(environment);

    let current = conversation.current_branch();
    for message in conversation.chat_messages.objects() {
        let mut turn = chat.at(message.created_at.time(environment), reading);
        turn.active = current.as_ref().is_none_or(|branch| branch.contains(&*message.uuid));
        message.write(&mut turn);
    }
    Ok(())
}

impl Conversation<'_> {
    /// The ids of the last message and its ancestors. `None` unless every message names its parent.
    fn current_branch(&self) -> Option<HashSet<&str>> {
        let messages = || self.chat_messages.objects();
        let links = messages().map(|it| it.uuid.given().zip(it.parent_message_uuid.given()));
        let parents: HashMap<_, _> = links.collect::<Option<_>>()?;
        let (mut branch, mut id) = (HashSet::new(), &*messages().last()?.uuid);
        while let Some(parent) = parents.get(id)
            && branch.insert(id)
        {
            id = parent;
        }
        Some(branch)
    }
}

impl RawMessage<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        let role = if &*self.sender == "human" { Role::User } else { Role::Assistant };
        let has_words = |(it, _): (&Block, _)| {
            [&it.text, &it.thinking, &it.name].iter().any(|it| !it.is_empty())
        };
        if !self.content.objects().any(has_words) {
            turn.push(Message::new(role, self.content.string().unwrap_or(&self.text)));
        }
        for (block, json) in self.content.objects() {
            match &*block.r#type {
                "text" => turn.push(Message::new(role, &*block.text)),
                "thinking" => turn.say(Role::Reasoning, &block.thinking),
                "tool_use" => turn.call(&block.id, &block.name, &block.input),
                "tool_result" => {
                    let status = if block.is_error.0 { Status::Failed } else { Status::Ok };
                    turn.result_with(
                        &block.tool_use_id,
                        CallResult::value(&block.content),
                        Some(status),
                    );
                }
                "token_budget" => {}
                kind => turn.keep_unknown_json(kind, json),
            }
        }
        for Attachment { file_name, extracted_content } in self.attachments.objects() {
            // The site turns a long paste into an attachment, which has no name or one such as `paste-2.txt`.
            match file_name.is_empty() || file_name.starts_with("paste") {
                true => turn.push(Message::new(role, &**extracted_content)),
                false => {
                    turn.say(Role::Context, &format!("{}\n{}", &**file_name, &**extracted_content))
                }
            }
        }
    }
}
