//! Decodes message rows. A row becomes one turn, or two if it holds both a summary and a message.

use std::mem;

use jiff::Timestamp;

use super::content;
use super::rows::{MessageRow, State};
use super::tools::Call;

/// The values of `display_kind` on a row that the user typed. Hermes wrote a row with any other.
const TYPED_KINDS: [&str; 2] = ["skill_invocation", "steer"];

const NOTICE_KINDS: [&str; 8] = [
    "async_delegation_complete",
    "auto_continue",
    "failed_turn",
    "hidden",
    "internal_notification",
    "model_switch",
    "personality_switch",
    "process_complete",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Speaker {
    User,
    Assistant,
    Tool,
    Summary,
    /// Any other role. Such rows are not part of the conversation that a compaction copies.
    System,
}

pub(super) struct DecodedTurn {
    /// The position of its row.
    pub row: usize,
    pub speaker: Speaker,
    pub text: String,
    /// The row's other words, which neither the user nor the model wrote.
    pub context: Vec<String>,
    pub reasoning: Option<String>,
    pub calls: Vec<Call>,
    /// The id of the call that this is the result of.
    pub answers: Option<String>,
    pub time: Option<Timestamp>,
    pub state: State,
    /// Hermes wrote it in the speaker's name. The model sees it, and a compaction copies it.
    pub is_notice: bool,
    pub uid: Option<String>,
    /// Why part of the row could not be read.
    pub damage: Option<&'static str>,
    pub unknown_type: Option<String>,
}

impl DecodedTurn {
    fn new(speaker: Speaker, text: String, position: usize, row: &MessageRow) -> Self {
        Self {
            row: position,
            speaker,
            text,
            context: Vec::new(),
            reasoning: None,
            calls: Vec::new(),
            answers: None,
            time: row.time,
            state: row.state,
            is_notice: false,
            uid: None,
            damage: None,
            unknown_type: None,
        }
    }

    fn of_row(position: usize, row: &MessageRow) -> Option<Self> {
        let notice_kind = row.display_kind.as_deref().filter(|kind| !TYPED_KINDS.contains(kind));
        let mut unknown_type = (notice_kind.filter(|kind| !NOTICE_KINDS.contains(kind)))
            .map(|kind| format!("display_kind/{kind}"));
        let speaker = match row.role.as_str() {
            "user" => Speaker::User,
            "assistant" => Speaker::Assistant,
            "tool" => Speaker::Tool,
            "system" if is_system_prompt(&row.content) => return None,
            "system" | "session_meta" => Speaker::System,
            role => {
                unknown_type = Some(format!("role/{role}"));
                Speaker::System
            }
        };
        let mut context = Vec::new();
        let text = content::text(&row.content, &mut context);
        let calls = row.tool_calls.as_deref().map_or(Some(Vec::new()), Call::parse_all);
        let damaged_calls = row.tool_calls.as_deref().filter(|_| calls.is_none());
        context.extend(damaged_calls.map(content::words_of_damaged_json));
        let damage = match (&text, &calls) {
            (None, _) => Some("a message's content is not valid JSON"),
            (_, None) => Some("a message's tool calls are not valid JSON"),
            _ => None,
        };
        let text = text.unwrap_or_default();
        if let Some(sent) = row.api_content.as_deref().filter(|_| speaker == Speaker::User) {
            let (before, after) = sent.split_once(text.trim()).unwrap_or((sent, ""));
            context.extend([before, after].map(|added| added.trim().to_owned()));
        }
        Some(Self {
            context,
            reasoning: row.reasoning.clone(),
            calls: calls.unwrap_or_default(),
            answers: row.tool_call_id.clone(),
            is_notice: notice_kind.is_some(),
            uid: row.uid.clone(),
            damage,
            unknown_type,
            ..Self::new(speaker, text, position, row)
        })
    }
}

pub(super) fn decode(rows: &[MessageRow]) -> Vec<DecodedTurn> {
    let mut turns = Vec::with_capacity(rows.len());
    for (position, row) in rows.iter().enumerate() {
        let Some(mut turn) = DecodedTurn::of_row(position, row) else { continue };
        let summary_row = split_summary(&turn.text, row.is_summary);
        let is_spoken = matches!(turn.speaker, Speaker::User | Speaker::Assistant);
        let Some((summary, message)) = summary_row.filter(|_| is_spoken) else {
            turns.push(turn);
            continue;
        };
        let mut context = mem::take(&mut turn.context);
        context.extend(outside(&turn.text, [summary, message]));
        let summary = DecodedTurn::new(Speaker::Summary, summary.to_owned(), position, row);
        if message.is_empty() && turn.calls.is_empty() {
            turns.push(DecodedTurn { context, reasoning: turn.reasoning, ..summary });
        } else {
            turns.push(DecodedTurn { context, ..summary });
            turns.push(DecodedTurn {
                text: message.to_owned(),
                is_notice: false,
                uid: None,
                ..turn
            });
        }
    }
    turns
}

/// The pieces of `text` that lie outside the `parts`, which are slices of it or empty.
fn outside(text: &str, mut parts: [&str; 2]) -> Vec<String> {
    parts.sort_by_key(|part| part.as_ptr());
    let (mut pieces, mut end) = (Vec::new(), 0);
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        pieces.push(text[end..start].trim().to_owned());
        end = start + part.len();
    }
    pieces.push(text[end..].trim().to_owned());
    pieces
}

/// The user can replace the prompt's opening, but not the line with its date.
fn is_system_prompt(text: &str) -> bool {
    text.starts_with("You are Hermes") || text.contains("\nConversation started: ")
}

/// If the row holds a compaction summary: the summary, and the ordinary message that shares the
/// row.
fn split_summary(text: &str, is_flagged: bool) -> Option<(&str, &str)> {
    let (before, text) = split_prior_context(text).unwrap_or(("", text));
    let body = match text.strip_prefix("[CONTEXT COMPACTION") {
        Some(rest) => rest.split_once('\n').or(rest.split_once(']')).map_or("", |(_, body)| body),
        None => text.strip_prefix("[CONTEXT SUMMARY]:").or(is_flagged.then_some(text))?,
    };
    let (summary, rest) = body.split_once("--- END OF CONTEXT SUMMARY").unwrap_or((body, ""));
    let after = rest.split_once('\n').map_or("", |(_, after)| after);
    Some((summary.trim(), if before.is_empty() { after.trim() } else { before }))
}

fn split_prior_context(text: &str) -> Option<(&str, &str)> {
    let (_, rest) = text.strip_prefix("[PRIOR CONTEXT")?.split_once(']')?;
    let (message, rest) = rest.split_once("[END OF PRIOR CONTEXT")?;
    Some((message.trim(), rest.split_once(']')?.1.trim_start()))
}
