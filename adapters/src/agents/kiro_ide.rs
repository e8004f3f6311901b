//! The Kiro editor's older stores, all JSON documents: sessions whose replies lie in execution
//! files, and before those `.chat` files. A project's files are in a folder named by its hash.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::formats::anthropic::Content;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::file_states::KnownFiles;
use crate::formats::hashed_path::hex;
use crate::formats::json::{self, Field, Text};
use crate::formats::paths::{children, stem};
use crate::formats::raw_json::RawList;
use crate::formats::{diff, injected, tags};
use crate::layout::{Layout, StoreLocation};
use crate::{Message, ReadError, Reading, Role, Scan, Store, TitleRank};

const LIST: &str = "sessions.json";
/// An execution file has its id within this many bytes.
const HEAD_BYTES: u64 = 1024;
const FILE_TREE: &str = "You are operating in a workspace";
const STANDING_INSTRUCTIONS: [&str; 3] = ["# System Prompt", "# Identity", "<identity>"];
const INJECTED: [&str; 2] = ["## Included Rules", FILE_TREE];
const ACKNOWLEDGEMENT: &str = "I will follow these instructions.";

pub(super) static KIRO_IDE: Layout = Layout {
    refine: without_lists,
    ..Layout::new(
        &[StoreLocation {
            variables: &[],
            usual: &[
                "<config>/Kiro/User/globalStorage/kiro.kiroagent",
                "~/.kiro-server/data/User/globalStorage/kiro.kiroagent",
            ],
            files: &["workspace-sessions/*/*.json", "*/*.chat"],
        }],
        read,
    )
};

fn without_lists(_: &Store, mut scan: Scan) -> Scan {
    scan.sources.retain(|source| !source.path.ends_with(LIST));
    scan
}

/// A session's file, or its row in the list beside it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Session<'a> {
    session_id: Text<'a>,
    title: Text<'a>,
    workspace_directory: Text<'a>,
    date_created: Field<'a>,
    history: Field<'a, HistoryItem<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct HistoryItem<'a> {
    message: Field<'a, RawMessage<'a>>,
    execution_id: Text<'a>,
    prompt_logs: Field<'a, PromptLog<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    content: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct PromptLog<'a> {
    completion: Text<'a>,
}

/// An execution file, or a `.chat` file.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Execution<'a> {
    actions: RawList<'a, Action<'a>>,
    chat: Field<'a, RawMessage<'a>>,
    metadata: Field<'a, Metadata<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Metadata<'a> {
    model_id: Text<'a>,
    start_time: Field<'a>,
    end_time: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Action<'a> {
    action_type: Text<'a>,
    input: Field<'a, ActionData<'a>>,
    output: Field<'a, ActionData<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ActionData<'a> {
    message: Text<'a>,
    file: Text<'a>,
    original_content: Text<'a>,
    modified_content: Text<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let document = json::read_document(source)?;
    if source.extension() == Some("chat".as_ref()) {
        serde_json::from_str::<Execution>(&document)?.write_chat(source, reading);
    } else {
        serde_json::from_str::<Session>(&document)?.write(source, reading);
    }
    Ok(())
}

impl Session<'_> {
    fn write(&self, source: &Path, reading: &mut Reading) {
        let stem = stem(source);
        let id = self.session_id.given().unwrap_or(&stem);
        let list = json::side_file(source, LIST);
        let list: Field<Session> = serde_json::from_str(&list).unwrap_or_default();
        let listed = list.objects().find(|row| &*row.session_id == id).unwrap_or(self);
        let cwd = self.workspace_directory.given().or(listed.workspace_directory.given());

        let mut chat = Chat::new(id);
        let started = listed.date_created.time(reading.environment);
        let mut turn = chat.at(None, reading);
        let details = turn.details();
        details.offer_title(TitleRank::Given, self.title.given().unwrap_or(&listed.title));
        details.cwd = cwd.map(str::to_owned);
        details.started = started;

        let root = source.ancestors().nth(3).unwrap_or(source);
        let executions = LazyCell::new(|| executions(&root.join(hash(cwd.unwrap_or_default()))));
        let mut files = KnownFiles::default();
        for item in self.history.objects() {
            let file = item.execution_id.given().and_then(|id| executions.get(id));
            let document = file.and_then(|it| json::read_document(it).ok()).unwrap_or_default();
            item.write(&serde_json::from_str(&document).unwrap_or_default(), &mut files, &mut turn);
        }
    }
}

impl HistoryItem<'_> {
    fn write(&self, execution: &Execution, files: &mut KnownFiles, turn: &mut TurnWriter) {
        let Some(message) = self.message.object() else { return };
        let mut completions =
            self.prompt_logs.objects().filter_map(|it| it.completion.given()).peekable();
        if &*message.role != "assistant" {
            message.write(turn);
        } else if execution.actions.objects().next().is_some() {
            for (action, json) in execution.actions.objects() {
                match action.message(files) {
                    Some(message) => turn.push(message),
                    None => turn.keep_json(&action.action_type, json),
                }
            }
        } else if completions.peek().is_some() {
            completions.for_each(|text| turn.say(Role::Assistant, text));
        } else if self.execution_id.is_empty() {
            // A message that has an execution is only a stub, so only others are written.
            message.write(turn);
        }
    }
}

