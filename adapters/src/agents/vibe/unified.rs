//! The store of Vibe 3: a snapshot in chunks, and a journal of the changes since. Old snapshots and
//! journals stay on disk, so only those that `CURRENT` points to are read.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{META, Meta, Stats};
use crate::formats::anthropic::Content;
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, RawWithId, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::tools::CallResult;
use crate::{ReadError, Reading, Role, Scan, Store};

pub(super) const CURRENT: &str = "CURRENT";
const JOURNALS: &str = "journal";

/// Includes the journals in the stamp, since a running session changes no other file.
pub(super) fn with_journals(_: &Store, mut scan: Scan) -> Scan {
    for source in scan.sources.iter_mut().filter(|source| source.path.ends_with(CURRENT)) {
        let mut journals = Scan::walk(&source.path.with_file_name(JOURNALS), 1, |_| true);
        journals.sources.sort_unstable_by_key(|journal| journal.stamp);
        journals.sources.iter().for_each(|journal| source.absorb(journal));
        scan.folders.append(&mut journals.folders);
    }
    scan
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let current: Current = load(source)?;
    let generation = source.with_file_name("generations").join(plain_name(&current.generation)?);
    let manifest: Manifest = load(&generation.join("manifest.json"))?;

    let Projection { snapshot } = load(&generation.join("projection-state.json"))?;
    let mut history =
        History { entries: snapshot.history.entries, usage: snapshot.session.token_usage };
    for hash in manifest.projection_state.chunks.unwrap_or_default() {
        let chunk = source.with_file_name("chunks").join(plain_name(&hash)?).with_extension("json");
        match load::<Vec<RawWithId>>(&chunk) {
            Ok(entries) => history.entries.extend(entries),
            Err(error @ ReadError::Format(_)) => reading.skip(error),
            Err(error) => return Err(error),
        }
    }
    if let Some(name) = Path::new(&manifest.recovery_journal_segment.path).file_name() {
        let journal = source.with_file_name(JOURNALS).join(name);
        if journal.is_file() {
            jsonl::read(&journal, &mut history, reading)?;
        }
    }

    let meta = json::read_companion(&source.with_file_name(META))?;
    let meta: Meta = serde_json::from_str(&meta).unwrap_or_default();
    let session_id = Field::Text(current.session_id.into()).into();
    let mut chat = Meta { session_id, ..meta }.chat(reading)?;
    chat.details(reading).tokens = history.usage.as_ref().map(Stats::tokens);
    for entry in &history.entries {
        let json = entry.json.get();
        match serde_json::from_str::<HistoryEntry>(json) {
            Ok(entry) => entry.write(json, &mut chat, reading),
            Err(error) => reading.skip(json::cause(&error)),
        }
    }
    Ok(())
}

fn load<T: DeserializeOwned>(path: &Path) -> Result<T, ReadError> {
    Ok(serde_json::from_str(&json::read_document(path)?)?)
}

/// Rejects a name such as `../x`, which could point outside the session's folder.
fn plain_name(name: &str) -> Result<&str, ReadError> {
    match name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        true => Ok(name),
        false => Err(ReadError::Format("a generation or a chunk has an invalid name".to_owned())),
    }
}

#[derive(Deserialize)]
struct Current {
    session_id: String,
    generation: String,
}

#[derive(Deserialize)]
struct Manifest {
    projection_state: Reference,
    #[serde(default)]
    recovery_journal_segment: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    path: String,
    chunks: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Projection {
    snapshot: Snapshot,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snapshot {
    history: Page,
    session: Summary,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Page {
    entries: Vec<RawWithId>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Summary {
    token_usage: Option<Stats>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct JournalLine<'a> {
    r#type: Text<'a>,
    payload: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Changes {
    delta: Vec<Change>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    op: String,
    id: String,
    entry: Option<RawWithId>,
    entries: Vec<RawWithId>,
    state: Snapshot,
}

struct History {
    entries: Vec<RawWithId>,
    usage: Option<Stats>,
}

impl History {
    fn apply(&mut self, change: Change) {
        match &*change.op {
            "append_entry" => self.entries.extend(change.entry),
            "replace_entry" | "remove_entry" => {
                if let Some(index) = self.entries.iter().rposition(|entry| entry.id == change.id) {
                    self.entries.splice(index..=index, change.entry);
                }
            }
            "set_history_entries" => self.entries = change.entries,
            "set_envelope" => self.usage = change.state.session.token_usage,
            _ => {}
        }
    }
}

impl Format for History {
    type Record<'a> = JournalLine<'a>;
    type State = ();

    fn take(&mut self, line: JournalLine, _: &mut Reading) -> serde_json::Result<()> {
        if let ("projection_delta", Some(payload)) = (&*line.r#type, line.payload) {
            let changes: Changes = serde_json::from_str(payload.get())?;
            changes.delta.into_iter().for_each(|change| self.apply(change));
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct HistoryEntry<'a> {
    id: Text<'a>,
    r#type: Text<'a>,
    created_at: Field<'a>,
    message: Text<'a>,
    details: Value,
    role: Text<'a>,
    content: Content<'a>,
    text: Text<'a>,
    detail: Field<'a, Call<'a>>,
    /// The result, if the entry is an `effect` (a tool call).
    state: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Call<'a> {
    tool_name: Text<'a>,
    input: Value,
}

impl HistoryEntry<'_> {
    fn write(&self, json: &str, chat: &mut Chat, reading: &mut Reading) {
        let mut turn = chat.at(self.created_at.time(reading.environment), reading);
        match (&*self.r#type, &*self.role, self.detail.object()) {
            ("effect", _, Some(call)) => {
                turn.call(&self.id, &call.tool_name, &call.input);
                turn.result(&self.id, self.call_result());
            }
            ("message", "user", _) => turn.say(Role::User, &self.content.text()),
            ("message", "assistant", _) => {
                turn.say_growing(self.id.owned(), Role::Assistant, &self.content.text())
            }
            ("message", ..) => turn.system(&self.content.text()),
            ("reasoning", ..) => turn.say_growing(self.id.owned(), Role::Reasoning, &self.text),
            (kind @ ("checkpoint" | "notice"), ..) => {
                turn.say(Role::Context, &self.message);
                turn.describe(kind, &self.details);
            }
            // A question to the user, and their answer.
            ("callback", ..) => turn.describe("callback", &self.state),
            (kind, ..) => turn.unknown(kind, &json::value(json)),
        }
    }

    fn call_result(&self) -> CallResult {
        let status = self.state["status"].as_str().unwrap_or_default();
        let output = &self.state["output"];
        let created = (output["structured_content"]["file_existed"] == false).then_some("");
        let previous =
            output["_meta"]["mistralai.vibe.sdk.search_replace"]["previous_content"].as_str();
        ["/output/structured_content", "/output/content", "/error/message", "/output", "/reason"]
            .iter()
            .find_map(|pointer| self.state.pointer(pointer).filter(|result| !result.is_null()))
            .map(CallResult::value)
            .unwrap_or_default()
            .failed(matches!(status, "cancelled" | "failed").then_some(true))
            .completed(status == "completed")
            .running(status == "running")
            .refused(status == "skipped" || self.state["decision"] == "skip")
            .files(previous.or(created), None)
    }
}
