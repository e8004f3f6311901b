//! One line of a transcript.

use serde::Deserialize;

use crate::formats::anthropic::{ApiMessage, Content};
use crate::formats::json::{Field, Flag, Text};

/// The fields of all record types together, since `type` is often among the last keys.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Record<'a> {
    pub r#type: Text<'a>,
    pub uuid: Text<'a>,
    pub parent_uuid: Text<'a>,
    pub timestamp: Field<'a>,
    pub cwd: Text<'a>,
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
    attachment: Field<'a, Attachment<'a>>,
    tool_use_result: Field<'a, ToolUseResult<'a>>,
    is_meta: Flag,
    is_api_error_message: Flag,
    pub is_compact_summary: Flag,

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
struct Attachment<'a> {
    r#type: Text<'a>,
    prompt: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ToolUseResult<'a> {
    persisted_output_path: Text<'a>,
}

impl Record<'_> {
    /// What this record adds to the conversation, unless it is a notice or injected context.
    pub(super) fn content(&self) -> Option<&Content<'_>> {
        if self.is_meta.0 || self.is_api_error_message.0 {
            return None;
        }
        if let Some(attachment) = self.attachment.object()
            && &*attachment.r#type == "queued_command"
        {
            return Some(&attachment.prompt);
        }
        let message = self.message.object()?;
        (&*message.model != "<synthetic>").then_some(&message.content)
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

    pub(super) fn persisted_output_path(&self) -> Option<&str> {
        self.tool_use_result.object()?.persisted_output_path.given()
    }
}
