//! The flat messages of OpenAI's chat API, which many agents store as they are.

use serde::Deserialize;
use serde_json::Value;

use super::anthropic::Content;
use super::chat::TurnWriter;
use super::json::{Field, Integer, Text};
use super::tools::CallResult;
use crate::{Role, Tokens, Usage};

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
    /// `strip_injected` gives a user's message without what the agent added to it.
    pub(crate) fn write(&self, turn: &mut TurnWriter, strip_injected: fn(&str) -> &str) {
        let text = self.content.text();
        match &*self.role {
            "user" => turn.say_within(Role::User, &text, strip_injected(&text)),
            _ => self.write_as(turn, &text, None),
        }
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
            "system" | "developer" => turn.system(text),
            "" => turn.say(Role::Context, text),
            role => turn.unknown(role, &text.into()),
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

/// For counts in which the prompt includes what was read from a cache and what was written to one.
pub(crate) fn usage([prompt, output, cache_read, cache_write]: [u64; 4]) -> Usage {
    let input = prompt.saturating_sub(cache_read).saturating_sub(cache_write);
    Usage { input, output, cache_read, cache_write, ..Usage::default() }
}
