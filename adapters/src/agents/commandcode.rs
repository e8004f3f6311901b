//! Command Code: JSON Lines with a header and Anthropic's messages. Before 1.73 there was no header,
//! and each line was a bare message.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::{Block, Content, speaker};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::layout::{Layout, Removal, StoreLocation, without_side_files};
use crate::{ReadError, Reading, Role, TitleRank};

pub(super) static COMMAND_CODE: Layout = Layout {
    companions: &["{stem}.meta.json"],
    refine: without_side_files,
    resume: Some(if cfg!(windows) { "cmdc --resume {id}" } else { "cmd --resume {id}" }),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_COMMANDCODE_ROOT"],
            usual: &["~/.commandcode/projects"],
            files: &["*/*.jsonl"],
        }],
        read,
    )
};

/// A line, the message within one, or the side file.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Record<'a> {
    r#type: Text<'a>,
    timestamp: Field<'a>,
    cwd: Text<'a>,
    title: Text<'a>,
    summary: Text<'a>,
    message: Field<'a, Record<'a>>,
    role: Text<'a>,
    content: Content<'a>,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut transcript = Transcript(Chat::new(&stem(path)));
    jsonl::read(path, &mut transcript, reading)?;
    let text = json::read_document(&path.with_extension("meta.json")).unwrap_or_default();
    let meta: Record = serde_json::from_str(&text).unwrap_or_default();
    transcript.0.details(reading).offer_title(TitleRank::Given, &meta.title);
    Ok(())
}

/// Always read whole, since an old file is converted in place.
struct Transcript(Chat);

impl Format for Transcript {
    type Record<'a> = (Record<'a>, &'a str);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(
        &mut self,
        (record, json): (Record, &str),
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let mut turn = self.0.at(record.timestamp.time(reading.environment), reading);
        match &*record.r#type {
            "session" => turn.details().cwd = record.cwd.owned(),
            "compaction" => turn.say(Role::Summary, &record.summary),
            "message" | "" => {
                let message = record.message.object().unwrap_or(&record);
                let role = speaker(&message.role).unwrap_or(if &*message.role == "tool" {
                    Role::Tool
                } else {
                    Role::Context
                });
                message.content.blocks().try_for_each(|block| write(role, block, &mut turn))?;
            }
            "model_change" => {}
            kind => turn.unknown(kind, &json::value(json)),
        }
        Ok(())
    }
}

fn write(role: Role, block: Block, turn: &mut TurnWriter) -> serde_json::Result<()> {
    let Block::ToolUse { id, name: "shell_command" | "monitor_command", input } = block else {
        return turn.block(role, block, |text| text);
    };
    let input: Value = serde_json::from_str(input.get())?;
    let arguments = input["args"].as_array().into_iter().flatten();
    let words = [&input["command"]].into_iter().chain(arguments).filter_map(Value::as_str);
    turn.start_command(id, &words.collect::<Vec<_>>().join(" "));
    Ok(())
}
