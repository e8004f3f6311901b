//! Converts pi's messages, which some other agents also store inside their own records.

use std::iter;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::{AgentMessage, Block, ResultDetails};
use crate::formats::chat::TurnWriter;
use crate::formats::lazy_session::update;
use crate::formats::recent::Recent;
use crate::formats::tools::{self, CallResult};
use crate::formats::{diff, json, tool_call};
use crate::{Message, Role, Status};

/// Gives a user's or an assistant's text without what the agent added to it.
pub(in crate::agents) type StripInjected = fn(Role, &str) -> &str;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::agents) struct Conversation {
    /// The ids of `edit` calls that name no file. The file comes with the result.
    unresolved_edits: Recent<String, 32>,
}

/// A message, with the id and the JSON of the record that has it under `message`.
pub(in crate::agents) struct Entry<'a> {
    pub id: &'a str,
    pub json: &'a str,
    pub message: &'a AgentMessage<'a>,
}

impl Conversation {
    pub(in crate::agents) fn take(
        &mut self,
        entry: &Entry,
        strip_injected: StripInjected,
        turn: &mut TurnWriter,
    ) {
        let message = entry.message;
        match &*message.role {
            "user" if !message.synthetic.0 => {
                let text = message.text();
                turn.say_within(Role::User, &text, strip_injected(Role::User, &text));
            }
            "assistant" => self.take_reply(entry, strip_injected, turn),
            "toolResult" => self.take_result(message, turn),
            "bashExecution" | "pythonExecution" => {
                let line = message.command.given().unwrap_or(&message.code);
                turn.command(line, &message.output, message.exit_code.get());
            }
            "compactionSummary" | "branchSummary" => turn.say(Role::Summary, &message.summary),
            "user" | "custom" | "developer" | "hookMessage" => {
                turn.say(Role::Context, &message.text())
            }
            "fileMention" => turn.describe("files", &json::value(entry.json)["message"]["files"]),
            // The standing instructions are in other fields.
            "system" => turn.system(&message.text()),
            role => turn.unknown(&format!("message/{role}"), &json::value(entry.json)["message"]),
        }
    }

    fn take_reply(&mut self, entry: &Entry, strip_injected: StripInjected, turn: &mut TurnWriter) {
        let message = entry.message;
        // OpenClaw names itself as the provider of messages that it wrote without a model.
        if &*message.provider != "openclaw" {
            update(&mut turn.details().model, &message.model);
        }
        message.usage.objects().for_each(|usage| turn.add_request(usage.request(entry.id)));
        let say = |text: &str, turn: &mut TurnWriter| {
            turn.say_within(Role::Assistant, text, strip_injected(Role::Assistant, text));
        };
        say(message.content.text().unwrap_or_default(), turn);
        for (index, block) in message.content.items().iter().enumerate() {
            let Some(block) = block.object() else { continue };
            match &*block.r#type {
                "text" => say(&block.text, turn),
                "thinking" => turn.say(Role::Reasoning, &block.thinking),
                "toolCall" if &*block.name == "edit" => {
                    let messages = edit_messages(block);
                    if messages.iter().any(|message| message.role != Role::Edit) {
                        self.unresolved_edits.add(block.id.to_owned());
                    }
                    turn.start(&block.id, messages);
                }
                "toolCall" => turn.call(&block.id, &block.name, &block.arguments),
                "image" | "redactedThinking" => {}
                kind => turn.unknown(
                    &format!("block/{kind}"),
                    &json::value(entry.json)["message"]["content"][index],
                ),
            }
        }
        turn.say(Role::Context, &message.error_message);
    }

    fn take_result(&mut self, message: &AgentMessage, turn: &mut TurnWriter) {
        let (call_id, none) = (&*message.tool_call_id, ResultDetails::default());
        let details = message.details.object().unwrap_or(&none);
        // What the result says was changed has been changed.
        let done = |edit: Message| Message { outcome: Status::Ok.into(), ..edit };
        if self.unresolved_edits.take(|id| id == call_id).is_some() {
            let files = iter::once(details).chain(details.per_file_results.objects());
            for file in files.filter(|file| !file.path.is_empty() && !file.diff.is_empty()) {
                turn.push(done(Message::edit(&*file.path, without_line_numbers(&file.diff))));
            }
        }
        for change in details.diffs.objects() {
            let diff = diff::replaced(&change.old_str, &change.new_str);
            turn.push(done(Message::edit(&*change.path, diff)));
        }
        for call in details.tool_calls.objects() {
            tools::messages(&call.name, &call.args).into_iter().for_each(|it| turn.push(it));
        }
        let has_succeeded = matches!(&*details.status, "" | "completed").then_some(false);
        let has_failed = message.is_error.0 || matches!(&*details.status, "error" | "failed");
        let result = CallResult::text(&output(message))
            .exit_code(details.exit_code.get())
            .failed(has_failed.then_some(true).or(has_succeeded))
            .running(&*details.status == "running");
        turn.result(call_id, result);
    }
}

/// omp's edits may name lines by their hashes, and so hold no old text to compare with.
fn edit_messages(call: &Block) -> Vec<Message> {
    let messages = tools::messages(&call.name, &call.arguments);
    match call.arguments["path"].as_str() {
        Some(path) if messages.iter().all(|message| message.role != Role::Edit) => {
            vec![Message::edit(path, tool_call::describe("", &call.arguments).trim_start())]
        }
        _ => messages,
    }
}

/// `+12|text` becomes `+text`.
fn without_line_numbers(diff: &str) -> String {
    let plain = |line: &str| Some([line.get(..1)?, line.get(1..)?.split_once('|')?.1].concat());
    let lines = diff.lines().map(|line| plain(line).unwrap_or_else(|| line.to_owned()));
    lines.collect::<Vec<_>>().join("\n")
}

/// Senpi's `eval` wraps its output in JSON.
fn output(result: &AgentMessage) -> String {
    let text = result.text();
    if &*result.tool_name == "eval"
        && let Ok(wrapper) = serde_json::from_str::<Value>(&text)
        && let Some(inner) = wrapper["text"].as_str()
    {
        return inner.to_owned();
    }
    text
}
