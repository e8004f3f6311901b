//! Gemini CLI. A session is a log of changes to a list of messages, and a message is logged again
//! each time its tool calls progress. Earlier releases wrote the list itself, as one document.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::Sha256;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::gemini::{Parts, Usage, with_files};
use crate::formats::hashed_path::is_hash_of;
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Environment, ReadError, Reading, Role, Scan, Store, TitleRank};

const LOCATIONS: &[StoreLocation] = &[StoreLocation {
    variables: &["DEJA_GEMINI_ROOT", "GEMINI_CLI_HOME/.gemini"],
    usual: &["~/.gemini", "<macos>/.cache/.gemini"],
    files: &["tmp/*/chats/session-*.json", "tmp/*/chats/**/*.jsonl"],
}];

pub(super) static GEMINI: Layout = Layout {
    refine: without_converted,
    resume: Some("gemini --resume {id}"),
    delete: Removal::File,
    ..Layout::new(LOCATIONS, read)
};

const PATH_ARGUMENTS: [&str; 5] = ["file_path", "filePath", "absolute_path", "dir_path", "path"];
/// Takes the place of a message that only repeats another.
const COPY: &str = r#"{"type":"info"}"#;
const LONGEST_PATH: usize = 4096;

/// Drops a `.json` session if a `.jsonl` of the same name exists, which resuming creates as a copy.
/// The `.jsonl` sorts right after it.
fn without_converted(_: &Store, mut scan: Scan) -> Scan {
    scan.sources.reverse();
    scan.sources.dedup_by(|document, log| document.path.with_extension("jsonl") == log.path);
    scan.sources.reverse();
    scan
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut log = Log::default();
    if source.extension().is_some_and(|it| it == "json") {
        log.set(&serde_json::from_str(&json::read_document(source)?)?);
    } else {
        jsonl::read(source, &mut log, reading)?;
    }
    log.write(source, reading);
    Ok(())
}

/// A header, a message or a change, told apart by their keys. A document is a header with messages.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Line<'a> {
    session_id: Text<'a>,
    project_hash: Text<'a>,
    summary: Text<'a>,
    messages: Option<Vec<&'a RawValue>>,
    id: Text<'a>,
    #[serde(rename = "$set")]
    set: Field<'a, Line<'a>>,
    #[serde(rename = "$patch")]
    patch: Field<'a, Patch<'a>>,
    #[serde(rename = "$rewindTo")]
    rewind_to: Text<'a>,
}

/// A patch's other fields only repeat messages as the model sees them, so they are ignored.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Patch<'a> {
    remove_ids: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Record<'a> {
    r#type: Text<'a>,
    timestamp: Field<'a>,
    content: Parts<'a>,
    /// The prompt before its `@` mentions were expanded.
    display_content: Option<Parts<'a>>,
    model: Text<'a>,
    thoughts: Field<'a, Thought<'a>>,
    tool_calls: Field<'a, ToolCall<'a>>,
    tokens: Field<'a, Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Thought<'a> {
    subject: Text<'a>,
    description: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ToolCall<'a> {
    id: Text<'a>,
    name: Text<'a>,
    args: Value,
    status: Text<'a>,
    result: Parts<'a>,
    result_display: Value,
}

#[derive(Default)]
struct Log {
    session: Option<String>,
    project_hash: Option<String>,
    summary: Option<String>,
    entries: Vec<LatestMessage>,
    position_by_id: HashMap<String, usize>,
}

/// The latest form of a message.
struct LatestMessage {
    json: String,
    active: bool,
}

impl Format for Log {
    type Record<'a> = (Line<'a>, &'a str);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(&mut self, (line, json): (Line, &str), _: &mut Reading) -> serde_json::Result<()> {
        if let Some(patch) = line.patch.object() {
            let ids = patch.remove_ids.items().iter().filter_map(Field::text);
            let removed = Vec::from_iter(ids.filter_map(|id| self.position_by_id.get(id).copied()));
            removed.iter().for_each(|&position| self.entries[position].active = false);
            self.settle_compaction(&removed);
        } else if let Some(id) = line.rewind_to.given() {
            if let Some(&position) = self.position_by_id.get(id) {
                self.deactivate_from(position);
            }
        } else if let Some(id) = line.id.given() {
            json.clone_into(&mut self.entry(id).json);
        } else {
            self.set(line.set.object().unwrap_or(&line));
        }
        Ok(())
    }
}

