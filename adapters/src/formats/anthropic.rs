//! The messages of Anthropic's API, which many agents store as they are, or nearly so.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{Field, Flag, Integer, Text};
use super::tags;
use crate::Role;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(crate) struct ApiMessage<'a> {
    pub id: Text<'a>,
    pub role: Text<'a>,
    pub model: Text<'a>,
    #[serde(alias = "blocks")]
    pub content: Content<'a>,
    pub usage: Field<'a, Usage>,
    /// Not Anthropic's, but most agents add it.
    pub timestamp: Field<'a>,
}

impl ApiMessage<'_> {
    pub(crate) fn speaker(&self) -> Option<Role> {
        speaker(&self.role)
    }

    pub(crate) fn usage(&self) -> crate::Usage {
        self.usage.object().map(Usage::usage).unwrap_or_default()
    }
}

/// `None` for any other role, such as those that agents add for notices or tools.
pub(crate) fn speaker(role: &str) -> Option<Role> {
    match role {
        "user" => Some(Role::User),
        "assistant" => Some(Role::Assistant),
        _ => None,
    }
}

/// Removes the `<system-reminder>` elements that Claude Code and similar agents put around a text.
pub(crate) fn without_reminders(text: &str) -> &str {
    tags::without_outer(text, &["system-reminder"])
}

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
    /// AgentScope keeps the model's original `input` here, and a repaired one in `input`.
    raw_input: Option<&'a RawValue>,
    /// Another name for a result's `content`.
    output: Content<'a>,
    /// iFlow wraps a Gemini function response in a block that has no `type`.
    #[serde(rename = "responseParts")]
    response_parts: Field<'a, GeminiResult<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct GeminiResult<'a> {
    #[serde(alias = "functionResponse")]
    response: Field<'a, GeminiResult<'a>>,
    output: Text<'a>,
    error: Text<'a>,
}

impl GeminiResult<'_> {
    fn text(&self) -> Option<&str> {
        let inner = self.response.object()?.response.object()?;
        inner.output.given().or(inner.error.given())
    }
}

impl Content<'_> {
    /// Leaves out images, documents and redacted thinking.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        let items = self.0.items().iter();
        items.filter_map(|item| item.text().map(Block::Text).or_else(|| item.object()?.block()))
    }

    /// The index and type of each block that [`blocks`](Self::blocks) leaves out and that may have words.
    pub(crate) fn other_blocks(&self) -> impl Iterator<Item = (usize, &str)> {
        self.0.items().iter().enumerate().filter_map(|(index, item)| {
            let block = item.object()?;
            let is_known =
                matches!(&*block.r#type, "" | "image" | "redacted_thinking" | "tool_result");
            (!is_known && block.block().is_none()).then_some((index, &*block.r#type))
        })
    }

    /// The type of each of the [other blocks](Self::other_blocks), and its text if it has a usual name.
    pub(crate) fn other_texts(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.other_blocks().filter_map(|(index, kind)| {
            let block = self.0.items().get(index)?.object()?;
            Some((kind, block.text.given().map_or_else(|| block.content.text(), Cow::from)))
        })
    }

    /// The text blocks, joined by newlines.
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
            "" => Block::Text(self.response_parts.items().first()?.object()?.text()?),
            "thinking" | "anthropic_thinking" => Block::Thinking(&self.thinking),
            "reasoning" | "reasoning_trace" => Block::Thinking(self.text.given()?),
            "tool_use" | "server_tool_use" | "mcp_tool_use" => Block::ToolUse {
                id: &self.id,
                name: &self.name,
                input: (self.raw_input.filter(|raw| raw.get() != r#""""#))
                    .or(self.input)
                    .unwrap_or(RawValue::NULL),
            },
            "tool_result" | "mcp_tool_result" => Block::ToolResult {
                call_id: self.tool_use_id.given().unwrap_or(&self.id),
                output: match self.content.0 {
                    Field::Absent => self.output.text(),
                    _ => self.content.text(),
                },
                is_error: self.is_error.0,
            },
            _ => return None,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Usage {
    #[serde(alias = "inputTokens")]
    input_tokens: Integer,
    #[serde(alias = "outputTokens")]
    output_tokens: Integer,
    #[serde(
        alias = "cacheCreationInputTokens",
        alias = "cacheCreationTokens",
        alias = "cache_creation_tokens"
    )]
    cache_creation_input_tokens: Integer,
    #[serde(
        alias = "cacheReadInputTokens",
        alias = "cacheReadTokens",
        alias = "cache_read_tokens"
    )]
    cache_read_input_tokens: Integer,
    cache_creation: WrittenForAnHour,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Integer,
}

#[derive(Default, Deserialize)]
#[serde(from = "Field<'de, CacheCreation>")]
struct WrittenForAnHour(u64);

impl From<Field<'_, CacheCreation>> for WrittenForAnHour {
    fn from(field: Field<CacheCreation>) -> Self {
        Self(field.object().map_or(0, |it| it.ephemeral_1h_input_tokens.or_zero()))
    }
}

impl Usage {
    pub(crate) fn usage(&self) -> crate::Usage {
        let written = self.cache_creation_input_tokens.or_zero();
        let for_an_hour = self.cache_creation.0.min(written);
        crate::Usage {
            input: self.input_tokens.or_zero(),
            output: self.output_tokens.or_zero(),
            cache_read: self.cache_read_input_tokens.or_zero(),
            cache_write: written - for_an_hour,
            cache_write_1h: for_an_hour,
        }
    }
}
