//! Which of the steps after an error had to do with it.

use std::cmp::Reverse;

use deja_adapters::Role;
use serde::Serialize;

use super::command::Line;
use super::error_line::{self, without_task_label};
use super::is_among;
use super::purpose::Purpose;
use crate::common::files::file_name;
use crate::common::script::Invocation;
use crate::model::Message;

/// How many lines before and after an error may give its place, or quote its code.
const LINES_BEFORE: usize = 1;
const LINES_AFTER: usize = 3;
const SHORTEST_QUOTED_CODE: usize = 12;
const MOST_CLUES: usize = 20;
/// Of more steps than this, there is no telling which one helped.
const MOST_UNLINKED: usize = 3;
/// Errors quote them, and half of all edits have one.
const BUILT_IN_TYPES: &str =
    "any bool boolean int never null number object str string undefined unknown void";
const CHANGES_FILES: &str = "apply checkout clean merge mv pull rebase restore rm submodule switch";
const PROSE_EXTENSIONS: [&str; 4] = [".md", ".mdx", ".rst", ".txt"];

/// What made an error go away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// A change to a file or a name that the error mentions.
    Edit,
    /// Another command, such as one that installs something.
    Command,
    /// The command itself was given other arguments, or another folder.
    Correction,
    /// There were changes, but nothing links them to the error.
    Unclear,
    /// The command was run again with no change.
    Retry,
}

/// What an error says of its cause.
pub(super) struct Clues<'a> {
    /// Without their folders.
    files: Vec<&'a str>,
    /// Identifiers and quoted names.
    names: Vec<&'a str>,
    /// The line of code that it quotes.
    code: Option<&'a str>,
}

/// How closely a step is linked to an error, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    None,
    File,
    Name,
    FileAndName,
    /// It is at the very line.
    Code,
}

impl<'a> Clues<'a> {
    /// `line` is the line of the output that states the error.
    pub fn new(output: &'a str, line: &'a str) -> Self {
        let lines = Vec::from_iter(output.lines().map(|it| without_task_label(it).trim()));
        let line = without_task_label(line).trim();
        let at = lines.iter().position(|&it| it == line).unwrap_or_default();
        let mut files = Vec::from_iter(error_line::files_in(line));
        let mut names = Vec::from_iter(names_in(line));
        // Compilers and linters quote the code below their message.
        let below = lines.get(at + 1).filter(|it| error_line::files_in(it).next().is_none());
        let code = below.copied().filter(|code| code.len() >= SHORTEST_QUOTED_CODE);
        if files.is_empty() {
            let near =
                lines.iter().take(at + 1 + LINES_AFTER).skip(at.saturating_sub(LINES_BEFORE));
            files.extend(near.flat_map(|line| error_line::files_in(line)));
        }
        if files.is_empty() {
            // A stack trace.
            let places = lines.iter().skip(at).filter(|line| error_line::has_source_position(line));
            files.extend(places.flat_map(|line| error_line::files_in(line)));
        }
        files.truncate(MOST_CLUES);
        names.truncate(MOST_CLUES);
        Self { files, names, code }
    }

    /// The steps that may have removed the error, and of what kind they are. `None` if no step could have.
    pub fn explain(
        &self,
        steps: &[Message],
        failed: &[Invocation],
    ) -> Option<(Remedy, Vec<Message>)> {
        let changes = steps.iter().filter(|step| !step.has_failed() && may_affect(step, failed));
        let changes = Vec::from_iter(changes.map(|step| (self.link(step), step)));
        let closest = changes.iter().map(|(link, _)| *link).max()?;
        let chosen = |is_kept: &dyn Fn(Link, &Message) -> bool| {
            let kept = changes.iter().filter(|(link, step)| is_kept(*link, step));
            Some(Vec::from_iter(kept.map(|(_, step)| (*step).clone()))).filter(|it| !it.is_empty())
        };
        if closest > Link::None {
            let linked = chosen(&|link, _| link == closest)?;
            let is_edit = linked.iter().any(|step| step.role == Role::Edit);
            return Some((if is_edit { Remedy::Edit } else { Remedy::Command }, linked));
        }
        let is_code = |step: &Message| {
            step.path
                .as_ref()
                .is_some_and(|path| !PROSE_EXTENSIONS.iter().any(|it| path.ends_with(it)))
        };
        // No edit makes a remote accept a push.
        let reads_code = failed.iter().map(Purpose::of).any(Purpose::runs_code);
        let steps = chosen(&|_, step| step.role == Role::Command || (reads_code && is_code(step)))?;
        let is_clear =
            steps.len() <= MOST_UNLINKED && steps.iter().all(|it| it.role == Role::Command);
        Some((if is_clear { Remedy::Command } else { Remedy::Unclear }, steps))
    }

