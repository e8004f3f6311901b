//! Reads commits by running git.
//!
//! The repository may be a stranger's, and the revision may come from a model. So a revision travels
//! on standard input, where it cannot be an option, and git is kept from running any program that a
//! repository's settings name.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::calls::is_hash;
use crate::common::advice::Advice;
use crate::common::git;
use crate::config::Config;

/// What git prints beyond this is not read.
const MOST_BYTES: u64 = 16 << 20;
const LONGEST_REVISION: usize = 1000;

pub(super) struct Repository {
    git: PathBuf,
    folder: PathBuf,
    /// The main one first, which may be bare.
    pub worktrees: Vec<String>,
}

pub(super) struct Revision {
    pub hash: String,
    pub parents: Vec<String>,
    pub message: String,
    /// A rebase or an amendment keeps this time, and renews the other.
    pub authored: Timestamp,
    pub committed: Timestamp,
}

pub(super) struct Listed {
    hash: String,
    pub authored: Timestamp,
    pub subject: String,
}

impl Repository {
    /// The one around the current folder.
    pub fn open(config: &Config) -> Result<Self> {
        let (git, folder) = (config.require_program("git")?, &config.environment.current_dir);
        let mut repository = Self { git, folder: folder.clone(), worktrees: Vec::new() };
        let list = repository.ask(&["worktree", "list", "--porcelain"], "")?;
        let folders = list.lines().filter_map(|line| line.strip_prefix("worktree "));
        repository.worktrees = folders.map(str::to_owned).collect();
        Ok(repository)
    }

    /// Its origin, as `host/path`.
    pub fn remote(&self) -> Option<String> {
        git::host_and_path(self.ask(&["config", "remote.origin.url"], "").ok()?.trim())
    }

    /// What its other checkouts are likely to be called.
    pub fn folder_name(&self) -> Option<&str> {
        let names = Path::new(self.worktrees.first()?).iter().rev().filter_map(|it| it.to_str());
        names.map(|name| name.trim_end_matches(".git")).find(|it| !matches!(*it, "" | ".bare"))
    }

    pub fn revision(&self, name: &str) -> Result<Revision> {
        let unknown = || {
            Advice::new(format!("`{name}` does not name one commit of this repository"))
                .hint("give a hash, a branch, a tag or the like; `git log --oneline` lists commits")
        };
        if name.len() > LONGEST_REVISION || name.contains(char::is_control) {
            bail!(unknown());
        }
        let object = self.ask(&["cat-file", "--batch"], &format!("{name}^{{commit}}\n"))?;
        Ok(Revision::parse(&object).ok_or_else(unknown)?)
    }

    /// What it changed against its first parent, as a patch with much of each file around it.
    pub fn patch(&self, revision: &Revision) -> Result<String> {
        let mut arguments = vec!["diff-tree", "-r", "-U1000", "-M", "--root", "--no-commit-id"];
        arguments.extend(["--no-ext-diff", "--no-textconv", "--ignore-submodules"]);
        arguments.extend(revision.parents.first().map(String::as_str));
        arguments.extend([&revision.hash, "--"]);
        self.ask(&arguments, "")
    }

    /// The commits that a merge brought in.
    pub fn merged(&self, revision: &Revision) -> Result<Vec<Listed>> {
        let [base, branch, ..] = &revision.parents[..] else { return Ok(Vec::new()) };
        self.list(&["--no-merges", "--max-count=500", &format!("{base}..{branch}")])
    }

    /// The commit that merged or squashed a pull request, known by the subject that forges give it.
    pub fn merge_of(&self, number: u32) -> Result<Option<Revision>> {
        let (merged, squashed) = (format!("Merge pull request #{number} "), format!("(#{number})"));
        let [one, other] = [&merged, &squashed].map(|text| format!("--grep={text}"));
        let listed = self.list(&["--branches", "--remotes", "--fixed-strings", &one, &other])?;
        // The earliest is taken, since a later one is a copy on another branch.
        let merge = listed.iter().rfind(|it| it.subject.starts_with(&merged));
        let found = merge.or(listed.iter().rfind(|it| it.subject.ends_with(&squashed)));
        found.map(|it| self.revision(&it.hash)).transpose()
    }

    /// The commits that these arguments choose, the latest first.
    fn list(&self, choice: &[&str]) -> Result<Vec<Listed>> {
        let arguments = [&["rev-list", "--format=%H %at %s"], choice, &["--"]].concat();
        let parse = |line: &str| {
            let (hash, rest) = line.split_once(' ')?;
            let (seconds, subject) = rest.split_once(' ')?;
            let authored = Timestamp::from_second(seconds.parse().ok()?).ok()?;
            Some(Listed { hash: hash.to_owned(), authored, subject: subject.to_owned() })
        };
        Ok(self.ask(&arguments, "")?.lines().filter_map(parse).collect())
    }

    fn ask(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut git = Command::new(&self.git)
            .args(["--no-pager", "-c", "core.fsmonitor=", "-c", "core.quotePath=false"])
            .args(arguments)
            .current_dir(&self.folder)
            // A partial clone would fetch what it lacks, by a command of its own choice.
            .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run git")?;
        // If git has already ended, its status says why.
        let _ = git.stdin.take().expect("piped").write_all(input.as_bytes());
        let (stdout, mut output) = (git.stdout.take().expect("piped"), Vec::new());
        // Both pipes are read at once, since git stalls when either is full.
        let ended = std::thread::scope(|scope| {
            let ended = scope.spawn(|| git.wait_with_output());
            stdout.take(MOST_BYTES).read_to_end(&mut output)?;
            ended.join().expect("waiting does not panic")
        })?;
        if !ended.status.success() && (output.len() as u64) < MOST_BYTES {
            let complaint = String::from_utf8_lossy(&ended.stderr);
            let cause = complaint.lines().find_map(|line| line.strip_prefix("fatal: "));
            bail!("git says: {}", cause.unwrap_or(complaint.trim()));
        }
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}

impl Revision {
    /// Reads what `git cat-file --batch` prints.
    fn parse(object: &str) -> Option<Self> {
        let (headers, message) = object.split_once("\n\n")?;
        let values = |name: &'static str| {
            headers.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
        };
        let time = |name| {
            let seconds = values(name).next()?.rsplit(' ').nth(1)?.parse().ok()?;
            Timestamp::from_second(seconds).ok()
        };
        // Only hashes are passed back to git as arguments.
        let hash = |word: &str| is_hash(word).then(|| word.to_owned());
        let committed = time("committer").unwrap_or_default();
        Some(Self {
            hash: hash(headers.split(' ').next()?)?,
            parents: values("parent").filter_map(hash).collect(),
            message: message.trim().to_owned(),
            authored: time("author").unwrap_or(committed),
            committed,
        })
    }

    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default().trim()
    }

    /// The subjects that its work may have had before a squash: its own without the number of the
    /// pull request, and those that its message lists.
    pub fn earlier_subjects(&self) -> impl Iterator<Item = &str> {
        let title = self.subject().rsplit_once(" (#").map(|(title, _)| title);
        let listed = self.message.lines().filter_map(|line| line.strip_prefix("* "));
        title.into_iter().chain(listed).map(str::trim)
    }
}
