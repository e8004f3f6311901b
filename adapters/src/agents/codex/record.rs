//! One line of a rollout, in any of its three generations:
//!
//! - **Bare** (0.29): a header, then the model's items as they are, without times.
//! - **Wrapped** (to about 0.149): each item is the `payload` of a `response_item`, and what was
//!   said is there again as an `event_msg`.
//! - **Paginated**: the same with an `ordinal`, but speech, commands and edits are best told by
//!   `item_completed` events.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::formats::json::{Field, Integer, Text};
use crate::{Parent, Relation, Tokens};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Record<'a> {
    pub r#type: Text<'a>,
    pub timestamp: Field<'a>,
    pub ordinal: Integer,
    pub payload: Field<'a, Payload<'a>>,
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
    forked_from_id: Text<'a>,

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

    // Trae's changes to the model's history.
    pub operation: Text<'a>,
    pub items: Field<'a, Payload<'a>>,

    // Events.
    pub message: Text<'a>,
    pub kind: Text<'a>,
    pub text: Text<'a>,
    pub thread_name: Text<'a>,
    pub exit_code: Integer,
    pub item: Field<'a, Item<'a>>,
    pub info: Field<'a, TokenCount<'a>>,
    pub usage: Field<'a, Usage>,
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

/// What an `item_completed` event tells.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Item<'a> {
    pub r#type: Text<'a>,
    pub id: Text<'a>,
    pub content: Parts<'a>,
    pub summary_text: Parts<'a>,
    pub text: Text<'a>,
    pub command: Parts<'a>,
    pub exit_code: Integer,
    pub aggregated_output: Text<'a>,
    pub changes: Field<'a, BTreeMap<String, Field<'a, Change<'a>>>>,
    pub stdout: Text<'a>,
    pub stderr: Text<'a>,
    pub server: Text<'a>,
    pub tool: Text<'a>,
    pub arguments: Option<&'a RawValue>,
    pub result: Parts<'a>,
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
    pub total_token_usage: Field<'a, Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Usage {
    /// Includes the cached ones.
    input_tokens: Integer,
    cached_input_tokens: Integer,
    output_tokens: Integer,
}

impl Usage {
    pub(super) fn tokens(&self) -> Tokens {
        let cached = self.cached_input_tokens.or_zero();
        let input = self.input_tokens.or_zero().saturating_sub(cached);
        Tokens { input, output: self.output_tokens.or_zero(), cached }
    }
}
