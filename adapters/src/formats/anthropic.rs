//! The messages of Anthropic's API, which many agents store as they are.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{Field, Flag, Integer, Text};
use crate::Tokens;

/// A message's `content`: a string, a list of blocks, or null.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub(crate) struct Content<'a>(Field<'a, AnyBlock<'a>>);

pub(crate) enum Block<'a> {
    Text(&'a str),
    Thinking(&'a str),
    ToolUse { id: &'a str, name: &'a str, input: &'a RawValue },
    ToolResult { call_id: &'a str, output: Cow<'a, str>, is_error: bool },
}

/// The fields of all blocks together. A tagged enum would buffer its input, images included.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct AnyBlock<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Option<&'a RawValue>,
    tool_use_id: Text<'a>,
    content: Content<'a>,
    is_error: Flag,
}

impl Content<'_> {
    /// Leaves out images, documents and redacted thinking.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        let items = self.0.items().iter();
        items.filter_map(|item| item.text().map(Block::Text).or_else(|| item.object()?.block()))
    }

    /// The text blocks, a line each.
    pub(crate) fn text(&self) -> Cow<'_, str> {
        let texts = self.blocks().filter_map(|block| match block {
            Block::Text(text) => Some(Cow::Borrowed(text)),
            _ => None,
        });
        texts.reduce(|joined, text| joined + "\n" + text).unwrap_or_default()
    }
}

impl AnyBlock<'_> {
    fn block(&self) -> Option<Block<'_>> {
        Some(match &*self.r#type {
            "text" => Block::Text(&self.text),
            "thinking" => Block::Thinking(&self.thinking),
            "tool_use" | "server_tool_use" | "mcp_tool_use" => Block::ToolUse {
                id: &self.id,
                name: &self.name,
                input: self.input.unwrap_or(RawValue::NULL),
            },
            "tool_result" | "mcp_tool_result" => Block::ToolResult {
                call_id: &self.tool_use_id,
                output: self.content.text(),
                is_error: self.is_error.0,
            },
            _ => return None,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Usage {
    input_tokens: Integer,
    output_tokens: Integer,
    cache_creation_input_tokens: Integer,
    cache_read_input_tokens: Integer,
}

impl Usage {
    pub(crate) fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens.or_zero() + self.cache_creation_input_tokens.or_zero(),
            output: self.output_tokens.or_zero(),
            cached: self.cache_read_input_tokens.or_zero(),
        }
    }
}
