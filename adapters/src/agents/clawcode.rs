//! Claw Code: JSON Lines inside each project, with Anthropic's blocks. Old sessions are one document.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use crate::formats::anthropic::{ApiMessage, Block};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation, without_side_files};
use crate::{Parent, ReadError, Reading, Relation, Role};

pub(super) static CLAW_CODE: Layout = Layout {
    // `<id>.rot-<time>.jsonl` is an earlier copy of the session.
    refine: without_side_files,
    resume: Some("claw --resume {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[
            StoreLocation { variables: &[], usual: &["<projects>/.claw/sessions"], files: FILES },
            StoreLocation {
                variables: &["CLAW_CONFIG_HOME/sessions"],
                usual: &["~/.claw/sessions"],
                files: FILES,
            },
        ],
        read,
    )
};

const FILES: &[&str] = &["**/*.jsonl", "**/*.json"];

/// One line, or a whole session in the old format.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Record<'a> {
    r#type: Text<'a>,
    workspace_root: Text<'a>,
    model: Text<'a>,
    created_at_ms: Field<'a>,
    updated_at_ms: Field<'a>,
    fork: Field<'a, Fork<'a>>,
    #[serde(alias = "message")]
    messages: Field<'a, ApiMessage<'a>>,
    timestamp_ms: Field<'a>,
    text: Text<'a>,
    summary: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Fork<'a> {
    parent_session_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ShellOutput<'a> {
    stdout: Text<'a>,
    stderr: Text<'a>,
    /// Absent after a success; else `exit_code:2`, `timeout`...
    return_code_interpretation: Text<'a>,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut transcript = Transcript { chat: Chat::new(&stem(path)), prompt_times: HashMap::new() };
    if path.extension() == Some("jsonl".as_ref()) {
        return jsonl::read(path, &mut transcript, reading);
    }
    let text = json::read_document(path)?;
    Ok(transcript.take(serde_json::from_str(&text)?, reading)?)
}

struct Transcript {
    chat: Chat,
    /// Messages have no timestamps, so these are taken from the earlier `prompt_history` records,
    /// by the prompt's text.
    prompt_times: HashMap<String, VecDeque<Timestamp>>,
}

impl Format for Transcript {
    type Record<'a> = Record<'a>;
    type State = ();

    fn take(&mut self, record: Record, reading: &mut Reading) -> serde_json::Result<()> {
        match &*record.r#type {
            "session_meta" | "" => self.describe(&record, reading),
            "compaction" => self.chat.at(None, reading).say(Role::Summary, &record.summary),
            "prompt_history" => {
                let times = self.prompt_times.entry(record.text.to_owned()).or_default();
                times.extend(record.timestamp_ms.time(reading.environment));
            }
            "message" => {}
            kind => {
                self.chat.at(None, reading).unknown(kind, &[&*record.text, &record.summary].into())
            }
        }
        let mut messages = record.messages.objects();
        messages.try_for_each(|message| self.write(message, reading))
    }
}

impl Transcript {
    fn describe(&mut self, record: &Record, reading: &mut Reading) {
        let environment = reading.environment;
        let details = self.chat.details(reading);
        details.cwd = record.workspace_root.owned();
        details.model = record.model.owned();
        details.started = record.created_at_ms.time(environment);
        details.updated = record.updated_at_ms.time(environment);
        let parent = record.fork.object().and_then(|fork| fork.parent_session_id.owned());
        details.parent = parent.map(|id| Parent { id, relation: Relation::Fork });
    }

    fn write(&mut self, message: &ApiMessage, reading: &mut Reading) -> serde_json::Result<()> {
        let time =
            self.prompt_times.get_mut(&*message.content.text()).and_then(VecDeque::pop_front);
        let mut turn = self.chat.at(time, reading);
        turn.add_tokens(message.usage());
        for block in message.content.blocks() {
            match (block, message.speaker()) {
                (Block::ToolResult { call_id, output, is_error }, _) => {
                    let plain = || CallResult::text(&output).failed(Some(is_error));
                    turn.result(call_id, shell_outcome(&output).unwrap_or_else(plain));
                }
                (block, Some(role)) => turn.block(role, block, |text| text)?,
                (Block::Text(text), None) => turn.system(text),
                (_, None) => {}
            }
        }
        Ok(())
    }
}

fn shell_outcome(output: &str) -> Option<CallResult> {
    let shell: ShellOutput =
        serde_json::from_str(output).ok().filter(|_| output.contains("\"stdout\""))?;
    let ending = shell.return_code_interpretation.given();
    let exit_code = ending.and_then(|ending| ending.strip_prefix("exit_code:")?.parse().ok());
    let streams = [shell.stdout.trim_end(), &shell.stderr].join("\n");
    Some(
        CallResult::text(streams.trim_matches('\n'))
            .exit_code(exit_code)
            .failed(Some(ending.is_some())),
    )
}
