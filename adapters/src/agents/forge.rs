//! ForgeCode: `.forge.db`, with each conversation as one JSON document whose messages have no times.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::TurnWriter;
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::records::{self, Record, utc};
use crate::formats::sqlite::Database;
use crate::formats::tools::CallResult;
use crate::formats::{openai, tags};
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, Request, Role, TitleRank};

pub(super) static FORGE: Layout = Layout {
    resume: Some("forge --conversation-id {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &["FORGE_CONFIG"],
            usual: &["~/.forge", "~/forge"],
            files: &[".forge.db"],
        }],
        read,
    )
};

const CONTEXT: &str = "SELECT context FROM conversations WHERE conversation_id = ?";

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let table = database.require("conversations", &["conversation_id", "context"])?;
    let list = format!(
        "SELECT conversation_id, {}, {}, {}, octet_length(context) FROM conversations \
         WHERE context IS NOT NULL",
        table.column("title"),
        utc(table.column("created_at")),
        utc(table.column("updated_at")),
    );
    let sessions = database.records(&list, &[])?;
    records::read_chats(&sessions, Record::id, reading, |session, chat, reading| {
        let ([id, title], [_, _, started, updated]) = (session.texts(), session.cells());
        let mut turn = chat.at(None, reading);
        let details = turn.details();
        details.offer_title(TitleRank::Generated, title);
        (details.started, details.updated) = (started.time(environment), updated.time(environment));
        for [context] in database.records(CONTEXT, &[id])?.iter().map(Record::texts) {
            let context = json::repair(context.as_bytes());
            let context: Context = serde_json::from_str(&context)?;
            for item in context.messages.objects() {
                item.message.object().unwrap_or(item).write(&mut turn);
                if !item.usage.is_null() {
                    turn.add_request(request(&item.usage));
                }
            }
        }
        Ok(())
    })
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Context<'a> {
    messages: Field<'a, ContextItem<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ContextItem<'a> {
    /// Earlier releases lack this wrapper.
    message: Field<'a, ContextItem<'a>>,
    text: Field<'a, TextMessage<'a>>,
    tool: Field<'a, Tool<'a>>,
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct TextMessage<'a> {
    role: Text<'a>,
    content: Text<'a>,
    raw_content: Field<'a, TextPart<'a>>,
    reasoning_details: Field<'a, TextPart<'a>>,
    tool_calls: Field<'a, Tool<'a>>,
    model: Text<'a>,
    droppable: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct TextPart<'a> {
    #[serde(alias = "Text")]
    text: Text<'a>,
}

/// A call or its result.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Tool<'a> {
    name: Text<'a>,
    call_id: Text<'a>,
    arguments: Value,
    output: Value,
}

impl ContextItem<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        if let Some(message) = self.text.object() {
            message.write(turn);
        }
        if let Some(tool) = self.tool.object() {
            let call_result = CallResult::value(&tool.output["values"]);
            let failed = tool.output["is_error"] == true;
            let exit_code = exit_code(&call_result.output);
            turn.result(
                &tool.call_id,
                call_result.exit_code(exit_code).failed(failed.then_some(true)).completed(!failed),
            );
        }
    }
}

impl TextMessage<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        let details = turn.details();
        details.model = self.model.owned().or(details.model.take());
        if details.cwd.is_none() {
            let cwd = tags::element(&self.content, "current_working_directory");
            details.cwd = cwd.map(|cwd| cwd.trim().to_owned());
        }
        match &*self.role {
            "User" if self.droppable.0 => turn.say(Role::Context, &self.content),
            "User" => {
                turn.say(Role::User, self.typed_text());
                let sent =
                    ["task", "feedback"].iter().fold(self.content.to_owned(), |sent, tag| {
                        sent.replace(
                            &format!("<{tag}>{}</{tag}>", self.typed_text()),
                            self.typed_text(),
                        )
                    });
                turn.expansion(&sent, self.typed_text());
            }
            "Assistant" => {
                for reasoning in self.reasoning_details.objects() {
                    turn.say(Role::Reasoning, &reasoning.text);
                }
                turn.say(Role::Assistant, &self.content);
                for call in self.tool_calls.objects() {
                    turn.call(&call.call_id, &call.name, &call.arguments);
                }
            }
            _ => turn.system(&self.content),
        }
    }

    /// A prompt as it was before it went into a template.
    fn typed_text(&self) -> &str {
        let wrapped =
            || ["task", "feedback"].iter().find_map(|it| tags::element(&self.content, it));
        let raw = self.raw_content.object().and_then(|raw| raw.text.given());
        raw.or_else(wrapped).unwrap_or(&self.content)
    }
}

/// The `exit_code` attribute of the element that wraps a command's output.
fn exit_code(output: &str) -> Option<i32> {
    output.split_once("exit_code=\"")?.1.split_once('"')?.0.parse().ok()
}

/// Each count is an object whose only key says whether it is exact.
fn request(usage: &Value) -> Request {
    let count = |name: &str| usage[name].as_object()?.values().next()?.as_u64();
    let [prompt, output, cached] = ["prompt_tokens", "completion_tokens", "cached_tokens"]
        .map(|name| count(name).unwrap_or(0));
    Request {
        usage: openai::usage([prompt, output, cached, 0]),
        cost: usage["cost"].as_f64(),
        ..Request::default()
    }
}
