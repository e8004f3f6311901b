//! Mistral Vibe. 1.x wrote a document for each session and 2.x a folder with OpenAI's messages in
//! JSON Lines. For 3.x, see [`unified`].

mod unified;

use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::openai::{self, ChatMessage};
use crate::formats::paths::folder_name;
use crate::formats::tags;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Parent, ReadError, Reading, Relation, Role, TitleRank, Tokens};

const MESSAGES: &str = "messages.jsonl";
const META: &str = "meta.json";

pub(super) static VIBE: Layout = Layout {
    companions: &[META],
    refine: unified::with_journals,
    resume: Some("vibe --resume {id}"),
    delete: Removal::FolderIfNamed(&[MESSAGES, unified::CURRENT]),
    ..Layout::new(
        &[StoreLocation {
            variables: &["VIBE_HOME/logs/session"],
            usual: &["~/.vibe/logs/session"],
            files: &[
                "unified/*/CURRENT",
                "*/messages.jsonl",
                "*/agents/*/messages.jsonl",
                "session_*.json",
            ],
        }],
        read,
    )
};

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if source.ends_with(unified::CURRENT) {
        unified::read(source, reading)
    } else if source.ends_with(MESSAGES) {
        read_folder(source, reading)
    } else {
        read_document(source, reading)
    }
}

fn read_folder(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let meta = json::read_companion(&source.with_file_name(META))?;
    let mut chat = match source.with_file_name(META).exists() {
        true => {
            let damaged = |error| ReadError::Format(format!("{META}: {}", json::cause(&error)));
            serde_json::from_str::<Meta>(&meta).map_err(damaged)?.chat(reading)?
        }
        // The folder's name ends with the start of the id, which `--resume` takes too.
        false => Chat::new(folder_name(source, 1).rsplit('_').next().unwrap_or_default()),
    };
    if let Some(id) = spawner(source) {
        let details = chat.details(reading);
        details.set_spawner(id);
    }
    jsonl::read(source, &mut Transcript(chat), reading)
}

/// A subagent's folder lies in `agents`, in the folder of the session that started it.
fn spawner(source: &Path) -> Option<String> {
    let agents = source.ancestors().nth(2).filter(|folder| folder.ends_with("agents"))?;
    let meta = json::read_document(&agents.with_file_name(META)).ok()?;
    serde_json::from_str::<Meta>(&meta).ok()?.session_id.owned()
}

fn read_document(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    #[derive(Deserialize)]
    #[serde(bound = "'de: 'a")]
    struct Document<'a> {
        metadata: Meta<'a>,
        messages: Vec<&'a RawValue>,
    }

    let text = json::read_document(source)?;
    let document: Document = serde_json::from_str(&text)?;
    let mut transcript = Transcript(document.metadata.chat(reading)?);
    for message in document.messages {
        jsonl::read_embedded(message.get(), &mut transcript, reading);
    }
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Meta<'a> {
    session_id: Text<'a>,
    parent_session_id: Text<'a>,
    start_time: Field<'a>,
    end_time: Field<'a>,
    archived_at: Text<'a>,
    git_branch: Text<'a>,
    title: Text<'a>,
    title_source: Text<'a>,
    environment: Field<'a, Settings<'a>>,
    #[serde(alias = "agent_config")]
    config: Field<'a, Settings<'a>>,
    stats: Option<Stats>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Settings<'a> {
    working_directory: Text<'a>,
    active_model: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    #[serde(alias = "inputTokens")]
    session_prompt_tokens: Integer,
    #[serde(alias = "outputTokens")]
    session_completion_tokens: Integer,
    #[serde(alias = "cachedInputTokens")]
    session_cached_tokens: Integer,
}

impl Stats {
    fn tokens(&self) -> Tokens {
        openai::tokens(
            self.session_prompt_tokens,
            self.session_completion_tokens,
            self.session_cached_tokens,
        )
    }
}

impl Meta<'_> {
    fn chat(&self, reading: &mut Reading) -> Result<Chat, ReadError> {
        let nameless = || ReadError::Format("the metadata has no `session_id`".to_owned());
        let mut chat = Chat::new(self.session_id.given().ok_or_else(nameless)?);
        let environment = reading.environment;
        let details = chat.details(reading);
        let rank =
            if &*self.title_source == "manual" { TitleRank::Given } else { TitleRank::Generated };
        details.offer_title(rank, &self.title);
        details.cwd = self.environment.object().and_then(|it| it.working_directory.owned());
        details.model = self.config.object().and_then(|it| it.active_model.owned());
        details.branch = self.git_branch.owned();
        details.parent =
            self.parent_session_id.owned().map(|id| Parent { id, relation: Relation::Fork });
        details.archived = Some(!self.archived_at.is_empty());
        details.tokens = self.stats.as_ref().map(Stats::tokens);
        details.started = self.start_time.time(environment);
        details.updated = self.end_time.time(environment);
        Ok(chat)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ExtraFields {
    injected: Flag,
}

struct Transcript(Chat);

impl Format for Transcript {
    type Record<'a> = (ChatMessage<'a>, ExtraFields);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        openai::with_extra_fields(json)
    }

    fn take(
        &mut self,
        (message, extra): Self::Record<'_>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let mut turn = self.0.at(None, reading);
        let text = message.content.text();
        match tags::element(&text, "compaction_summary") {
            Some(summary) if extra.injected.0 => {
                turn.expansion(
                    &text,
                    &format!("<compaction_summary>{summary}</compaction_summary>"),
                );
                turn.say(Role::Summary, summary.trim());
            }
            _ if extra.injected.0 && &*message.role != "system" => turn.say(Role::Context, &text),
            _ if &*message.role == "tool" => turn.result(&message.tool_call_id, call_result(&text)),
            _ => message.write_as(&mut turn, &text, None),
        }
        Ok(())
    }
}

/// A success is a list of `key: value` lines. A refusal may be the user's own words.
fn call_result(result: &str) -> CallResult {
    let is_key = |key: &str| key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    CallResult::text(result)
        .exit_code(exit_code(result))
        .failed(result.starts_with("<tool_error>").then_some(true))
        .completed(result.split_once(": ").is_some_and(|(key, _)| is_key(key)))
}

/// A failure states its code before the output, a success after it.
fn exit_code(result: &str) -> Option<i32> {
    let code = match result.starts_with("<tool_error>") {
        true => result.lines().find_map(|line| line.strip_prefix("Return code: ")),
        false => result.lines().rev().find_map(|line| line.strip_prefix("returncode: ")),
    };
    code?.trim_end_matches("</tool_error>").parse().ok()
}
