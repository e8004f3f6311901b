//! Kimi's events, and the messages in `context.jsonl`. Kimi Code and kimi-cli use the same names in
//! different letter cases, and Kimi Code records most things several times.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{Field, Flag, Integer, Text};
use crate::formats::jsonl::Format;
use crate::formats::lazy_session::update;
use crate::formats::tags;
use crate::formats::tools::{CallResult, exit_code_in};
use crate::{Reading, Role, Tokens};

const INJECTED_TAGS: &[&str] = &["system", "system-reminder", "git-context"];
const COMPACTION_NOTICE: &str = "<system>Previous context has been compacted";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Record<'a> {
    r#type: Text<'a>,
    time: Field<'a>,
    timestamp: Field<'a>,
    /// Set if the line is itself a [`Message`].
    role: Text<'a>,
    message: Field<'a, Message<'a>>,
    event: Field<'a, Event<'a>>,
    model: Text<'a>,
    usage: Field<'a, Usage>,
    summary: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Message<'a> {
    role: Text<'a>,
    content: Content<'a>,
    origin: Field<'a, Origin<'a>>,
    #[serde(alias = "toolCalls")]
    tool_calls: Field<'a, Event<'a>>,
    #[serde(alias = "toolCallId")]
    tool_call_id: Text<'a>,
    /// kimi-cli's envelope for an event has only these two.
    r#type: Text<'a>,
    payload: Field<'a, Event<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Origin<'a> {
    kind: Text<'a>,
}

/// The fields of all events and parts together.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Event<'a> {
    r#type: Text<'a>,
    user_input: Content<'a>,
    part: Field<'a, Event<'a>>,
    text: Text<'a>,
    think: Text<'a>,
    id: Text<'a>,
    #[serde(alias = "toolCallId")]
    tool_call_id: Text<'a>,
    function: Field<'a, Event<'a>>,
    name: Text<'a>,
    #[serde(alias = "args")]
    arguments: Value,
    #[serde(alias = "return_value")]
    result: Field<'a, ToolResult<'a>>,
    token_usage: Field<'a, Usage>,
}

/// A string or a list of parts.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct Content<'a>(Field<'a, Event<'a>>);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolResult<'a> {
    output: Content<'a>,
    message: Text<'a>,
    #[serde(alias = "isError")]
    is_error: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    #[serde(alias = "inputOther")]
    input_other: Integer,
    output: Integer,
    #[serde(alias = "inputCacheRead")]
    input_cache_read: Integer,
    #[serde(alias = "inputCacheCreation")]
    input_cache_creation: Integer,
}

pub(super) struct Wire {
    chat: Chat,
    is_subagent: bool,
    /// A reply is streamed in pieces, which are collected until another kind of event arrives.
    reply: Option<PendingReply>,
}

struct PendingReply {
    role: Role,
    time: Option<Timestamp>,
    text: String,
}

impl Wire {
    pub(super) fn new(chat: Chat, is_subagent: bool) -> Self {
        Self { chat, is_subagent, reply: None }
    }

    pub(super) fn flush_reply(&mut self, reading: &mut Reading) {
        if let Some(PendingReply { role, time, text }) = self.reply.take() {
            self.chat.at(time, reading).say(role, &text);
        }
    }

    fn append_to_reply(&mut self, part: &Event, time: Option<Timestamp>, reading: &mut Reading) {
        let (role, text) = match &*part.r#type {
            "text" => (Role::Assistant, &part.text),
            "think" => (Role::Reasoning, &part.think),
            _ => return,
        };
        if self.reply.as_ref().is_some_and(|reply| reply.role != role) {
            self.flush_reply(reading);
        }
        self.reply
            .get_or_insert(PendingReply { role, time, text: String::new() })
            .text
            .push_str(text);
    }
}

