//! Writes a conversation as text, tool calls and tool results, which nearly all agents share. It
//! links each result to its call, gives the call its outcome, and records each request's tokens.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::anthropic::{Block, Content};
use super::injected;
use super::lazy_session::LazySession;
use super::recent::Recent;
use super::tools::{self, CallResult};
use crate::{Details, Message, Reading, Request, Role, Usage};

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
        self.chat.session.push(message, self.reading);
    }

    /// What the agent has wrapped around a prompt becomes context.
    pub(crate) fn say(&mut self, role: Role, text: &str) {
        match role {
            Role::User => injected::split(role, text).into_iter().for_each(|part| self.push(part)),
            Role::Context => self.push(Message::context(text)),
            _ => self.push(Message::new(role, text)),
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
        for mut message in messages {
            if message.role == Role::Command {
                message.id = Some(self.command_id(call_id));
            }
            self.push(message.of_call(&number.to_string()));
        }
        self.chat.running.add(RunningCall { id: call_id.to_owned(), number, round, is_command });
    }

    pub(crate) fn result(&mut self, call_id: &str, result: CallResult) {
        let (running, round) = (&mut self.chat.running, self.chat.round.take());
        self.chat.answered_round = round.unwrap_or(self.chat.answered_round);
        // Calls without ids are answered in their order.
        let round = self.chat.answered_round;
        let call = (running.take_oldest(|call| call.id == call_id && call.round == round))
            .or_else(|| running.take(|call| call.id == call_id && !call_id.is_empty()));
        let number = call.as_ref().map(|call| call.number.to_string()).unwrap_or_default();
        if let Some(call) = call.filter(|_| self.chat.has_begun()) {
            self.reading.end_call(&self.chat.session.id, &number, result.outcome(call.is_command));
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
        self.chat.requests += 1;
        // A fork copies its parent's requests with their numbers and times, so both give the same id.
        let id = format!("{}@{}", self.chat.requests, self.time.unwrap_or_default());
        let model = self.details().model.clone();
        let request = Request { id, time: self.time, model, usage: usage.into(), cost: None };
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
        content.blocks().try_for_each(|block| self.block(role, block, strip_injected))
    }

    pub(crate) fn block(
        &mut self,
        role: Role,
        block: Block,
        strip_injected: fn(&str) -> &str,
    ) -> serde_json::Result<()> {
        match block {
            Block::Text(text) => {
                let kept = strip_injected(text);
                let [before, after] = injected::around(text, kept);
                before.into_iter().for_each(|context| self.push(context));
                self.say(role, kept);
                after.into_iter().for_each(|context| self.push(context));
            }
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
