//! Snowflake Cortex Code: one JSON document for each session, whose messages may be in a JSON Lines
//! file beside it. A tool block has its fields in a nested object.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::{speaker, without_reminders};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation, without_side_files};
use crate::{ReadError, Reading, Role, TitleRank};

pub(super) static CORTEX: Layout = Layout {
    companions: &["{stem}.history.jsonl"],
    refine: without_side_files,
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &[],
            usual: &["~/.snowflake/cortex/conversations"],
            files: &["*.json"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Conversation<'a> {
    title: Text<'a>,
    working_directory: Text<'a>,
    git_branch: Text<'a>,
    created_at: Field<'a>,
    last_updated: Field<'a>,
    history: Field<'a, RawMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    user_sent_time: Field<'a>,
    content: Field<'a, Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Block<'a> {
    text: Text<'a>,
    #[serde(rename = "internalOnly")]
    is_internal: Flag,
    tool_use: Field<'a, Tool<'a>>,
    tool_result: Field<'a, Tool<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Tool<'a> {
    tool_use_id: Text<'a>,
    name: Text<'a>,
    input: Value,
    content: Value,
    status: Text<'a>,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(path)?;
    let conversation: Conversation = serde_json::from_str(&text)?;
    let environment = reading.environment;
    let mut history = History(Chat::new(&stem(path)));
    let details = history.0.details(reading);
    details.offer_title(TitleRank::Given, &conversation.title);
    details.cwd = conversation.working_directory.owned();
    details.branch = conversation.git_branch.owned();
    details.started = conversation.created_at.time(environment);
    details.updated = conversation.last_updated.time(environment);

    let (messages, lines) = (conversation.history.items(), path.with_extension("history.jsonl"));
    if messages.is_empty() && lines.is_file() {
        return jsonl::read(&lines, &mut history, reading);
    }
    messages.iter().filter_map(Field::object).for_each(|message| history.write(message, reading));
    Ok(())
}

struct History(Chat);

impl Format for History {
    type Record<'a> = RawMessage<'a>;
    type State = ();

    fn take(&mut self, message: RawMessage, reading: &mut Reading) -> serde_json::Result<()> {
        self.write(&message, reading);
        Ok(())
    }
}

impl History {
    fn write(&mut self, message: &RawMessage, reading: &mut Reading) {
        let role = speaker(&message.role).unwrap_or(Role::Context);
        let mut turn = self.0.at(message.user_sent_time.time(reading.environment), reading);
        for block in message.content.objects() {
            if let Some(call) = block.tool_use.object() {
                turn.call(&call.tool_use_id, &call.name, &call.input);
            } else if let Some(result) = block.tool_result.object() {
                let output = CallResult::value(&result.content)
                    .failed((&*result.status == "error").then_some(true));
                turn.result(&result.tool_use_id, output.completed(&*result.status == "success"));
            } else if block.is_internal.0 {
                turn.say(Role::Context, &block.text);
            } else {
                turn.say_within(role, &block.text, without_reminders(&block.text));
            }
        }
    }
}