impl Format for Wire {
    type Record<'a> = (Record<'a>, &'a str);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(&mut self, line: (Record, &str), reading: &mut Reading) -> serde_json::Result<()> {
        let (record, json) = line;
        let environment = reading.environment;
        let time = record.time.time(environment).or_else(|| record.timestamp.time(environment));
        let event = record.event();
        if let Some(("content.part" | "ContentPart", event)) = event {
            self.append_to_reply(event.part.object().unwrap_or(event), time, reading);
            return Ok(());
        }
        self.flush_reply(reading);
        let turn = &mut self.chat.at(time, reading);
        match (&*record.r#type, event, record.message.object()) {
            (_, Some((kind, event)), _) => event.write(kind, turn),
            ("context.append_message", _, Some(message)) => message.write(self.is_subagent, turn),
            ("context.apply_compaction", ..) => turn.say(Role::Summary, &record.summary),
            ("llm.request", ..) => update(&mut turn.details().model, &record.model),
            ("usage.record", ..) => {
                // This is only the model's alias, but early releases have no `llm.request` with its
                // name.
                let model = &mut turn.details().model;
                *model = model.take().or_else(|| record.model.owned());
                turn.add_tokens(record.usage.object().map(Usage::tokens).unwrap_or_default());
            }
            ("", ..) if !record.role.is_empty() => {
                serde_json::from_str::<Message>(json)?.write(self.is_subagent, turn);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Record<'_> {
    fn event(&self) -> Option<(&str, &Event<'_>)> {
        if &*self.r#type == "context.append_loop_event" {
            return self.event.object().map(|event| (&*event.r#type, event));
        }
        let envelope = self.message.object()?;
        Some((&envelope.r#type, envelope.payload.object()?))
    }
}

impl Event<'_> {
    fn write(&self, kind: &str, turn: &mut TurnWriter) {
        match (kind, self.result.object()) {
            ("TurnBegin" | "SteerInput", _) => turn.say(Role::User, &self.user_input.plain_text()),
            ("tool.call" | "ToolCall", _) => self.write_call(turn),
            ("tool.result" | "ToolResult", Some(result)) => {
                turn.result(&self.tool_call_id, result.call_result());
            }
            ("StatusUpdate", _) => {
                turn.add_tokens(self.token_usage.object().map(Usage::tokens).unwrap_or_default());
            }
            _ => {}
        }
    }

    fn write_call(&self, turn: &mut TurnWriter) {
        let function = self.function.object().unwrap_or(self);
        let id = self.tool_call_id.given().unwrap_or(&self.id);
        turn.call(id, &function.name, &function.arguments);
    }
}

impl Message<'_> {
    fn write(&self, is_subagent: bool, turn: &mut TurnWriter) {
        let origin = self.origin.object().map_or("user", |origin| &*origin.kind);
        let opening = self.content.texts().next().unwrap_or_default();
        let text = self.content.plain_text();
        if origin == "compaction_summary" || opening.starts_with(COMPACTION_NOTICE) {
            return turn.say(Role::Summary, &text);
        }
        match (&*self.role, origin) {
            ("user", "user") => turn.say(Role::User, &text),
            ("user", "system_trigger") if is_subagent => turn.say(Role::User, &text),
            ("assistant", _) => {
                for part in self.content.0.objects() {
                    turn.say(Role::Reasoning, &part.think);
                }
                turn.say(Role::Assistant, &text);
                let calls = self.tool_calls.objects();
                calls.for_each(|call| call.write_call(turn));
            }
            ("tool", _) => {
                let status = tags::element(opening, "system").unwrap_or_default();
                let call_result = CallResult::text(&text).exit_code(exit_code_in(status));
                turn.result(
                    &self.tool_call_id,
                    call_result.failed(Some(status.starts_with("ERROR"))),
                );
            }
            _ => {}
        }
    }
}

impl Content<'_> {
    fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.items().iter().filter_map(|item| item.text().or_else(|| item.object()?.text.given()))
    }

    fn plain_text(&self) -> String {
        let texts = self.texts().map(|text| tags::without_outer(text, INJECTED_TAGS));
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

impl ToolResult<'_> {
    fn call_result(&self) -> CallResult {
        let output = self.output.plain_text();
        let explains_failure = output.is_empty() && self.is_error.0;
        // Set 0 explicitly on success, or an exit code mentioned in the output would be used.
        let exit_code = if self.is_error.0 { exit_code_in(&self.message) } else { Some(0) };
        CallResult::text(if explains_failure { &self.message } else { &output })
            .exit_code(exit_code)
    }
}

impl Usage {
    fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_other.or_zero() + self.input_cache_creation.or_zero(),
            output: self.output.or_zero(),
            cached: self.input_cache_read.or_zero(),
        }
    }
}
