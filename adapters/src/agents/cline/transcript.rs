//! Parses a task's API history or UI messages into a list of steps.

use std::collections::HashSet;
use std::ops::Range;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::xml::{self, Piece};
use super::{results, usage};
use crate::formats::anthropic::{Block, Content};
use crate::formats::chat::Chat;
use crate::formats::json::{Field, Flag, Text};
use crate::formats::lazy_session::update;
use crate::formats::tools::CallResult;
use crate::formats::{injected, tags};
use crate::{Environment, Message, Reading, Request, Role, Status};

/// Tools that the model uses to reply to the user, each with the argument that holds the text.
const REPLY_TOOLS: [(&str, &str); 5] = [
    ("act_mode_respond", "response"),
    ("ask_followup_question", "question"),
    ("attempt_completion", "result"),
    ("plan_mode_respond", "response"),
    ("plan_mode_response", "response"),
];
const CWD_HEADINGS: [&str; 2] =
    ["# Current Working Directory (", "# Current Workspace Directory ("];

#[derive(Default)]
pub(super) struct Transcript {
    pub cwd: Option<String>,
    pub model: Option<String>,
    /// The entries of the API history that Cline no longer sends to the model.
    pub truncated: Range<usize>,
    requests: Vec<Request>,
    steps: Vec<Step>,
    /// The timestamp of the message that is being read.
    time: Option<Timestamp>,
    is_hidden: bool,
    /// The tool name and id of each call in the last reply that has no result yet. A result in a text
    /// block names only the tool, so it is matched by name.
    unanswered: Vec<(String, String)>,
}

struct Step {
    time: Option<Timestamp>,
    active: bool,
    action: Action,
}

enum Action {
    Say(Role, String),
    /// The result of `attempt_completion`.
    Answer(String),
    Call {
        id: String,
        tool: String,
        arguments: Value,
    },
    Result {
        id: String,
        call_result: CallResult,
        status: Status,
    },
    /// A UI message that is no part of the conversation.
    Notice {
        kind: String,
        text: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ApiMessage<'a> {
    role: Text<'a>,
    content: Content<'a>,
    ts: Field<'a>,
    model_info: Field<'a, Model<'a>>,
    is_summary: Flag,
    is_truncation_marker: Flag,
    condense_parent: Text<'a>,
    truncation_parent: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Model<'a> {
    model_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct UiMessage<'a> {
    ts: Field<'a>,
    say: Text<'a>,
    ask: Text<'a>,
    text: Text<'a>,
    partial: Flag,
    model_info: Field<'a, Model<'a>>,
    conversation_history_deleted_range: Field<'a>,
}

impl Transcript {
    pub(super) fn from_api_history(
        document: &str,
        truncated: Range<usize>,
        environment: &Environment,
    ) -> serde_json::Result<Self> {
        let entries: Vec<Field<ApiMessage>> = serde_json::from_str(document)?;
        let mut transcript = Self::default();
        for (index, entry) in entries.iter().filter_map(Field::object).enumerate() {
            transcript.time = entry.ts.time(environment);
            transcript.is_hidden = truncated.contains(&index)
                || !entry.condense_parent.is_empty()
                || !entry.truncation_parent.is_empty();
            update(&mut transcript.model, entry.model_info.object().map_or("", |it| &it.model_id));
            match &*entry.role {
                _ if entry.is_truncation_marker.0 => {
                    transcript.say(Role::Context, &entry.content.text())
                }
                _ if entry.is_summary.0 => transcript.add_summary(&entry.content.text()),
                "assistant" => transcript.add_reply(&entry.content),
                "user" => transcript.add_request(&entry.content),
                _ => transcript.say(Role::Context, &entry.content.text()),
            }
        }
        Ok(transcript)
    }

