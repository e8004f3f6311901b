//! `chat_history.jsonl`: the conversation as the model sees it.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::formats::anthropic::Content;
use crate::formats::chat::Chat;
use crate::formats::json::{Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::tools::CallResult;
use crate::{ReadError, Reading, Role};

pub(super) fn read(path: &Path, chat: &mut Chat, reading: &mut Reading) -> Result<(), ReadError> {
    jsonl::read(path, &mut History(chat), reading)
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Item<'a> {
    r#type: Text<'a>,
    content: Content<'a>,
    synthetic_reason: Option<IgnoredAny>,
    model_id: Text<'a>,
    tool_calls: Field<'a, Call<'a>>,
    tool_call_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Call<'a> {
    id: Text<'a>,
    name: Text<'a>,
    arguments: Value,
}

struct History<'c>(&'c mut Chat);

impl Format for History<'_> {
    type Record<'a> = Item<'a>;
    type State = ();

    fn take(&mut self, item: Item, reading: &mut Reading) -> serde_json::Result<()> {
        let (mut turn, text) = (self.0.at(None, reading), item.content.text());
        match &*item.r#type {
            "user" if item.synthetic_reason.is_none() => turn.say(Role::User, &text),
            "reasoning" => turn.say(Role::Reasoning, &text),
            "assistant" => {
                update(&mut turn.details().model, &item.model_id);
                turn.say(Role::Assistant, &text);
                for call in item.tool_calls.objects() {
                    turn.call(&call.id, &call.name, &call.arguments);
                }
            }
            "tool_result" => turn.result(&item.tool_call_id, CallResult::text(&text)),
            "user" => turn.say(Role::Context, &text),
            "system" => turn.system(&text),
            kind => turn.unknown(kind, &text.into()),
        }
        Ok(())
    }
}
