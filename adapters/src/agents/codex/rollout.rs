//! Reads one thread.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::calls::{Calls, Sink};
use super::inherited::Inherited;
use super::record::{Document, Payload, Record};
use super::requests::Requests;
use super::transcript::Transcript;
use super::twins::{Form, Twins};
use super::types::{DESCRIBED, PASSED_OVER};
use super::{is_archived, markup, tools};
use crate::formats::json::{self, Field, MAX_RECORD_BYTES};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::{LazySession, update};
use crate::formats::tool_call;
use crate::{Details, Kind, Message, ReadError, Reading, Request, Role, TitleRank};

pub(super) fn read_lines(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    Rollout::new(path, reading).read(path, reading)
}

pub(crate) fn read_trae_rollout(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    Rollout { is_trae: true, ..Rollout::new(path, reading) }.read(path, reading)
}

pub(super) fn read_document(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let too_large = || ReadError::Format(format!("larger than {} MiB", MAX_RECORD_BYTES >> 20));
    let bytes = json::read_file(path)?.ok_or_else(too_large)?;
    let text = json::repair(&bytes);
    let Document { session, items } =
        serde_json::from_str(&text).map_err(|error| ReadError::Format(json::cause(&error)))?;
    let mut rollout = Rollout::new(path, reading);
    rollout.take_header(&session, false, reading);
    for (number, item) in (1..).zip(items) {
        let line = item.get();
        let take = |item| rollout.take_response_item(&item, Form::ResponseItem, line, reading);
        if let Err(error) = serde_json::from_str(line).and_then(take) {
            reading.skip(format_args!("item {number}: {}", json::cause(&error)));
        }
    }
    Ok(())
}

#[derive(Default, Serialize, Deserialize)]
struct Rollout {
    transcript: Transcript,
    has_header: bool,
    is_subagent: bool,
    is_paginated: bool,
    /// Trae's fork mixes unmarked instructions into the model's items, and has no pages.
    is_trae: bool,
    twins: Twins,
    calls: Calls,
    requests: Requests,
    inherited: Inherited,
    /// A hash of the thread's goal, which every report of progress repeats.
    goal: Option<u64>,
    /// Whether the model's latest call sets a goal, so that a new one is not the user's.
    model_sets_goal: bool,
}

impl Format for Rollout {
    type Record<'a> = Record<'a>;
    type State = Self;

    fn parse(line: &str) -> serde_json::Result<Record<'_>> {
        let mut record: Record = serde_json::from_str(line)?;
        // A bare record is its own payload.
        if matches!(record.payload, Field::Absent) {
            record.payload = serde_json::from_str(line)?;
        }
        Ok(Record { line, ..record })
    }

    fn take(&mut self, record: Record, reading: &mut Reading) -> serde_json::Result<()> {
        let (kind, line) = (&*record.r#type, record.line);
        let has_ordinal = record.ordinal.get::<u64>().is_some();
        if has_ordinal && !self.has_header {
            self.set_paginated(true);
        }
        self.transcript.time = record.timestamp.time(reading.environment);
        self.inherited.advance(&record, self.transcript.time, &self.transcript.session.id);
        let Some(payload) = record.payload.object() else {
            return self.take_other(kind, line, reading);
        };
        match kind {
            "event_msg" => self.take_event(payload, line, reading)?,
            "response_item" => {
                self.take_response_item(payload, Form::ResponseItem, line, reading)?
            }
            bare if !bare.is_empty() && bare == &*payload.r#type => {
                self.take_response_item(payload, Form::ResponseItem, line, reading)?;
            }
            // A `replace` only repeats the history.
            "history_mutation" if &*payload.operation == "append" => {
                for item in payload.items.objects() {
                    self.take_response_item(item, Form::Mutation, line, reading)?;
                }
            }
            "session_meta" | "" => self.take_header(payload, has_ordinal, reading),
            "turn_context" => {
                self.details(reading).offer_cwd(&payload.cwd);
                update(&mut self.details(reading).model, &payload.model);
                self.requests.set_model(&payload.model);
            }
            "compacted" => {
                let summary = Message::new(Role::Summary, markup::summary(&payload.message));
                self.transcript.withdraw(&summary.text);
                self.transcript.push(summary, reading);
            }
            "token_usage_record" => {
                let request = self.requests.recorded(payload, line);
                self.add_request(request, reading);
            }
            _ => self.take_other(kind, line, reading)?,
        }
        Ok(())
    }

    fn state(&self) -> Option<&Self> {
        self.transcript.is_settled().then_some(self)
    }

    fn restore(&mut self, state: Self) {
        *self = state;
    }
}

