//! Reads a session's events, which are mixed with those of its subagents.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use serde::Deserialize;
use serde_json::Value;

use super::outcome;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{Field, Flag, Integer, Text};
use crate::formats::jsonl::Format;
use crate::formats::lazy_session::update;
use crate::{Details, Kind, Parent, Reading, Relation, Role, TitleRank, Tokens};

const UUID_LENGTH: usize = 36;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Event<'a> {
    r#type: Text<'a>,
    timestamp: Field<'a>,
    agent_id: Text<'a>,
    data: Field<'a, Data<'a>>,
}

/// The fields of all events together.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Data<'a> {
    context: Field<'a, Context<'a>>,
    branch: Text<'a>,
    model: Text<'a>,
    selected_model: Text<'a>,
    new_model: Text<'a>,
    content: Text<'a>,
    source: Text<'a>,
    is_autopilot_continuation: Flag,
    reasoning_text: Text<'a>,
    summary_content: Text<'a>,
    tool_call_id: Text<'a>,
    parent_tool_call_id: Text<'a>,
    tool_name: Text<'a>,
    arguments: Value,
    result: Field<'a, Output<'a>>,
    error: Field<'a, Output<'a>>,
    shell_execution: Field<'a, Execution>,
    usage: Field<'a, Usage>,
    model_metrics: Field<'a, BTreeMap<String, Field<'a, Metrics<'a>>>>,
    agent_description: Text<'a>,
    info_type: Text<'a>,
    message: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Context<'a> {
    cwd: Text<'a>,
    branch: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Output<'a> {
    content: Text<'a>,
    message: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Execution {
    exit_code: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metrics<'a> {
    usage: Field<'a, Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    input_tokens: Integer,
    output_tokens: Integer,
    cache_read_tokens: Integer,
}

pub(super) struct Events {
    main: Chat,
    subagents: HashMap<String, Chat>,
    /// The id of a call that the user asked for. It may be recorded again when it starts.
    requested: Option<String>,
    /// Whether tokens are recorded for each reply. If not, the totals at shutdown are used.
    has_usage_records: bool,
}

impl Format for Events {
    type Record<'a> = Event<'a>;
    type State = ();

    fn take(&mut self, event: Event, reading: &mut Reading) -> serde_json::Result<()> {
        let Some(data) = event.data.object() else { return Ok(()) };
        match &*event.r#type {
            "session.info" => self.take_notice(data, reading),
            "session.usage_record" => self.has_usage_records = true,
            "session.shutdown" if !self.has_usage_records => {
                self.main.details(reading).tokens = data.total_tokens();
            }
            "tool.user_requested" => self.requested = data.tool_call_id.owned(),
            "tool.execution_start"
                if self.requested.take_if(|call| **call == *data.tool_call_id).is_some() =>
            {
                return Ok(());
            }
            _ => {}
        }
        let time = event.timestamp.time(reading.environment);
        let chat = self.chat_for(&event, data, reading);
        data.write(&event.r#type, &mut chat.at(time, reading));
        Ok(())
    }
}

impl Events {
    pub(super) fn new(main: Chat) -> Self {
        Self { main, subagents: HashMap::new(), requested: None, has_usage_records: false }
    }

    /// The session that an event belongs to. Early releases identify a subagent only by the call
    /// that started it.
    fn chat_for(&mut self, event: &Event, data: &Data, reading: &mut Reading) -> &mut Chat {
        let starts = &*event.r#type == "subagent.started";
        let call = if starts { &data.tool_call_id } else { &data.parent_tool_call_id };
        let by_call = || Some(format!("{}:{}", self.main.id(), call.given()?));
        let Some(id) = event.agent_id.owned().or_else(by_call) else { return &mut self.main };
        self.subagents.entry(id).or_insert_with_key(|id| {
            let parent = Parent { id: self.main.id().to_owned(), relation: Relation::Subagent };
            let Details { cwd, branch, .. } = self.main.details(reading).clone();
            let mut chat = Chat::new(id);
            let (kind, parent) = (Some(Kind::Subagent), Some(parent));
            *chat.details(reading) = Details { cwd, branch, kind, parent, ..Details::default() };
            chat
        })
    }

