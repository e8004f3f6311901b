//! Kimi's events, and the messages in `context.jsonl`. Kimi Code and kimi-cli use the same names in
//! different letter cases, and Kimi Code records most things several times.

use jiff::Timestamp;

use super::record::{Content, Event, Message, Record, ToolResult, Usage};
use crate::formats::branches::Inactive;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::jsonl::Format;
use crate::formats::lazy_session::update;
use crate::formats::tools::{CallResult, exit_code_in};
use crate::formats::{injected, json, tags};
use crate::{Reading, Role};

const INJECTED_TAGS: &[&str] = &["system", "system-reminder", "git-context"];
/// How the types of records and events start that hold settings, statistics, repeats or the system prompt.
const BOOKKEEPING: &[&str] = &[
    "ApprovalRequest",
    "Compaction",
    "HookTriggered",
    "MCP",
    "Step",
    "SubagentEvent",
    "ToolCallRequest",
    "TurnEnd",
    "agent.",
    "config.",
    "context.clear",
    "context.undo",
    "cron.cursor",
    "file_history.",
    "forked",
    "full_compaction.",
    "interaction.",
    "interruptionReminder.",
    "llm.",
    "mcp.",
    "metadata",
    "permission.",
    "plan_mode.",
    "plugin.",
    "profile.",
    "prompt.",
    "runtime.",
    "step.",
    "swarm_mode.",
    "token_counting.",
    "tools.",
    "tower_mode.",
    "turn.",
];
/// The same for those whose words are context.
const NOTICES: &[&str] = &[
    "ApprovalResponse",
    "Btw",
    "Hook",
    "Notification",
    "PlanDisplay",
    "Question",
    "ToolCallPart",
    "cron.",
    "goal.",
    "plan.",
    "task.",
];
const COMPACTION_NOTICE: &str = "<system>Previous context has been compacted";

pub(super) struct Wire {
    chat: Chat,
    is_subagent: bool,
    inactive: Inactive,
    /// A reply is streamed in pieces, which are collected until another kind of event arrives.
    reply: Option<PendingReply>,
}

struct PendingReply {
    role: Role,
    time: Option<Timestamp>,
    text: String,
    active: bool,
}

impl Wire {
    pub(super) fn new(chat: Chat, is_subagent: bool, inactive: Inactive) -> Self {
        Self { chat, is_subagent, inactive, reply: None }
    }

    pub(super) fn flush_reply(&mut self, reading: &mut Reading) {
        if let Some(PendingReply { role, time, text, active }) = self.reply.take() {
            let mut turn = self.chat.at(time, reading);
            turn.active = active;
            turn.say_growing(time.map(|time| format!("{role}@{time}")), role, &text);
        }
    }

    fn append_to_reply(
        &mut self,
        part: &Event,
        time: Option<Timestamp>,
        active: bool,
        reading: &mut Reading,
    ) {
        let (role, text) = match &*part.r#type {
            "text" => (Role::Assistant, &part.text),
            "think" => (Role::Reasoning, &part.think),
            _ => return,
        };
        if self.reply.as_ref().is_some_and(|reply| reply.role != role) {
            self.flush_reply(reading);
        }
        self.reply
            .get_or_insert(PendingReply { role, time, text: String::new(), active })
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
        let (event, active) = (record.event(), !self.inactive.contains(json));
        if let Some(("content.part" | "ContentPart", event)) = event {
            self.append_to_reply(event.part.object().unwrap_or(event), time, active, reading);
            return Ok(());
        }
        self.flush_reply(reading);
        let turn = &mut self.chat.at(time, reading);
        turn.active = active;
        match (&*record.r#type, event, record.message.object()) {
            (_, Some((kind, event)), _) => event.write(kind, json, turn),
            ("context.append_message", _, Some(message)) => message.write(self.is_subagent, turn),
            ("context.apply_compaction", ..) => {
                turn.say(Role::Summary, record.summary.given().unwrap_or(&record.context_summary))
            }
            ("llm.request", ..) => update(&mut turn.details().model, &record.model),
            ("usage.record", ..) => {
                // This is only the model's alias, but early releases have no `llm.request` with its
                // name.
                let model = &mut turn.details().model;
                *model = model.take().or_else(|| record.model.owned());
                turn.add_tokens(record.usage.object().map(Usage::usage).unwrap_or_default());
            }
            ("", ..) if !record.role.is_empty() => {
                serde_json::from_str::<Message>(json)?.write(self.is_subagent, turn);
            }
            (kind, ..) => write_other(kind, json, turn),
        }
        Ok(())
    }
}

