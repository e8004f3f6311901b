//! Qwen Code and its fork GigaCode: a line for each message, with Gemini's parts in it. Before 0.4,
//! Qwen Code wrote Gemini CLI's documents.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::gemini;
use crate::formats::branches::{Inactive, Tree};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::gemini::{Parts, Usage, with_files};
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::paths::{folder_name, stem};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, Environment, Parent, ReadError, Reading, Relation, Request, Role, TitleRank};

const FILES: &[&str] = &[
    "projects/*/chats/**/*.jsonl",
    "projects/*/subagents/*/agent-*.jsonl",
    "tmp/*/chats/session-*.json",
];

/// The subtypes of `system` records that hold settings, statistics or repeats.
const BOOKKEEPING: [&str; 15] = [
    "at_command",
    "attribution_snapshot",
    "branch_checkpoint",
    "custom_title",
    "file_history_snapshot",
    "goal_turn_end",
    "parent_session",
    "rewind",
    "session_artifact_snapshot",
    "session_model",
    "session_source",
    "session_sources_snapshot",
    "turn_result",
    "ui_telemetry",
    "user_text_elements",
];

pub(super) static QWEN: Layout = Layout {
    resume: Some("qwen --resume {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_QWEN_ROOT", "QWEN_RUNTIME_DIR", "QWEN_HOME"],
            usual: &["~/.qwen"],
            files: FILES,
        }],
        read,
    )
};

pub(super) static GIGACODE: Layout = Layout {
    resume: Some("gigacode -r {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_GIGACODE_ROOT", "GIGACODE_HOME"],
            usual: &["~/.gigacode"],
            files: FILES,
        }],
        read,
    )
};

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if source.extension().is_some_and(|it| it == "json") {
        return gemini::read(source, reading);
    }
    let name = stem(source);
    let folder = folder_name(source, 1);
    let subagent = name.strip_prefix("agent-");
    let mut chat = Chat::new(subagent.unwrap_or(&name));
    let details = chat.details(reading);
    details.archived = Some(folder == "archive");
    if subagent.is_some() {
        details.set_spawner(folder);
        if let Some(task) = json::read_side_file::<Task>(&source.with_extension("meta.json")) {
            details.offer_title(TitleRank::Generated, &task.description);
            details.model = task.persisted_cli_flags.model;
        }
    }
    let inactive = inactive_records(source, reading.environment)?;
    let state = State { chat, inactive: inactive.hash() };
    jsonl::read(source, &mut Transcript { state, inactive }, reading)
}

fn inactive_records(source: &Path, environment: &Environment) -> Result<Inactive, ReadError> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
    struct Link<'a> {
        uuid: Text<'a>,
        parent_uuid: Text<'a>,
        subtype: Text<'a>,
    }

    let mut tree = Tree::default();
    jsonl::preview(source, environment, |json| {
        let Link { uuid, parent_uuid, subtype } = serde_json::from_str(json).unwrap_or_default();
        if uuid.is_empty() {
            return;
        }
        // Only a rewind leaves a branch: records that are written at the same time may share a parent.
        tree.add(&uuid, if &*subtype == "rewind" { parent_uuid.given() } else { Some("") });
        // A history of more than the summary and its answer has kept turns, and does not say which.
        let kept =
            || json::value(json)["systemPayload"]["compressedHistory"].as_array().map(Vec::len);
        if &*subtype == "chat_compression" && matches!(kept(), Some(1..=2)) {
            tree.compact(&uuid);
        }
    })?;
    Ok(tree.inactive())
}

/// What a subagent was started for.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Task {
    description: String,
    persisted_cli_flags: Flags,
}