impl Rollout {
    fn new(path: &Path, reading: &mut Reading) -> Self {
        let mut rollout = Self::default();
        rollout.transcript.session = LazySession::new(&id_in_name(path));
        rollout.details(reading).archived = Some(is_archived(path));
        rollout
    }

    fn read(mut self, path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        jsonl::read(path, &mut self, reading)?;
        self.transcript.finish(reading);
        Ok(())
    }

    fn details<'a>(&'a mut self, reading: &'a mut Reading) -> &'a mut Details {
        self.transcript.session.details(reading)
    }

    fn set_paginated(&mut self, is_paginated: bool) {
        self.is_paginated = is_paginated && !self.is_trae;
        self.calls.has_command_events = self.is_paginated;
    }

    fn take_header(&mut self, header: &Payload, has_ordinal: bool, reading: &mut Reading) {
        if header.id.is_empty() || self.transcript.session.has_begun() {
            return;
        }
        // A fork copies its parent's records, the header included.
        if self.has_header {
            let is_parents = *header.id != self.transcript.session.id;
            if is_parents && self.is_subagent && self.inherited.has_ended() {
                self.inherited = Inherited::Unmarked(self.transcript.time);
            }
            return;
        }
        self.has_header = true;
        self.is_subagent = header.is_subagent();
        self.set_paginated(header.history_mode.given().map_or(has_ordinal, |it| it == "paginated"));
        if let Some(first) = header.subagent_history_start_ordinal.get() {
            self.inherited = Inherited::BeforeOrdinal(first);
        } else if self.is_subagent && !header.forked_from_id.is_empty() {
            self.inherited = Inherited::Unmarked(self.transcript.time);
        }
        self.requests.has_parent = header.parent().is_some() || header.history_base.is_set();
        self.requests.set_model(&header.model);
        self.transcript.session.id = header.id.to_owned();
        let started = header.timestamp.time(reading.environment);
        let details = self.details(reading);
        details.started = started;
        details.parent = header.parent();
        details.kind = header.is_subagent().then_some(Kind::Subagent);
        update(&mut details.cwd, &header.cwd);
        update(&mut details.model, &header.model);
        update(&mut details.channel, header.channel());
        update(&mut details.branch, header.git.object().map_or("", |git| &git.branch));
    }