    pub(super) fn from_ui_messages(
        document: &str,
        environment: &Environment,
    ) -> serde_json::Result<Self> {
        let entries: Vec<Field<UiMessage>> = serde_json::from_str(document)?;
        let mut transcript = Self::default();
        for (index, entry) in entries.iter().filter_map(Field::object).enumerate() {
            transcript.time = entry.ts.time(environment);
            if let [Field::Number(first), Field::Number(last)] =
                entry.conversation_history_deleted_range.items()
            {
                transcript.truncated = *first as usize..(*last + 1.0) as usize;
            }
            match entry.say.given().unwrap_or(&entry.ask) {
                _ if entry.partial.0 => {}
                "api_req_started" => {
                    let (time, model) = (transcript.time, entry.model_info.object());
                    let id = format!("{}@{}", transcript.requests.len(), time.unwrap_or_default());
                    let model = model.and_then(|it| it.model_id.owned());
                    transcript.requests.push(usage::request(id, time, model, &entry.text));
                }
                "text" if index == 0 => transcript.say(Role::User, &entry.text),
                kind => transcript.add_ui_message(kind, &entry.text),
            }
        }
        Ok(transcript)
    }

    /// Fills the API history's gaps from the UI messages. The API history has no token counts, and
    /// lacks the final answer if the agent exited right after giving it.
    pub(super) fn completed_by(mut self, mut shown: Self) -> Self {
        if self.steps.is_empty() {
            return shown;
        }
        let known: HashSet<_> = self.steps.iter().filter_map(Step::words).collect();
        shown.steps.retain(|step| {
            matches!(&step.action, Action::Answer(answer) if !known.contains(answer.as_str()))
        });
        for answer in shown.steps {
            let later = self.steps.iter().position(|step| step.time > answer.time);
            self.steps.insert(later.unwrap_or(self.steps.len()), answer);
        }
        Self { requests: shown.requests, ..self }
    }

    pub(super) fn write(self, chat: &mut Chat, reading: &mut Reading) {
        for step in self.steps {
            let mut turn = chat.at(step.time, reading);
            turn.active = step.active;
            match step.action {
                // Its tags have already told the user's words from the rest.
                Action::Say(Role::User, text) => turn.push(Message::new(Role::User, text)),
                Action::Notice { kind, text } => turn
                    .describe(&kind, &serde_json::from_str(&text).unwrap_or(Value::String(text))),
                Action::Say(role, text) => turn.say(role, &text),
                Action::Answer(text) => turn.say(Role::Assistant, &text),
                Action::Call { id, tool, arguments } => turn.call(&id, &tool, &arguments),
                Action::Result { id, call_result, status } => {
                    turn.result_with(&id, call_result, Some(status))
                }
            }
        }
        if chat.has_begun() {
            let last_model = chat.details(reading).model.clone();
            for request in self.requests {
                let model = request.model.clone().or_else(|| last_model.clone());
                reading.add_request(chat.id(), Request { model, ..request });
            }
        }
    }

    fn add_ui_message(&mut self, kind: &str, text: &str) {
        let object = || serde_json::from_str::<Value>(text).unwrap_or_default();
        match kind {
            "task" | "user_feedback" => self.say(Role::User, text),
            "text" => self.say(Role::Assistant, text),
            "reasoning" => self.say(Role::Reasoning, text),
            "command_output" => self.say(Role::Tool, text),
            "completion_result" => {
                self.add(Action::Answer(text.trim_end_matches("HAS_CHANGES").trim().to_owned()));
            }
            "followup" => self.say(Role::Assistant, object()["question"].as_str().unwrap_or(text)),
            "plan_mode_respond" => self.call("", kind, object()),
            "command" => self.call("", "execute_command", text.trim_end_matches("REQ_APP").into()),
            "tool" => {
                let mut call = object();
                let name = call.as_object_mut().and_then(|call| call.remove("tool"));
                match name.as_ref().and_then(Value::as_str) {
                    Some("newFileCreated") => self.call("", "write_to_file", call),
                    Some("editedExistingFile" | "appliedDiff") => {
                        let diff = call.get("diff").unwrap_or(&call["content"]);
                        self.call("", "apply_diff", json!({"path": call["path"], "diff": diff}));
                    }
                    Some(tool) => self.call("", tool, json!({"path": call["path"]})),
                    None => {}
                }
            }
            _ => self.add(Action::Notice { kind: kind.to_owned(), text: text.to_owned() }),
        }
    }

    fn add_summary(&mut self, text: &str) {
        let summary = tags::without_outer(text, &["system-reminder", "environment_details"]);
        self.say(Role::Summary, summary.trim_start_matches("## Conversation Summary"));
        self.add_around(text, summary);
    }

    fn add_around(&mut self, text: &str, kept: &str) {
        for context in injected::around(text, kept).into_iter().flatten() {
            self.say(Role::Context, &context.text);
        }
    }

