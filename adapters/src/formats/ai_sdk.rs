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
    state: Text<'a>,
    error_text: Text<'a>,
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

    /// `strip_injected` gives a text without what the agent added to it.
    pub(crate) fn write(
        &self,
        turn: &mut TurnWriter,
        role: Role,
        strip_injected: fn(&str) -> &str,
    ) {
        turn.say_within(role, self.string(), strip_injected(self.string()));
        for part in self.0.objects() {
            match &*part.r#type {
                _ if part.is_injected() => turn.say(Role::Context, &part.text),
                "text" => turn.say_within(role, &part.text, strip_injected(&part.text)),
                "reasoning" => turn.say(Role::Reasoning, &part.text),
                "tool-call" => turn.call(&part.tool_call_id, &part.tool_name, &part.input),
                "tool-result" => turn.result(&part.tool_call_id, part.call_result()),
                "dynamic-tool" => part.write_call_and_result(turn),
                "skill" => turn.say(Role::Context, part.content.string()),
                "file" | "image" | "redacted-reasoning" | "step-start" => {}
                kind => turn.unknown(kind, &part.text.given().into()),
            }
        }
    }

    /// The parts, without those that Zencoder tagged as injected.
    fn parts(&self) -> impl Iterator<Item = &Part<'_>> {
        self.0.objects().filter(|part| !part.is_injected())
    }
}

impl Part<'_> {
    fn is_injected(&self) -> bool {
        !matches!(&*self.tag, "" | "user-input")
    }

    fn write_call_and_result(&self, turn: &mut TurnWriter) {
        turn.call(&self.tool_call_id, &self.tool_name, &self.input);
        for nested in self.nested_calls.parts() {
            nested.write_call_and_result(turn);
        }
        turn.result(&self.tool_call_id, self.call_result());
    }

    fn call_result(&self) -> CallResult {
        let kind = self.output["type"].as_str().unwrap_or_default();
        let failed = kind.starts_with("error-") || &*self.state == "output-error";
        let refused = kind == "execution-denied" || &*self.state == "output-denied";
        let result = self.error_text.given().map_or_else(|| self.output(), CallResult::text);
        result.failed(failed.then_some(true)).refused(refused)
    }

    fn output(&self) -> CallResult {
        if self.output.is_null() {
            let texts = self.content.parts().filter_map(|part| part.text.given());
            return CallResult::text(&texts.collect::<Vec<_>>().join("\n"));
        }
        // The SDK wraps an output as `{"type": "text" or "json", "value": ..}`.
        CallResult::value(self.output.get("value").unwrap_or(&self.output))
    }
}
