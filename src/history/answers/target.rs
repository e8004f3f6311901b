//! The file that is asked about, and whether an edit made in some folder was of that file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

use anyhow::{Context, Result, bail};
use deja_adapters::Environment;

use crate::archive::{Filter, SessionFolders};
use crate::common::advice::Advice;
use crate::common::git;
use crate::common::git::WORKTREE_FOLDERS;
use crate::common::paths::{self, is_same, is_windows_path, is_within, with_slashes};

/// An edit's full path, and where its session ran.
pub(super) struct EditedFile<'a> {
    pub path: PathBuf,
    folders: &'a SessionFolders,
}

impl<'a> EditedFile<'a> {
    /// Some agents record a path as the model gave it, from the session's folder.
    pub fn new(path: &str, folders: &'a SessionFolders) -> Self {
        let cwd = folders.cwd.as_deref().unwrap_or_default();
        let path = match (is_windows_path(path), is_windows_path(cwd)) {
            (true, _) => in_one_spelling(path).into(),
            (false, true) if path.starts_with('/') => {
                paths::from_git_bash(path).unwrap_or_else(|| path.to_owned()).into()
            }
            (false, true) => in_one_spelling(&format!(r"{cwd}\{path}")).into(),
            (false, false) => Path::new(cwd).join(path),
        };
        Self { path: normalised(&path), folders }
    }
}

pub(super) struct Target<'a> {
    environment: &'a Environment,
    pub is_relative: bool,
    /// As it was typed, and with its links followed.
    pub spellings: [PathBuf; 2],
    /// The main checkout of its repository.
    repository: Option<PathBuf>,
    remote: Option<String>,
    /// Its path within the checkout or, if it is in none, its name.
    pub inner: PathBuf,
    /// What it must end in to be the same file in any project.
    pub ending: PathBuf,
    pub line: Option<usize>,
    /// Thousands of edits were made in the same few folders.
    checkouts: RefCell<HashMap<PathBuf, Option<PathBuf>>>,
}

impl<'a> Target<'a> {
    /// Takes `PATH`, `PATH:LINE` or `PATH:LINE:COLUMN`.
    pub fn new(text: &str, environment: &'a Environment) -> Result<Self> {
        let text = in_one_spelling(text.trim());
        let (mut typed, mut line) = (&*text, None);
        while let Some((path, number)) = typed.rsplit_once(':')
            && let Ok(number) = number.parse()
            && !environment.resolve(Path::new(typed)).exists()
        {
            (typed, line) = (path, Some(number));
        }
        // It may be another machine's file, which this system would take for a relative path.
        let path = match paths::is_absolute(typed) {
            true => normalised(Path::new(typed)),
            false => normalised(&environment.resolve(Path::new(typed))),
        };
        if path.is_dir() {
            bail!(Advice::new(format!("{} is a folder", path.display())).hint("name one file"));
        }
        let repository = git::root(&path, &environment.home);
        let remote = repository.as_deref().and_then(git::remote);
        let checkout = path.ancestors().find(|it| repository.is_some() && it.join(".git").exists());
        let inner = checkout.and_then(|checkout| path.strip_prefix(checkout).ok());
        let inner = normalised(inner.unwrap_or(Path::new(path.file_name().unwrap_or_default())));
        let is_relative = !paths::is_absolute(typed) && !typed.starts_with('~');
        let ending = if is_relative { normalised(Path::new(typed)) } else { inner.clone() };
        let spellings = [
            normalised(&deja_platform::fs::canonicalize(&path).unwrap_or_else(|_| path.clone())),
            path,
        ];
        Ok(Self {
            environment,
            is_relative,
            spellings,
            repository,
            remote,
            inner,
            ending,
            line,
            checkouts: RefCell::default(),
        })
    }

    pub fn exists(&self) -> bool {
        self.spellings[0].is_file()
    }

