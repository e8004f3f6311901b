//! Snowflake Cortex Code: one JSON document for each session, whose messages may lie beside it as
//! JSON Lines. A tool's block has its fields one level down.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::{speaker, without_reminders};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::formats::tools::Outcome;
use crate::layout::{Layout, Place, Removal, without_side_files};
use crate::{ReadError, Reading, TitleRank};

pub(super) static CORTEX: Layout = Layout {
    companions: &["{stem}.history.jsonl"],
    refine: without_side_files,
    delete: Removal::File,
    ..Layout::new(
        &[Place {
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
    history: Field<'a, Entry<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Entry<'a> {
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

    let (entries, lines) = (conversation.history.items(), path.with_extension("history.jsonl"));
    if entries.is_empty() && lines.is_file() {
        return jsonl::read(&lines, &mut history, reading);
    }
    entries.iter().filter_map(Field::object).for_each(|entry| history.write(entry, reading));
    Ok(())
}

struct History(Chat);

impl Format for History {
    type Record<'a> = Entry<'a>;
    type State = ();

    fn take(&mut self, entry: Entry, reading: &mut Reading) -> serde_json::Result<()> {
        self.write(&entry, reading);
        Ok(())
    }
}

impl History {
    fn write(&mut self, entry: &Entry, reading: &mut Reading) {
        let Some(role) = speaker(&entry.role) else { return };
        let mut turn = self.0.at(entry.user_sent_time.time(reading.environment), reading);
        for block in entry.content.objects() {
            if let Some(call) = block.tool_use.object() {
                turn.call(&call.tool_use_id, &call.name, &call.input);
            } else if let Some(result) = block.tool_result.object() {
                turn.result(&result.tool_use_id, Outcome::value(&result.content));
            } else if !block.is_internal.0 {
                turn.say(role, without_reminders(&block.text));
            }
        }
    }
}
