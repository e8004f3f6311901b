//! One line of a rollout, in any of its three generations:
//!
//! - **Bare** (0.29): a header, then the model's items as they are, without times.
//! - **Wrapped** (to about 0.149): each item is the `payload` of a `response_item`, and what was
//!   said is there again as an `event_msg`.
//! - **Paginated**: the same with an `ordinal`, but speech, and how commands and edits ended, are
//!   told by `item_completed` events.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::formats::json::{Field, Flag, Integer, Text};
use crate::{Parent, Relation, Usage};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Record<'a> {
    pub r#type: Text<'a>,
    pub timestamp: Field<'a>,
    pub ordinal: Integer,
    pub payload: Field<'a, Payload<'a>>,
    /// For the rare record that is described field by field.
    #[serde(skip)]
    pub line: &'a str,
}

/// The whole rollout of a TypeScript release.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Document<'a> {
    pub session: Payload<'a>,
    pub items: Vec<&'a RawValue>,
}

/// The fields of all payloads together. A tagged enum would buffer its input, images included.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Payload<'a> {
    pub r#type: Text<'a>,

    // The header and the settings of a turn.
    pub id: Text<'a>,
    pub timestamp: Field<'a>,
    pub cwd: Text<'a>,
    pub git: Field<'a, Git<'a>>,
    pub model: Text<'a>,
    pub history_mode: Text<'a>,
    source: Field<'a, Origin<'a>>,
    parent_thread_id: Text<'a>,
    pub forked_from_id: Text<'a>,
    pub history_base: Field<'a>,
    pub subagent_history_start_ordinal: Integer,
    pub turn_id: Text<'a>,

    // The model's items.
    pub role: Text<'a>,
    pub content: Parts<'a>,
    pub summary: Parts<'a>,
    pub call_id: Text<'a>,
    pub name: Text<'a>,
    pub arguments: Option<&'a RawValue>,
    pub action: Option<&'a RawValue>,
    pub input: Text<'a>,
    pub output: Parts<'a>,
    pub status: Text<'a>,
    pub tools: Field<'a, Tool<'a>>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    marks: Field<'a, Marks<'a>>,

    // Trae's changes to the model's history.
    pub operation: Text<'a>,
    pub items: Field<'a, Payload<'a>>,

    // Events.
    pub message: Text<'a>,
    pub kind: Text<'a>,
    pub text: Text<'a>,
    pub thread_name: Text<'a>,
    pub goal: Field<'a, Goal<'a>>,
    pub item: Field<'a, Payload<'a>>,
    pub info: Field<'a, TokenCount<'a>>,
    pub usage: Field<'a, Counts>,
    pub response_id: Text<'a>,
    pub summary_text: Parts<'a>,
    pub raw_content: Parts<'a>,

    // The end of a call, as an event or as a completed item.
    pub command: Parts<'a>,
    pub exit_code: Integer,
    pub aggregated_output: Text<'a>,
    pub changes: Field<'a, BTreeMap<String, Field<'a, Change<'a>>>>,
    pub success: Field<'a>,
    pub stdout: Text<'a>,
    pub stderr: Text<'a>,
    pub invocation: Field<'a, Payload<'a>>,
    pub server: Text<'a>,
    pub tool: Text<'a>,
    pub result: Field<'a, McpResult<'a>>,
    pub error: Field<'a, Payload<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Marks<'a> {
    content_item_kinds: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Goal<'a> {
    pub objective: Text<'a>,
}

/// A tool that a search found, or a group of them.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Tool<'a> {
    pub name: Text<'a>,
    pub description: Text<'a>,
    pub tools: Field<'a, Tool<'a>>,
}

/// An event wraps it in `Ok`; a completed item does not.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct McpResult<'a> {
    #[serde(rename = "Ok")]
    pub ok: Field<'a, McpResult<'a>>,
    #[serde(rename = "Err")]
    pub error: Text<'a>,
    pub content: Parts<'a>,
    pub structured_content: Option<&'a RawValue>,
    pub is_error: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Git<'a> {
    pub branch: Text<'a>,
}

/// Any level of `{"subagent": {"thread_spawn": {"parent_thread_id": …}}}`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Origin<'a> {
    subagent: Field<'a, Origin<'a>>,
    thread_spawn: Field<'a, Origin<'a>>,
    parent_thread_id: Text<'a>,
}

impl Payload<'_> {
    /// The id of a call, of its output, or of the event or item that tells its end.
    pub(super) fn call(&self) -> &str {
        self.call_id.given().unwrap_or(&self.id)
    }

    /// The texts of a message, each with Codex's mark of where it comes from, such as `user.text`.
    pub(super) fn marked_texts(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let marks = self.marks.object().map_or(&[][..], |it| it.content_item_kinds.items());
        self.content.0.items().iter().enumerate().filter_map(|(position, part)| {
            let text = part.text().or_else(|| part.object()?.text.given())?;
            let mark = marks.get(position).and_then(Field::text).filter(|it| *it != "unknown");
            Some((text, mark))
        })
    }

    pub(super) fn channel(&self) -> &str {
        self.source.text().unwrap_or_default()
    }

    /// Reviews are subagents too, though they may name no parent.
    pub(super) fn is_subagent(&self) -> bool {
        self.source.object().is_some_and(|source| !source.subagent.items().is_empty())
            || !self.parent_thread_id.is_empty()
    }

    pub(super) fn parent(&self) -> Option<Parent> {
        let spawner = || {
            let spawn = self.source.object()?.subagent.object()?.thread_spawn.object()?;
            spawn.parent_thread_id.given()
        };
        let id = self.parent_thread_id.given().or_else(spawner).or(self.forked_from_id.given())?;
        let relation = if self.is_subagent() { Relation::Subagent } else { Relation::Fork };
        Some(Parent { id: id.to_owned(), relation })
    }
}

/// A string, or a list of strings or of objects with a `text`.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Parts<'a>(Field<'a, Part<'a>>);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Part<'a> {
    text: Text<'a>,
    /// In place of `text` in an output that was written as an object.
    content: Parts<'a>,
}

impl Parts<'_> {
    pub(super) fn texts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        for item in self.0.items() {
            texts.extend(item.text());
            if let Some(part) = item.object() {
                texts.extend(part.text.given().into_iter().chain(part.content.texts()));
            }
        }
        texts
    }

    pub(super) fn joined(&self) -> String {
        self.texts().join("\n")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Change<'a> {
    pub r#type: Text<'a>,
    pub content: Text<'a>,
    pub unified_diff: Text<'a>,
    pub move_path: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct TokenCount<'a> {
    pub total_token_usage: Field<'a, Counts>,
    pub last_token_usage: Field<'a, Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    /// Includes those read from the cache and those written to it.
    input_tokens: Integer,
    cached_input_tokens: Integer,
    cache_write_input_tokens: Integer,
    output_tokens: Integer,
}

impl Counts {
    pub(super) fn usage(&self) -> Usage {
        let cache_read = self.cached_input_tokens.or_zero();
        let cache_write = self.cache_write_input_tokens.or_zero();
        let input = self.input_tokens.or_zero().saturating_sub(cache_read + cache_write);
        let output = self.output_tokens.or_zero();
        Usage { input, output, cache_read, cache_write, ..Usage::default() }
    }
}
