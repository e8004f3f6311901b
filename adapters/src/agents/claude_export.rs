//! The data export of claude.ai, once unpacked: one JSON list of conversations.

use serde::Deserialize;

use crate::formats::anthropic::{Block, Content};
use crate::formats::chat::Chat;
use crate::formats::json::{Field, Text};
use crate::formats::json_list;
use crate::layout::{Layout, StoreLocation};
use crate::{Reading, Role, TitleRank};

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
    content: Content<'a>,
    /// Repeats `content`, which old exports lack.
    text: Text<'a>,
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

    for message in conversation.chat_messages.objects() {
        let role = if &*message.sender == "human" { Role::User } else { Role::Assistant };
        let mut said: Vec<_> = (message.content.blocks())
            .filter_map(|block| match block {
                Block::Text(text) => Some((role, text)),
                Block::Thinking(text) => Some((Role::Reasoning, text)),
                _ => None,
            })
            .collect();
        if said.iter().all(|(_, text)| text.is_empty()) {
            said.push((role, &message.text));
        }
        let mut turn = chat.at(message.created_at.time(environment), reading);
        said.into_iter().for_each(|(role, text)| turn.say(role, text));
    }
    Ok(())
}
