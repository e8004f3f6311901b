//! CodeBuddy Code, and WorkBuddy, the desktop app around it. The folders look like Claude Code's,
//! but the records are items of OpenAI's Responses API.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::Chat;
use crate::formats::event_log::EventLog;
use crate::formats::json::{Field, Text};
use crate::formats::lazy_session::update;
use crate::formats::paths::stem;
use crate::formats::subagents::subagent_details;
use crate::formats::tags::without_outer;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, TitleRank};

const FILES: &[&str] = &["*/*.jsonl", "*/*/subagents/agent-*.jsonl"];

/// Prefixes of user messages that the agent injected.
const INJECTED: &[&str] =
    &["<command-name>", "<local-command-stdout>", "<system-reminder", "<teammate-message"];

pub(super) static CODEBUDDY: Layout = Layout {
    resume: Some("codebuddy -r {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_CODEBUDDY_ROOTS", "CODEBUDDY_CONFIG_DIR/projects"],
            usual: &["~/.codebuddy/projects"],
            files: FILES,
        }],
        read,
    )
};

pub(super) static WORKBUDDY: Layout = Layout::new(
    &[StoreLocation {
        variables: &["WORKBUDDY_CONFIG_DIR/projects"],
        usual: &["~/.workbuddy/projects", "~/.workbuddy-ai/projects"],
        files: FILES,
    }],
    read,
);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Record<'a> {
    r#type: Text<'a>,
    timestamp: Field<'a>,
    cwd: Text<'a>,
    provider_data: Field<'a, ProviderData<'a>>,
    role: Text<'a>,
    content: Field<'a, Part<'a>>,
    call_id: Text<'a>,
    name: Text<'a>,
    arguments: Value,
    output: Value,
    custom_title: Text<'a>,
    ai_title: Text<'a>,
    topic: Text<'a>,
    title: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Part<'a> {
    text: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ProviderData<'a> {
    model: Text<'a>,
    agent: Text<'a>,
    skip_run: Field<'a>,
    is_meta: Field<'a>,
    is_compact_internal: Field<'a>,
    is_compacted: Field<'a>,
    is_summary: Field<'a>,
    compact_type: Field<'a>,
    teammate_message: Field<'a>,
}

impl ProviderData<'_> {
    fn is_injected(&self) -> bool {
        let marks = [
            &self.skip_run,
            &self.is_meta,
            &self.is_compact_internal,
            &self.is_compacted,
            &self.is_summary,
            &self.compact_type,
            &self.teammate_message,
        ];
        &*self.agent == "compact" || marks.into_iter().any(Field::is_set)
    }
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let id = stem(source);
    CodeBuddy::read(source, &id, subagent_details(source, 1, "subagents"), reading)
}

struct CodeBuddy;

impl EventLog for CodeBuddy {
    type Event<'a> = Record<'a>;

    fn write(record: &Record, chat: &mut Chat, reading: &mut Reading) {
        let mut turn = chat.at(record.timestamp.time(reading.environment), reading);
        let provider = record.provider_data.object();
        let details = turn.details();
        details.offer_cwd(&record.cwd);
        update(&mut details.model, provider.map_or("", |provider| &provider.model));
        let mut offer_title =
            |rank, text: &Text| details.offer_title(rank, text.given().unwrap_or(&record.title));
        match (&*record.r#type, &*record.role) {
            ("custom-title", _) => offer_title(TitleRank::Given, &record.custom_title),
            ("ai-title", _) => offer_title(TitleRank::Generated, &record.ai_title),
            ("topic", _) => offer_title(TitleRank::Generated, &record.topic),
            ("message", "user") if !provider.is_some_and(ProviderData::is_injected) => {
                turn.say(Role::User, &record.text(typed_text));
            }
            ("message", "assistant") => turn.say(Role::Assistant, &record.text(Some)),
            ("function_call", _) => turn.call(&record.call_id, &record.name, &record.arguments),
            ("function_call_result", _) => {
                turn.result(&record.call_id, CallResult::value(&record.output));
            }
            _ => {}
        }
    }
}

impl Record<'_> {
    fn text<'t>(&'t self, strip_injected: fn(&'t str) -> Option<&'t str>) -> String {
        let items = self.content.items().iter();
        let texts = items.filter_map(|item| item.text().or_else(|| item.object()?.text.given()));
        texts.filter_map(strip_injected).collect::<Vec<_>>().join("\n")
    }
}

fn typed_text(text: &str) -> Option<&str> {
    let text = without_outer(text, &["system-reminder"]).trim();
    (!text.is_empty() && !INJECTED.iter().any(|start| text.starts_with(start))).then_some(text)
}
