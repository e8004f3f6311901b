//! zerostack keeps each session as one JSON document, in which a call is a message of its own.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::openai;
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Message, ReadError, Reading, Request, Role, TitleRank, Usage};

pub(super) static ZEROSTACK: Layout = Layout {
    resume: Some("zerostack --session {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["ZS_DATA_DIR/sessions"],
            usual: &["<data>/zerostack/sessions", "<appdata>/zerostack/sessions"],
            files: &["*.json"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Session<'a> {
    name: Text<'a>,
    working_dir: Text<'a>,
    model: Text<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
    provider: Text<'a>,
    total_input_tokens: Integer,
    total_output_tokens: Integer,
    total_cached_input_tokens: Integer,
    total_cache_creation_input_tokens: Integer,
    total_cost: Field<'a>,
    compactions: Field<'a, Compaction<'a>>,
    messages: Field<'a, RawMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Compaction<'a> {
    summary: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    content: Text<'a>,
    /// Missing in older files.
    tool: Field<'a, Tool<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Tool<'a> {
    #[serde(alias = "call_id")]
    id: Integer,
    name: Text<'a>,
    args: Value,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(source)?;
    let session: Session = serde_json::from_str(&text)?;
    let environment = reading.environment;
    let mut chat = Chat::new(&stem(source));
    let mut turn = chat.at(None, reading);
    let details = turn.details();
    details.offer_title(TitleRank::Given, &session.name);
    details.cwd = session.working_dir.owned();
    details.model = session.model.owned();
    details.started = session.created_at.time(environment);
    details.updated = session.updated_at.time(environment);
    for compaction in session.compactions.objects() {
        turn.say(Role::Summary, &compaction.summary);
    }
    for message in session.messages.objects() {
        message.write(&mut turn);
    }
    let id = format!("total of {}", stem(source));
    let (time, cost) = (session.created_at.time(environment), session.total_cost.number());
    turn.add_request(Request { id, time, model: None, usage: session.usage(), cost });
    Ok(())
}

impl Session<'_> {
    fn usage(&self) -> Usage {
        let counts = [
            self.total_input_tokens,
            self.total_output_tokens,
            self.total_cached_input_tokens,
            self.total_cache_creation_input_tokens,
        ]
        .map(Integer::or_zero);
        let usage = openai::usage(counts);
        // The counts are the provider's own, and only Anthropic's input leaves the cache out.
        if self.provider.eq_ignore_ascii_case("anthropic") {
            Usage { input: counts[0], ..usage }
        } else {
            usage
        }
    }
}

impl RawMessage<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        let tool = self.tool.object();
        let call_id =
            tool.and_then(|tool| tool.id.get::<u64>()).map(|id| id.to_string()).unwrap_or_default();
        match (&*self.role, tool) {
            ("user", _) => turn.say(Role::User, &self.content),
            ("assistant", _) => turn.say(Role::Assistant, &self.content),
            ("tool_call" | "subagent_tool_call", Some(tool)) => {
                turn.call(&call_id, &tool.name, &tool.args)
            }
            ("tool_call" | "subagent_tool_call", None) => {
                turn.start("", vec![Message::new(Role::Call, &*self.content)])
            }
            ("tool_result", _) => turn.result(&call_id, CallResult::text(&self.content)),
            ("system", _) => turn.system(&self.content),
            (role, _) => turn.unknown(role, &self.content.given().into()),
        }
    }
}
