//! The files under `projects`:
//!
//! ```text
//! <project>/<id>.jsonl                                a session
//! <project>/<id>/custom-title.json                    its title
//! <project>/<id>/tool-results/<name>                  an output too large for the transcript
//! <project>/<id>/subagents/**/agent-<id>.jsonl        a subagent; in 2.0, beside the sessions
//! <project>/<id>/subagents/**/agent-<id>.meta.json    its description
//! ```

use std::collections::HashMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::formats::{json, paths};
use crate::{Scan, Title, TitleRank};

/// Down to `<project>/<id>/subagents/workflows/<run>/<file>`.
const DEPTH: usize = 6;
const TITLE_FILE: &str = "custom-title.json";

/// Whose transcript a file is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner<'a> {
    Session(&'a str),
    Subagent(&'a str),
}

impl<'a> Owner<'a> {
    pub(super) fn of(transcript: &'a Path) -> Option<Self> {
        let stem = paths::name(transcript).strip_suffix(".jsonl")?;
        if stem == "journal" || stem.contains(".orphaned-") {
            return None;
        }
        Some(stem.strip_prefix("agent-").map_or(Self::Session(stem), Self::Subagent))
    }
}

pub(super) fn scan(projects: &Path) -> Scan {
    let deepest_session = separators(projects) + 2;
    let wanted = |path: &Path| match Owner::of(path) {
        Some(Owner::Session(_)) => separators(path) <= deepest_session,
        Some(Owner::Subagent(_)) => true,
        None => transcript_titled_by(path).is_some(),
    };
    let mut scan = Scan::walk(projects, DEPTH, wanted);
    let title_files: HashMap<_, _> = scan
        .sources
        .extract_if(.., |source| !paths::name_bytes(&source.path).ends_with(b".jsonl"))
        .filter_map(|source| Some((transcript_titled_by(&source.path)?.into_os_string(), source)))
        .collect();
    for transcript in scan.sources.iter_mut().filter(|_| !title_files.is_empty()) {
        if let Some(title_file) = title_files.get(transcript.path.as_os_str()) {
            transcript.absorb(title_file);
        }
    }
    scan
}

fn separators(path: &Path) -> usize {
    memchr::memchr2_iter(b'/', MAIN_SEPARATOR as u8, path.as_os_str().as_encoded_bytes()).count()
}

fn transcript_titled_by(side_file: &Path) -> Option<PathBuf> {
    match side_file.file_name()?.to_str()? {
        TITLE_FILE => Some(side_file.parent()?.with_added_extension("jsonl")),
        name => {
            Some(side_file.with_file_name(format!("{}.jsonl", name.strip_suffix(".meta.json")?)))
        }
    }
}

/// The title in a transcript's side file, if it has a sound one.
pub(super) fn side_title(transcript: &Path, owner: Owner) -> Option<Title> {
    #[derive(Deserialize)]
    struct SideFile {
        #[serde(rename = "customTitle", alias = "description")]
        title: String,
    }

    let (path, rank) = match owner {
        Owner::Session(_) => (transcript.with_extension("").join(TITLE_FILE), TitleRank::Given),
        Owner::Subagent(_) => (transcript.with_extension("meta.json"), TitleRank::Generated),
    };
    let bytes = json::read_file(&path).ok()??;
    let SideFile { title } = serde_json::from_str(&json::repair(&bytes)).ok()?;
    Some(Title { rank, text: title })
}

/// An output that was set aside. Only the name in the recorded path is used: the store may have
/// moved, and a transcript must not be able to have just any file read.
pub(super) fn persisted_output(transcript: &Path, recorded: &str) -> Option<String> {
    let name = Path::new(recorded.rsplit(['/', '\\']).next()?).file_name()?;
    let path = session_folder(transcript)?.join("tool-results").join(name);
    let bytes = json::read_file(&path).ok()??;
    // An MCP result that consists of blocks is saved as JSON, whose escapes would hide words.
    if path.extension().is_some_and(|extension| extension == "json")
        && let Ok(blocks) = serde_json::from_str::<Vec<TextBlock>>(&json::repair(&bytes))
    {
        return Some(Vec::from_iter(blocks.into_iter().map(|block| block.text)).join("\n"));
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TextBlock {
    #[serde(rename = "type")]
    _kind: IgnoredAny,
    text: String,
}

/// Whether a subagent that this transcript mentions has a transcript of its own, or had one.
pub(super) fn has_subagent_file(transcript: &Path, agent_id: &str) -> bool {
    let name = format!("agent-{agent_id}.jsonl");
    session_folder(transcript).is_some_and(|folder| folder.join("subagents").is_dir())
        || transcript.with_file_name(name).is_file()
}

fn session_folder(transcript: &Path) -> Option<PathBuf> {
    match transcript.ancestors().find(|folder| folder.ends_with("subagents")) {
        Some(subagents) => subagents.parent().map(Path::to_owned),
        None => Some(transcript.with_extension("")),
    }
}
