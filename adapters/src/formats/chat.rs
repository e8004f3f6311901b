//! Writes a conversation as text, tool calls and tool results, which nearly all agents share. It
//! links each result to its call, gives the call its outcome, and records each request's tokens.

mod stated;

use std::mem;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::anthropic::{Block, Content};
use super::file_states::KnownFiles;
use super::lazy_session::LazySession;
use super::recent::Recent;
use super::tools::{self, CallResult};
use super::{injected, tool_call};
use crate::{Details, Message, Outcome, Reading, Request, Role, Status, Usage};

/// How many calls can run at once and still be linked to their results.
const RUNNING_CALLS: usize = 64;

/// The state of one session while it is read. Its serialised form holds no transcript text, so it
/// can be saved in a bookmark. The session is not reported until it has a message.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Chat {
    session: LazySession,
    running: Recent<RunningCall, RUNNING_CALLS>,
    calls: u64,
    commands: u64,
    /// The number of the first of the latest calls that were made with no result between them.
    round: Option<u64>,
    /// The same for the calls that the latest results belong to.
    answered_round: u64,
    requests: u64,
    files: KnownFiles,
    /// Context and bare slash commands that came before any other message. They make no session alone.
    #[serde(skip)]
    preamble: Vec<Message>,
}

/// A call that has no result yet.
#[derive(Serialize, Deserialize)]
struct RunningCall {
    /// The agent's id for it, which may be empty, or reused in every turn.
    id: String,
    /// Counts the session's calls, and so is unique.
    number: u64,
    round: u64,
    is_command: bool,
    is_edit: bool,
    /// The path and diff of an edit of one file. Not saved, because bookmarks must hold no text.
    #[serde(skip)]
    edit: Option<(String, String)>,
}

impl Chat {
    pub(crate) fn new(id: &str) -> Self {
        Self { session: LazySession::new(id), ..Self::default() }
    }

    pub(crate) fn id(&self) -> &str {
        &self.session.id
    }

    /// Whether the session has a message yet. Do not save a bookmark before it has: the details
    /// collected so far are not serialised, and would be lost.
    pub(crate) fn has_begun(&self) -> bool {
        self.session.has_begun()
    }

    /// A writer for messages that have this timestamp.
    pub(crate) fn at<'a, 'r>(
        &'a mut self,
        time: Option<Timestamp>,
        reading: &'a mut Reading<'r>,
    ) -> TurnWriter<'a, 'r> {
        TurnWriter { chat: self, reading, time, active: true }
    }

    pub(crate) fn details<'a>(&'a mut self, reading: &'a mut Reading) -> &'a mut Details {
        self.session.details(reading)
    }

    fn push(&mut self, message: Message, reading: &mut Reading) {
        for earlier in mem::take(&mut self.preamble) {
            self.session.push(earlier, reading);
        }
        self.session.push(message, reading);
    }

    fn outcome(&mut self, call: &RunningCall, result: &CallResult) -> Outcome {
        let mut outcome = result.outcome(call.is_command);
        if call.is_edit && matches!(outcome.status, None | Some(Status::Ok)) {
            let [before, after] = [&result.files.before, &result.files.after].map(Option::as_deref);
            outcome.files = match &call.edit {
                Some((path, diff)) => self.files.edit(path, diff, before, after),
                // Without the diff, nothing can be left for a replay to work out.
                None => {
                    self.files = KnownFiles::default();
                    result.files.clone()
                }
            };
        }
        outcome
    }
}

/// Adds messages to a [`Chat`], all with the same timestamp.
pub(crate) struct TurnWriter<'a, 'r> {
    chat: &'a mut Chat,
    reading: &'a mut Reading<'r>,
    time: Option<Timestamp>,
    /// Set it to `false` for messages that were compacted away or rewound.
    pub active: bool,
}

impl TurnWriter<'_, '_> {
    pub(crate) fn details(&mut self) -> &mut Details {
        self.chat.details(self.reading)
    }

