//! Grok Build: a folder for each session, `sessions/<encoded cwd>/<id>`, with a stream of updates
//! and a summary. An unrelated community CLI of the same name keeps a database in the same home.

mod community;
mod history;
mod updates;

use std::fs;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::formats::chat::Chat;
use crate::formats::json::{Field, Text, side_file};
use crate::formats::paths::{children, folder_name};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, Environment, Kind, Parent, ReadError, Reading, Relation, TitleRank};

const UPDATES: &str = "updates.jsonl";
/// Derived from the updates, and without times.
const HISTORY: &str = "chat_history.jsonl";
const SUMMARY: &str = "summary.json";

pub(super) static GROK: Layout = Layout {
    companions: &[SUMMARY, HISTORY],
    refine: |_, scan| scan.preferring(UPDATES, HISTORY),
    resume: Some("grok --resume {id}"),
    can_resume: is_log,
    delete: Removal::Folder,
    ..Layout::new(
        &[
            StoreLocation {
                variables: &["DEJA_GROK_ROOT", "GROK_HOME"],
                usual: &["~/.grok"],
                files: &["sessions/*/*/updates.jsonl", "sessions/*/*/chat_history.jsonl"],
            },
            StoreLocation {
                variables: &["DEJA_GROK_DB", "DEJA_GROK_ROOT/grok.db"],
                usual: &["~/.grok/grok.db"],
                files: &["grok.db"],
            },
        ],
        read,
    )
};

fn is_log(source: &Path) -> bool {
    source.ends_with(UPDATES) || source.ends_with(HISTORY)
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if !is_log(source) {
        return community::read(source, reading);
    }
    let summary = side_file(source, SUMMARY);
    let summary: Summary = serde_json::from_str(&summary).unwrap_or_default();
    let mut chat = Chat::new(&folder_name(source, 1));
    *chat.details(reading) = summary.details(source, reading.environment);
    if source.ends_with(UPDATES) {
        updates::read(source, &mut chat, reading)?;
    }
    let history = source.with_file_name(HISTORY);
    if !chat.has_begun() && history.is_file() {
        history::read(&history, &mut chat, reading)?;
    }
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Summary<'a> {
    info: Field<'a, Info<'a>>,
    generated_title: Text<'a>,
    session_summary: Text<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
    current_model_id: Text<'a>,
    head_branch: Text<'a>,
    session_kind: Text<'a>,
    parent_session_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Info<'a> {
    cwd: Text<'a>,
}

impl Summary<'_> {
    fn details(&self, source: &Path, environment: &Environment) -> Details {
        let is_subagent = self.session_kind.starts_with("subagent");
        let relation = if is_subagent { Relation::Subagent } else { Relation::Fork };
        let mut details = Details {
            cwd: self.info.object().and_then(|info| info.cwd.owned()).or_else(|| cwd_of(source)),
            branch: self.head_branch.owned(),
            model: self.current_model_id.owned(),
            kind: is_subagent.then_some(Kind::Subagent),
            parent: self
                .parent_session_id
                .owned()
                .or_else(|| is_subagent.then(|| spawner(source))?)
                .map(|id| Parent { id, relation }),
            started: self.created_at.time(environment),
            updated: self.updated_at.time(environment),
            ..Details::default()
        };
        details.offer_title(TitleRank::Generated, &self.session_summary);
        details.offer_title(TitleRank::Generated, &self.generated_title);
        details
    }
}

/// The session that has a folder `subagents/<this session's id>`. A subagent may work in another project.
fn spawner(source: &Path) -> Option<String> {
    let link = Path::new("subagents").join(&*folder_name(source, 1));
    let mut projects = children(source.ancestors().nth(3)?);
    let parent =
        projects.find_map(|project| children(&project).find(|it| it.join(&link).is_dir()))?;
    Some(parent.file_name()?.to_str()?.to_owned())
}

/// A path that is too long for a folder's name is spelled out in `.cwd`.
fn cwd_of(source: &Path) -> Option<String> {
    let spelled_out = source.parent()?.with_file_name(".cwd");
    if spelled_out.is_file() {
        return Some(fs::read_to_string(spelled_out).ok()?.trim().to_owned());
    }
    Some(percent_decode_str(&folder_name(source, 2)).decode_utf8_lossy().into_owned())
}
