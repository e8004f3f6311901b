//! Nanocoder keeps each session as one JSON document with OpenAI's messages.

use std::path::Path;

use serde::Deserialize;

use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Text};
use crate::formats::openai::ChatMessage;
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role, Scan, Store, TitleRank};

pub(super) static NANOCODER: Layout = Layout {
    refine: without_index,
    resume: Some("nanocoder --resume {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["NANOCODER_DATA_DIR/sessions"],
            usual: &[
                "<xdg-data>/nanocoder/sessions",
                "<macos>/Library/Application Support/nanocoder/sessions",
                "<appdata>/nanocoder/sessions",
            ],
            files: &["*.json"],
        }],
        read,
    )
};

const REFUSALS: [&str; 2] =
    ["Tool call denied by user", "Tool execution was cancelled by the user"];

fn without_index(_: &Store, mut scan: Scan) -> Scan {
    scan.sources.retain(|source| !source.path.ends_with("sessions.json"));
    scan
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Session<'a> {
    title: Text<'a>,
    working_directory: Text<'a>,
    model: Text<'a>,
    created_at: Field<'a>,
    last_accessed_at: Field<'a>,
    messages: Field<'a, ChatMessage<'a>>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(source)?;
    let session: Session = serde_json::from_str(&text)?;
    let environment = reading.environment;
    let mut chat = Chat::new(&stem(source));
    let mut turn = chat.at(None, reading);
    let details = turn.details();
    details.offer_title(TitleRank::Given, &session.title);
    details.cwd = session.working_directory.owned();
    details.model = session.model.owned();
    details.started = session.created_at.time(environment);
    details.updated = session.last_accessed_at.time(environment);
    for message in session.messages.objects() {
        let text = message.content.text();
        match &*message.role {
            "tool" => turn.result(
                &message.tool_call_id,
                CallResult::by_opening(&text)
                    .exit_code(exit_code(&text))
                    .refused(REFUSALS.iter().any(|it| text.starts_with(it))),
            ),
            "user" if text.starts_with("<conversation-summary>") => {
                let summary = text.trim_start_matches("<conversation-summary>");
                let summary =
                    summary.rsplit_once("</conversation-summary>").map_or(summary, |it| it.0);
                turn.say(Role::Summary, summary.trim());
            }
            _ => message.write_as(&mut turn, &text, None),
        }
    }
    Ok(())
}

fn exit_code(result: &str) -> Option<i32> {
    result.strip_prefix("EXIT_CODE: ")?.lines().next()?.parse().ok()
}
