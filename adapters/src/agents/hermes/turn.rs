//! Decodes message rows. A row becomes one turn, or two if it holds both a summary and a message.

use jiff::Timestamp;

use super::content;
use super::rows::{MessageRow, State};
use super::tools::Call;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Speaker {
    User,
    Assistant,
    Tool,
    Summary,
}

pub(super) struct DecodedTurn {
    pub speaker: Speaker,
    pub text: String,
    pub reasoning: Option<String>,
    pub calls: Vec<Call>,
    /// The id of the call that this is the result of.
    pub answers: Option<String>,
    pub time: Option<Timestamp>,
    pub state: State,
    /// Not shown to the user, though the model sees it and a compaction copies it.
    pub hidden: bool,
    pub uid: Option<String>,
    /// Why part of the row could not be read.
    pub damage: Option<&'static str>,
}

impl DecodedTurn {
    fn new(speaker: Speaker, text: String, row: &MessageRow) -> Self {
        Self {
            speaker,
            text,
            reasoning: None,
            calls: Vec::new(),
            answers: None,
            time: row.time,
            state: row.state,
            hidden: false,
            uid: None,
            damage: None,
        }
    }

    fn of_row(row: &MessageRow) -> Option<Self> {
        let speaker = match row.role.as_str() {
            "user" => Speaker::User,
            "assistant" => Speaker::Assistant,
            "tool" => Speaker::Tool,
            _ => return None,
        };
        let text = content::text(&row.content);
        let calls = row.tool_calls.as_deref().map_or(Some(Vec::new()), Call::parse_all);
        let damage = match (&text, &calls) {
            (None, _) => Some("a message's content is not valid JSON"),
            (_, None) => Some("a message's tool calls are not valid JSON"),
            _ => None,
        };
        Some(Self {
            reasoning: row.reasoning.clone(),
            calls: calls.unwrap_or_default(),
            answers: row.tool_call_id.clone(),
            hidden: row.hidden,
            uid: row.uid.clone(),
            damage,
            ..Self::new(speaker, text.unwrap_or_default(), row)
        })
    }
}

pub(super) fn decode(rows: &[MessageRow]) -> Vec<DecodedTurn> {
    let mut turns = Vec::with_capacity(rows.len());
    for row in rows {
        let Some(turn) = DecodedTurn::of_row(row) else { continue };
        let summary_row = split_summary(&turn.text, row.is_summary);
        let Some((summary, message)) = summary_row.filter(|_| turn.speaker != Speaker::Tool) else {
            turns.push(turn);
            continue;
        };
        turns.push(DecodedTurn::new(Speaker::Summary, summary.to_owned(), row));
        if !message.is_empty() || !turn.calls.is_empty() {
            turns.push(DecodedTurn { text: message.to_owned(), hidden: false, uid: None, ..turn });
        }
    }
    turns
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