fn write_other(kind: &str, json: &str, turn: &mut TurnWriter) {
    let is_among = |starts: &[&str]| starts.iter().any(|start| kind.starts_with(start));
    match (is_among(BOOKKEEPING), is_among(NOTICES)) {
        (true, _) => {}
        (_, true) => turn.describe(kind, &json::value(json)),
        _ => turn.unknown(kind, &json::value(json)),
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
    fn write(&self, kind: &str, json: &str, turn: &mut TurnWriter) {
        match (kind, self.result.object()) {
            ("TurnBegin" | "SteerInput", _) => {
                let typed = self.user_input.split_off_injected(turn);
                turn.say(Role::User, &typed);
            }
            ("tool.call" | "ToolCall", _) => self.write_call(turn),
            ("tool.result" | "ToolResult", Some(result)) => {
                result.write(&self.tool_call_id, turn);
            }
            ("StatusUpdate", _) => {
                turn.add_tokens(self.token_usage.object().map(Usage::usage).unwrap_or_default());
            }
            _ => write_other(kind, json, turn),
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
        if &*self.role == "_system_prompt" {
            return;
        }
        let text = self.content.split_off_injected(turn);
        if origin == "compaction_summary" || opening.starts_with(COMPACTION_NOTICE) {
            return turn.say(Role::Summary, &text);
        }
        match (&*self.role, origin) {
            ("user", "user") => turn.say(Role::User, &text),
            ("user", "system_trigger") if is_subagent => turn.say(Role::User, &text),
            ("user", "shell_command") => self.write_shell_turn(&text, turn),
            ("user", "skill_activation") => {
                for skill in self.origin.objects().filter(|it| &*it.trigger == "user-slash") {
                    turn.say(
                        Role::User,
                        &format!("/{} {}", &*skill.skill_name, &*skill.skill_args),
                    );
                }
                turn.say(Role::Context, &text);
            }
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
            _ => turn.say(Role::Context, &text),
        }
    }

    /// A command that the user ran with `!`, or its output.
    fn write_shell_turn(&self, text: &str, turn: &mut TurnWriter) {
        let element = |tag| tags::element(text, tag).map(|it| unescaped(it.trim()));
        if let Some(line) = element("bash-input") {
            return turn.start_command("", &line);
        }
        let streams = ["bash-stdout", "bash-stderr"].map(element);
        let output = streams.into_iter().flatten().reduce(|out, errors| out + "\n" + &errors);
        let failed = self.origin.objects().any(|origin| origin.is_error.0);
        turn.result(
            "",
            CallResult::text(output.as_deref().unwrap_or(text).trim()).failed(Some(failed)),
        );
    }
}

fn unescaped(xml: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
    entities.iter().fold(xml.to_owned(), |text, (entity, letter)| text.replace(entity, letter))
}

impl Content<'_> {
    fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.items().iter().filter_map(|item| item.text().or_else(|| item.object()?.text.given()))
    }

    /// Writes what the agent added as context, and returns the rest.
    fn split_off_injected(&self, turn: &mut TurnWriter) -> String {
        let mut rest = Vec::new();
        for text in self.texts() {
            let kept = tags::without_outer(text, INJECTED_TAGS);
            injected::around(text, kept)
                .into_iter()
                .flatten()
                .for_each(|context| turn.push(context));
            rest.extend((!kept.is_empty()).then_some(kept));
        }
        rest.join("\n")
    }
}

impl ToolResult<'_> {
    fn write(&self, call_id: &str, turn: &mut TurnWriter) {
        let (output, failed) = (self.output.split_off_injected(turn), self.is_error.0);
        let explains_failure = output.is_empty() && failed;
        // Set 0 explicitly on success, or an exit code mentioned in the output would be used.
        let exit_code = if failed { exit_code_in(&self.message) } else { Some(0) };
        let result = CallResult::text(if explains_failure { &self.message } else { &output });
        turn.result(call_id, result.exit_code(exit_code).failed(Some(failed)));
        if !explains_failure {
            turn.say(Role::Context, &self.message);
        }
    }
}