    /// The steps that change something. If none is linked to the error, only the first few.
    pub fn attempts(&self, mut steps: Vec<Message>) -> Vec<Message> {
        steps.retain(|step| !step.has_failed() && changes_something(step));
        let closest = steps.iter().map(|step| self.link(step)).max();
        steps.retain(|step| Some(self.link(step)) == closest);
        if closest == Some(Link::None) {
            steps.truncate(MOST_UNLINKED);
        }
        steps
    }

    fn link(&self, step: &Message) -> Link {
        let is_in_file = |&file: &&str| match &step.path {
            Some(path) => file_name(path) == file,
            None => step.text.contains(file),
        };
        let changed =
            step.text.lines().filter(|it| step.role != Role::Edit || it.starts_with(['+', '-']));
        let has_name =
            changed.into_iter().any(|line| self.names.iter().any(|it| has_word(line, it)));
        match (self.files.iter().any(is_in_file), has_name) {
            (true, _) if self.code.is_some_and(|code| step.text.contains(code)) => Link::Code,
            (true, true) => Link::FileAndName,
            (false, true) => Link::Name,
            (true, false) => Link::File,
            (false, false) => Link::None,
        }
    }
}

/// At most this many of the steps, in order. Those that change nothing are left out first, then the earliest.
pub fn most_relevant(mut steps: Vec<Message>, most: usize) -> Vec<Message> {
    steps.sort_by_cached_key(|step| (!changes_something(step), Reverse(step.number)));
    steps.truncate(most);
    steps.sort_by_key(|step| step.number);
    steps
}

/// Whether the step could change how the failed command ends. Running it again does not, and a commit
/// matters only to git.
fn may_affect(step: &Message, failed: &[Invocation]) -> bool {
    if step.role == Role::Edit {
        return true;
    }
    let concerns_git = failed.iter().all(|it| Purpose::of(it) != Purpose::Check);
    let mut new = Line::new(&step.text).invocations();
    new.retain(|it| failed.iter().all(|old| (&old.words, &old.input) != (&it.words, &it.input)));
    new.iter().any(|it| match Purpose::of(it) {
        Purpose::Look | Purpose::Check => false,
        Purpose::Setup => is_among(it.program(), ". export source unset"),
        Purpose::VersionControl => {
            concerns_git
                || it.subcommand().first().is_some_and(|verb| is_among(verb, CHANGES_FILES))
        }
        Purpose::Housekeeping | Purpose::Other => true,
    })
}

fn changes_something(step: &Message) -> bool {
    step.role == Role::Edit
        || Line::new(&step.text).purposes().any(|it| it.acts() && it != Purpose::Check)
}

/// What stands in quotes, and the words that prose would not have: `max_size`, `openPool`, `os.Exit`.
fn names_in(line: &str) -> impl Iterator<Item = &str> {
    let name = regex::regex!(
        r#"(?-u)\B['"`]([\w@./-]{2,})['"`]|\b(\w*(?:[a-z][A-Z]|[a-z]_[a-z])\w*)|: (\w+)$"#
    );
    // The path that the line starts with is no name.
    let message =
        line.split_once(": ").filter(|(place, _)| error_line::files_in(place).next().is_some());
    let message = message.map_or(line, |(_, message)| message);
    let names = name.captures_iter(message).map(|found| found.extract::<1>().1[0]);
    names.filter(|name| {
        !name.ends_with("Error") && !name.ends_with("Exception") && !is_among(name, BUILT_IN_TYPES)
    })
}

fn has_word(line: &str, word: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    line.match_indices(word).any(|(at, _)| {
        !line[..at].ends_with(is_letter) && !line[at + word.len()..].starts_with(is_letter)
    })
}