    pub(crate) fn push(&mut self, message: Message) {
        let message = Message { active: self.active, ..message.at(self.time) };
        let is_bare_command = message.role == Role::User
            && message.text.starts_with('/')
            && message.text[1..].chars().all(|letter| letter.is_ascii_lowercase() || letter == '-');
        match message.role {
            role if role != Role::Edit && message.text.trim().is_empty() => {}
            role if !self.chat.has_begun() && (role == Role::Context || is_bare_command) => {
                self.chat.preamble.push(message)
            }
            _ => self.chat.push(message, self.reading),
        }
    }

    /// What the agent has wrapped around a prompt becomes context.
    pub(crate) fn say(&mut self, role: Role, text: &str) {
        match role {
            Role::User => injected::split(role, text).into_iter().for_each(|part| self.push(part)),
            Role::Context => self.push(Message::context(text)),
            _ => self.push(Message::new(role, text)),
        }
    }

    /// For a text that grows in place. With an id, its later form replaces the earlier one.
    pub(crate) fn say_growing(&mut self, id: Option<String>, role: Role, text: &str) {
        match role {
            Role::User | Role::Context => self.say(role, text),
            _ => self.push(Message { id, ..Message::new(role, text) }),
        }
    }

    /// Adds `kept`, a slice of `text`, with this role, and the text around it as context.
    pub(crate) fn say_within(&mut self, role: Role, text: &str, kept: &str) {
        let [before, after] = injected::around(text, kept);
        before.into_iter().for_each(|context| self.push(context));
        self.say(role, kept);
        after.into_iter().for_each(|context| self.push(context));
    }

    /// Adds as context what the agent made of a prompt, without the words that were typed.
    pub(crate) fn expansion(&mut self, sent: &str, typed: &str) {
        let (before, after) = sent.split_once(typed.trim()).unwrap_or((sent, ""));
        [before, after].into_iter().for_each(|part| self.say(Role::Context, part.trim()));
    }

    /// A message with the role `system`. Those before the conversation are standing instructions.
    pub(crate) fn system(&mut self, text: &str) {
        if self.chat.has_begun() {
            self.say(Role::Context, text);
        }
    }

    /// Keeps the words of a record that is no part of the conversation, as context.
    pub(crate) fn describe(&mut self, kind: &str, record: &Value) {
        self.say(Role::Context, &tool_call::describe_record(kind, record).unwrap_or_default());
    }

    /// Counts a record of an unknown type and keeps its words, even if the session has no others.
    pub(crate) fn unknown(&mut self, kind: &str, record: &Value) {
        self.reading.unknown_type(kind);
        if let Some(text) = tool_call::describe_record(kind, record) {
            let message = Message { active: self.active, ..Message::context(text).at(self.time) };
            self.chat.push(message, self.reading);
        }
    }

    /// Adds a command, an edit or a generic call, depending on the tool's name. `arguments` may be
    /// JSON in a string.
    pub(crate) fn call(&mut self, call_id: &str, tool: &str, arguments: &Value) {
        self.start(call_id, tools::messages(tool, arguments));
    }

    /// A command whose [`result`](Self::result) comes later.
    pub(crate) fn start_command(&mut self, call_id: &str, line: &str) {
        self.start(call_id, vec![Message::command(line, None)]);
    }

    /// Adds the messages of one call, whose [`result`](Self::result) comes later.
    pub(crate) fn start(&mut self, call_id: &str, messages: Vec<Message>) {
        self.chat.calls += 1;
        let (number, round) = (self.chat.calls, *self.chat.round.get_or_insert(self.chat.calls));
        let is_command = messages.iter().any(|message| message.role == Role::Command);
        let is_edit = messages.iter().any(|message| message.role == Role::Edit);
        let edit = match &messages[..] {
            [only] => only.path.clone().map(|path| (path, only.text.clone())),
            _ => None,
        };
        for mut message in messages {
            if message.role == Role::Command {
                message.id = Some(self.command_id(call_id));
            }
            self.push(message.of_call(&number.to_string()));
        }
        self.chat.running.add(RunningCall {
            id: call_id.to_owned(),
            number,
            round,
            is_command,
            is_edit,
            edit,
        });
    }