    fn add_reply(&mut self, content: &Content) {
        self.unanswered.clear();
        for block in content.blocks() {
            match block {
                Block::Text(text) => xml::pieces(text).for_each(|piece| self.add_piece(piece)),
                Block::Thinking(text) => self.say(Role::Reasoning, text),
                Block::ToolUse { id, name, input } => {
                    self.call(id, name, serde_json::from_str(input.get()).unwrap_or_default());
                }
                Block::ToolResult { .. } => {}
            }
        }
    }

    fn add_piece(&mut self, piece: Piece) {
        match piece {
            Piece::Text(text) if text.trim_start().starts_with("[Response interrupted by") => {
                self.say(Role::Context, text)
            }
            Piece::Text(text) => self.say(Role::Assistant, text),
            Piece::Element("thinking", text) => self.say(Role::Reasoning, text),
            Piece::Element(tool, body) => {
                let id = self.steps.len().to_string();
                self.call(&id, tool, xml::arguments(body));
            }
        }
    }

    /// Adds what was sent to the model: tool results, the user's text, and what Cline injected.
    fn add_request(&mut self, content: &Content) {
        // In some releases a result's heading is a block of its own.
        let mut pending_call = None;
        for block in content.blocks() {
            match block {
                Block::ToolResult { call_id, output, is_error } => {
                    let output = results::split_heading(&output).map_or(&*output, |(_, it)| it);
                    let call = self.take_call(|(_, id)| id == call_id);
                    self.add_request_text(call, output, is_error);
                }
                Block::Text(text) => match results::split_heading(text) {
                    Some((tool, output)) => {
                        let call = self.take_call(|(called, _)| called == tool);
                        match output {
                            "" => pending_call = call,
                            _ => self.add_request_text(call, output, false),
                        }
                    }
                    // Words typed with an approval come before the result.
                    None if text.starts_with("The user approved") => {
                        self.add_request_text(None, text, false)
                    }
                    None => self.add_request_text(pending_call.take(), text, false),
                },
                _ => {}
            }
        }
    }

    fn take_call(&mut self, is_it: impl Fn(&(String, String)) -> bool) -> Option<String> {
        let index = self.unanswered.iter().position(is_it)?;
        Some(self.unanswered.remove(index).1)
    }

    fn add_request_text(&mut self, call_id: Option<String>, whole: &str, is_error: bool) {
        if let Some(details) = tags::element(whole, "environment_details") {
            update(&mut self.model, tags::element(details, "model").unwrap_or_default());
            self.cwd = self.cwd.take().or_else(|| cwd_in(details));
        }
        let text = tags::without_outer(whole, &["environment_details"]);
        let results::Split { before, typed, after } = results::split(text);
        match call_id {
            Some(id) => {
                let status = results::status(text, is_error);
                self.add(Action::Result { id, call_result: results::call_result(before), status });
            }
            None => self.say(Role::Context, before),
        }
        self.say(Role::User, &typed);
        self.say(Role::Context, after);
        self.add_around(whole, text);
    }

    fn call(&mut self, id: &str, tool: &str, mut arguments: Value) {
        if let Some((_, words)) = REPLY_TOOLS.iter().find(|(name, _)| *name == tool) {
            return self.say(Role::Assistant, arguments[words].as_str().unwrap_or_default());
        }
        if let Some(edits) = arguments["diff"].as_str().map(xml::replacements) {
            arguments["edits"] = edits;
        }
        self.unanswered.push((tool.to_owned(), id.to_owned()));
        self.add(Action::Call { id: id.to_owned(), tool: tool.to_owned(), arguments });
    }

    fn say(&mut self, role: Role, text: &str) {
        self.add(Action::Say(role, text.trim().to_owned()));
    }

    fn add(&mut self, action: Action) {
        self.steps.push(Step { time: self.time, active: !self.is_hidden, action });
    }
}

impl Step {
    fn words(&self) -> Option<&str> {
        if let Action::Say(Role::Assistant, text) = &self.action { Some(text) } else { None }
    }
}

fn cwd_in(details: &str) -> Option<String> {
    let (_, rest) = CWD_HEADINGS.iter().find_map(|heading| details.split_once(heading))?;
    Some(rest.split_once(") Files")?.0.to_owned())
}
