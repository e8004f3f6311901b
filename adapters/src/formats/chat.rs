//! Writes a conversation as text, tool calls and tool results, which nearly all agents share. It
//! also gives each command the exit code from its result, and adds up tokens.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::anthropic::{Block, Content};
use super::lazy_session::LazySession;
use super::recent::Recent;
use super::tools::{self, CallResult};
use crate::{Details, Message, Reading, Role, Tokens};

/// How many commands can run at once and still get their exit codes.
const RUNNING_COMMANDS: usize = 32;

/// The state of one session while it is read. Its serialised form holds no transcript text, so it
/// can be saved in a bookmark. The session is not reported until it has a message.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Chat {
    session: LazySession,
    /// The call id and message id of each command that has no result yet.
    running: Recent<(String, String), RUNNING_COMMANDS>,
    commands: u64,
    tokens: Tokens,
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

    pub(crate) fn say(&mut self, role: Role, text: &str) {
        self.push(Message::new(role, text));
    }

    /// Adds a command, an edit or a generic call, depending on the tool's name. `arguments` may be
    /// JSON in a string.
    pub(crate) fn call(&mut self, call_id: &str, tool: &str, arguments: &Value) {
        for message in tools::messages(tool, arguments) {
            match message.role {
                Role::Command => self.start_command(call_id, &message.text),
                _ => self.push(message),
            }
        }
    }

    /// A command whose [`result`](Self::result) comes later.
    pub(crate) fn start_command(&mut self, call_id: &str, line: &str) {
        // Some providers reuse call ids in each turn, so the time or a counter makes the id unique.
        self.chat.commands += 1;
        let id = format!(
            "{call_id}@{}",
            self.time.map_or(self.chat.commands.cast_signed(), Timestamp::as_millisecond)
        );
        let id = if call_id.is_empty() { format!("{id}#{}", self.chat.commands) } else { id };
        self.push(Message::command(line, None).with_id(&id));
        self.chat.running.add((call_id.to_owned(), id));
    }

    pub(crate) fn result(&mut self, call_id: &str, call_result: CallResult) {
        if let Some((_, command)) = self.chat.running.take(|(running, _)| running == call_id)
            && let Some(exit_code) = call_result.command_exit_code()
        {
            self.reading.set_exit_code(&self.chat.session.id, &command, exit_code);
        }
        self.say(Role::Tool, &call_result.output);
    }

    /// A command that is recorded together with its output.
    pub(crate) fn command(&mut self, line: &str, output: &str, exit_code: Option<i32>) {
        self.push(Message::command(line, exit_code));
        self.say(Role::Tool, output);
    }

    /// Adds one reply's tokens to the session's total.
    pub(crate) fn add_tokens(&mut self, tokens: Tokens) {
        if tokens != Tokens::default() {
            self.chat.tokens = self.chat.tokens + tokens;
            self.details().tokens = Some(self.chat.tokens);
        }
    }

    /// Adds Anthropic content blocks. `strip_injected` removes what the agent added to a text.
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
            Block::Text(text) => self.say(role, strip_injected(text)),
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
