//! Reads a session's events, which are mixed with those of its subagents.

use std::collections::HashMap;
use std::mem;

use super::outcome;
use super::record::{Data, Event};
use super::requests::Requests;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field};
use crate::formats::jsonl::Format;
use crate::formats::lazy_session::update;
use crate::formats::tags;
use crate::formats::tools::CallResult;
use crate::{Details, Kind, Parent, Reading, Relation, Role, TitleRank};

const UUID_LENGTH: usize = 36;
/// How the types of events start that hold settings, statistics, repeats or the system prompt.
const BOOKKEEPING: &[&str] = &[
    "abort",
    "assistant.turn_",
    "external_tool.",
    "hook.start",
    "model.",
    "permission.",
    "session.auto_mode_resolved",
    "session.binary_asset",
    "session.canvas.",
    "session.compaction_start",
    "session.context_cleared",
    "session.mode_",
    "session.model_deselected",
    "session.permissions_changed",
    "session.plan_changed",
    "session.remote_steerable_changed",
    "session.session_limits_changed",
    "session.shutdown",
    "session.truncation",
    "session.usage_",
    "session.workspace_file_changed",
    "skill.invoked",
    "subagent.completed",
    "subagent.configured",
    "subagent.deselected",
    "subagent.selected",
    "system.message",
    "tool_search.",
];
/// The same for events whose words are context.
const NOTICES: &[&str] = &[
    "assistant.fusion_",
    "session.autopilot_",
    "session.completion_receipt",
    "session.fusion_",
    "session.handoff",
    "session.permission_recovery",
    "session.schedule_",
    "session.task_complete",
    "subagent.failed",
];

#[derive(Default)]
pub(super) struct Events {
    main: Chat,
    subagents: HashMap<String, Chat>,
    /// The id of a call that the user asked for. It may be recorded again when it starts.
    requested: Option<String>,
    requests: Requests,
    /// The id of the last compaction's event, until that is reached. The turns before it are inactive.
    last_compaction: Option<String>,
    /// The id of the call that started each shell that still runs, by the shell's id.
    shells: HashMap<String, String>,
    /// The last reasoning, which some releases record both with its reply and by itself.
    reasoning: String,
}

impl Format for Events {
    type Record<'a> = (Event<'a>, &'a str);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(
        &mut self,
        (event, json): (Event, &str),
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let Some(data) = event.data.object() else { return Ok(()) };
        self.last_compaction.take_if(|id| **id == *event.id);
        let (mut reasoning, mut ended_shell) = ("", None);
        match &*event.r#type {
            "session.info" => self.take_notice(data, reading),
            "tool.user_requested" => self.requested = data.tool_call_id.owned(),
            "tool.execution_start"
                if self.requested.take_if(|call| **call == *data.tool_call_id).is_some() =>
            {
                return Ok(());
            }
            "tool.execution_complete" => {
                let shell = running_shell(data.output()).map(str::to_owned);
                self.shells.extend(shell.map(|shell| (shell, data.tool_call_id.to_owned())));
            }
            "system.notification" => ended_shell = self.ended_shell(data),
            "assistant.reasoning" => reasoning = &data.content,
            "assistant.message" => reasoning = &data.reasoning_text,
            _ => {}
        }
        let is_new = !reasoning.is_empty()
            && mem::replace(&mut self.reasoning, reasoning.to_owned()) != reasoning;
        let (requests, is_compacted) =
            (self.requests.of(&event, data), self.last_compaction.is_some());
        let time = event.timestamp.time(reading.environment);
        let turn = &mut self.chat_for(&event, data, reading).at(time, reading);
        turn.active = !is_compacted || turn.details().kind == Some(Kind::Subagent);
        if is_new {
            turn.say(Role::Reasoning, reasoning);
        }
        data.write(&event.r#type, json, turn);
        requests.into_iter().for_each(|request| turn.add_request(request));
        if let Some((call_id, result)) = ended_shell {
            turn.result(&call_id, result);
        }
        Ok(())
    }
}

/// From a last line such as `<command with shellId: 3 is still running after 30 seconds…>`.
fn running_shell(output: &str) -> Option<&str> {
    let line = output.trim_end().lines().next_back()?.strip_prefix("<command ")?;
    let id = line.split_once("shellId: ")?.1.split([' ', '>', '.']).next();
    id.filter(|_| ["still running", "background"].iter().any(|state| line.contains(state)))
}

impl Events {
    pub(super) fn new(main: Chat) -> Self {
        Self { main, ..Self::default() }
    }

    /// Call it for every line before the first is taken.
    pub(super) fn preview(&mut self, json: &str) {
        if json.contains("\"session.compaction_complete\"")
            && let Ok(Event { r#type, id, agent_id, data, .. }) = serde_json::from_str(json)
            && &*r#type == "session.compaction_complete"
            && agent_id.is_empty()
            && data.objects().any(|it| !it.summary_content.is_empty() && it.failed() != Some(true))
        {
            self.last_compaction = id.owned();
        }
    }

    fn ended_shell(&mut self, notice: &Data) -> Option<(String, CallResult)> {
        let shell = notice.kind.object()?;
        let result = CallResult::default().exit_code(Some(shell.exit_code.get()?));
        Some((self.shells.remove(&*shell.shell_id)?, result))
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
    fn write(&self, kind: &str, json: &str, turn: &mut TurnWriter) {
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
            "session.compaction_complete" => turn.say(Role::Summary, &self.summary_content),
            "subagent.started" => {
                turn.details().offer_title(TitleRank::Generated, &self.agent_description);
            }
            "user.message" if self.is_prompt(turn.details()) => self.write_prompt(turn),
            "user.message" | "system.notification" => turn.say(Role::Context, &self.content),
            "session.error" | "session.info" | "session.warning" => {
                turn.say(Role::Context, &self.message)
            }
            "hook.end" => ["output", "error"]
                .into_iter()
                .for_each(|key| turn.describe("hook", &json::value(json)["data"][key])),
            "assistant.reasoning" => {}
            "assistant.message" => {
                update(&mut turn.details().model, &self.model);
                turn.say(Role::Assistant, &self.content);
            }
            "tool.execution_start" | "tool.user_requested" => {
                turn.call(&self.tool_call_id, &self.tool_name, &self.arguments);
            }
            "tool.execution_complete" => turn.result(&self.tool_call_id, self.call_result()),
            _ if BOOKKEEPING.iter().any(|start| kind.starts_with(start)) => {}
            _ if NOTICES.iter().any(|start| kind.starts_with(start)) => {
                turn.describe(kind, &json::value(json)["data"])
            }
            _ => turn.unknown(kind, &json::value(json)["data"]),
        }
    }

    fn write_prompt(&self, turn: &mut TurnWriter) {
        turn.say(Role::User, &self.content);
        turn.expansion(
            tags::without_outer(&self.transformed_content, &["current_datetime"]),
            &self.content,
        );
    }

    fn output(&self) -> &str {
        let output = self.result.object().or(self.error.object());
        output.map_or("", |it| it.content.given().unwrap_or(&it.message))
    }

    fn failed(&self) -> Option<bool> {
        if let Field::Bool(success) = self.success { Some(!success) } else { None }
    }

    fn call_result(&self) -> CallResult {
        let exit_code = self.shell_execution.object().and_then(|it| it.exit_code.get());
        outcome(self.output())
            .exit_code(exit_code)
            .failed(self.failed())
            .running(running_shell(self.output()).is_some())
            .refused(
                self.error.objects().any(|error| matches!(&*error.code, "denied" | "rejected")),
            )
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
}
