//! The results of tool calls: their text, how the call ended, and what the user typed into them.

use serde_json::Value;

use super::tools::parse_possibly_truncated;
use super::user_text;
use crate::formats::json::repair;
use crate::formats::tool_call;
use crate::{Message, Outcome, Role, Status};

/// How an error starts when the user, a rule or an interruption kept the tool from running.
const REFUSALS: &[&str] = &[
    "BLOCKED",
    "Blocked",
    "Edit approval denied",
    "Refusing to write",
    "Write denied",
    "[Tool execution cancelled",
    "[Tool execution skipped",
];

/// How a result that is not JSON starts when the tool could not be called.
const FAILURES: &[&str] = &["Error executing tool", "Error: ", "Skipped: ", "Tool '"];

/// What Hermes answers in the user's place when a question is not answered.
const NON_ANSWERS: &[&str] = &[
    "The user cancelled. ",
    "The user did not provide a response",
    "[clarify prompt could not",
    "[oneshot mode: ",
    "[user did not respond",
];

/// The content of a `tool` row.
pub(super) struct Output {
    /// A string if the row is not JSON.
    pub value: Value,
    /// Hermes's notes around the result, and what the user typed while the tool ran.
    additions: Vec<Message>,
}

impl Output {
    pub fn parse(text: &str) -> Self {
        let (json, rest) = split_json(text).map_or((None, text), |(json, rest)| (Some(json), rest));
        let (plain, steering) = user_text::split_steering(rest);
        let (value, notes) = match json {
            Some(json) => (json, plain.to_owned()),
            None => persisted_preview(plain).unwrap_or_else(|| (plain.into(), String::new())),
        };
        let notes = (!notes.is_empty()).then(|| Message::context(notes));
        Self { value, additions: notes.into_iter().chain(steering).collect() }
    }

    pub fn outcome(&self, tool: &str) -> Outcome {
        let status = self.field("status");
        let (plain, error) = (self.value.as_str(), self.field("error"));
        if matches!(status, Some("blocked" | "pending_approval"))
            || error.or(plain).is_some_and(|text| starts_with_any(text, REFUSALS))
        {
            return Status::Refused.into();
        }
        if self.background_id(tool).is_some() {
            return Status::Running.into();
        }
        // With these, the exit code is a placeholder.
        if matches!(status, Some("disabled" | "error" | "failed")) {
            return Status::Failed.into();
        }
        let has_failed = self.value["success"] == false
            || error.is_some()
            || self.value["error"].is_object()
            || plain.is_some_and(|text| starts_with_any(text, FAILURES));
        let code = self.value["exit_code"].as_i64().and_then(|code| code.try_into().ok());
        match code.or_else(|| stub_exit_code(plain?)) {
            // A result that was cut short has no code, so it does not say that the command succeeded.
            code if tool == "terminal" && (code.is_some() || !has_failed) => Outcome::exited(code),
            _ if has_failed => Status::Failed.into(),
            _ => Status::Ok.into(),
        }
    }

    /// The id of what the call left running. Such a command reports 0, which is not its exit code.
    pub fn background_id(&self, tool: &str) -> Option<&str> {
        match tool {
            "terminal" => self.field("session_id"),
            _ if self.field("status") == Some("dispatched") => self.field("delegation_id"),
            _ => None,
        }
    }

    /// An edit's diff without its file headers.
    pub fn hunks(&self) -> Option<&str> {
        let diff = self.field("diff")?;
        Some(diff[diff.find("\n@@")? + 1..].trim_end_matches('\n'))
    }

    pub fn messages(mut self, tool: &str, call_id: &str) -> impl Iterator<Item = Message> + use<> {
        let answers = if tool == "clarify" { self.answers() } else { Vec::new() };
        let typed = answers.into_iter().chain(self.field("error").and_then(remark));
        let typed: Vec<_> = typed.map(|text| Message::new(Role::User, text)).collect();
        let (text, hints) = self.take_text(tool);
        let result = Message::new(Role::Tool, text).of_call(call_id);
        [result].into_iter().chain(hints.map(Message::context)).chain(typed).chain(self.additions)
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.value[name].as_str().filter(|text| !text.is_empty())
    }

    /// The user's answers to one question or several. Each may be a list of choices.
    fn answers(&self) -> Vec<String> {
        let several = self.value["responses"].as_array().into_iter().flatten();
        let answers = several.chain([&self.value]).map(|it| lines(&it["user_response"]));
        answers.filter(|answer| !starts_with_any(answer, NON_ANSWERS)).collect()
    }

    /// The result's text, and its other fields if they have words, such as hints for the model.
    fn take_text(&mut self, tool: &str) -> (String, Option<String>) {
        let (shown, repeated): (&[&str], &[&str]) = match tool {
            "terminal" | "read_file" => (&["/output", "/content", "/error"], &[]),
            "write_file" | "patch" => (&["/lint/output", "/error"], &["/diff"]),
            _ => (&[], &[]),
        };
        if shown.is_empty() || !self.value.is_object() {
            let text = tool_call::describe("", &self.value);
            return (text.trim_start_matches('\n').to_owned(), None);
        }
        let mut take = |field: &&str| Some(lines(&self.value.pointer_mut(field)?.take()));
        let parts = shown.iter().filter_map(&mut take).filter(|part| !part.is_empty());
        let text = parts.collect::<Vec<_>>().join("\n");
        repeated.iter().for_each(|field| drop(take(field)));
        (text, tool_call::describe_record(tool, &self.value))
    }
}

fn lines(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => tool_call::describe("", value).trim_start_matches('\n').to_owned(),
    }
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// What the user typed after `/deny`.
fn remark(error: &str) -> Option<String> {
    let (_, rest) = error.strip_prefix("BLOCKED")?.split_once(" Reason given by the user: \"")?;
    Some(rest.rsplit_once("\".")?.0.to_owned())
}

/// The JSON that a result starts with, and the bracketed notes that Hermes put after it.
fn split_json(text: &str) -> Option<(Value, &str)> {
    let json = repair(text.as_bytes());
    let mut values = serde_json::Deserializer::from_str(&json).into_iter::<Value>();
    let value = values.next()?.ok()?;
    // `repair` keeps the length, apart from dropping a byte order mark at the start.
    let notes = text.get(text.len() - json.len() + values.byte_offset()..)?.trim_start();
    let is_result = match value {
        Value::Object(_) => notes.is_empty() || notes.starts_with('['),
        Value::Array(_) | Value::String(_) => notes.is_empty(),
        _ => false,
    };
    is_result.then_some((value, notes))
}

/// The start of a result that was moved to a file, and the notes around it. That file is not opened:
/// a transcript could name any path.
fn persisted_preview(text: &str) -> Option<(Value, String)> {
    let (before, preview) = text.strip_prefix("<persisted-output>")?.split_once("\nPreview (")?;
    let (preview, after) = preview.split_once('\n')?.1.rsplit_once("\n</persisted-output>")?;
    let preview = preview.strip_suffix("\n...").unwrap_or(preview);
    let value = parse_possibly_truncated(preview).unwrap_or_else(|| preview.into());
    Some((value, [before, after].concat().trim().to_owned()))
}

/// The code in ``[terminal] ran `make` -> exit 2, 47 lines output``, the stub with which a
/// compaction replaces a result.
fn stub_exit_code(text: &str) -> Option<i32> {
    let (_, fields) = text.strip_prefix("[terminal] ran ")?.rsplit_once("-> exit ")?;
    fields.split(',').next()?.parse().ok()
}
