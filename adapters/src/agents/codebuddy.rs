//! CodeBuddy Code, and WorkBuddy, the desktop app around it. The folders look like Claude Code's,
//! but the records are items of OpenAI's Responses API.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::event_log::EventLog;
use crate::formats::json::{Field, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::paths::stem;
use crate::formats::raw_json::Raw;
use crate::formats::subagents::subagent_details;
use crate::formats::tools::{CallResult, exit_code_in};
use crate::formats::{injected, openai, tags};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Message, Parent, ReadError, Reading, Relation, Role, Status, TitleRank, Usage};

const FILES: &[&str] = &["*/*.jsonl", "*/*/subagents/agent-*.jsonl"];

const REFUSAL: &str = "The user doesn't want to proceed with this tool use.";
const BOOKKEEPING: [&str; 3] = ["credit-usage", "file-history-snapshot", "turn-metrics"];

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
    id: Text<'a>,
    status: Text<'a>,
    raw_content: Field<'a, Part<'a>>,
    meta: Field<'a, Meta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Meta<'a> {
    forked_from: Text<'a>,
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
    /// The same on every record of one reply.
    message_id: Text<'a>,
    usage: Field<'a, Counts<'a>>,
    raw_usage: Field<'a, Counts<'a>>,
}

/// As OpenAI's Agents SDK has them, or as the provider sent them. The input includes the cache.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Counts<'a> {
    #[serde(alias = "inputTokens")]
    prompt_tokens: Integer,
    #[serde(alias = "outputTokens")]
    completion_tokens: Integer,
    #[serde(alias = "inputTokensDetails")]
    prompt_tokens_details: Field<'a, Counts<'a>>,
    cached_tokens: Integer,
    cache_creation_input_tokens: Integer,
}

impl Counts<'_> {
    fn usage(&self) -> Usage {
        let details = self.prompt_tokens_details.objects().next();
        let cache_read = details.map_or(0, |it| it.cached_tokens.or_zero());
        let cache_write = self.cache_creation_input_tokens.or_zero();
        openai::usage([
            self.prompt_tokens.or_zero(),
            self.completion_tokens.or_zero(),
            cache_read,
            cache_write,
        ])
    }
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
    type Event<'a> = Raw<'a, Record<'a>>;

    fn write(Raw { record, json }: &Raw<Record>, chat: &mut Chat, reading: &mut Reading) {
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
            ("session-meta", _) => {
                if let Some(id) = record.meta.object().and_then(|it| it.forked_from.owned()) {
                    details.parent.get_or_insert(Parent { id, relation: Relation::Fork });
                }
            }
            ("message", _) => record.write_message(&mut turn),
            ("reasoning", _) => {
                let has_raw = !record.raw_content.items().is_empty();
                let parts = if has_raw { &record.raw_content } else { &record.content };
                turn.say(Role::Reasoning, &texts(parts).join("\n"));
            }
            ("function_call", _) => turn.call(&record.call_id, &record.name, &record.arguments),
            ("function_call_result", _) => {
                let result = CallResult::value(&record.output);
                // A command's report ends with its exit code, and then its signal.
                let exit_code = result
                    .output
                    .lines()
                    .nth_back(1)
                    .filter(|line| line.starts_with("Exit Code: "));
                let exit_code = exit_code.and_then(exit_code_in);
                let result = result.exit_code(exit_code);
                let is_error = result.output.starts_with("Error");
                let status = match &*record.status {
                    _ if is_error && result.output.contains("has been denied") => {
                        Some(Status::Refused)
                    }
                    _ if result.output.starts_with(REFUSAL) => Some(Status::Refused),
                    "incomplete" => Some(Status::Failed),
                    "completed" => Some(if is_error { Status::Failed } else { Status::Ok }),
                    _ => None,
                };
                turn.result_with(&record.call_id, result, status);
            }
            ("summary", _) => turn.keep_json("summary", json),
            (kind, _) if BOOKKEEPING.contains(&kind) => {}
            (kind, _) => turn.keep_unknown_json(kind, json),
        }
        if let Some(provider) = provider
            && let Some(counts) = provider.raw_usage.object().or(provider.usage.object())
        {
            turn.request_with_id(provider.message_id.given().unwrap_or(&record.id), counts.usage());
        }
    }
}

impl Record<'_> {
    fn write_message(&self, turn: &mut TurnWriter) {
        let (provider, texts) = (self.provider_data.object(), texts(&self.content));
        let is_summary =
            provider.is_some_and(|it| it.is_summary.is_set() || it.is_compacted.is_set());
        let role = match &*self.role {
            _ if is_summary => Role::Summary,
            _ if provider.is_some_and(ProviderData::is_injected) => Role::Context,
            "user" => return write_prompt(&texts, turn),
            "assistant" => Role::Assistant,
            _ => Role::Context,
        };
        turn.say(role, &texts.join("\n"));
    }
}

fn texts<'a>(parts: &'a Field<Part>) -> Vec<&'a str> {
    let items = parts.items().iter();
    items.filter_map(|item| item.text().or_else(|| item.object()?.text.given())).collect()
}

fn write_prompt(texts: &[&str], turn: &mut TurnWriter) {
    let parts = texts.iter().flat_map(|text| prompt_parts(text));
    let (typed, context): (Vec<_>, Vec<_>) = parts.partition(|part| part.role == Role::User);
    let typed = Vec::from_iter(typed.into_iter().map(|part| part.text));
    turn.push(Message::new(Role::User, typed.join("\n")));
    context.into_iter().for_each(|part| turn.push(part));
}

fn prompt_parts(text: &str) -> Vec<Message> {
    let command = tags::element(text, "command-name").filter(|_| text.starts_with("<command-"));
    if let Some(name) = command {
        let arguments = tags::element(text, "command-args").filter(|it| !it.trim().is_empty());
        let typed = arguments.map(|it| Message::new(Role::User, format!("{name} {}", it.trim())));
        return typed.into_iter().chain([Message::context(text)]).collect();
    }
    // WorkBuddy wraps the typed words too.
    let unwrap = |part: Message| {
        let inside =
            part.text.strip_prefix("<user_query>").and_then(|it| it.strip_suffix("</user_query>"));
        inside.map(|typed| Message::new(Role::User, typed.trim())).unwrap_or(part)
    };
    injected::split(Role::User, text).into_iter().map(unwrap).collect()
}