impl RawMessage<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        let text = self.content.text();
        let text = text.trim();
        match &*self.role {
            _ if text == ACKNOWLEDGEMENT => {}
            "assistant" | "bot" => turn.say(Role::Assistant, text),
            _ if STANDING_INSTRUCTIONS.iter().any(|start| text.starts_with(start)) => {}
            _ if INJECTED.iter().any(|start| text.starts_with(start)) => {
                turn.say(Role::Context, text)
            }
            "user" | "human" => {
                let typed = tags::element(text, "kiro-ide-message").unwrap_or(text);
                let typed = tags::without_outer(typed, &["EnvironmentContext"]).trim();
                turn.say(Role::User, typed);
                for context in injected::around(text, typed).into_iter().flatten() {
                    let unwrapped = context.text.replace("<kiro-ide-message>", "");
                    turn.say(Role::Context, unwrapped.replace("</kiro-ide-message>", "").trim());
                }
            }
            "tool" => turn.say(Role::Tool, text),
            _ => turn.say(Role::Context, text),
        }
    }
}

impl Action<'_> {
    fn message(&self, files: &mut KnownFiles) -> Option<Message> {
        let input = self.input.object();
        Some(match &*self.action_type {
            "say" => Message::new(Role::Assistant, &*self.output.object()?.message),
            "replace" | "create" => {
                let ActionData { file, original_content, modified_content, .. } = input?;
                let mut edit = Message::edit(
                    file.given()?,
                    diff::replaced(original_content, modified_content),
                );
                edit.outcome.files =
                    files.edit(file, &edit.text, Some(original_content), Some(modified_content));
                edit
            }
            tool => Message::new(Role::Call, format!("{tool}\nfile: {}", input?.file.given()?)),
        })
    }
}

impl Execution<'_> {
    fn write_chat(&self, source: &Path, reading: &mut Reading) {
        let environment = reading.environment;
        let mut chat = Chat::new(&stem(source));
        let mut turn = chat.at(None, reading);
        let details = turn.details();
        details.cwd = source.parent().and_then(|folder| project(folder, &environment.projects));
        if let Some(metadata) = self.metadata.object() {
            details.model = metadata.model_id.owned();
            details.started = metadata.start_time.time(environment);
            details.updated = metadata.end_time.time(environment);
        }
        self.chat.objects().for_each(|message| message.write(&mut turn));
    }
}

fn hash(cwd: &str) -> String {
    hex(&Sha256::digest(cwd)[..16])
}

/// The known project whose hash is the name of `project_folder`.
fn project(project_folder: &Path, projects: &[PathBuf]) -> Option<String> {
    let listed =
        children(&project_folder.with_file_name("workspace-sessions")).filter_map(|folder| {
            let list = json::read_document(&folder.join(LIST)).ok()?;
            let list: Field<Session> = serde_json::from_str(&list).ok()?;
            list.objects().find_map(|row| row.workspace_directory.owned())
        });
    let known = projects.iter().map(|it| it.to_string_lossy().into_owned());
    known.chain(listed).find(|cwd| project_folder.ends_with(hash(cwd)))
}

/// A project's execution files, by id.
fn executions(project_folder: &Path) -> HashMap<String, PathBuf> {
    let id = |file: &Path| {
        let mut head = Vec::new();
        File::open(file).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
        let head = String::from_utf8_lossy(&head);
        head.split_once("\"executionId\"")?.1.split('"').nth(1).map(str::to_owned)
    };
    let files =
        children(project_folder).flat_map(|folder| children(&folder)).filter(|it| it.is_file());
    files.filter_map(|file| Some((id(&file)?, file))).collect()
}