impl Log {
    fn set(&mut self, header: &Line) {
        update(&mut self.session, &header.session_id);
        update(&mut self.project_hash, &header.project_hash);
        update(&mut self.summary, &header.summary);
        let Some(messages) = &header.messages else { return };
        self.deactivate_from(0);
        for json in messages.iter().map(|message| message.get()) {
            let message: Line = serde_json::from_str(json).unwrap_or_default();
            let entry = self.entry(&message.id);
            // Keep the first version: this list repeats known messages with shortened results.
            if entry.json.is_empty() {
                json.clone_into(&mut entry.json);
            }
        }
    }

    /// The message with this id, made active; a new one if there is none.
    fn entry(&mut self, id: &str) -> &mut LatestMessage {
        let mut position = self.entries.len();
        if !id.is_empty() {
            position = *self.position_by_id.entry(id.to_owned()).or_insert(position);
        }
        if position == self.entries.len() {
            self.entries.push(LatestMessage { json: String::new(), active: true });
        }
        self.entries[position].active = true;
        &mut self.entries[position]
    }

    /// A compaction logs its summary, a fixed reply and copies of the turns that it keeps, under new ids,
    /// and then removes the originals. Those have the times, thoughts and calls, so the copies go instead.
    fn settle_compaction(&mut self, removed: &[usize]) {
        let (Some(&first), Some(&last)) = (removed.iter().min(), removed.iter().max()) else {
            return;
        };
        let said = |entry: &LatestMessage| {
            let record: Record = serde_json::from_str(&entry.json).unwrap_or_default();
            (record.r#type.to_owned(), record.content.text(), record.content.answers_summary())
        };
        let said = Vec::from_iter(self.entries.iter().map(said));
        let Some(reply) = (last + 1..said.len()).rfind(|&at| said[at].2) else { return };
        let (summary, mut kept_from) = (reply - 1, reply - 1);
        let was_active = |at: usize, entry: &LatestMessage| entry.active || removed.contains(&at);
        let was_active =
            Vec::from_iter(self.entries.iter().enumerate().map(|(at, it)| was_active(at, it)));
        for copy in (reply + 1..said.len()).rev().filter(|&at| !said[at].1.is_empty()) {
            if let Some(original) =
                (first..kept_from).rfind(|&at| was_active[at] && said[at] == said[copy])
            {
                self.entries[copy].json = COPY.to_owned();
                self.position_by_id
                    .values_mut()
                    .filter(|at| **at == copy)
                    .for_each(|at| *at = original);
                kept_from = original;
            }
        }
        for at in first..summary {
            // An earlier summary stands after the turns that it kept, and is replaced with those before them.
            let is_summary = said[at].2 || said[at + 1].2;
            self.entries[at].active = at >= kept_from && was_active[at] && !is_summary;
        }
    }

    fn deactivate_from(&mut self, position: usize) {
        self.entries[position..].iter_mut().for_each(|entry| entry.active = false);
    }

    fn write(&self, source: &Path, reading: &mut Reading) {
        let Some(id) = &self.session else {
            if !self.entries.is_empty() {
                reading.skip("the session has no header");
            }
            return;
        };
        let mut records = Vec::new();
        for entry in &self.entries {
            match serde_json::from_str::<Record>(&entry.json) {
                Ok(record) => records.push((record, entry)),
                Err(error) => reading.skip(json::cause(&error)),
            }
        }
        let mentioned = records.iter().flat_map(|(record, _)| record.paths());
        let cwd = self.cwd(source, mentioned, reading.environment);

        let mut chat = Chat::new(id);
        let details = chat.details(reading);
        details.cwd = cwd;
        let folder = source.parent().and_then(Path::file_name).and_then(OsStr::to_str);
        let in_chats = source.ancestors().nth(2).is_some_and(|above| above.ends_with("chats"));
        if let Some(parent) = folder.filter(|_| in_chats) {
            details.set_spawner(parent);
        } else if let Some(summary) = &self.summary {
            // Only for main sessions: a subagent's summary is its result, not a title.
            details.offer_title(TitleRank::Generated, summary);
        }
        for (index, (record, entry)) in records.iter().enumerate() {
            let mut turn = chat.at(record.timestamp.time(reading.environment), reading);
            turn.active = entry.active;
            match records.get(index + 1) {
                Some((next, _)) if next.content.answers_summary() && &*record.r#type == "user" => {
                    record.content.write_summary(&mut turn)
                }
                _ => record.write(&entry.json, &mut turn),
            }
        }
    }

