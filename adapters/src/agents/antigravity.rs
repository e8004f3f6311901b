//! Google Antigravity, editor and CLI: JSON Lines of numbered steps, not always in order. The
//! conversation files beside them are encrypted or undocumented, and are not read.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::paths::folder_name;
use crate::formats::tools::{self, CallResult};
use crate::formats::{injected, tags, time, vscode};
use crate::layout::{Layout, StoreLocation};
use crate::{Message, ReadError, Reading, Role, Scan, Status, Store};

const FULL: &str = "transcript_full.jsonl";
const NOTICES: [&str; 4] =
    ["CONVERSATION_HISTORY", "EPHEMERAL_MESSAGE", "ERROR_MESSAGE", "SYSTEM_MESSAGE"];

pub(super) static ANTIGRAVITY: Layout = Layout {
    refine: prefer_full,
    resume: Some("agy --conversation {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_ANTIGRAVITY_ROOT"],
            usual: &[
                "~/.gemini/antigravity",
                "~/.gemini/antigravity-ide",
                "~/.gemini/antigravity-cli",
            ],
            files: &["brain/*/.system_generated/logs/transcript*.jsonl"],
        }],
        read,
    )
};

fn prefer_full(_: &Store, mut scan: Scan) -> Scan {
    scan.sources.retain(|it| it.path.ends_with(FULL) || !it.path.with_file_name(FULL).exists());
    scan
}

/// Owns its text, because all steps are collected and sorted before they are written.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    step_index: Integer,
    source: Option<String>,
    r#type: Option<String>,
    status: Option<String>,
    created_at: Option<String>,
    content: Option<String>,
    thinking: Option<String>,
    tool_calls: Option<Vec<Call>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    name: String,
    args: Value,
}

#[derive(Default)]
struct Steps(Vec<Step>);

impl Format for Steps {
    type Record<'a> = Step;
    type State = ();

    fn take(&mut self, step: Step, _: &mut Reading) -> serde_json::Result<()> {
        self.0.push(step);
        Ok(())
    }
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let (id, root) = (folder_name(source, 3), source.ancestors().nth(5).unwrap_or(source));
    let mut steps = Steps::default();
    jsonl::read(source, &mut steps, reading)?;
    let Steps(mut steps) = steps;
    steps.sort_by_key(|step| step.step_index.or_zero());
    if !source.ends_with(FULL) {
        steps.iter_mut().flat_map(|step| &mut step.tool_calls).flatten().for_each(Call::unquote);
    }

    let mut chat = Chat::new(&id);
    chat.details(reading).cwd = listed_workspace(root, &id).or_else(|| common_folder(&steps, root));
    let mut unanswered = VecDeque::new();
    for step in &steps {
        let time = step.created_at.as_deref();
        let time = time.and_then(|it| time::from_text(it, reading.environment));
        step.write(&mut unanswered, &mut chat.at(time, reading));
    }
    Ok(())
}

impl Step {
    /// Calls have no ids: their results follow in the same order.
    fn write(&self, unanswered: &mut VecDeque<String>, turn: &mut TurnWriter) {
        let [source, kind, content, thinking] =
            [&self.source, &self.r#type, &self.content, &self.thinking]
                .map(|text| text.as_deref().unwrap_or_default());
        match (source, kind) {
            ("USER_EXPLICIT", "USER_INPUT") => {
                update(&mut turn.details().model, chosen_model(content).unwrap_or_default());
                let bare = || {
                    tags::without_outer(content, &["ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE"])
                };
                let typed = tags::element(content, "USER_REQUEST").unwrap_or_else(bare).trim();
                turn.push(Message::new(Role::User, typed));
                for context in injected::around(content, typed).into_iter().flatten() {
                    let text = context.text.trim_end_matches("<USER_REQUEST>");
                    turn.say(Role::Context, text.trim_start_matches("</USER_REQUEST>").trim());
                }
            }
            ("MODEL", "PLANNER_RESPONSE") => {
                turn.say(Role::Reasoning, thinking);
                turn.say(Role::Assistant, content);
                unanswered.clear();
                for (position, call) in self.calls().enumerate() {
                    let id = format!("{}.{position}", self.step_index.or_zero());
                    turn.call(&id, &call.name, &call.args);
                    unanswered.push_back(id);
                }
            }
            ("MODEL", _) => {
                let id = unanswered.pop_front().unwrap_or_default();
                turn.result_with(&id, call_result(content), self.status());
            }
            ("SYSTEM", "CHECKPOINT") => turn.say(Role::Summary, without_preamble(content)),
            ("SYSTEM", kind) if NOTICES.contains(&kind) => turn.say(Role::Context, content),
            _ => turn.unknown(kind, &content.into()),
        }
    }

    fn status(&self) -> Option<Status> {
        Some(match self.status.as_deref()? {
            "DONE" => Status::Ok,
            "ERROR" => Status::Failed,
            "RUNNING" => Status::Running,
            _ => return None,
        })
    }

    fn calls(&self) -> impl Iterator<Item = &Call> {
        self.tool_calls.iter().flatten()
    }

    fn file(&self) -> Option<PathBuf> {
        let mut lines = self.content.as_deref()?.lines();
        let line =
            lines.find(|it| it.starts_with("File Path:") || it.starts_with("Created file"))?;
        let uri = line[line.find("file://")?..].split(['`', ' ']).next()?;
        vscode::uri_path(uri).map(PathBuf::from)
    }
}

impl Call {
    /// The shorter transcript has each argument as JSON in a string.
    fn unquote(&mut self) {
        for argument in self.args.as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
            if let Some(Ok(decoded)) = argument.as_str().map(serde_json::from_str) {
                *argument = decoded;
            }
        }
    }
}

