//! Qwen Code and its fork GigaCode: a line for each message, with Gemini's parts in it. Before 0.4,
//! Qwen Code wrote Gemini CLI's documents.

use std::path::Path;

use serde::Deserialize;

use super::gemini;
use crate::formats::chat::Chat;
use crate::formats::gemini::{Parts, Usage};
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::paths::{folder_name, stem};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, Parent, ReadError, Reading, Relation, TitleRank};

const FILES: &[&str] = &[
    "projects/*/chats/**/*.jsonl",
    "projects/*/subagents/*/agent-*.jsonl",
    "tmp/*/chats/session-*.json",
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
    jsonl::read(source, &mut Transcript(chat), reading)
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
    subtype: Text<'a>,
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

    fn summary(&self) -> Option<&Content<'_>> {
        self.system_payload.object()?.compressed_history.items().first()?.object()
    }
}

struct Transcript(Chat);

impl Format for Transcript {
    type Record<'a> = Record<'a>;
    type State = Chat;

    fn take(&mut self, record: Record, reading: &mut Reading) -> serde_json::Result<()> {
        let turn = &mut self.0.at(record.timestamp.time(reading.environment), reading);
        record.describe(turn.details());
        let Some(Content { parts }) = record.summary().or(record.message.object()) else {
            return Ok(());
        };
        match &*record.r#type {
            "user" if record.is_typed() => parts.write_prompt(turn),
            "assistant" => {
                turn.add_tokens(
                    record.usage_metadata.object().map(Usage::tokens).unwrap_or_default(),
                );
                parts.write_thoughts(turn);
                parts.write_reply(turn);
                parts.write_calls(turn);
            }
            "tool_result" => {
                parts.results().for_each(|(call, call_result)| turn.result(call, call_result))
            }
            "system" if &*record.subtype == "chat_compression" => parts.write_summary(turn),
            _ => {}
        }
        Ok(())
    }

    fn state(&self) -> Option<&Chat> {
        self.0.has_begun().then_some(&self.0)
    }

    fn restore(&mut self, chat: Chat) {
        self.0 = chat;
    }
}
