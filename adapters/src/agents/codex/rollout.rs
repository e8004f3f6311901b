//! Reads one thread.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{Document, Item, Payload, Record};
use super::tools::{self, Calls};
use super::twins::{Form, Twins};
use super::{is_archived, markup};
use crate::formats::json::{self, Field, MAX_RECORD_BYTES};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::{LazySession, update};
use crate::{Kind, Message, ReadError, Reading, Role, TitleRank, Tokens};

pub(super) fn read_lines(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    jsonl::read(path, &mut Rollout::new(path, reading), reading)
}

pub(crate) fn read_trae_rollout(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    jsonl::read(path, &mut Rollout { is_trae: true, ..Rollout::new(path, reading) }, reading)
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
        let item = serde_json::from_str(item.get());
        if let Err(error) =
            item.and_then(|item| rollout.take_response_item(&item, Form::ResponseItem, reading))
        {
            reading.skip(format_args!("item {number}: {}", json::cause(&error)));
        }
    }
    Ok(())
}

#[derive(Default, Serialize, Deserialize)]
struct Rollout {
    session: LazySession,
    has_header: bool,
    is_paginated: bool,
    /// Trae's fork mixes unmarked instructions into the model's items, and has no pages.
    #[serde(default)]
    is_trae: bool,
    twins: Twins,
    calls: Calls,
    /// The sum of the usage records. Where there are none, running totals have to do, though a
    /// fork's include its parent's.
    spent: Option<Tokens>,
    /// The time of the record being read.
    #[serde(skip)]
    time: Option<Timestamp>,
}

impl Format for Rollout {
    type Record<'a> = Record<'a>;
    type State = Self;

