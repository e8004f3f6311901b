//! GitHub Copilot CLI: a folder for each session, with its events and a `workspace.yaml`. Earlier
//! releases wrote the events to a file of their own, and before that a timeline in one document.

mod events;
mod record;
mod requests;
mod timeline;

use std::path::Path;

use serde::Deserialize;

use self::events::Events;
use crate::formats::chat::Chat;
use crate::formats::tools::{CallResult, exit_code_in};
use crate::formats::{json, jsonl, yaml};
use crate::layout::{Layout, StoreLocation};
use crate::{Details, ReadError, Reading, TitleRank};

const WORKSPACE: &str = "workspace.yaml";

const PLACES: &[StoreLocation] = &[
    StoreLocation {
        variables: &["DEJA_COPILOT_ROOT", "COPILOT_HOME/session-state"],
        usual: &["~/.copilot/session-state", "<xdg-state>/.copilot/session-state"],
        files: &["*/events.jsonl", "*.jsonl"],
    },
    StoreLocation {
        variables: &["COPILOT_HOME/history-session-state"],
        usual: &["~/.copilot/history-session-state", "<xdg-state>/.copilot/history-session-state"],
        files: &["*.json"],
    },
];

pub(super) static COPILOT: Layout = Layout {
    companions: &[WORKSPACE],
    resume: Some("copilot --resume {id}"),
    ..Layout::new(PLACES, read)
};

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if source.extension().is_some_and(|it| it == "json") {
        return timeline::read(source, reading);
    }
    let folder = source.parent().filter(|_| source.ends_with("events.jsonl"));
    let id = folder.map_or(source.file_stem(), Path::file_name).unwrap_or_default();
    let mut chat = Chat::new(&id.to_string_lossy());
    if let Some(workspace) = folder.and_then(Workspace::read) {
        workspace.describe(chat.details(reading));
    }
    read_events(source, chat, reading)
}

/// Copilot in VS Code writes the same events.
pub(super) fn read_events(
    source: &Path,
    chat: Chat,
    reading: &mut Reading,
) -> Result<(), ReadError> {
    let mut events = Events::new(chat);
    jsonl::preview(source, reading.environment, |json| events.preview(json))?;
    jsonl::read(source, &mut events, reading)
}

#[derive(Deserialize)]
struct Workspace {
    cwd: Option<String>,
    branch: Option<String>,
    name: Option<String>,
    summary: Option<String>,
    user_named: Option<String>,
}

impl Workspace {
    fn read(folder: &Path) -> Option<Self> {
        let text = String::from_utf8(json::read_file(&folder.join(WORKSPACE)).ok()??).ok()?;
        serde_json::from_value(yaml::parse_untyped(&text)?).ok()
    }

    fn describe(self, details: &mut Details) {
        let is_given = self.user_named.as_deref().and_then(yaml::boolean) != Some(false);
        let rank = if is_given { TitleRank::Given } else { TitleRank::Generated };
        details.offer_title(TitleRank::Generated, &self.summary.unwrap_or_default());
        details.offer_title(rank, &self.name.unwrap_or_default());
        details.cwd = self.cwd;
        details.branch = self.branch;
    }
}

/// A command's output ends with a line such as `<exited with exit code 2>`.
fn outcome(output: &str) -> CallResult {
    let (rest, last) = output.trim_end().rsplit_once('\n').unwrap_or(("", output.trim_end()));
    match exit_code_in(last).filter(|_| last.starts_with('<') && last.ends_with('>')) {
        Some(exit_code) => CallResult::text(rest).exit_code(Some(exit_code)),
        None => CallResult::text(output),
    }
}
