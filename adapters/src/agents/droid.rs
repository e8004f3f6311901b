//! Factory Droid: JSON Lines with a header and Anthropic's messages, and the model and tokens in a
//! side file.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use crate::formats::anthropic::{Block, Content, Usage};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::formats::raw_json::Raw;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, Parent, ReadError, Reading, Relation, Role, TitleRank};

const FILES: &[&str] = &["*.jsonl", "*/*.jsonl"];

pub(super) static DROID: Layout = Layout {
    companions: &["{stem}.settings.json"],
    resume: Some("droid --resume {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[
            StoreLocation {
                variables: &["FACTORY_HOME_OVERRIDE/.factory/sessions"],
                usual: &["~/.factory/sessions"],
                files: FILES,
            },
            // Droid itself ignores this one, so it only adds a store.
            StoreLocation { variables: &["FACTORY_DIR/sessions"], usual: &[], files: FILES },
        ],
        read,
    )
};

/// The title of a session that has none yet.
const UNTITLED: &str = "New Session";
/// Notices that are stored as prompts, and that earlier releases do not mark.
const INTERRUPTIONS: [&str; 2] = ["Request interrupted by user", "Request cancelled by user"];
const REFUSALS: [&str; 2] = ["Tool execution cancelled by user", "Tool cancelled:"];
/// This kind of summary only repeats the conversation for another provider.
const REPLAY: &str = "provider_switch_serialization";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Record<'a> {
    r#type: Text<'a>,
    timestamp: Field<'a>,
    title: Text<'a>,
    session_title: Text<'a>,
    cwd: Text<'a>,
    calling_session_id: Text<'a>,
    id: Text<'a>,
    last_cwd: Text<'a>,
    parent: Text<'a>,
    forked_at_message_id: Text<'a>,
    message: Field<'a, Body<'a>>,
    summary_kind: Text<'a>,
    summary: Text<'a>,
    summary_text: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Body<'a> {
    role: Text<'a>,
    content: Content<'a>,
    visibility: Text<'a>,
}

/// A compaction names the last message that it replaces.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Compaction {
    id: Option<String>,
    summary_kind: Option<String>,
    anchor_message: Option<Anchor>,
}

#[derive(Deserialize)]
struct Anchor {
    id: String,
}

/// A command that the user ran with `!`. It is stored as a prompt, in JSON.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ShellRun<'a> {
    r#type: Text<'a>,
    command: Text<'a>,
    stdout: Text<'a>,
    stderr: Text<'a>,
    exit_code: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Settings<'a> {
    model: Text<'a>,
    token_usage: Field<'a, Usage>,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let (mut ids, mut compacted_until) = (HashSet::new(), None);
    jsonl::preview(path, reading.environment, |line| {
        let record: Compaction = serde_json::from_str(line).unwrap_or_default();
        let anchor = record.anchor_message.filter(|anchor| ids.contains(&anchor.id));
        if let Some(anchor) = anchor.filter(|_| record.summary_kind.as_deref() != Some(REPLAY)) {
            compacted_until = Some(anchor.id);
        }
        ids.extend(record.id);
    })?;
    let id = stem(path);
    let mut transcript = Transcript { chat: Chat::new(&id), compacted_until, last_time: None };
    jsonl::read(path, &mut transcript, reading)?;

    let text = json::read_document(&path.with_extension("settings.json")).unwrap_or_default();
    let settings: Settings = serde_json::from_str(&text).unwrap_or_default();
    let mut turn = transcript.chat.at(transcript.last_time, reading);
    turn.details().model = settings.model.owned();
    // Droid keeps only a sum, which starts at zero in a fork.
    let usage = settings.token_usage.object().map(Usage::usage).unwrap_or_default();
    turn.request_with_id(id, usage);
    Ok(())
}

/// Always read whole, since a new title is written over the first line.
struct Transcript {
    chat: Chat,
    /// The id of the last inactive message, until that has been read.
    compacted_until: Option<String>,
    last_time: Option<Timestamp>,
}

impl Format for Transcript {
    type Record<'a> = Raw<'a, Record<'a>>;
    type State = ();

    fn take(
        &mut self,
        Raw { record, json }: Raw<Record>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let time = record.timestamp.time(reading.environment);
        self.last_time = time.or(self.last_time);
        let mut turn = self.chat.at(time, reading);
        turn.active = self.compacted_until.is_none();
        self.compacted_until.take_if(|id| **id == *record.id);
        match &*record.r#type {
            "session_start" => record.describe(turn.details()),
            "message" => record.message.objects().try_for_each(|body| body.write(&mut turn))?,
            "compaction_state" => {
                let role =
                    if &*record.summary_kind == REPLAY { Role::Context } else { Role::Summary };
                turn.say(role, record.summary.given().unwrap_or(&record.summary_text));
            }
            // Repeats the arguments of a call.
            "todo_state" => {}
            kind @ ("agent_turn_outcome" | "session_end") => turn.keep_json(kind, json),
            kind => turn.keep_unknown_json(kind, json),
        }
        Ok(())
    }
}

impl Record<'_> {
    fn describe(&self, details: &mut Details) {
        details.cwd = self.last_cwd.owned().or(self.cwd.owned());
        for title in [&*self.title, &*self.session_title] {
            if title != UNTITLED {
                details.offer_title(TitleRank::Given, title);
            }
        }
        let is_fork = !self.forked_at_message_id.is_empty();
        let relation = if is_fork { Relation::Fork } else { Relation::Continuation };
        details.parent = self.parent.owned().map(|id| Parent { id, relation });
        if let Some(id) = self.calling_session_id.owned() {
            details.set_spawner(id);
        }
    }
}

impl Body<'_> {
    fn write(&self, turn: &mut TurnWriter) -> serde_json::Result<()> {
        let role = match (&*self.role, &*self.visibility) {
            ("user", "" | "both") => Role::User,
            ("assistant", _) => Role::Assistant,
            _ => Role::Context,
        };
        for block in self.content.blocks() {
            match block {
                Block::Text(text) if role != Role::Assistant => write_text(role, text, turn),
                Block::ToolResult { call_id, output, is_error } => {
                    let failed = is_error || output.starts_with("Error:");
                    turn.result(
                        call_id,
                        CallResult::text(&output).failed(Some(failed)).refused(is_refusal(&output)),
                    );
                }
                _ => turn.block(role, block, |text| text)?,
            }
        }
        Ok(())
    }
}

fn write_text(role: Role, text: &str, turn: &mut TurnWriter) {
    let heading = text.lines().next().unwrap_or_default();
    let is_mentioned_file = heading.starts_with("Contents of ")
        && heading.contains(" (lines ")
        && heading.ends_with("):");
    match serde_json::from_str::<ShellRun>(text) {
        Ok(run) if &*run.r#type == "bash_result" => {
            let output = [&*run.stdout, &*run.stderr].join("\n");
            turn.command(&run.command, output.trim(), run.exit_code.get());
        }
        _ if is_mentioned_file || INTERRUPTIONS.contains(&text) => turn.say(Role::Context, text),
        _ => turn.say(role, text),
    }
}

fn is_refusal(output: &str) -> bool {
    REFUSALS.iter().any(|start| output.trim_start_matches("Error: ").starts_with(start))
}
