//! One JSON file for each session, message and part, named so that they sort in order of creation.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::database;
use super::record::Times;
use super::session::{Session, StoredMessage};
use crate::formats::json::{self, Field, Text};
use crate::formats::paths::stem;
use crate::{ReadError, Reading, Scan, Store};

pub(super) const SESSIONS: &str = "storage/session/*/*.json";
/// The earliest releases kept a tree for each project.
pub(super) const PROJECT_SESSIONS: &str = "project/*/storage/session/info/*.json";

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Info<'a> {
    title: Text<'a>,
    directory: Text<'a>,
    #[serde(rename = "parentID")]
    parent_id: Text<'a>,
    time: Field<'a, Times<'a>>,
    revert: serde_json::Value,
}

/// The folders that belong to a session's file.
struct Folders<'a> {
    data: &'a Path,
    messages: PathBuf,
    parts: PathBuf,
}

impl<'a> Folders<'a> {
    fn of(session: &'a Path) -> Option<Self> {
        let id = session.file_stem().filter(|_| is_json(session))?;
        let above = |levels| session.ancestors().nth(levels);
        Some(match above(1)?.ends_with("session/info") {
            true => Self {
                data: above(6)?,
                messages: above(2)?.join("message").join(id),
                parts: above(2)?.join("part").join(id),
            },
            false => Self {
                data: above(4)?,
                messages: above(3)?.join("message").join(id),
                parts: above(3)?.join("part"),
            },
        })
    }

    fn parts_of(&self, message: &Path) -> PathBuf {
        self.parts.join(message.file_stem().unwrap_or_default())
    }
}

/// A reply does not change the session's file. It adds a message file and rewrites it at the end,
/// so the stamp includes the message folder and the last message.
pub(super) fn with_messages(_: &Store, mut scan: Scan) -> Scan {
    for source in &mut scan.sources {
        let session = source.path.clone();
        let Some(folders) = Folders::of(&session) else { continue };
        source.add_companion(&folders.messages);
        if let Some(last) = documents(&folders.messages).unwrap_or_default().last() {
            source.add_companion(last);
            source.add_companion(&folders.parts_of(last));
        }
    }
    scan
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let folders = Folders::of(source)
        .ok_or_else(|| ReadError::Format("a session's file lies outside its tree".to_owned()))?;
    let id = stem(source).into_owned();
    if database::any_holds(folders.data, &id, reading.environment) {
        return Ok(());
    }
    let info = json::read_document(source)?;
    let info: Info = serde_json::from_str(&info)?;
    let times = info.time.object();
    let session = Session {
        id,
        title: info.title.owned(),
        directory: info.directory.owned(),
        spawned_by: info.parent_id.owned(),
        forked_from: None,
        reverted_from: Session::first_reverted(&info.revert),
        is_archived: times.is_some_and(|times| times.archived.or_zero() > 0),
        started: times.and_then(|times| times.created.time(reading.environment)),
    };

    let mut load = |path: &PathBuf| json::read_document(path).map_err(|it| reading.skip(it)).ok();
    let mut messages = Vec::new();
    for message in documents(&folders.messages)? {
        let Some(data) = load(&message) else { continue };
        let parts = documents(&folders.parts_of(&message))?.iter().filter_map(&mut load).collect();
        messages.push(StoredMessage {
            id: stem(&message).into_owned(),
            data,
            parts,
            ..StoredMessage::default()
        });
    }
    session.write(&messages, reading);
    Ok(())
}

fn documents(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries?.flatten().map(|entry| entry.path()).filter(|it| is_json(it)).collect(),
    };
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

pub(super) fn is_json(path: &Path) -> bool {
    path.extension() == Some("json".as_ref())
}
