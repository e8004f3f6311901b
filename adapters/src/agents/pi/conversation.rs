//! Converts pi's messages, which some other agents also store inside their own records.

use std::iter;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::{AgentMessage, Block, ResultDetails};
use crate::formats::chat::Chat;
use crate::formats::json::Field;
use crate::formats::lazy_session::update;
use crate::formats::recent::Recent;
use crate::formats::tools::{self, CallResult};
use crate::formats::{diff, tool_call};
use crate::{Message, Reading, Role};

/// Removes what the agent added to a user's or an assistant's text.
pub(in crate::agents) type StripInjected = fn(Role, &str) -> &str;

#[derive(Serialize, Deserialize)]
pub(in crate::agents) struct Conversation {
    pub chat: Chat,
    /// The ids of `edit` calls that name no file. The file comes with the result.
    unresolved_edits: Recent<String, 32>,
}

impl Conversation {
    pub(in crate::agents) fn new(id: &str) -> Self {
        Self { chat: Chat::new(id), unresolved_edits: Recent::default() }
    }

    pub(in crate::agents) fn take(
        &mut self,
        message: &AgentMessage,
        time: Option<Timestamp>,
        strip_injected: StripInjected,
        reading: &mut Reading,
    ) {
        let mut turn = self.chat.at(time, reading);
        match &*message.role {
            "user" if !message.synthetic.0 => {
                turn.say(Role::User, strip_injected(Role::User, &message.text()));
            }
            "assistant" => self.take_reply(message, time, strip_injected, reading),
            "toolResult" => self.take_result(message, time, reading),
            "bashExecution" | "pythonExecution" => {
                let line = message.command.given().unwrap_or(&message.code);
                turn.command(line, &message.output, message.exit_code.get());
            }
            "compactionSummary" | "branchSummary" => turn.say(Role::Summary, &message.summary),
            _ => {}
        }
    }

    fn take_reply(
        &mut self,
        message: &AgentMessage,
        time: Option<Timestamp>,
        strip_injected: StripInjected,
        reading: &mut Reading,
    ) {
        let mut turn = self.chat.at(time, reading);
        // OpenClaw names itself as the provider of messages that it wrote without a model.
        if &*message.provider != "openclaw" {
            update(&mut turn.details().model, &message.model);
        }
        turn.add_tokens(message.usage.object().map(|usage| usage.tokens()).unwrap_or_default());
        if let Some(text) = message.content.text() {
            turn.say(Role::Assistant, strip_injected(Role::Assistant, text));
        }
        for block in objects(&message.content) {
            match &*block.r#type {
                "text" => turn.say(Role::Assistant, strip_injected(Role::Assistant, &block.text)),
                "thinking" => turn.say(Role::Reasoning, &block.thinking),
                "toolCall" if &*block.name == "edit" => {
                    for message in edit_messages(block) {
                        if message.role != Role::Edit {
                            self.unresolved_edits.add(block.id.to_owned());
                        }
                        turn.push(message);
                    }
                }
                "toolCall" => turn.call(&block.id, &block.name, &block.arguments),
                _ => {}
            }
        }
    }

    fn take_result(
        &mut self,
        message: &AgentMessage,
        time: Option<Timestamp>,
        reading: &mut Reading,
    ) {
        let mut turn = self.chat.at(time, reading);
        let (call_id, none) = (&*message.tool_call_id, ResultDetails::default());
        let details = message.details.object().unwrap_or(&none);
        if self.unresolved_edits.take(|id| id == call_id).is_some() {
            let files = iter::once(details).chain(objects(&details.per_file_results));
            for file in files.filter(|file| !file.path.is_empty()) {
                turn.push(Message::edit(&*file.path, without_line_numbers(&file.diff)));
            }
        }
        for change in objects(&details.diffs) {
            let diff = diff::replaced(&change.old_str, &change.new_str);
            turn.push(Message::edit(&*change.path, diff));
        }
        for call in objects(&details.tool_calls) {
            tools::messages(&call.name, &call.args).into_iter().for_each(|it| turn.push(it));
        }
        let has_ended = matches!(&*details.status, "" | "completed");
        let failed = has_ended.then_some(message.is_error.0);
        let call_result =
            CallResult { output: output(message), exit_code: details.exit_code.get(), failed };
        turn.result(call_id, call_result);
    }
}

fn objects<'a, T>(list: &'a Field<'_, T>) -> impl Iterator<Item = &'a T> {
    list.objects()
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
