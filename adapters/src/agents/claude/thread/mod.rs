//! One conversation: a session's or a subagent's.

mod turn;

use std::mem;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::calls::{Calls, Ending};
use super::drafts::Drafts;
use super::queue::Queue;
use super::record::{Author, Record};
use super::record_types::Handling;
use super::requests::Requests;
use super::{context, markup};
use crate::formats::lazy_session::{LazySession, update};
use crate::{Kind, Message, Parent, Reading, Relation, Role};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Thread {
    pub session: LazySession,
    is_subagent: bool,
    /// It is a subagent whose turns go into its parent's session.
    is_nested: bool,
    /// 2.0 starts subagents with the prompt `Warmup`, only to fill a cache.
    is_warmup: bool,
    /// Whether the parent came from a record that later ones must not overrule.
    parent_is_certain: bool,
    calls: Calls,
    queue: Queue,
    requests: Requests,
    /// What came before anyone said anything. Opening the program and typing `/exit` is no session.
    #[serde(skip)]
    preamble: Vec<Message>,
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

    pub(super) fn nested_in(parent: &str) -> Self {
        Self { is_nested: true, session: LazySession::begun(parent), ..Self::subagent(parent) }
    }

    /// Whether a later reading can go on from here. A bookmark cannot hold text that is held back.
    pub(super) fn can_be_saved(&self) -> bool {
        self.session.has_begun() && self.drafts.is_none() && self.queue.held().next().is_none()
    }

    pub(super) fn take(
        &mut self,
        record: &Record,
        transcript: &Path,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let content = record.conversation();
        self.is_warmup |= self.is_subagent
            && (self.is_nested || !self.session.has_begun())
            && content.is_some_and(|content| content.text() == "Warmup");
        if self.is_warmup {
            return Ok(());
        }
        let time = record.timestamp.time(reading.environment);
        if &*record.r#type == "queue-operation" {
            self.take_queue_operation(record, time, reading);
        } else if let Some(content) = content {
            self.take_turn(record, content, time, transcript, reading)?;
        } else if let Some((message, handling)) = context::of_record(record, reading)? {
            // After a change of format, unknown records may be the whole conversation.
            if handling == Handling::Unknown && record.uuid.given().is_some() {
                self.end_preamble(reading);
                self.session.push(message.at(time), reading);
            } else {
                self.push(message.at(time), reading);
            }
        }
        Ok(())
    }

    /// Call it at the end of the file.
    pub(super) fn finish(&mut self, reading: &mut Reading) {
        self.settle_drafts(reading);
        // A record may yet repeat a queued prompt, which would then be the user's twice. As context
        // its words are safe even if the session ends here.
        for prompt in Vec::from_iter(self.queue.held().cloned()) {
            self.push(Message::context(prompt.text).at(prompt.time), reading);
        }
    }

    /// Takes the session's folder, branch and parent from a record of the conversation.
    pub(super) fn note_details(&mut self, record: &Record, reading: &mut Reading) {
        let details = self.session.details(reading);
        // Later records follow the shell, or wherever the session was resumed.
        details.offer_cwd(&record.cwd);
        update(&mut details.branch, &record.git_branch);
        update(&mut details.channel, record.channel());
        self.note_parent(record, reading);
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

    fn take_queue_operation(
        &mut self,
        record: &Record,
        time: Option<Timestamp>,
        reading: &mut Reading,
    ) {
        let mut messages = markup::messages(&record.content.text(), Author::Unknown);
        // Some releases queue a task's notice as JSON.
        let is_typed =
            |it: &mut Message| it.role == Role::User && !it.text.starts_with(r#"{"task_id""#);
        let prompt = messages.extract_if(.., is_typed).next();
        let text = prompt.as_ref().map_or("", |prompt| &prompt.text);
        match &*record.operation {
            "enqueue" => {
                let id = time.map(|time| format!("queued@{}", time.as_millisecond()));
                let prompt = prompt.map(|prompt| Message { id, ..prompt.at(time) });
                if let Some(oldest) = self.queue.enqueue(prompt, time) {
                    self.push(oldest, reading);
                }
                for notice in messages {
                    self.push_text(Message::context(notice.text).at(time), reading);
                }
            }
            "dequeue" => self.queue.dequeue(),
            "remove" => self.queue.remove(text),
            "popAll" | "popOne" => {
                if let Some(prompt) = self.queue.take_back(text) {
                    self.push(prompt, reading);
                }
            }
            other => {
                reading.unknown_type(&format!("queue-operation/{other}"));
                self.push(Message::context(record.content.text()).at(time), reading);
            }
        }
    }

    fn end_call(&mut self, Ending { link, outcome }: Ending, reading: &mut Reading) {
        if self.session.has_begun() {
            reading.end_call(&self.session.id, &link, outcome);
        }
    }

    /// Adds a message that may be the notice of a background task's end.
    fn push_text(&mut self, message: Message, reading: &mut Reading) {
        if message.role == Role::Context {
            for ending in self.calls.ended_by_notice(&message.text) {
                self.end_call(ending, reading);
            }
        }
        self.push(message, reading);
    }

    fn push_reply(&mut self, call_id: &str, message: Message, reading: &mut Reading) {
        match &mut self.drafts {
            Some(drafts) => drafts.add(call_id, message),
            None => self.push(message, reading),
        }
    }

    fn settle_drafts(&mut self, reading: &mut Reading) {
        for message in Vec::from_iter(self.drafts.iter_mut().flat_map(Drafts::drain)) {
            self.push(message, reading);
        }
    }

    fn push(&mut self, message: Message, reading: &mut Reading) {
        if !self.session.has_begun() && !self.is_subagent {
            let is_blank = message.role != Role::Edit && message.text.trim().is_empty();
            if is_blank || message.role == Role::Context || markup::is_bare_command(&message) {
                return self.preamble.push(message);
            }
            self.end_preamble(reading);
        }
        // A nested subagent's task and summaries are neither the user's words nor the session's.
        let is_context = self.is_nested && matches!(message.role, Role::User | Role::Summary);
        let message =
            if is_context { Message::context(message.text).at(message.time) } else { message };
        self.session.push(message, reading);
    }

    fn end_preamble(&mut self, reading: &mut Reading) {
        for message in mem::take(&mut self.preamble) {
            self.session.push(message, reading);
        }
    }
}
