//! The lines of a session file, with what the forks add to them.

use serde::Deserialize;
use serde_json::Value;

use crate::Request;
use crate::formats::anthropic::Content;
use crate::formats::json::{Field, Flag, Integer, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(in crate::agents) struct SessionEntry<'a> {
    pub r#type: Text<'a>,
    pub id: Text<'a>,
    pub timestamp: Field<'a>,
    pub cwd: Text<'a>,
    /// A path, or in some forks an id.
    pub parent_session: Text<'a>,
    /// `parentSession` in version 1.
    pub branched_from: Text<'a>,
    /// Prime only: a subagent's nesting depth.
    pub rlm_depth: Integer,
    pub title: Text<'a>,
    pub name: Text<'a>,
    pub summary: Text<'a>,
    pub message: Field<'a, AgentMessage<'a>>,
    pub(super) custom_type: Text<'a>,
    pub(super) content: Content<'a>,
    pub(super) model: Text<'a>,
    pub(super) usage: Field<'a, Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(in crate::agents) struct AgentMessage<'a> {
    pub role: Text<'a>,
    pub timestamp: Field<'a>,
    pub summary: Text<'a>,
    pub(super) content: Field<'a, Block<'a>>,
    pub(super) synthetic: Flag,
    pub(super) provider: Text<'a>,
    pub(super) model: Text<'a>,
    pub(super) usage: Field<'a, Usage<'a>>,
    pub(super) error_message: Text<'a>,
    pub(super) tool_call_id: Text<'a>,
    pub(super) tool_name: Text<'a>,
    pub(super) is_error: Flag,
    pub(super) details: Field<'a, ResultDetails<'a>>,
    pub(super) command: Text<'a>,
    pub(super) code: Text<'a>,
    pub(super) output: Text<'a>,
    pub(super) exit_code: Integer,
}

impl AgentMessage<'_> {
    /// The text blocks, joined by newlines.
    pub(in crate::agents) fn text(&self) -> String {
        let texts = self.content.items().iter().filter_map(|item| {
            item.text().or_else(|| Some(&*item.object().filter(|it| &*it.r#type == "text")?.text))
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Block<'a> {
    pub r#type: Text<'a>,
    pub text: Text<'a>,
    pub thinking: Text<'a>,
    pub id: Text<'a>,
    pub name: Text<'a>,
    pub arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Usage<'a> {
    input: Integer,
    output: Integer,
    cache_read: Integer,
    cache_write: Integer,
    /// A part of `cache_write`.
    cache_write1h: Integer,
    cost: Field<'a, Cost<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Cost<'a> {
    total: Field<'a>,
}

impl Usage<'_> {
    pub(super) fn request(&self, id: &str) -> Request {
        let written = self.cache_write.or_zero();
        let cache_write_1h = self.cache_write1h.or_zero().min(written);
        let usage = crate::Usage {
            input: self.input.or_zero(),
            output: self.output.or_zero(),
            cache_read: self.cache_read.or_zero(),
            cache_write: written - cache_write_1h,
            cache_write_1h,
        };
        let cost = self.cost.object().and_then(|cost| cost.total.number());
        Request { id: id.to_owned(), usage, cost, ..Request::default() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct ResultDetails<'a> {
    pub exit_code: Integer,
    /// OpenClaw only: `running` for a command that went into the background.
    pub status: Text<'a>,
    /// omp only: the edited file. An edit of several files uses `per_file_results`.
    pub path: Text<'a>,
    pub diff: Text<'a>,
    pub per_file_results: Field<'a, ResultDetails<'a>>,
    /// Prime only: the changes that a code cell made.
    pub diffs: Field<'a, Replacement<'a>>,
    /// Senpi only: the tools that a code cell called.
    pub tool_calls: Field<'a, InnerCall<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Replacement<'a> {
    pub path: Text<'a>,
    pub old_str: Text<'a>,
    pub new_str: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct InnerCall<'a> {
    pub name: Text<'a>,
    pub args: Value,
}