/// "The user changed setting `Model Selection` from None to Gemini 3.1 Pro. No need to..."
fn chosen_model(prompt: &str) -> Option<&str> {
    let (_, change) =
        tags::element(prompt, "USER_SETTINGS_CHANGE")?.split_once("Model Selection")?;
    let (_, rest) = change.lines().next()?.split_once(" to ")?;
    Some(rest.split(". ").next()?.trim_end_matches('.'))
}

fn without_preamble(summary: &str) -> &str {
    let heading = summary.find("\n# ").filter(|_| summary.starts_with("{{ CHECKPOINT"));
    summary[heading.unwrap_or(0)..].trim()
}

fn call_result(content: &str) -> CallResult {
    let output = ["Created At:", "Completed At:"].iter().fold(content, |text, label| {
        let stamped = text.strip_prefix(label);
        stamped.map_or(text, |rest| rest.split_once('\n').unwrap_or_default().1).trim_start()
    });
    let exit_code = match output.lines().next() {
        Some("The command completed successfully.") => Some(0),
        first_line => first_line.and_then(tools::exit_code_in),
    };
    CallResult::text(output).exit_code(exit_code)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Prompt<'a> {
    conversation_id: Text<'a>,
    workspace: Text<'a>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Metadata<'a> {
    conversations: HashMap<String, Field<'a, Conversation<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Conversation<'a> {
    summary: Field<'a, Conversation<'a>>,
    #[serde(rename = "WorkspaceURIs")]
    workspaces: Field<'a>,
}

/// The transcript does not name its working folder, but one of three other files may.
fn listed_workspace(root: &Path, id: &str) -> Option<String> {
    let document = |name| json::read_document(&root.join(name)).ok();
    let in_history = || {
        document("history.jsonl")?.lines().filter(|line| line.contains(id)).find_map(|line| {
            let prompt: Prompt = serde_json::from_str(line).ok()?;
            prompt.workspace.owned().filter(|_| &*prompt.conversation_id == id)
        })
    };
    let in_metadata = || {
        let metadata = document("cache/conversation_metadata.json")?;
        let metadata: Metadata = serde_json::from_str(&metadata).ok()?;
        let summary = metadata.conversations.get(id)?.object()?.summary.object()?;
        vscode::uri_path(summary.workspaces.items().first()?.text()?)
    };
    let in_latest = || {
        let latest = document("cache/last_conversations.json")?;
        let latest: BTreeMap<String, Text> = serde_json::from_str(&latest).ok()?;
        vscode::uri_path(latest.iter().find(|(_, latest)| &***latest == id)?.0)
    };
    in_history().or_else(in_metadata).or_else(in_latest)
}

/// The deepest folder that contains every command's folder and every file mentioned, ignoring the
/// agent's own notes under `root`.
fn common_folder(steps: &[Step], root: &Path) -> Option<String> {
    let calls = steps.iter().flat_map(Step::calls);
    let of_commands = calls.filter_map(|call| call.args["Cwd"].as_str()).map(PathBuf::from);
    let of_files = steps.iter().filter_map(|step| Some(step.file()?.parent()?.to_owned()));
    let folders = of_commands.chain(of_files).filter(|it| it.has_root() && !it.starts_with(root));
    let common = folders.reduce(|common, folder| {
        common.ancestors().find(|it| folder.starts_with(it)).unwrap_or(&common).to_owned()
    })?;
    common.parent().map(|_| common.to_string_lossy().into_owned())
}
