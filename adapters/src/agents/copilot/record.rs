//! The lines of `events.jsonl`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::json::{Field, Flag, Integer, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Event<'a> {
    pub r#type: Text<'a>,
    pub id: Text<'a>,
    pub timestamp: Field<'a>,
    pub agent_id: Text<'a>,
    pub data: Field<'a, Data<'a>>,
}

/// The fields of all events together.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Data<'a> {
    pub context: Field<'a, Context<'a>>,
    pub branch: Text<'a>,
    pub model: Text<'a>,
    pub selected_model: Text<'a>,
    pub new_model: Text<'a>,
    pub content: Text<'a>,
    pub transformed_content: Text<'a>,
    pub output_tokens: Integer,
    pub success: Field<'a>,
    /// Of a notification.
    pub kind: Field<'a, Notification<'a>>,
    pub compaction_tokens_used: Field<'a, Usage<'a>>,
    pub source: Text<'a>,
    pub is_autopilot_continuation: Flag,
    pub reasoning_text: Text<'a>,
    pub summary_content: Text<'a>,
    pub tool_call_id: Text<'a>,
    pub parent_tool_call_id: Text<'a>,
    pub tool_name: Text<'a>,
    pub arguments: Value,
    pub result: Field<'a, Output<'a>>,
    pub error: Field<'a, Output<'a>>,
    pub shell_execution: Field<'a, Execution>,
    pub usage: Field<'a, Usage<'a>>,
    pub model_metrics: Field<'a, BTreeMap<String, Field<'a, Metrics<'a>>>>,
    pub agent_description: Text<'a>,
    pub info_type: Text<'a>,
    pub message: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Context<'a> {
    pub cwd: Text<'a>,
    pub branch: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Output<'a> {
    pub content: Text<'a>,
    pub message: Text<'a>,
    pub code: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Notification<'a> {
    pub shell_id: Text<'a>,
    pub exit_code: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Execution {
    pub exit_code: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Metrics<'a> {
    pub usage: Field<'a, Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Usage<'a> {
    pub model: Text<'a>,
    pub input_tokens: Integer,
    pub output_tokens: Integer,
    pub cache_read_tokens: Integer,
    pub cache_write_tokens: Integer,
}