    fn parse(json: &str) -> serde_json::Result<Record<'_>> {
        let mut record: Record = serde_json::from_str(json)?;
        // A bare record is its own payload.
        if matches!(record.payload, Field::Absent) {
            record.payload = serde_json::from_str(json)?;
        }
        Ok(record)
    }

    fn take(&mut self, record: Record, reading: &mut Reading) -> serde_json::Result<()> {
        let Some(payload) = record.payload.object() else { return Ok(()) };
        let has_ordinal = record.ordinal.get::<u64>().is_some();
        self.is_paginated |= has_ordinal && !self.has_header && !self.is_trae;
        self.time = record.timestamp.time(reading.environment);
        match &*record.r#type {
            "event_msg" => return self.take_event(payload, reading),
            "response_item" => {
                return self.take_response_item(payload, Form::ResponseItem, reading);
            }
            bare if !payload.r#type.is_empty() && bare == &*payload.r#type => {
                return self.take_response_item(payload, Form::ResponseItem, reading);
            }
            // A `replace` only repeats the history.
            "history_mutation" if &*payload.operation == "append" => {
                let mut items = payload.items.objects();
                return items
                    .try_for_each(|it| self.take_response_item(it, Form::Mutation, reading));
            }
            "session_meta" | "" => self.take_header(payload, has_ordinal, reading),
            "turn_context" => {
                self.session.details(reading).offer_cwd(&payload.cwd);
                update(&mut self.session.details(reading).model, &payload.model);
            }
            "compacted" => {
                self.push(
                    [Message::new(Role::Summary, markup::summary(&payload.message))],
                    reading,
                );
            }
            "token_usage_record" => {
                if let Some(usage) = payload.usage.object() {
                    self.spent = Some(self.spent.unwrap_or_default() + usage.tokens());
                    self.session.details(reading).tokens = self.spent;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn state(&self) -> Option<&Self> {
        self.session.has_begun().then_some(self)
    }

    fn restore(&mut self, state: Self) {
        *self = state;
    }
}

impl Rollout {
    fn new(path: &Path, reading: &mut Reading) -> Self {
        let mut session = LazySession::new(&id_in_name(path));
        session.details(reading).archived = Some(is_archived(path));
        Self { session, ..Self::default() }
    }

    fn take_header(&mut self, header: &Payload, has_ordinal: bool, reading: &mut Reading) {
        // A fork copies its parent's records, the header included.
        if header.id.is_empty() || self.has_header || self.session.has_begun() {
            return;
        }
        self.has_header = true;
        self.is_paginated = !self.is_trae
            && header.history_mode.given().map_or(has_ordinal, |mode| mode == "paginated");
        self.session.id = header.id.to_owned();
        let started = header.timestamp.time(reading.environment);
        let details = self.session.details(reading);
        details.started = started;
        details.parent = header.parent();
        details.kind = header.is_subagent().then_some(Kind::Subagent);
        update(&mut details.cwd, &header.cwd);
        update(&mut details.model, &header.model);
        update(&mut details.channel, header.channel());
        update(&mut details.branch, header.git.object().map_or("", |git| &git.branch));
    }

    fn take_event(&mut self, event: &Payload, reading: &mut Reading) -> serde_json::Result<()> {
        match &*event.r#type {
            "user_message" if matches!(&*event.kind, "" | "plain") => {
                self.say(Role::User, &markup::prompt(&[&event.message]), Form::Event, reading);
            }
            "agent_message" if &*event.message != markup::COMPACTION_NOTICE => {
                self.say(Role::Assistant, &event.message, Form::Event, reading);
            }
            "agent_reasoning" => self.say(Role::Reasoning, &event.text, Form::Event, reading),
            "item_completed" => {
                return event.item.object().map_or(Ok(()), |item| self.take_item(item, reading));
            }
            "exec_command_end" if self.calls.is_open(&event.call_id) => {
                if let Some(exit_code) = event.exit_code.get() {
                    reading.end_call(
                        &self.session.id,
                        &event.call_id,
                        crate::Outcome::exited(Some(exit_code)),
                    );
                }
            }
            "thread_name_updated" => {
                self.session.details(reading).offer_title(TitleRank::Given, &event.thread_name);
            }
            "token_count" if self.spent.is_none() => {
                if let Some(total) =
                    event.info.object().and_then(|it| it.total_token_usage.object())
                {
                    self.session.details(reading).tokens = Some(total.tokens());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn take_item(&mut self, item: &Item, reading: &mut Reading) -> serde_json::Result<()> {
        let (role, text) = match &*item.r#type {
            "UserMessage" => (Role::User, markup::prompt(&item.content.texts())),
            "AgentMessage" => (Role::Assistant, item.content.joined()),
            "Reasoning" => (Role::Reasoning, item.summary_text.joined()),
            "Plan" => (Role::Assistant, item.text.to_owned()),
            _ if self.is_paginated && !self.calls.is_open(&item.id) => {
                self.push(tools::completed(item)?, reading);
                return Ok(());
            }
            _ => return Ok(()),
        };
        if self.is_paginated {
            self.push(tools::numbered(&item.id, vec![Message::new(role, text)]), reading);
        } else {
            self.say(role, &text, Form::CompletedItem, reading);
        }
        Ok(())
    }

    fn take_response_item(
        &mut self,
        item: &Payload,
        form: Form,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        match &*item.r#type {
            "message" | "reasoning" if self.is_paginated => {}
            "message" if &*item.role == "user" && !self.is_trae => {
                self.take_user_parts(&item.content.texts(), reading)
            }
            "message" if &*item.role == "assistant" => {
                for text in item.content.texts() {
                    self.say(Role::Assistant, text, form, reading);
                }
            }
            "reasoning" => {
                for text in item.summary.texts() {
                    self.say(Role::Reasoning, text, form, reading);
                }
            }
            "function_call" | "custom_tool_call" | "local_shell_call" | "web_search_call"
                if !(self.is_paginated && tools::has_items(item)) =>
            {
                let messages = self.calls.start(item)?;
                self.push(messages, reading);
            }
            "function_call_output" | "custom_tool_call_output" | "local_shell_call_output"
                if !self.is_paginated || self.calls.is_open(&item.call_id) =>
            {
                let (output, exit) = self.calls.finish(item);
                if let Some((command, exit_code)) = exit {
                    reading.end_call(
                        &self.session.id,
                        &command,
                        crate::Outcome::exited(Some(exit_code)),
                    );
                }
                self.push([output], reading);
            }
            _ => {}
        }
        Ok(())
    }

    fn take_user_parts(&mut self, parts: &[&str], reading: &mut Reading) {
        for part in parts {
            if let Some(directory) = markup::working_directory(part) {
                self.session.details(reading).offer_cwd(directory);
            } else if let Some((line, outcome)) = markup::user_command(part) {
                let command = Message::command(line, outcome.exit_code);
                self.push([command, Message::new(Role::Tool, outcome.output)], reading);
            }
        }
        self.say(Role::User, &markup::prompt(parts), Form::ResponseItem, reading);
    }

    fn say(&mut self, role: Role, text: &str, form: Form, reading: &mut Reading) {
        if !text.trim().is_empty() && self.twins.is_new(role, text, form) {
            self.push([Message::new(role, text)], reading);
        }
    }

    fn push(&mut self, messages: impl IntoIterator<Item = Message>, reading: &mut Reading) {
        for message in messages {
            self.session.push(message.at(self.time), reading);
        }
    }
}

/// The thread in `rollout-<time>-<thread>[_<part>].jsonl`, in case the header is damaged.
fn id_in_name(path: &Path) -> String {
    const UUID_LENGTH: usize = 36;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split(['.', '_']).next().unwrap_or_default();
    stem.get(stem.len().saturating_sub(UUID_LENGTH)..).unwrap_or(stem).to_owned()
}
