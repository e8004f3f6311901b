//! A patch is told twice: by the model's call, and, if Codex went on to apply it, by an event with
//! its status and the contents of the files that it added or deleted.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::record::{Change, Payload};
use super::tools;
use crate::formats::diff;
use crate::formats::file_states::KnownFiles;
use crate::{FileStates, Message, Outcome, Status};

/// Bounds the bookmark. Further files get a status, but no contents.
const MAX_PATHS: usize = 256;

/// What is remembered of a patch until it ends.
#[derive(Serialize, Deserialize)]
pub(super) struct Patch {
    edits: usize,
    /// The length and hash of each path. The call may give it as relative and the event as absolute.
    paths: Vec<(usize, u64)>,
}

impl Patch {
    pub(super) fn of(edits: &[Message]) -> Self {
        let key = |edit: &Message| {
            let path = edit.path.as_deref().unwrap_or_default().replace('\\', "/");
            let path = path.rsplit_once("./").map_or(&*path, |(_, below)| below);
            (path.len(), xxh3_64(path.as_bytes()))
        };
        Self { edits: edits.len(), paths: edits.iter().take(MAX_PATHS).map(key).collect() }
    }

    /// Each edit has a call id of its own, because file contents reach an edit by that id. The last
    /// has the patch's, so that the output follows all of them.
    pub(super) fn call_ids(&self, id: &str) -> impl Iterator<Item = String> {
        (1..self.edits).map(move |number| format!("{id}/{number}")).chain([id.to_owned()])
    }

    pub(super) fn is_told_by(&self, end: &Payload) -> bool {
        changes(end).any(|(path, _)| self.position(path).is_some())
    }

    /// The outcome of each edit.
    pub(super) fn outcomes(&self, end: &Payload, files: &mut KnownFiles) -> Vec<Outcome> {
        let status = tools::status(end).unwrap_or(Status::Ok);
        let mut outcomes = vec![Outcome::from(status); self.edits];
        for (path, change) in changes(end).filter(|_| status == Status::Ok) {
            if let Some(position) = self.position(path) {
                outcomes[position].files = states(path, change, files);
            }
        }
        outcomes
    }

    /// The event's edits of files that the call does not name.
    pub(super) fn other_edits(&self, end: &Payload) -> Vec<Message> {
        let is_named = |path: &str| self.edits > MAX_PATHS || self.position(path).is_some();
        let mut edits = edits(end);
        edits.retain(|edit| !edit.path.as_deref().is_some_and(is_named));
        edits
    }

    /// The edit with the longest path that this one ends with.
    fn position(&self, path: &str) -> Option<usize> {
        let path = path.replace('\\', "/").into_bytes();
        let is_ending = |&(length, hash): &(usize, u64)| {
            path.len().checked_sub(length).is_some_and(|start| {
                (start == 0 || path[start - 1] == b'/') && xxh3_64(&path[start..]) == hash
            })
        };
        let matches = self.paths.iter().enumerate().filter(|(_, key)| is_ending(key));
        matches.max_by_key(|(_, (length, _))| *length).map(|(position, _)| position)
    }
}

/// The edits of a patch that only its event tells. A move edits both of its paths.
pub(super) fn edits(end: &Payload) -> Vec<Message> {
    let mut edits = Vec::new();
    for (path, change) in changes(end) {
        let diff = match &*change.r#type {
            "add" => diff::created(&change.content),
            "delete" => diff::replaced(&change.content, ""),
            _ => change.unified_diff.trim_end_matches('\n').to_owned(),
        };
        edits.extend(change.move_path.given().map(|_| Message::edit(path, "")));
        edits.push(Message::edit(change.move_path.given().unwrap_or(path), diff));
    }
    edits
}

fn changes<'a>(end: &'a Payload) -> impl Iterator<Item = (&'a str, &'a Change<'a>)> {
    let changes = end.changes.object().into_iter().flatten();
    changes.filter_map(|(path, change)| Some((&**path, change.object()?)))
}

fn states(path: &str, change: &Change, files: &mut KnownFiles) -> FileStates {
    let content = &*change.content;
    match &*change.r#type {
        "add" => files.edit(path, &diff::created(content), Some(""), Some(content)),
        "delete" => files.edit(path, "", Some(content), Some("")),
        _ => files.edit(path, "", None, None),
    }
}
