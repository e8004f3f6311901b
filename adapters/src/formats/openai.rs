//! The flat messages of OpenAI's chat API, which many agents store as they are.

use serde::Deserialize;
use serde_json::Value;

use super::anthropic::Content;
use super::chat::TurnWriter;
use super::json::{Field, Integer, Text};
use super::tools::CallResult;
use crate::{Role, Tokens};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(crate) struct ChatMessage<'a> {
    pub role: Text<'a>,
    /// A string or text parts, which look like Anthropic's.
    pub content: Content<'a>,
    reasoning_content: Text<'a>,
    reasoning: Text<'a>,
    tool_calls: Field<'a, ToolCall<'a>>,
    pub tool_call_id: Text<'a>,
    /// Not OpenAI's, but most agents add it.
    pub timestamp: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolCall<'a> {
    id: Text<'a>,
    function: Field<'a, ToolCall<'a>>,
    name: Text<'a>,
    arguments: Value,
}

impl ChatMessage<'_> {
    /// `strip_injected` removes what the agent added to a user's message.
    pub(crate) fn write(&self, turn: &mut TurnWriter, strip_injected: fn(&str) -> &str) {
        let text = self.content.text();
        self.write_as(
            turn,
            if &*self.role == "user" { strip_injected(&text) } else { &text },
            None,
        );
    }

    /// Writes the message with `text` in place of its content. `exit_code` is used only if this is
    /// a command's result.
    pub(crate) fn write_as(&self, turn: &mut TurnWriter, text: &str, exit_code: Option<i32>) {
        match &*self.role {
            "user" => turn.say(Role::User, text),
            "tool" => turn.result(&self.tool_call_id, CallResult::text(text).exit_code(exit_code)),
            "assistant" => {
                turn.say(
                    Role::Reasoning,
                    self.reasoning_content.given().unwrap_or(&self.reasoning),
                );
                turn.say(Role::Assistant, text);
                for call in self.tool_calls.objects() {
                    let function = call.function.object().unwrap_or(call);
                    turn.call(&call.id, &function.name, &function.arguments);
                }
            }
            _ => {}
        }
    }
}

/// Parses a message, and the extra fields that an agent adds to it. It parses twice, because
/// `#[serde(flatten)]` cannot handle the `RawValue`s in the content.
pub(crate) fn with_extra_fields<'a, T: Deserialize<'a>>(
    json: &'a str,
) -> serde_json::Result<(ChatMessage<'a>, T)> {
    Ok((serde_json::from_str(json)?, serde_json::from_str(json)?))
}

/// OpenAI counts cached tokens among those of the prompt.
pub(crate) fn tokens(prompt: Integer, completion: Integer, cached: Integer) -> Tokens {
    let cached = cached.or_zero();
    Tokens { input: prompt.or_zero().saturating_sub(cached), output: completion.or_zero(), cached }
}