    fn take_notice(&mut self, notice: &Data, reading: &mut Reading) {
        if let Some(folder) = notice.trusted_folder() {
            self.main.details(reading).cwd.get_or_insert_with(|| folder.to_owned());
        }
        if let Some(original) = notice.forked_from() {
            let parent = |relation| Some(Parent { id: original.to_owned(), relation });
            self.main.details(reading).parent = parent(Relation::Fork);
            // The subagents seen so far were copied from the original session, so they belong to
            // it.
            for mut subagent in mem::take(&mut self.subagents).into_values() {
                subagent.details(reading).parent = parent(Relation::Subagent);
            }
        }
    }
}

impl Data<'_> {
    fn write(&self, kind: &str, turn: &mut TurnWriter) {
        match kind {
            "session.start" | "session.resume" => {
                let details = turn.details();
                update(&mut details.model, &self.selected_model);
                if let Some(context) = self.context.object() {
                    update(&mut details.branch, &context.branch);
                    if kind == "session.start" || details.cwd.is_none() {
                        update(&mut details.cwd, &context.cwd);
                    }
                }
            }
            "session.context_changed" => update(&mut turn.details().branch, &self.branch),
            "session.model_change" => update(&mut turn.details().model, &self.new_model),
            "session.usage_record" => {
                turn.add_tokens(self.usage.object().map(Usage::tokens).unwrap_or_default());
            }
            "session.compaction_complete" => turn.say(Role::Summary, &self.summary_content),
            "subagent.started" => {
                turn.details().offer_title(TitleRank::Generated, &self.agent_description);
            }
            "user.message" if self.is_prompt(turn.details()) => turn.say(Role::User, &self.content),
            "assistant.message" => {
                update(&mut turn.details().model, &self.model);
                turn.say(Role::Reasoning, &self.reasoning_text);
                turn.say(Role::Assistant, &self.content);
            }
            "tool.execution_start" | "tool.user_requested" => {
                turn.call(&self.tool_call_id, &self.tool_name, &self.arguments);
            }
            "tool.execution_complete" => {
                let output = self.result.object().or(self.error.object());
                let output = output.map_or("", |it| it.content.given().unwrap_or(&it.message));
                let exit_code = self.shell_execution.object().and_then(|it| it.exit_code.get());
                turn.result(&self.tool_call_id, outcome(output).exit_code(exit_code));
            }
            _ => {}
        }
    }

    /// Whether a person typed it, or it is a subagent's task.
    fn is_prompt(&self, session: &Details) -> bool {
        let is_task = session.kind == Some(Kind::Subagent) && self.source.starts_with("agent-");
        (matches!(&*self.source, "" | "user") || is_task) && !self.is_autopilot_continuation.0
    }

    fn trusted_folder(&self) -> Option<&str> {
        let sentence = self.message.strip_prefix("Folder ")?;
        let (folder, _) = sentence.rsplit_once(" has been added")?;
        (&*self.info_type == "folder_trust").then_some(folder)
    }

    /// From `Forked from "name" (id) as "name (fork)" (id).`
    fn forked_from(&self) -> Option<&str> {
        let sentence = self.message.strip_prefix("Forked from")?;
        let is_id = |word: &&str| word.len() == UUID_LENGTH && !word.contains(' ');
        sentence.split(['(', ')']).find(is_id).filter(|_| &*self.info_type == "fork")
    }

    fn total_tokens(&self) -> Option<Tokens> {
        let usages = self.model_metrics.object()?.values();
        let tokens = usages.filter_map(|model| model.object()?.usage.object()).map(Usage::tokens);
        tokens.reduce(|total, tokens| total + tokens)
    }
}

impl Usage {
    fn tokens(&self) -> Tokens {
        let cached = self.cache_read_tokens.or_zero();
        let input = self.input_tokens.or_zero().saturating_sub(cached);
        Tokens { input, output: self.output_tokens.or_zero(), cached }
    }
}