    /// A path that is not here, or that comes with a project, may be meant for another folder.
    pub fn may_be_elsewhere(&self, filter: &Filter) -> bool {
        !filter.projects.is_empty() || filter.here.is_some() || (self.is_relative && !self.exists())
    }

    /// What the line that was asked for says now.
    pub fn line_text(&self) -> Result<Option<String>> {
        let Some(number) = self.line.filter(|_| self.exists()) else { return Ok(None) };
        let name = self.spellings[1].display();
        let file = File::open(&self.spellings[0]).with_context(|| format!("cannot read {name}"))?;
        let line = BufReader::new(file).split(b'\n').nth(number.wrapping_sub(1));
        let line = line.with_context(|| format!("{name} has no line {number}"))??;
        Ok(Some(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim().to_owned()))
    }

    /// Whether the path is this file's own, and not that of its copy in another checkout.
    pub fn is_at(&self, path: &Path) -> bool {
        self.spellings.iter().any(|spelling| is_same(spelling, path))
    }

    /// Whether the edit may have been of this file in any project.
    pub fn ends_like(&self, edit: &EditedFile) -> bool {
        paths::ends_with(&edit.path, &self.ending)
    }

    /// Whether the edit was of this very file, in any checkout of its repository.
    pub fn is(&self, edit: &EditedFile) -> bool {
        let path = &edit.path;
        let checkout = path.ancestors().nth(self.inner.components().count());
        self.is_at(path)
            || (paths::ends_with(path, &self.inner)
                && checkout.is_some_and(|checkout| self.is_checkout(checkout, edit)))
    }

    fn is_checkout(&self, folder: &Path, edit: &EditedFile) -> bool {
        let Some(main) = &self.repository else { return false };
        let SessionFolders { cwd, repository, remote } = edit.folders;
        let [cwd, recorded] = [cwd, repository].map(|it| it.as_deref().map(Path::new));
        let has_same_remote =
            remote.as_ref().zip(self.remote.as_ref()).map(|(its, ours)| its == ours);
        let is_at = |path: Option<&Path>, place: &Path| path.is_some_and(|it| is_same(it, place));
        if is_at(recorded, folder) && has_same_remote == Some(true) {
            return true;
        } else if let Some(repository) = self.repository_at(folder) {
            return is_same(&repository, main);
        } else if is_within(folder, main) {
            return WORKTREE_FOLDERS.iter().any(|it| is_at(folder.parent(), &main.join(it)));
        }
        let was_worktree = is_at(recorded, main) && cwd.is_some_and(|it| is_within(it, folder));
        // It has moved since, or is on another machine.
        let is_namesake = folder.file_name() == main.file_name() && is_at(recorded.or(cwd), folder);
        (was_worktree || (is_namesake && has_same_remote.is_none())) && !folder.exists()
    }

    /// The main checkout of the repository that has a checkout right there.
    fn repository_at(&self, folder: &Path) -> Option<PathBuf> {
        let look =
            || git::root(folder, &self.environment.home).filter(|_| folder.join(".git").exists());
        self.checkouts.borrow_mut().entry(folder.to_owned()).or_insert_with(look).clone()
    }
}

/// A Windows path with slashes and a capital drive letter. Editors and shells disagree on both.
pub(super) fn in_one_spelling(path: &str) -> String {
    let mut path = with_slashes(&paths::without_verbatim_prefix(path)).into_owned();
    if is_windows_path(&path) {
        path[..1].make_ascii_uppercase();
    }
    path
}

/// Without `.` and `..`, and with slashes on every system. The file may be long gone, so the disk is not asked.
pub(super) fn normalised(path: &Path) -> PathBuf {
    let path = path.components().fold(PathBuf::new(), |mut normal, component| {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            name => normal.push(name),
        }
        normal
    });
    match MAIN_SEPARATOR {
        '/' => path,
        other => path.to_string_lossy().replace(other, "/").into(),
    }
}
