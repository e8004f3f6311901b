//! Turns the blocks of a prompt, a reply or a result into messages.

use std::path::Path;

use jiff::Timestamp;

use super::Thread;
use crate::agents::claude::record::{Author, Record, is_unique};
use crate::agents::claude::tool_result::ToolResult;
use crate::agents::claude::tools::{self, CallKind, ToolUse};
use crate::agents::claude::{context, layout, markup};
use crate::formats::anthropic::{Block, Content};
use crate::formats::lazy_session::update;
use crate::{Message, Reading, Role};

/// Links a command that the user ran with `!` to its output, which is the next record.
const SHELL_LINK: &str = "!";

impl Thread {
    pub(super) fn take_turn(
        &mut self,
        record: &Record,
        content: &Content,
        time: Option<Timestamp>,
        transcript: &Path,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let author = record.author();
        if author == Author::Model {
            self.note_reply(record, time, reading);
        } else {
            self.settle_drafts(reading);
            self.requests.note_input();
        }
        let mut turn = Turn { record, time, position: 0 };
        for block in content.blocks() {
            match block {
                Block::Text(text) if author == Author::Model => {
                    self.push_reply("", turn.stamp(Message::new(Role::Assistant, text)), reading);
                }
                Block::Text(text) => self.take_text(text, author, &mut turn, reading),
                Block::Thinking("") => {}
                Block::Thinking(text) => {
                    self.push_reply("", turn.stamp(Message::new(Role::Reasoning, text)), reading);
                }
                Block::ToolUse { id, name, input } => {
                    let ToolUse { mut message, kind, description } = tools::read(name, input)?;
                    if let Some(description) = description {
                        self.push_reply("", Message::context(description).at(time), reading);
                    }
                    if kind == CallKind::Command && is_unique(id) {
                        message.id = Some(id.to_owned());
                    }
                    let link = self.calls.start(id, kind, record);
                    self.push_reply(id, turn.stamp(message.of_call(&link)), reading);
                }
                Block::ToolResult { call_id, output, is_error } => {
                    let (output, [before, after]) = markup::tool_output(&output);
                    before.into_iter().for_each(|it| self.push_text(it.at(time), reading));
                    let result = ToolResult { record, output, is_error };
                    self.take_result(call_id, &result, &mut turn, transcript, reading);
                    after.into_iter().for_each(|it| self.push_text(it.at(time), reading));
                }
            }
        }
        for message in context::of_other_blocks(record, content, reading)? {
            self.push(message.at(time), reading);
        }
        Ok(())
    }

    fn note_reply(&mut self, record: &Record, time: Option<Timestamp>, reading: &mut Reading) {
        for prompt in self.queue.model_replies(time) {
            self.push(prompt, reading);
        }
        if let Some(reply) = record.message.object().filter(|_| !self.is_nested) {
            update(&mut self.session.details(reading).model, &reply.model);
        }
        if let Some(request) = self.requests.of_reply(record, time) {
            self.session.add_request(request, reading);
        }
    }

    /// Takes a text block that is not the model's.
    fn take_text(&mut self, text: &str, author: Author, turn: &mut Turn, reading: &mut Reading) {
        let record = turn.record;
        let is_from_queue = record.queued_prompt().is_some();
        let messages = match record.is_compact_summary.0 {
            true => markup::summary(text),
            false => markup::messages(text, author),
        };
        for mut message in messages {
            let was_queued = message.role != Role::Summary && self.queue.repeated(&message.text);
            match message.role {
                Role::User
                    if is_from_queue && !was_queued && self.queue.was_released(&message.text) =>
                {
                    continue;
                }
                Role::User if is_from_queue => {}
                // A slash command can run at once, while prompts wait in the queue.
                Role::User
                    if turn.position == 0 && (was_queued || !message.text.starts_with('/')) =>
                {
                    for prompt in self.queue.turn_starts(was_queued, turn.time) {
                        self.push(prompt, reading);
                    }
                }
                Role::Command | Role::Tool => message = message.of_call(SHELL_LINK),
                _ => {}
            }
            self.push_text(turn.stamp(message), reading);
        }
    }

    fn take_result(
        &mut self,
        call_id: &str,
        result: &ToolResult,
        turn: &mut Turn,
        transcript: &Path,
        reading: &mut Reading,
    ) {
        let (ending, output) = self.calls.finish(call_id, result);
        let whole = result.side_file().and_then(|path| {
            layout::persisted_output(transcript, path).or_else(|| result.mcp_output())
        });
        let is_preview = whole.is_none() && result.side_file().is_some();
        let message = Message {
            is_preview,
            ..Message::new(Role::Tool, whole.unwrap_or_else(|| output.to_owned()))
        };
        let message = turn.stamp(message.of_call(&ending.link));
        self.end_call(ending, reading);
        self.push(message, reading);
        if let Some(ending) = self.calls.ended_by_result(result) {
            self.end_call(ending, reading);
        }
        if let Some(words) = result.user_words() {
            let id = message_id(turn.record).map(|uuid| format!("{uuid}:user"));
            self.push(Message { id, ..Message::new(Role::User, words).at(turn.time) }, reading);
        }
    }
}

/// Gives the messages of one record their time and ids.
struct Turn<'a> {
    record: &'a Record<'a>,
    time: Option<Timestamp>,
    /// How many messages it has given, without context.
    position: usize,
}

impl Turn<'_> {
    fn stamp(&mut self, mut message: Message) -> Message {
        if message.role != Role::Context {
            // The first takes the bare uuid, by which 1.x titles name their session.
            message.id = message.id.or_else(|| match (message_id(self.record)?, self.position) {
                (uuid, 0) => Some(uuid.to_owned()),
                (uuid, position) => Some(format!("{uuid}:{position}")),
            });
            self.position += 1;
        }
        message.at(self.time)
    }
}

fn message_id<'a>(record: &'a Record) -> Option<&'a str> {
    Some(&*record.uuid).filter(|uuid| is_unique(uuid))
}
