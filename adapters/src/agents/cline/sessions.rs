//! A folder for each session: the manifest `<id>.json`, the transcript `<id>.messages.json`, and one
//! more transcript for each subagent. All are rewritten whole.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::paths::folder_name;
use crate::formats::raw_json::RawList;
use crate::formats::tools::{CallResult, exit_code_in};
use crate::formats::{injected, openai, tags};
use crate::{Message, ReadError, Reading, Request, Role, Scan, Status, Store, TitleRank};

const RUN_COMMANDS: &str = "run_commands";
const INJECTED: [&str; 3] = ["environment_details", "mode_notice", "system-reminder"];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Manifest<'a> {
    cwd: Text<'a>,
    model: Text<'a>,
    prompt: Text<'a>,
    started_at: Field<'a>,
    metadata: Field<'a, Metadata<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metadata<'a> {
    title: Text<'a>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Transcript<'a> {
    messages: Vec<Field<'a, RawMessage<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    id: Text<'a>,
    content: RawList<'a, Block<'a>>,
    ts: Field<'a>,
    model_info: Field<'a, Model<'a>>,
    metrics: Field<'a, Metrics<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Model<'a> {
    id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Metrics<'a> {
    /// With those read from a cache and written to one.
    input_tokens: Integer,
    output_tokens: Integer,
    cache_read_tokens: Integer,
    cache_write_tokens: Integer,
    cost: Field<'a>,
}

/// Like Anthropic's blocks, except that a tool result is a list of report objects instead of texts.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Block<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Value,
    tool_use_id: Text<'a>,
    content: Value,
    is_error: Flag,
}

pub(super) fn with_manifests(_: &Store, mut scan: Scan) -> Scan {
    for source in &mut scan.sources {
        source.add_companion(&manifest_path(&source.path));
    }
    scan
}

fn manifest_path(transcript: &Path) -> PathBuf {
    transcript.with_file_name(format!("{}.json", folder_name(transcript, 1)))
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let transcript = json::read_document(source)?;
    let transcript: Transcript = serde_json::from_str(&transcript)?;
    let manifest = json::read_document(&manifest_path(source)).unwrap_or_default();
    let manifest: Manifest = serde_json::from_str(&manifest).unwrap_or_default();
    let environment = reading.environment;

    let lead = folder_name(source, 1);
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let subagent = Some(name.trim_end_matches(".messages.json")).filter(|name| *name != lead);
    let mut chat = Chat::new(&subagent.map_or(lead.to_string(), |name| format!("{lead}__{name}")));
    let details = chat.details(reading);
    details.cwd = manifest.cwd.owned();
    details.model = manifest.model.owned();
    if subagent.is_some() {
        details.set_spawner(&*lead);
    } else {
        details.started = manifest.started_at.time(environment);
        let title = manifest.metadata.object().map_or("", |metadata| &metadata.title);
        if title != &*manifest.prompt {
            details.offer_title(TitleRank::Given, typed_text(title));
        }
    }
    let mut batches = HashSet::new();
    for message in transcript.messages.iter().filter_map(Field::object) {
        message.write(&mut batches, &mut chat.at(message.ts.time(environment), reading));
    }
    Ok(())
}

impl RawMessage<'_> {
    /// `batches` has the ids of the calls that run a list of commands.
    fn write(&self, batches: &mut HashSet<String>, turn: &mut TurnWriter) {
        self.say(self.content.string().unwrap_or_default(), turn);
        for (block, json) in self.content.objects() {
            match &*block.r#type {
                "text" => self.say(&block.text, turn),
                "thinking" => turn.say(Role::Reasoning, &block.thinking),
                "tool_use" if &*block.name == RUN_COMMANDS => {
                    batches.insert(block.id.to_string());
                    block.write_commands(turn);
                }
                "tool_use" => turn.call(&block.id, &block.name, &block.input),
                "tool_result" => block.write_results(batches.remove(&*block.tool_use_id), turn),
                "image" | "redacted_thinking" => {}
                "file" => turn.keep_json("file", json),
                kind => turn.keep_unknown_json(kind, json),
            }
        }
        update(&mut turn.details().model, self.model_info.object().map_or("", |model| &model.id));
        if let Some(metrics) = self.metrics.object() {
            let counts = [
                metrics.input_tokens,
                metrics.output_tokens,
                metrics.cache_read_tokens,
                metrics.cache_write_tokens,
            ];
            let usage = openai::usage(counts.map(Integer::or_zero));
            let (id, cost) = (self.id.to_string(), metrics.cost.number());
            turn.add_request(Request { id, usage, cost, ..Request::default() });
        }
    }

    fn say(&self, text: &str, turn: &mut TurnWriter) {
        match &*self.role {
            "user" => {
                let typed = typed_text(text);
                turn.say(Role::User, typed);
                for context in injected::around(text, typed).into_iter().flatten() {
                    turn.push(Message::context(without_wrapper(&context.text)));
                }
            }
            "assistant" => turn.say(Role::Assistant, text),
            _ => turn.say(Role::Context, text),
        }
    }
}

/// One call can run several commands or read several files, and its result then has a report for each.
impl Block<'_> {
    fn write_commands(&self, turn: &mut TurnWriter) {
        let commands = self.input.get("commands").unwrap_or(&self.input);
        for (index, command) in items(commands).iter().enumerate() {
            turn.call(&format!("{}/{index}", &*self.id), "shell", command);
        }
    }

    fn write_results(&self, is_batch: bool, turn: &mut TurnWriter) {
        let decoded = self.content.as_str().and_then(|text| serde_json::from_str(text).ok());
        let reports = decoded.as_ref().filter(|it: &&Value| it.is_array() || it.is_object());
        let reports = reports.unwrap_or(&self.content);
        let status = |reports: &[Value]| {
            let failed = self.is_error.0 || reports.iter().any(|it| it["success"] == false);
            Some(if failed { Status::Failed } else { Status::Ok })
        };
        if !is_batch {
            return turn.result_with(
                &self.tool_use_id,
                CallResult::value(reports),
                status(items(reports)),
            );
        }
        for (index, report) in items(reports).iter().enumerate() {
            let call_result =
                CallResult::value(report).exit_code(match report["success"].as_bool() {
                    Some(true) => Some(0),
                    _ => report["error"].as_str().and_then(exit_code_in),
                });
            turn.result_with(
                &format!("{}/{index}", &*self.tool_use_id),
                call_result,
                status(items(report)),
            );
        }
    }
}

/// The text without the tags of `<user_input mode="act">`.
fn without_wrapper(text: &str) -> String {
    let opened = text
        .split_once("<user_input")
        .and_then(|(before, rest)| Some([before, rest.split_once('>')?.1]));
    opened.unwrap_or([text, ""]).concat().replace("</user_input>", "").trim().to_owned()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The words inside `<user_input mode="act">`.
fn typed_text(text: &str) -> &str {
    let text = tags::without_outer(text, &INJECTED);
    let wrapped = || {
        let (_, inside) = text.trim_start().strip_prefix("<user_input")?.split_once('>')?;
        Some(tags::without_outer(inside.rsplit_once("</user_input>")?.0, &INJECTED))
    };
    wrapped().unwrap_or(text)
}
