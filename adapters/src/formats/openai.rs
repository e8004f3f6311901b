//! The flat messages of OpenAI's chat API, which many agents store as they are.

use serde::Deserialize;
use serde_json::Value;

use super::anthropic::Content;
use super::chat::Turn;
use super::json::{Field, Text};
use super::tools::Outcome;
use crate::Role;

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
    /// `typed` takes from a user's message what was really typed.
    pub(crate) fn write(&self, turn: &mut Turn, typed: fn(&str) -> &str) {
        let text = self.content.text();
        match &*self.role {
            "user" => turn.say(Role::User, typed(&text)),
            "tool" => turn.result(&self.tool_call_id, Outcome::text(&text)),
            "assistant" => {
                turn.say(
                    Role::Reasoning,
                    self.reasoning_content.given().unwrap_or(&self.reasoning),
                );
                turn.say(Role::Assistant, &text);
                for call in self.tool_calls.items().iter().filter_map(Field::object) {
                    let function = call.function.object().unwrap_or(call);
                    turn.call(&call.id, &function.name, &function.arguments);
                }
            }
            _ => {}
        }
    }
}