    fn take_event(
        &mut self,
        event: &Payload,
        line: &str,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let sink = &mut Sink { transcript: &mut self.transcript, reading };
        match &*event.r#type {
            "user_message" if matches!(&*event.kind, "" | "plain") => {
                self.take_prompt(&[&event.message], "", Form::Event, reading);
            }
            "agent_message" if &*event.message != markup::COMPACTION_NOTICE => {
                self.say(Role::Assistant, &event.message, "", Form::Event, reading);
            }
            "user_message" | "agent_message" | "error" | "stream_error" | "warning" => {
                self.transcript.inject(&event.message, reading);
            }
            "task_complete" | "turn_complete" => {
                self.transcript.inject(event.error.object().map_or("", |it| &it.message), reading);
            }
            "agent_reasoning" | "agent_reasoning_raw_content" => {
                self.say(Role::Reasoning, &event.text, "", Form::Event, reading);
            }
            "item_completed" if let Some(item) = event.item.object() => {
                self.take_item(item, line, reading)?;
            }
            "exec_command_end" => self.end_command(event, reading),
            "patch_apply_end" => self.calls.end_patch(event, sink),
            "mcp_tool_call_end" => self.calls.end_mcp_call(event, sink)?,
            "thread_name_updated" => {
                self.details(reading).offer_title(TitleRank::Given, &event.thread_name);
            }
            "thread_goal_updated" => {
                self.take_goal(event.goal.object().map_or("", |goal| &goal.objective), reading);
            }
            "token_count" => {
                let request = event.info.object().and_then(|count| self.requests.counted(count));
                self.add_request(request, reading);
            }
            "web_search_end" if is_hosted_search(event) => {}
            other => self.take_other(&format!("event_msg/{other}"), line, reading)?,
        }
        Ok(())
    }

    fn take_item(
        &mut self,
        item: &Payload,
        line: &str,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let (id, form) = (if self.is_paginated { &item.id } else { "" }, Form::CompletedItem);
        let sink = &mut Sink { transcript: &mut self.transcript, reading };
        match &*item.r#type {
            "UserMessage" => self.take_prompt(&item.content.texts(), id, form, reading),
            "AgentMessage" => self.say(Role::Assistant, &item.content.joined(), id, form, reading),
            "Plan" => self.say(Role::Assistant, &item.text, id, form, reading),
            "Reasoning" => {
                let text = [item.summary_text.texts(), item.raw_content.texts()].concat();
                self.say(Role::Reasoning, &text.join("\n"), id, form, reading);
            }
            // Without pages, other records tell the same.
            "CommandExecution" | "FileChange" | "McpToolCall" if !self.is_paginated => {}
            "CommandExecution" => self.end_command(item, reading),
            "FileChange" => self.calls.end_patch(item, sink),
            "McpToolCall" => self.calls.end_mcp_call(item, sink)?,
            "WebSearch" if is_hosted_search(item) => {}
            "CollabAgentToolCall" | "DynamicToolCall" if self.calls.is_open(&item.id) => {}
            other => self.take_other(&format!("item_completed/{other}"), line, reading)?,
        }
        Ok(())
    }

    fn take_response_item(
        &mut self,
        item: &Payload,
        form: Form,
        line: &str,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let sink = &mut Sink { transcript: &mut self.transcript, reading };
        match (&*item.r#type, &*item.role) {
            ("reasoning", _) if self.is_paginated => self.requests.has_reply = true,
            ("message", "assistant") if self.is_paginated => {
                self.requests.has_reply = true;
                self.take_reply(&item.content.joined(), form, reading);
            }
            ("message", "assistant") => {
                item.content.texts().iter().for_each(|text| self.take_reply(text, form, reading));
            }
            ("reasoning", _) => {
                self.requests.has_reply = true;
                for text in [item.summary.texts(), item.content.texts()].concat() {
                    self.say(Role::Reasoning, text, "", form, reading);
                }
            }
            ("message", "user") => self.take_model_input(item, reading),
            // From the developer role, or from another agent.
            ("message" | "agent_message", _) => {
                let parts = item.marked_texts();
                for (text, _) in parts.filter(|(_, mark)| *mark != Some("model.base_instructions"))
                {
                    self.transcript.inject(text, reading);
                }
            }
            (
                "function_call" | "custom_tool_call" | "local_shell_call" | "web_search_call"
                | "tool_search_call",
                _,
            ) => {
                self.requests.has_reply = true;
                self.model_sets_goal =
                    &*item.name == "create_goal" || item.input.contains("tools.create_goal(");
                self.calls.start(item, sink)?;
            }
            (
                "function_call_output"
                | "custom_tool_call_output"
                | "local_shell_call_output"
                | "tool_search_output",
                _,
            ) => self.calls.finish(item, sink),
            (other, _) => self.take_other(&format!("response_item/{other}"), line, reading)?,
        }
        Ok(())
    }

    /// A user message as the model saw it: a prompt, injected text, or a `!` command.
    fn take_model_input(&mut self, item: &Payload, reading: &mut Reading) {
        let mut parts = Vec::new();
        for (part, mark) in item.marked_texts() {
            if let Some(directory) = markup::working_directory(part) {
                self.details(reading).offer_cwd(directory);
            }
            let Some((line, output)) = markup::user_command(part) else {
                parts.push((part, mark));
                continue;
            };
            if self.twins.is_new(Role::Command, line, Form::ResponseItem) {
                let call = format!("{:x}", xxh3_64(line.as_bytes()));
                let command = Message::command(line, output.exit_code);
                for message in [command, Message::new(Role::Tool, output.text)] {
                    self.transcript.push(message.of_call(&call), reading);
                }
            }
        }
        for Message { role, text, .. } in markup::prompt(parts.into_iter()) {
            if role == Role::Context {
                self.transcript.inject(&text, reading);
            } else if !self.is_paginated && !self.is_trae {
                self.say(role, &text, "", Form::ResponseItem, reading);
            } else if !self.twins.has(role, &text) {
                // Here every prompt has an event too. If none comes, nobody typed this.
                self.transcript.hold(&text, reading);
            }
        }
    }

    fn take_prompt(&mut self, parts: &[&str], id: &str, form: Form, reading: &mut Reading) {
        let messages = markup::prompt(parts.iter().map(|part| (*part, None)));
        if let Some(prompt) = messages.iter().find(|it| it.role == Role::User) {
            self.transcript.withdraw(&prompt.text);
        }
        for Message { role, text, .. } in messages {
            match role {
                Role::Context => self.transcript.inject(&text, reading),
                _ => self.say(role, &text, id, form, reading),
            }
        }
    }

    fn take_reply(&mut self, text: &str, form: Form, reading: &mut Reading) {
        let mut reply = text.to_owned();
        let plan = markup::take_element(&mut reply, "proposed_plan");
        let sources = markup::take_element(&mut reply, "oai-mem-citation");
        for text in [Some(reply), plan].into_iter().flatten() {
            if !self.is_paginated {
                self.say(Role::Assistant, &text, "", form, reading);
            } else if !self.twins.has(Role::Assistant, &text) {
                // A reply without an item is a compaction's summary, or was copied from a parent.
                self.transcript.hold(&text, reading);
            }
        }
        self.transcript.inject(&sources.unwrap_or_default(), reading);
    }

    /// What follows `/goal` is in no prompt.
    fn take_goal(&mut self, objective: &str, reading: &mut Reading) {
        let goal = Some(xxh3_64(objective.as_bytes()));
        if std::mem::replace(&mut self.goal, goal) != goal && !self.model_sets_goal {
            self.say(Role::User, objective, "", Form::Event, reading);
        } else {
            self.transcript.inject(objective, reading);
        }
    }

    fn end_command(&mut self, end: &Payload, reading: &mut Reading) {
        // A `!` command is in a user message too.
        let is_repeat = end.channel() == "user_shell"
            && !self.twins.is_new(
                Role::Command,
                &tools::command_line(&end.command.texts()),
                Form::Event,
            );
        if !is_repeat {
            self.calls.end_command(end, &mut Sink { transcript: &mut self.transcript, reading });
        }
    }

    fn take_other(
        &mut self,
        kind: &str,
        line: &str,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        if PASSED_OVER.contains(&kind) {
            return Ok(());
        }
        if !DESCRIBED.contains(&kind) {
            reading.unknown_type(kind);
        }
        let record: Value = serde_json::from_str(line)?;
        let payload = record.get("payload").unwrap_or(&record);
        if let Some(text) = tool_call::describe_record(kind, payload) {
            self.transcript.push(Message::context(text), reading);
        }
        Ok(())
    }

    /// Speech with an id has only one form, and is never taken for a repeat.
    fn say(&mut self, role: Role, text: &str, id: &str, form: Form, reading: &mut Reading) {
        self.requests.has_reply |= role != Role::User;
        if role == Role::Assistant {
            self.transcript.withdraw(text);
        }
        if !text.trim().is_empty() && (self.twins.is_new(role, text, form) || !id.is_empty()) {
            let message = Message { id: tools::message_id(id, 0), ..Message::new(role, text) };
            self.transcript.push(message, reading);
        }
    }

    fn add_request(&mut self, request: Option<Request>, reading: &mut Reading) {
        if let Some(request) = request.filter(|_| self.inherited.has_ended()) {
            let request = Request { time: self.transcript.time, ..request };
            self.transcript.session.add_request(request, reading);
        }
    }
}

/// Such a search is in a `web_search_call` too.
fn is_hosted_search(end: &Payload) -> bool {
    end.call().starts_with("ws_")
}

/// The thread in `rollout-<time>-<thread>[_<part>].jsonl`, in case the header is damaged.
fn id_in_name(path: &Path) -> String {
    const UUID_LENGTH: usize = 36;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split(['.', '_']).next().unwrap_or_default();
    stem.get(stem.len().saturating_sub(UUID_LENGTH)..).unwrap_or(stem).to_owned()
}
