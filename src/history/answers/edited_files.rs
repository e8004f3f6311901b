//! The files that one session changed.

use anyhow::Result;

use super::target::{EditedFile, in_one_spelling};
use crate::archive::SessionFolders;
use crate::history::History;
use crate::model::Session;
use crate::model::project::main_checkout;

pub struct EditedPath {
    /// In full, as `restore` takes it.
    pub path: String,
    /// From the session's folder, if it lies there.
    pub name: String,
    pub edits: u32,
}

impl History {
    /// By name, with those outside the session's folder last.
    pub fn edited_files(&self, session: &Session) -> Result<Vec<EditedPath>> {
        let mut files = Vec::new();
        for (path, edits) in self.archive.edit_counts(session.number)? {
            let (_, name) = within_project(&path, session);
            files.push(EditedPath { path: full_path(&path, session), name, edits });
        }
        files.sort_by_cached_key(|it| (it.name == it.path, it.path.clone()));
        // An agent may give one file's path both in full and from its folder.
        files.dedup_by(|next, kept| {
            let is_same = next.path == kept.path;
            kept.edits += if is_same { next.edits } else { 0 };
            is_same
        });
        Ok(files)
    }
}

fn full_path(path: &str, session: &Session) -> String {
    let folders = SessionFolders { cwd: session.cwd.clone(), ..SessionFolders::default() };
    EditedFile::new(path, &folders).path.to_string_lossy().into_owned()
}

/// Whether the file lies in the session's folder or a worktree of it, and its path from there if so.
pub(super) fn within_project(path: &str, session: &Session) -> (bool, String) {
    let path = full_path(path, session);
    let inner = session.folders().map(in_one_spelling).find_map(|folder| {
        let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
        let in_worktree = || Some(rest.split_once("worktrees/")?.1.split_once('/')?.1);
        let is_ours = main_checkout(&path) == Some(&folder);
        is_ours.then(in_worktree).flatten().or(rest.strip_prefix('/'))
    });
    (inner.is_some(), inner.unwrap_or(&path).to_owned())
}
