//! The lines of `wire.jsonl` and `context.jsonl`.

use serde::Deserialize;
use serde_json::Value;

use crate::formats::json::{Field, Flag, Integer, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Record<'a> {
    pub r#type: Text<'a>,
    pub time: Field<'a>,
    pub timestamp: Field<'a>,
    /// Set if the line is itself a [`Message`].
    pub role: Text<'a>,
    pub message: Field<'a, Message<'a>>,
    pub event: Field<'a, Event<'a>>,
    pub model: Text<'a>,
    pub usage: Field<'a, Usage>,
    pub summary: Text<'a>,
    pub context_summary: Text<'a>,
    /// How many turns are undone.
    pub count: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Message<'a> {
    pub role: Text<'a>,
    pub content: Content<'a>,
    pub origin: Field<'a, Origin<'a>>,
    #[serde(alias = "toolCalls")]
    pub tool_calls: Field<'a, Event<'a>>,
    #[serde(alias = "toolCallId")]
    pub tool_call_id: Text<'a>,
    /// kimi-cli's envelope for an event has only these two.
    pub r#type: Text<'a>,
    pub payload: Field<'a, Event<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Origin<'a> {
    pub kind: Text<'a>,
    pub trigger: Text<'a>,
    pub in_turn: Flag,
    pub is_error: Flag,
    pub skill_name: Text<'a>,
    pub skill_args: Text<'a>,
}

/// The fields of all events and parts together.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Event<'a> {
    pub r#type: Text<'a>,
    pub user_input: Content<'a>,
    pub part: Field<'a, Event<'a>>,
    pub text: Text<'a>,
    pub think: Text<'a>,
    pub id: Text<'a>,
    #[serde(alias = "toolCallId")]
    pub tool_call_id: Text<'a>,
    pub function: Field<'a, Event<'a>>,
    pub name: Text<'a>,
    #[serde(alias = "args")]
    pub arguments: Value,
    #[serde(alias = "return_value")]
    pub result: Field<'a, ToolResult<'a>>,
    pub token_usage: Field<'a, Usage>,
}

/// A string or a list of parts.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Content<'a>(pub Field<'a, Event<'a>>);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct ToolResult<'a> {
    pub output: Content<'a>,
    pub message: Text<'a>,
    #[serde(alias = "isError")]
    pub is_error: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Usage {
    #[serde(alias = "inputOther")]
    pub input_other: Integer,
    pub output: Integer,
    #[serde(alias = "inputCacheRead")]
    pub input_cache_read: Integer,
    #[serde(alias = "inputCacheCreation")]
    pub input_cache_creation: Integer,
}

impl Message<'_> {
    /// Whether `/undo` counts it.
    pub(super) fn starts_turn(&self) -> bool {
        let is_typed =
            |it: &Origin| !it.in_turn.0 && (&*it.kind == "user" || &*it.trigger == "user-slash");
        &*self.role == "user" && self.origin.object().is_none_or(is_typed)
    }
}

impl Usage {
    pub(super) fn usage(&self) -> crate::Usage {
        crate::Usage {
            input: self.input_other.or_zero(),
            output: self.output.or_zero(),
            cache_read: self.input_cache_read.or_zero(),
            cache_write: self.input_cache_creation.or_zero(),
            cache_write_1h: 0,
        }
    }
}
