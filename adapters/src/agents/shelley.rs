//! Shelley: `shelley.db`, whose messages are Go structs as JSON. Its other tables hold API keys.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::Usage;
use crate::formats::chat::TurnWriter;
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::records::{self, Record, extents, utc};
use crate::formats::sqlite::Database;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, Request, Role, TitleRank};

pub(super) static SHELLEY: Layout = Layout::new(
    &[StoreLocation {
        variables: &[],
        usual: &["~/.config/shelley/shelley.db", "<projects>/shelley.db"],
        files: &["shelley.db"],
    }],
    read,
);

const TEXT: u64 = 2;
const THINKING: u64 = 3;
const TOOL_CALL: u64 = 5;
const TOOL_RESULT: u64 = 6;

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut database = Database::open(source, reading.environment)?;
    let conversations = database.require("conversations", &["conversation_id"])?;
    let messages =
        database.require("messages", &["conversation_id", "sequence_id", "type", "llm_data"])?;
    let list = format!(
        "SELECT conversation_id, {}, extent FROM conversations JOIN {} ON owner = conversation_id",
        conversations.columns(
            "slug, cwd, model, parent_conversation_id, archived, current_generation, updated_at"
        ),
        extents("messages", "conversation_id", "llm_data"),
    );
    let transcript = format!(
        "SELECT type, llm_data, {}, {} FROM messages WHERE conversation_id = ? \
           AND type != 'system' AND llm_data IS NOT NULL ORDER BY sequence_id",
        utc(messages.column("created_at")),
        messages.columns("usage_data, generation, excluded_from_context")
    );
    let sessions = database.records(&list, &[])?;
    records::read_chats(&sessions, Record::id, reading, |session, chat, reading| {
        let ([id, slug], [_, _, cwd, model, parent, archived, current]) =
            (session.texts(), session.cells());
        let details = chat.details(reading);
        details.offer_title(TitleRank::Generated, slug);
        details.cwd = cwd.string();
        details.model = model.string();
        details.archived = archived.flag();
        if let Some(id) = parent.string() {
            details.set_spawner(id);
        }
        for row in database.records(&transcript, &[id])? {
            let ([kind, data, _, usage], [_, _, time, _, generation, excluded]) =
                (row.texts(), row.cells());
            let data = json::repair(data.as_bytes());
            let Some(data) = records::parse::<Data>(&data, reading) else { continue };
            let speaker = match kind {
                "agent" => Role::Assistant,
                "user" | "tool" => Role::User,
                _ => Role::Context,
            };
            let mut turn = chat.at(time.time(reading.environment), reading);
            // A compaction starts a new generation.
            let is_compacted = generation
                .integer()
                .zip(current.integer())
                .is_some_and(|(it, current)| it < current);
            turn.active = !is_compacted && excluded.flag() != Some(true);
            turn.add_request(request(usage));
            for block in data.content.objects() {
                block.write(speaker, &mut turn);
            }
        }
        Ok(())
    })
}

fn request(json: &str) -> Request {
    let (usage, fields) =
        (serde_json::from_str::<Usage>(json).unwrap_or_default().usage(), json::value(json));
    let model = fields["model"].as_str().map(str::to_owned);
    Request { model, usage, cost: fields["cost_usd"].as_f64(), ..Request::default() }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound = "'de: 'a")]
struct Data<'a> {
    content: Field<'a, Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound = "'de: 'a")]
struct Block<'a> {
    r#type: Integer,
    text: Text<'a>,
    thinking: Text<'a>,
    #[serde(rename = "ID")]
    id: Text<'a>,
    tool_name: Text<'a>,
    tool_input: Value,
    #[serde(rename = "ToolUseID")]
    tool_use_id: Text<'a>,
    tool_error: Flag,
    tool_result: Field<'a, Block<'a>>,
}

impl Block<'_> {
    fn write(&self, speaker: Role, turn: &mut TurnWriter) {
        match self.r#type.or_zero() {
            TEXT => turn.say(speaker, &self.text),
            THINKING => turn.say(Role::Reasoning, &self.thinking),
            TOOL_CALL => turn.call(&self.id, &self.tool_name, &self.tool_input),
            TOOL_RESULT => {
                let parts = self.tool_result.items().iter();
                let texts: Vec<_> = parts.filter_map(|part| part.object()?.text.given()).collect();
                let call_result =
                    CallResult::text(&texts.join("\n")).failed(Some(self.tool_error.0));
                turn.result(&self.tool_use_id, call_result);
            }
            _ => turn.say(Role::Context, &self.text),
        }
    }
}