    /// The working folder. Earlier releases stored only its hash, so this compares the hash with
    /// known projects, the paths in tool calls, and the folders above both.
    fn cwd<'a>(
        &self,
        source: &Path,
        mentioned: impl Iterator<Item = &'a str>,
        environment: &Environment,
    ) -> Option<String> {
        let project = source.ancestors().find(|it| it.ends_with("chats"))?.parent()?;
        if let Ok(root) = json::read_document(&project.join(".project_root")) {
            return Some(root.trim_end_matches('\n').to_owned());
        }
        let hash = self.project_hash.as_deref()?;
        let matching = |path: &Path| {
            let mut folders = path.ancestors().filter_map(Path::to_str);
            folders.find(|folder| is_hash_of::<Sha256>(hash, folder)).map(str::to_owned)
        };
        let known = known_projects(project.parent()?.parent()?);
        let known = known.iter().map(Path::new).chain(environment.projects.iter().map(|it| &**it));
        known.filter_map(matching).chain(mentioned.map(Path::new).filter_map(matching)).next()
    }
}

fn known_projects(root: &Path) -> Vec<String> {
    type ByPath = BTreeMap<String, IgnoredAny>;
    #[derive(Deserialize)]
    struct Registry {
        projects: ByPath,
    }

    let registered = json::read_side_file::<Registry>(&root.join("projects.json"));
    let trusted = json::read_side_file::<ByPath>(&root.join("trustedFolders.json"));
    registered
        .map(|it| it.projects)
        .into_iter()
        .chain(trusted)
        .flat_map(ByPath::into_keys)
        .collect()
}

impl Record<'_> {
    fn write(&self, json: &str, turn: &mut TurnWriter) {
        match (&*self.r#type, &self.display_content) {
            ("user", Some(typed)) => self.content.write_expansion(&typed.text(), turn),
            ("user", None) => self.content.write_prompt(turn),
            ("gemini" | "qwen", _) => self.write_reply(turn),
            ("error" | "info" | "warning", _) => self.content.write_context(turn),
            (kind, _) => turn.unknown(kind, &json::value(json)),
        }
    }

    fn write_reply(&self, turn: &mut TurnWriter) {
        update(&mut turn.details().model, &self.model);
        turn.add_tokens(self.tokens.object().map(Usage::tokens).unwrap_or_default());
        if self.thoughts.items().is_empty() {
            self.content.write_thoughts(turn);
        }
        for thought in self.thoughts.objects() {
            let text = [&*thought.subject, &*thought.description].join("\n");
            turn.say(Role::Reasoning, text.trim());
        }
        self.content.write_reply(turn);
        for call in self.calls() {
            turn.call(&call.id, &call.name, &call.args);
            // The agent writes `cancelled` also for a call that the user stopped, but only that one has output.
            let is_refused = &*call.status == "cancelled"
                && call.result_display.as_str().is_none_or(str::is_empty);
            for (_, result) in call.result.results() {
                turn.result(&call.id, with_files(result, &call.result_display).refused(is_refused));
            }
        }
    }

    fn calls(&self) -> impl Iterator<Item = &ToolCall<'_>> {
        self.tool_calls.objects()
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.calls()
            .flat_map(|call| [&call.args, &call.result_display])
            .flat_map(|fields| PATH_ARGUMENTS.iter().filter_map(|name| fields.get(name)?.as_str()))
            .filter(|path| path.len() <= LONGEST_PATH)
    }
}
