//! One conversation: a session's or a subagent's.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::drafts::Drafts;
use super::record::Record;
use super::{layout, markup, tools};
use crate::formats::anthropic::{ApiMessage, Block, Content};
use crate::formats::lazy_session::{LazySession, update};
use crate::formats::recent::Recent;
use crate::{Kind, Message, Parent, Reading, Relation, Role, Tokens};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Thread {
    pub session: LazySession,
    is_subagent: bool,
    /// 2.0 starts subagents with the prompt `Warmup`, only to fill a cache.
    is_warmup: bool,
    /// Whether the parent came from a record that later ones must not overrule.
    parent_is_certain: bool,
    /// Hashes of the ids of commands that have not ended.
    running: Recent<u64, 64>,
    spending: Spending,
    /// Set for an agent that writes a reply again and again as it streams.
    #[serde(skip)]
    pub drafts: Option<Drafts>,
}

impl Thread {
    pub(super) fn session(id: &str) -> Self {
        Self { session: LazySession::new(id), ..Self::default() }
    }

    pub(super) fn subagent(id: &str) -> Self {
        Self { is_subagent: true, ..Self::session(id) }
    }

    pub(super) fn take(
        &mut self,
        record: &Record,
        transcript: &Path,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        self.note_place(record, reading);
        self.note_parent(record, reading);
        let Some(content) = record.content() else { return Ok(()) };
        self.is_warmup |=
            self.is_subagent && !self.session.has_begun() && content.text() == "Warmup";
        if self.is_warmup {
            return Ok(());
        }
        let time = record.timestamp.time(reading.environment);
        if let Some(reply) = record.message.object().filter(|_| &*record.r#type == "assistant") {
            // A fork did not pay for the turns that it copied.
            if self.is_subagent || self.forked_from(record).is_none() {
                self.spending.count(reply, time);
            }
            let details = self.session.details(reading);
            update(&mut details.model, &reply.model);
            details.tokens = self.spending.total();
        }
        self.push_blocks(record, content, time, transcript, reading)
    }

    fn note_place(&mut self, record: &Record, reading: &mut Reading) {
        let details = self.session.details(reading);
        // Later records follow the shell, or wherever the session was resumed.
        if details.cwd.is_none() {
            update(&mut details.cwd, &record.cwd);
        }
        update(&mut details.branch, &record.git_branch);
        update(&mut details.channel, record.channel());
    }

    fn note_parent(&mut self, record: &Record, reading: &mut Reading) {
        if self.parent_is_certain {
            return;
        }
        let (parent, relation) = if self.is_subagent {
            self.session.details(reading).kind = Some(Kind::Subagent);
            // `/branch` copies subagents too, and a copy keeps the parent that started it.
            let origin = record.request_session_id.given();
            self.parent_is_certain = origin.is_some();
            let holder = record.session_id.given().filter(|_| !self.session.has_begun());
            (origin.or(record.branched_from()).or(holder), Relation::Subagent)
        } else {
            // In a fork of a fork, the last copied reply names the nearest ancestor.
            self.parent_is_certain = record.branched_from().is_some();
            (self.forked_from(record), Relation::Fork)
        };
        if let Some(id) = parent {
            self.session.details(reading).parent = Some(Parent { id: id.to_owned(), relation });
        }
    }

    fn forked_from<'a>(&self, record: &'a Record) -> Option<&'a str> {
        let traces =
            [record.branched_from(), record.request_session_id.given(), record.session_id.given()];
        traces.into_iter().flatten().find(|id| *id != self.session.id)
    }

    fn push_blocks(
        &mut self,
        record: &Record,
        content: &Content,
        time: Option<Timestamp>,
        transcript: &Path,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let is_reply = &*record.r#type == "assistant";
        if !is_reply {
            self.settle_drafts(reading);
        }
        let mut position = 0;
        for block in content.blocks() {
            let call_id = if let Block::ToolUse { id, .. } = block { id } else { "" };
            let message = match block {
                Block::Text(text) if is_reply => Some(Message::new(Role::Assistant, text)),
                Block::Text(text) if record.is_compact_summary.0 => Some(markup::summary(text)),
                Block::Text(text) => markup::user_message(text),
                Block::Thinking("") => None,
                Block::Thinking(text) => Some(Message::new(Role::Reasoning, text)),
                Block::ToolUse { id, name, input } => {
                    Some(self.start(id, tools::read(name, input)?))
                }
                Block::ToolResult { call_id, output, is_error } => {
                    let output = self.finish(call_id, &output, is_error, reading);
                    let whole = record
                        .persisted_output_path()
                        .and_then(|path| layout::persisted_output(transcript, path));
                    Some(Message::new(Role::Tool, whole.unwrap_or_else(|| output.to_owned())))
                }
            };
            let Some(mut message) = message else { continue };
            // The first takes the bare uuid, by which 1.x titles name their session.
            message.id = message.id.or_else(|| match (record.uuid.given()?, position) {
                (uuid, 0) => Some(uuid.to_owned()),
                (uuid, _) => Some(format!("{uuid}:{position}")),
            });
            match &mut self.drafts {
                Some(drafts) if is_reply => drafts.add(call_id, message.at(time)),
                _ => self.session.push(message.at(time), reading),
            }
            position += 1;
        }
        Ok(())
    }

    pub(super) fn settle_drafts(&mut self, reading: &mut Reading) {
        for message in self.drafts.iter_mut().flat_map(Drafts::drain) {
            self.session.push(message, reading);
        }
    }

    fn start(&mut self, call_id: &str, tool_use: tools::ToolUse) -> Message {
        if !tool_use.awaits_exit || call_id.is_empty() {
            return tool_use.message;
        }
        self.running.add(xxh3_64(call_id.as_bytes()));
        tool_use.message.with_id(call_id)
    }

    /// Reports the exit code if the call was a command, and returns the plain output.
    fn finish<'a>(
        &mut self,
        call_id: &str,
        output: &'a str,
        is_error: bool,
        reading: &mut Reading,
    ) -> &'a str {
        let (call, output) = (xxh3_64(call_id.as_bytes()), markup::tool_output(output));
        if self.running.take(|&running| running == call).is_none() {
            return output;
        }
        let (exit_code, output) = markup::command_outcome(output, is_error);
        if let Some(exit_code) = exit_code {
            reading.end_call(&self.session.id, call_id, crate::Outcome::exited(Some(exit_code)));
        }
        output
    }
}

/// Counts each reply once, though every one of its lines carries the usage so far.
#[derive(Default, Serialize, Deserialize)]
struct Spending {
    earlier: Tokens,
    latest: Option<Tokens>,
    /// A hash of its id.
    latest_reply: Option<u64>,
    latest_time: Option<Timestamp>,
}

impl Spending {
    fn count(&mut self, reply: &ApiMessage, time: Option<Timestamp>) {
        // A compaction can write old records again.
        let is_replay = time.is_some() && time < self.latest_time;
        let Some(usage) = reply.usage.object().filter(|_| !is_replay) else { return };
        let id = reply.id.given().map(|id| xxh3_64(id.as_bytes()));
        if id.is_none() || id != self.latest_reply {
            self.earlier = self.total().unwrap_or_default();
        }
        (self.latest, self.latest_reply, self.latest_time) = (Some(usage.tokens()), id, time);
    }

    fn total(&self) -> Option<Tokens> {
        Some(self.earlier + self.latest?)
    }
}
