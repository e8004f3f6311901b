//! One line of a transcript.

use serde::Deserialize;

use super::tool_result::ResultDetails;
use crate::formats::anthropic::{ApiMessage, Content};
use crate::formats::json::{Field, Flag, Text};

/// The fields of all record types together, since `type` is often among the last keys.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Record<'a> {
    /// The line itself, for the types that are kept field by field. Empty for a nested record.
    #[serde(skip)]
    pub json: &'a str,

    pub r#type: Text<'a>,
    pub subtype: Text<'a>,
    pub uuid: Text<'a>,
    pub parent_uuid: Text<'a>,
    pub timestamp: Field<'a>,
    pub cwd: Text<'a>,
    pub relocated_cwd: Text<'a>,
    pub git_branch: Text<'a>,
    entrypoint: Text<'a>,

    /// On a subagent's records, the parent's id.
    pub session_id: Text<'a>,
    pub agent_id: Text<'a>,
    pub is_sidechain: Flag,
    /// On a copied reply, the session in which it was first given.
    pub request_session_id: Text<'a>,
    forked_from: Field<'a, ForkedFrom<'a>>,

    pub message: Field<'a, ApiMessage<'a>>,
    pub request_id: Text<'a>,
    /// Only in releases up to 1.0.
    #[serde(rename = "costUSD")]
    pub cost: Field<'a>,
    is_meta: Flag,
    is_api_error_message: Flag,
    pub is_compact_summary: Flag,
    origin: Field<'a, Origin<'a>>,
    prompt_source: Text<'a>,

    pub tool_use_result: Field<'a, ResultDetails<'a>>,
    pub tool_denial_kind: Text<'a>,
    /// On a result, the record that holds its call.
    #[serde(rename = "sourceToolAssistantUUID")]
    pub call_record: Text<'a>,

    pub attachment: Field<'a, Attachment<'a>>,
    pub data: Field<'a, Progress<'a>>,
    /// On a `progress` record, the id of the call that is in progress.
    #[serde(rename = "parentToolUseID")]
    pub parent_call: Text<'a>,
    pub operation: Text<'a>,
    /// Of a `system` or `queue-operation` record.
    pub content: Content<'a>,

    pub custom_title: Text<'a>,
    pub ai_title: Text<'a>,
    pub summary: Text<'a>,
    pub leaf_uuid: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ForkedFrom<'a> {
    session_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Origin<'a> {
    kind: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Attachment<'a> {
    pub r#type: Text<'a>,
    prompt: Content<'a>,
    command_mode: Text<'a>,
    origin: Field<'a, Origin<'a>>,
    is_meta: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Progress<'a> {
    pub agent_id: Text<'a>,
    /// One of the subagent's records: its task, a call or a result.
    pub message: Field<'a, Record<'a>>,
    /// Up to 2.1.15, all of its records so far. Only these include what it said between calls.
    pub normalized_messages: Field<'a, Record<'a>>,
}

/// Who wrote a record's text, as far as the record's own marks say.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    Model,
    /// Claude Code itself, a hook, or another agent.
    Program,
    /// A person at the terminal.
    Person,
    /// Only the text can tell. Programs built on the SDK pass their own notices as a person's.
    Unknown,
}

impl<'a> Record<'a> {
    pub(super) fn with_json(self, json: &'a str) -> Self {
        Self { json, ..self }
    }

    /// What this record adds to the conversation, unless it is only a set of fields.
    pub(super) fn conversation(&self) -> Option<&Content<'_>> {
        match &*self.r#type {
            "user" | "assistant" => Some(&self.message.object()?.content),
            "attachment" => Some(&self.queued_prompt()?.prompt),
            "system" if &*self.subtype == "local_command" => Some(&self.content),
            _ => None,
        }
    }

    /// A prompt that was handed to the model in the middle of a turn.
    pub(super) fn queued_prompt(&self) -> Option<&Attachment<'a>> {
        self.attachment.object().filter(|it| &*it.r#type == "queued_command")
    }

    pub(super) fn author(&self) -> Author {
        let queued = self.queued_prompt();
        let origin = queued.map_or(&self.origin, |it| &it.origin).object().map(|it| &*it.kind);
        let is_notice = self.is_meta.0
            || self.is_api_error_message.0
            || self.message.object().is_some_and(|it| &*it.model == "<synthetic>")
            || queued.is_some_and(|it| it.is_meta.0 || &*it.command_mode == "task-notification")
            || origin.is_some_and(|kind| !matches!(kind, "human" | "unclassified" | ""));
        match (&*self.r#type, &*self.prompt_source) {
            _ if is_notice => Author::Program,
            ("assistant", _) => Author::Model,
            (_, "typed") => Author::Person,
            _ => Author::Unknown,
        }
    }

    pub(super) fn channel(&self) -> &str {
        match &*self.entrypoint {
            sdk if sdk.starts_with("sdk-") => "sdk",
            other => other.trim_start_matches("claude-"),
        }
    }

    /// The session that `/branch` copied this record from.
    pub(super) fn branched_from(&self) -> Option<&str> {
        self.forked_from.object()?.session_id.given()
    }
}

/// Whether an id names one thing. Tools that scrub a transcript before it is shared take some ids for
/// secrets, and put the same word in place of each.
pub(super) fn is_unique(id: &str) -> bool {
    !id.is_empty() && !id.contains("REDACTED")
}
