//! Parses a task's API history or UI messages into a list of steps.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::xml::{self, Piece};
use crate::formats::anthropic::{Block, Content};
use crate::formats::chat::Chat;
use crate::formats::json::{Field, Flag, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::tags;
use crate::formats::tools::{CallResult, exit_code_in};
use crate::{Environment, Reading, Role, Tokens};

/// Tools that the model uses to reply to the user, each with the argument that holds the text.
const REPLY_TOOLS: [(&str, &str); 5] = [
    ("act_mode_respond", "response"),
    ("ask_followup_question", "question"),
    ("attempt_completion", "result"),
    ("plan_mode_respond", "response"),
    ("plan_mode_response", "response"),
];
const USER_TAGS: [&str; 4] = ["task", "user_message", "feedback", "answer"];
/// One of [`USER_TAGS`] holds the user's text only if it comes first, or after a line that starts
/// with one of these. Elsewhere the tag is part of a file or a tool's output.
const USER_TAG_INTROS: [&str; 5] =
    ["The user ", "New instructions", "New message", "[The user ", "</explicit_instructions>"];
const CWD_HEADINGS: [&str; 2] =
    ["# Current Working Directory (", "# Current Workspace Directory ("];

#[derive(Default)]
pub(super) struct Transcript {
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub tokens: Option<Tokens>,
    steps: Vec<Step>,
    /// The timestamp of the message that is being read.
    time: Option<Timestamp>,
    is_hidden: bool,
    /// The tool name and id of each XML call in the last reply that has no result yet. Results name
    /// only the tool, so they are matched by name.
    unanswered: Vec<(&'static str, String)>,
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
#[serde(default, bound = "'de: 'a")]
struct UiMessage<'a> {
    ts: Field<'a>,
    say: Text<'a>,
    ask: Text<'a>,
    text: Text<'a>,
    partial: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    tokens_in: Integer,
    tokens_out: Integer,
    cache_writes: Integer,
    cache_reads: Integer,
}

impl Transcript {
    pub(super) fn from_api_history(
        document: &str,
        environment: &Environment,
    ) -> serde_json::Result<Self> {
        let entries: Vec<Field<ApiMessage>> = serde_json::from_str(document)?;
        let mut transcript = Self::default();
        for entry in entries.iter().filter_map(Field::object) {
            transcript.time = entry.ts.time(environment);
            transcript.is_hidden =
                !entry.condense_parent.is_empty() || !entry.truncation_parent.is_empty();
            update(&mut transcript.model, entry.model_info.object().map_or("", |it| &it.model_id));
            match &*entry.role {
                _ if entry.is_truncation_marker.0 => {}
                _ if entry.is_summary.0 => transcript.add_summary(&entry.content.text()),
                "assistant" => transcript.add_reply(&entry.content),
                "user" => transcript.add_request(&entry.content),
                _ => {}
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
            match entry.say.given().unwrap_or(&entry.ask) {
                _ if entry.partial.0 => {}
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
        Self { tokens: shown.tokens, ..self }
    }

    pub(super) fn write(self, chat: &mut Chat, reading: &mut Reading) {
        for step in self.steps {
            let mut turn = chat.at(step.time, reading);
            turn.active = step.active;
            match step.action {
                Action::Say(role, text) => turn.say(role, &text),
                Action::Answer(text) => turn.say(Role::Assistant, &text),
                Action::Call { id, tool, arguments } => turn.call(&id, &tool, &arguments),
                Action::Result { id, call_result } => turn.result(&id, call_result),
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
            "api_req_started" => {
                let request: Request = serde_json::from_str(text).unwrap_or_default();
                let spent = Tokens {
                    input: request.tokens_in.or_zero() + request.cache_writes.or_zero(),
                    output: request.tokens_out.or_zero(),
                    cached: request.cache_reads.or_zero(),
                };
                self.tokens = Some(self.tokens.unwrap_or_default() + spent);
            }
            _ => {}
        }
    }

    fn add_summary(&mut self, text: &str) {
        let text = tags::without_outer(text, &["system-reminder", "environment_details"]);
        self.say(Role::Summary, text.trim_start_matches("## Conversation Summary"));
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
            Piece::Text(text) if text.trim_start().starts_with("[Response interrupted by") => {}
            Piece::Text(text) => self.say(Role::Assistant, text),
            Piece::Element("thinking", text) => self.say(Role::Reasoning, text),
            Piece::Element(tool, body) => {
                let id = self.steps.len().to_string();
                self.call(&id, tool, xml::arguments(body));
                self.unanswered.push((tool, id));
            }
        }
    }

    /// Adds what was sent to the model: tool results and the user's text, without what Cline
    /// injected.
    fn add_request(&mut self, content: &Content) {
        // In some releases a result's heading is a block of its own.
        let mut pending_call = None;
        for block in content.blocks() {
            match block {
                Block::ToolResult { call_id, output, .. } => {
                    let output = split_heading(&output).map_or(&*output, |(_, output)| output);
                    self.add_request_text(Some(call_id.to_owned()), output);
                }
                Block::Text(text) => match split_heading(text) {
                    Some((tool, "")) => pending_call = Some(self.take_call_id(tool)),
                    Some((tool, output)) => {
                        let id = self.take_call_id(tool);
                        self.add_request_text(Some(id), output);
                    }
                    None => self.add_request_text(pending_call.take(), text),
                },
                _ => {}
            }
        }
    }

    fn take_call_id(&mut self, tool: &str) -> String {
        let call = self.unanswered.iter().position(|(called, _)| *called == tool);
        call.map(|index| self.unanswered.remove(index).1).unwrap_or_default()
    }

    fn add_request_text(&mut self, call_id: Option<String>, text: &str) {
        if let Some(details) = tags::element(text, "environment_details") {
            update(&mut self.model, tags::element(details, "model").unwrap_or_default());
            self.cwd = self.cwd.take().or_else(|| cwd_in(details));
        }
        let text = tags::without_outer(text, &["environment_details"]);
        match (typed_text(text), call_id) {
            (Some(words), _) => self.say(Role::User, words),
            (None, Some(id)) => {
                let status = text.split("Output:").next().unwrap_or_default().lines().take(3);
                let exit_code = status.flat_map(|line| line.split(". ")).find_map(exit_code_in);
                self.add(Action::Result {
                    id,
                    call_result: CallResult::text(text).exit_code(exit_code),
                });
            }
            (None, None) => {}
        }
    }

    fn call(&mut self, id: &str, tool: &str, mut arguments: Value) {
        if let Some((_, words)) = REPLY_TOOLS.iter().find(|(name, _)| *name == tool) {
            return self.say(Role::Assistant, arguments[words].as_str().unwrap_or_default());
        }
        if let Some(edits) = arguments["diff"].as_str().map(xml::replacements) {
            arguments["edits"] = edits;
        }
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

/// The tool and the output in `[read_file for 'a.rs'] Result: ...`.
fn split_heading(text: &str) -> Option<(&str, &str)> {
    let (call, output) = text.strip_prefix('[')?.split_once("] Result:")?;
    Some((call.split(' ').next()?, output.trim_start()))
}

fn typed_text(text: &str) -> Option<&str> {
    USER_TAGS.iter().find_map(|tag| {
        let (before, _) = text.split_once(&format!("<{tag}>"))?;
        let is_intro = |line: &str| USER_TAG_INTROS.iter().any(|intro| line.starts_with(intro));
        before.trim().lines().next_back().is_none_or(is_intro).then(|| tags::element(text, tag))?
    })
}

fn cwd_in(details: &str) -> Option<String> {
    let (_, rest) = CWD_HEADINGS.iter().find_map(|heading| details.split_once(heading))?;
    Some(rest.split_once(") Files")?.0.to_owned())
}