#[derive(Default, Deserialize)]
struct Flags {
    model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Record<'a> {
    r#type: Text<'a>,
    uuid: Text<'a>,
    subtype: Text<'a>,
    tool_call_result: Value,
    provenance: Text<'a>,
    timestamp: Field<'a>,
    cwd: Text<'a>,
    git_branch: Text<'a>,
    model: Text<'a>,
    message: Field<'a, Content<'a>>,
    usage_metadata: Field<'a, Usage>,
    system_payload: Field<'a, Payload<'a>>,
    forked_from: Field<'a, Origin<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Content<'a> {
    parts: Parts<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Payload<'a> {
    custom_title: Text<'a>,
    title_source: Text<'a>,
    parent_session_id: Text<'a>,
    display_text: Text<'a>,
    phase: Text<'a>,
    raw_command: Text<'a>,
    /// The prompt then has a record of its own.
    sent_to_model: Flag,
    output_history_items: Value,
    compressed_history: Field<'a, Content<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Origin<'a> {
    session_id: Text<'a>,
}

impl Record<'_> {
    fn is_typed(&self) -> bool {
        matches!(&*self.provenance, "" | "real_user") && &*self.subtype != "notification"
    }

    fn describe(&self, details: &mut Details) {
        details.cwd = details.cwd.take().or_else(|| self.cwd.owned());
        update(&mut details.branch, &self.git_branch);
        update(&mut details.model, &self.model);
        let mut parent = self.forked_from.object().and_then(|origin| origin.session_id.owned());
        if let Some(payload) = self.system_payload.object() {
            let is_generated = &*payload.title_source == "auto";
            let rank = if is_generated { TitleRank::Generated } else { TitleRank::Given };
            details.offer_title(rank, &payload.custom_title);
            parent = parent.or_else(|| payload.parent_session_id.owned());
        }
        if let Some(id) = parent.filter(|_| details.kind.is_none()) {
            details.parent = Some(Parent { id, relation: Relation::Fork });
        }
    }

    fn write(&self, json: &str, turn: &mut TurnWriter) {
        let (no_content, no_payload) = (Content::default(), Payload::default());
        let Content { parts } = self.message.object().unwrap_or(&no_content);
        let payload = self.system_payload.object().unwrap_or(&no_payload);
        match (&*self.r#type, &*self.subtype) {
            ("user", _) if !self.is_typed() => parts.write_context(turn),
            ("user", _) => match payload.display_text.given() {
                Some(typed) => parts.write_expansion(typed, turn),
                None => parts.write_prompt(turn),
            },
            ("assistant", _) => {
                let usage =
                    self.usage_metadata.object().map(Usage::tokens).unwrap_or_default().into();
                turn.add_request(Request { id: self.uuid.to_owned(), usage, ..Request::default() });
                parts.write_thoughts(turn);
                parts.write_reply(turn);
                parts.write_calls(turn);
            }
            ("tool_result", _) => self.write_results(parts, turn),
            ("system", "chat_compression") => {
                payload
                    .compressed_history
                    .objects()
                    .take(1)
                    .for_each(|it| it.parts.write_summary(turn));
            }
            ("system", "slash_command") if &*payload.phase == "invocation" => {
                let role = if payload.sent_to_model.0 { Role::Context } else { Role::User };
                turn.say(role, &payload.raw_command);
            }
            ("system", "slash_command") => turn.describe("output", &payload.output_history_items),
            ("system", subtype) if BOOKKEEPING.contains(&subtype) => {}
            ("system", subtype) => {
                turn.unknown(&format!("system/{subtype}"), &json::value(json)["systemPayload"])
            }
            (kind, _) => turn.unknown(kind, &json::value(json)),
        }
    }

    fn write_results(&self, parts: &Parts, turn: &mut TurnWriter) {
        let recorded = &self.tool_call_result;
        let is_refused = recorded["errorType"] == "execution_denied"
            || (recorded["status"] == "cancelled" && recorded["executionStatus"] == "not_started");
        for (call_id, result) in parts.results() {
            turn.result(
                call_id,
                with_files(result, &recorded["resultDisplay"]).refused(is_refused),
            );
        }
        parts.write_context(turn);
    }
}

struct Transcript {
    state: State,
    inactive: Inactive,
}

#[derive(Serialize, Deserialize)]
struct State {
    chat: Chat,
    /// The hash of the records that were read as inactive.
    inactive: u64,
}

impl Format for Transcript {
    type Record<'a> = (Record<'a>, &'a str);
    type State = State;

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(
        &mut self,
        (record, json): (Record, &str),
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let turn = &mut self.state.chat.at(record.timestamp.time(reading.environment), reading);
        turn.active = !self.inactive.contains(&record.uuid);
        record.describe(turn.details());
        record.write(json, turn);
        Ok(())
    }

    fn state(&self) -> Option<&State> {
        self.state.chat.has_begun().then_some(&self.state)
    }

    fn can_restore(&self, state: &State) -> bool {
        state.inactive == self.state.inactive
    }

    fn restore(&mut self, state: State) {
        self.state = state;
    }
}
