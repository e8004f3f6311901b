//! The message parts of Vercel's AI SDK: text, reasoning, and tools with a `toolCallId`.

use serde::Deserialize;
use serde_json::Value;

use super::chat::TurnWriter;
use super::json::{Field, Text};
use super::tools::CallResult;
use crate::Role;

/// A string, or a list of parts.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub(crate) struct Parts<'a>(Field<'a, Part<'a>>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Part<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    /// Zencoder only: where the text came from.
    tag: Text<'a>,
    tool_call_id: Text<'a>,
    tool_name: Text<'a>,
    /// The aliases are the names before version 5 of the SDK.
    #[serde(alias = "args")]
    input: Value,
    #[serde(alias = "result")]
    output: Value,
    /// Zencoder only: a tool's result.
    content: Parts<'a>,
    /// The calls that one of Mux's scripts made.
    nested_calls: Parts<'a>,
}

/// The role of a message. `None` for system instructions and the agent's own records.
pub(crate) fn speaker(role: &str) -> Option<Role> {
    match role {
        "user" => Some(Role::User),
        "assistant" => Some(Role::Assistant),
        "tool" => Some(Role::Tool),
        _ => None,
    }
}

impl Parts<'_> {
    pub(crate) fn string(&self) -> &str {
        self.0.text().unwrap_or_default()
    }

    /// `strip_injected` removes what the agent added to a text.
    pub(crate) fn write(
        &self,
        turn: &mut TurnWriter,
        role: Role,
        strip_injected: fn(&str) -> &str,
    ) {
        turn.say(role, strip_injected(self.string()));
        for part in self.parts() {
            match &*part.r#type {
                "text" => turn.say(role, strip_injected(&part.text)),
                "reasoning" => turn.say(Role::Reasoning, &part.text),
                "tool-call" => turn.call(&part.tool_call_id, &part.tool_name, &part.input),
                "tool-result" => turn.result(&part.tool_call_id, part.call_result()),
                "dynamic-tool" => part.write_call_and_result(turn),
                _ => {}
            }
        }
    }

    /// The parts, without those that Zencoder tagged as injected.
    fn parts(&self) -> impl Iterator<Item = &Part<'_>> {
        self.0.objects().filter(|part| matches!(&*part.tag, "" | "user-input"))
    }
}

impl Part<'_> {
    fn write_call_and_result(&self, turn: &mut TurnWriter) {
        turn.call(&self.tool_call_id, &self.tool_name, &self.input);
        for nested in self.nested_calls.parts() {
            nested.write_call_and_result(turn);
        }
        turn.result(&self.tool_call_id, self.call_result());
    }

    fn call_result(&self) -> CallResult {
        if self.output.is_null() {
            let texts = self.content.parts().filter_map(|part| part.text.given());
            return CallResult::text(&texts.collect::<Vec<_>>().join("\n"));
        }
        // The SDK wraps an output as `{"type": "text" or "json", "value": ..}`.
        CallResult::value(self.output.get("value").unwrap_or(&self.output))
    }
}
