//! Gathers what happened to a file, in all sessions and in order.

use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::{FileStates, Role};
use jiff::Timestamp;

use crate::common::paths::is_same;
use crate::history::answers::Corpus;
use crate::history::answers::file_commands::Effect;
use crate::history::answers::target::EditedFile;
use crate::index::DocumentKey;

/// How many earlier names and copies of a file are followed.
const MOST_PATHS: usize = 8;

pub(super) struct Event {
    pub place: DocumentKey,
    /// Orders the events of one command line.
    step: usize,
    pub time: Option<Timestamp>,
    pub path: PathBuf,
    pub action: Action,
}

pub(super) enum Action {
    /// Its text is read only when its turn comes, since a file can have thousands.
    Edit { moved_from: Option<PathBuf> },
    /// `is_named` is false if it names only a folder or a glob, which the file may not have been in.
    Command { text: String, effect: Effect, is_named: bool },
}

impl Event {
    fn source(&self) -> Option<&PathBuf> {
        match &self.action {
            Action::Edit { moved_from } => moved_from.as_ref(),
            Action::Command { effect: Effect::CopiedFrom(source), .. } => Some(source),
            Action::Command { .. } => None,
        }
    }
}

impl Corpus<'_> {
    /// The events of the file, and of those that it was moved or copied from.
    pub(super) fn events(&self, file: &Path, home: &Path) -> Result<Vec<Event>> {
        let (mut events, mut paths, mut done) = (Vec::new(), vec![file.to_owned()], 0);
        while let Some(path) = paths.get(done).filter(|_| done < MOST_PATHS) {
            let found = self.events_of_path(path, home)?;
            for source in found.iter().rev().filter_map(Event::source) {
                if paths.len() < MOST_PATHS && !paths.contains(source) {
                    paths.push(source.clone());
                }
            }
            events.extend(found);
            done += 1;
        }
        // Within a session its order holds, even if its clock was set back.
        events.sort_by_key(|event| (event.place, event.step));
        for events in events.chunk_by_mut(|a, b| a.place.session() == b.place.session()) {
            let mut latest = None;
            for event in events {
                latest = latest.max(event.time);
                event.time = latest;
            }
        }
        events.sort_by_key(|event| (event.time, event.place.is_copy()));
        Ok(events)
    }

    fn events_of_path(&self, path: &Path, home: &Path) -> Result<Vec<Event>> {
        let event =
            |place, step, time, action| Event { place, step, time, path: path.into(), action };
        let ending = path.ancestors().nth(2).and_then(|above| path.strip_prefix(above).ok());
        let edits = self.edits(ending.unwrap_or(path), |file| is_same(&file.path, path))?;
        let first = edits.iter().min_by_key(|edit| edit.time).map(|edit| edit.place);
        let mut events = Vec::new();
        for edit in edits {
            let moved_from = match first == Some(edit.place) {
                true => self.moved_by_patch(edit.place)?,
                false => None,
            };
            events.push(event(edit.place, 0, edit.time, Action::Edit { moved_from }));
        }
        for command in self.changing_commands(path, home)? {
            for (step, (operation, text)) in command.operations.into_iter().enumerate() {
                if let Some(effect) = operation.on(path) {
                    let action =
                        Action::Command { text, effect, is_named: is_same(&operation.path, path) };
                    events.push(event(command.place, step, command.time, action));
                }
            }
        }
        Ok(events)
    }

    /// A patch that moves a file is stored as an empty edit of the old path, and then an edit of the new.
    fn moved_by_patch(&self, edit: DocumentKey) -> Result<Option<PathBuf>> {
        let (session, Some(before)) = (edit.session(), edit.position().checked_sub(1)) else {
            return Ok(None);
        };
        let previous = self.archive.message(session, before)?;
        let path = previous
            .filter(|it| it.role == Role::Edit && it.text.is_empty())
            .and_then(|it| it.path);
        match path {
            Some(path) if self.archive.file_states(session, before)? == FileStates::default() => {
                Ok(Some(EditedFile::new(&path, &self.archive.session_folders(session)?).path))
            }
            _ => Ok(None),
        }
    }
}