    /// A call that goes on in the background can be given another result when it ends.
    pub(crate) fn result(&mut self, call_id: &str, result: CallResult) {
        let (running, round) = (&mut self.chat.running, self.chat.round.take());
        self.chat.answered_round = round.unwrap_or(self.chat.answered_round);
        // Calls without ids are answered in their order.
        let round = self.chat.answered_round;
        let call = (running.take_oldest(|call| call.id == call_id && call.round == round))
            .or_else(|| running.take(|call| call.id == call_id && !call_id.is_empty()));
        let number = call.as_ref().map(|call| call.number.to_string()).unwrap_or_default();
        if let Some(call) = call.filter(|_| self.chat.has_begun()) {
            let outcome = self.chat.outcome(&call, &result);
            if outcome.status == Some(Status::Running) && !call.id.is_empty() {
                self.chat.running.add(call);
            }
            self.reading.end_call(&self.chat.session.id, &number, outcome);
        }
        self.push(Message::new(Role::Tool, result.output).of_call(&number));
    }

    /// A command that is recorded together with its output.
    pub(crate) fn command(&mut self, line: &str, output: &str, exit_code: Option<i32>) {
        self.chat.calls += 1;
        let number = self.chat.calls.to_string();
        self.push(Message::command(line, exit_code).of_call(&number));
        self.push(Message::new(Role::Tool, output).of_call(&number));
    }

    /// Records one request, made at this time with the session's present model.
    pub(crate) fn add_tokens(&mut self, usage: impl Into<Usage>) {
        self.add_request(Request { usage: usage.into(), ..Request::default() });
    }

    /// The same, where more is known. What the request lacks is filled in.
    pub(crate) fn add_request(&mut self, mut request: Request) {
        self.chat.requests += 1;
        if request.id.is_empty() {
            // A fork copies its parent's requests with their numbers and times, so both give the same id.
            request.id = format!("{}@{}", self.chat.requests, self.time.unwrap_or_default());
        }
        request.time = request.time.or(self.time);
        request.model = request.model.or_else(|| self.details().model.clone());
        // Agents write 0 for a model whose price they do not know.
        request.cost = request.cost.filter(|cost| *cost > 0.0);
        self.chat.session.add_request(request, self.reading);
    }

    /// Some providers reuse call ids in each turn, so the time or a counter makes it unique.
    fn command_id(&mut self, call_id: &str) -> String {
        self.chat.commands += 1;
        let unique = self.time.map_or(self.chat.commands.cast_signed(), Timestamp::as_millisecond);
        let id = format!("{call_id}@{unique}");
        if call_id.is_empty() { format!("{id}#{}", self.chat.commands) } else { id }
    }

    /// Adds Anthropic content blocks. `strip_injected` gives a text without what the agent added to it.
    pub(crate) fn blocks(
        &mut self,
        role: Role,
        content: &Content,
        strip_injected: fn(&str) -> &str,
    ) -> serde_json::Result<()> {
        content.blocks().try_for_each(|block| self.block(role, block, strip_injected))?;
        for (kind, text) in content.other_texts() {
            self.unknown(kind, &text.into());
        }
        Ok(())
    }

    pub(crate) fn block(
        &mut self,
        role: Role,
        block: Block,
        strip_injected: fn(&str) -> &str,
    ) -> serde_json::Result<()> {
        match block {
            Block::Text(text) => self.say_within(role, text, strip_injected(text)),
            Block::Thinking(text) => self.say(Role::Reasoning, text),
            Block::ToolUse { id, name, input } => {
                self.call(id, name, &serde_json::from_str(input.get())?)
            }
            Block::ToolResult { call_id, output, is_error } => {
                self.result(call_id, CallResult::text(&output).failed(Some(is_error)))
            }
        }
        Ok(())
    }
}
