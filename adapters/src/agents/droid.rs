//! Factory Droid: JSON Lines with a header and Anthropic's messages, and the model and tokens in a
//! side file.

use std::path::Path;

use serde::Deserialize;

use crate::formats::anthropic::{ApiMessage, Usage, without_reminders};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::stem;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, TitleRank};

pub(super) static DROID: Layout = Layout {
    companions: &["{stem}.settings.json"],
    resume: Some("droid --resume {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["FACTORY_DIR/sessions"],
            usual: &["~/.factory/sessions"],
            files: &["*.jsonl", "*/*.jsonl"],
        }],
        read,
    )
};

/// The title of a session that has none yet.
const UNTITLED: &str = "New Session";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Record<'a> {
    r#type: Text<'a>,
    timestamp: Field<'a>,
    title: Text<'a>,
    session_title: Text<'a>,
    cwd: Text<'a>,
    calling_session_id: Text<'a>,
    message: Field<'a, ApiMessage<'a>>,
    summary: Text<'a>,
    summary_text: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Settings<'a> {
    model: Text<'a>,
    token_usage: Field<'a, Usage>,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut transcript = Transcript(Chat::new(&stem(path)));
    jsonl::read(path, &mut transcript, reading)?;
    let text = json::read_document(&path.with_extension("settings.json")).unwrap_or_default();
    let settings: Settings = serde_json::from_str(&text).unwrap_or_default();
    let details = transcript.0.details(reading);
    details.model = settings.model.owned();
    details.tokens = settings.token_usage.object().map(Usage::tokens);
    Ok(())
}

/// Always read whole, since a new title is written over the first line.
struct Transcript(Chat);

impl Format for Transcript {
    type Record<'a> = Record<'a>;
    type State = ();

    fn take(&mut self, record: Record, reading: &mut Reading) -> serde_json::Result<()> {
        let mut turn = self.0.at(record.timestamp.time(reading.environment), reading);
        match &*record.r#type {
            "session_start" => {
                let details = turn.details();
                details.cwd = record.cwd.owned();
                for title in [&*record.title, &*record.session_title] {
                    if title != UNTITLED {
                        details.offer_title(TitleRank::Given, title);
                    }
                }
                if let Some(id) = record.calling_session_id.owned() {
                    details.set_spawner(id);
                }
            }
            "message" => {
                if let Some(message) = record.message.object()
                    && let Some(role) = message.speaker()
                {
                    turn.blocks(role, &message.content, without_reminders)?;
                }
            }
            "compaction_state" => {
                turn.say(Role::Summary, record.summary.given().unwrap_or(&record.summary_text));
            }
            _ => {}
        }
        Ok(())
    }
}
