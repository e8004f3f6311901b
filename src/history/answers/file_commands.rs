//! What shell commands did to files, as far as their words say.
//!
//! A relative path is taken from the session's folder and any `cd` before it in the same command line.

use std::mem;
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::{Role, Status};
use glob::{MatchOptions, Pattern};
use jiff::Timestamp;

use super::target::EditedFile;
use super::{Corpus, is_among};
use crate::archive::SessionFolders;
use crate::common::paths::{is_absolute, is_same};
use crate::common::script::{Invocation, invocations};
use crate::index::DocumentKey;
use crate::model::Message;

const REMOVERS: &str = "rm unlink trash Remove-Item";
const MOVERS: &str = "mv Move-Item";
/// Programs that rewrite the files that they are given, unless they are told only to check them.
const FORMATTERS: &str = "black dos2unix isort patch rustfmt truncate unix2dos";
/// A command that removes a folder names it, and seldom stands further above the file than this.
const FOLDERS_CONSIDERED: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Effect {
    Removed,
    MovedTo(PathBuf),
    /// Also the arrival of a move.
    CopiedFrom(PathBuf),
    Written(String),
    Appended(String),
    /// Perhaps changed, in a way that the command does not spell out.
    Changed,
}

/// An effect on a file, a folder or a glob.
#[derive(Debug, PartialEq)]
pub(super) struct Operation {
    pub path: PathBuf,
    pub effect: Effect,
}

pub(super) struct FileCommand {
    pub place: DocumentKey,
    pub time: Option<Timestamp>,
    pub folders: SessionFolders,
    /// Each with the part of the command line that does it.
    pub operations: Vec<(Operation, String)>,
}

impl Operation {
    /// What it does to this file, which it may name by a folder or a glob.
    pub fn on(&self, file: &Path) -> Option<Effect> {
        if is_same(&self.path, file) {
            return Some(self.effect.clone());
        }
        let named = file
            .ancestors()
            .nth(file.components().count().checked_sub(self.path.components().count())?)?;
        let is_glob = !is_same(named, &self.path);
        if is_glob && !matches_glob(&self.path, named) {
            return None;
        }
        let within = file.strip_prefix(if is_glob { named.parent()? } else { named }).ok()?;
        match &self.effect {
            Effect::Removed => Some(Effect::Removed),
            Effect::MovedTo(folder) => Some(Effect::MovedTo(folder.join(within))),
            Effect::CopiedFrom(folder) if !is_glob => Some(Effect::CopiedFrom(folder.join(within))),
            Effect::Changed if named == file => Some(Effect::Changed),
            _ => None,
        }
    }
}

/// Only `*` makes a glob: brackets are more often a part of a name, as in `[id].tsx`.
fn matches_glob(glob: &Path, path: &Path) -> bool {
    let glob = glob.to_string_lossy();
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let pattern = || Vec::from_iter(glob.split('*').map(Pattern::escape)).join("*");
    glob.contains('*')
        && Pattern::new(&pattern()).is_ok_and(|it| it.matches_path_with(path, options))
}

impl Corpus<'_> {
    /// The commands that may have removed or moved the file, or a folder that it is in.
    pub(super) fn removing_commands(&self, file: &Path, home: &Path) -> Result<Vec<FileCommand>> {
        self.file_commands(self.removing_places(file)?, home)
    }

    /// The same, and those that name the file and may have changed it.
    pub(super) fn changing_commands(&self, file: &Path, home: &Path) -> Result<Vec<FileCommand>> {
        let mut places = self.removing_places(file)?;
        let name = file.file_name().map(|name| name.to_string_lossy());
        places.extend(self.places_of_any(name, &[Role::Command])?);
        places.sort();
        places.dedup();
        self.file_commands(places, home)
    }

    fn removing_places(&self, file: &Path) -> Result<Vec<DocumentKey>> {
        let programs = REMOVERS.split(' ').chain(MOVERS.split(' '));
        let mut places = self.places_of_any(programs, &[Role::Command])?;
        if !places.is_empty() {
            let names = file.ancestors().take(1 + FOLDERS_CONSIDERED).filter_map(Path::file_name);
            let words = names.chain(file.extension()).map(|it| it.to_string_lossy());
            let naming = self.places_of_any(words, &[Role::Command])?;
            places.retain(|place| naming.binary_search(place).is_ok());
        }
        Ok(places)
    }

    fn file_commands(&self, places: Vec<DocumentKey>, home: &Path) -> Result<Vec<FileCommand>> {
        let mut commands = Vec::new();
        for places in places.chunk_by(|a, b| a.session() == b.session()) {
            let session = places[0].session();
            let folders = self.archive.session_folders(session)?;
            for &place in places {
                let Some(command) = self.message(place)? else { continue };
                let operations = operations(&command, &folders, home);
                if !operations.is_empty() {
                    let time = command.time.or(self.updated(session));
                    commands.push(FileCommand {
                        place,
                        time,
                        folders: folders.clone(),
                        operations,
                    });
                }
            }
        }
        Ok(commands)
    }
}

fn operations(
    command: &Message,
    folders: &SessionFolders,
    home: &Path,
) -> Vec<(Operation, String)> {
    if command.status == Some(Status::Refused) {
        return Vec::new();
    }
    let mut shell = Shell { folder: Some(PathBuf::new()), folders, home };
    let (steps, mut found, mut is_first) = (invocations(&command.text), Vec::new(), true);
    // For each `cd` in a subshell, the last step of that subshell, and the folder before.
    let mut earlier_folders = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        while let Some((_, folder)) = earlier_folders.pop_if(|(last, _)| *last < index) {
            shell.folder = folder;
        }
        if is_among(step.program(), "cd pushd popd") {
            let folder = step.arguments().first().and_then(|folder| shell.resolve(folder));
            let earlier = mem::replace(&mut shell.folder, folder);
            earlier_folders.extend(step.rest_of_subshell.map(|rest| (index + rest, earlier)));
            continue;
        }
        // Of a line that failed, the first step ran. The others may not have, and the last did not work.
        if command.has_failed() && index + 1 == steps.len() {
            break;
        }
        for mut operation in shell.operations(step) {
            if step.is_conditional || command.has_failed() && !is_first {
                operation.effect = Effect::Changed;
            }
            found.push((operation, step.text.clone()));
        }
        is_first &= step.program() == "mkdir";
    }
    found
}

struct Shell<'a> {
    /// `None` after a `cd` to a folder that is not spelt out.
    folder: Option<PathBuf>,
    folders: &'a SessionFolders,
    home: &'a Path,
}

impl Shell<'_> {
    fn resolve(&self, word: &str) -> Option<PathBuf> {
        let path = match ["~/", "$HOME/"].iter().find_map(|home| word.strip_prefix(home)) {
            Some(within) => self.home.join(within),
            None if is_absolute(word) => word.into(),
            None if word.is_empty() || word == "-" || word.starts_with(['$', '`', '~']) => {
                return None;
            }
            None => self.folder.as_ref()?.join(word),
        };
        Some(EditedFile::new(&path.to_string_lossy(), self.folders).path)
    }

    fn operations(&self, step: &Invocation) -> Vec<Operation> {
        let (program, arguments) = match (step.program(), step.arguments(), step.subcommand()) {
            ("git", [option, folder, ..], [verb, arguments @ ..]) if option == "-C" => {
                let shell = Shell { folder: self.resolve(folder), ..*self };
                return shell.on_operands(verb, arguments, step);
            }
            ("git", _, [verb, arguments @ ..]) => (verb.as_str(), arguments),
            (program, arguments, _) => (program, arguments),
        };
        let mut operations = self.on_operands(program, arguments, step);
        let printed = literal_input(step).filter(|_| program == "cat" && arguments.is_empty());
        operations.extend(self.each(&step.writes, writing(printed, step.appends)));
        operations
    }

    fn on_operands(
        &self,
        program: &str,
        arguments: &[String],
        step: &Invocation,
    ) -> Vec<Operation> {
        let end_of_options = arguments.iter().position(|it| it == "--").unwrap_or(arguments.len());
        let (mixed, plain) = arguments.split_at(end_of_options);
        let (options, mut operands): (Vec<&str>, Vec<&str>) =
            mixed.iter().map(String::as_str).partition(|word| word.starts_with('-'));
        operands.extend(plain.iter().skip(1).map(String::as_str));
        let has = |wanted: &str| options.iter().any(|option| is_among(option, wanted));
        let is_in_place = match program {
            "sed" | "perl" => options.iter().any(|option| is_in_place_option(option)),
            "gofmt" | "gofumpt" | "goimports" | "shfmt" => has("-w"),
            "checkout" | "restore" => step.program() == "git" && !has("--staged"),
            "ruff" if operands.first() == Some(&"format") => true,
            _ => is_among(program, FORMATTERS) || has("--write --fix --in-place"),
        };
        match program {
            _ if has("--cached --check --diff --dry-run") => Vec::new(),
            _ if is_among(program, REMOVERS) => self.each(&operands, Effect::Removed),
            // It leaves a file that is there, or that is newer.
            "cp" | "mv" if has("-n -u --no-clobber --update") => {
                let operations = self.copy(&operands, program == "mv").into_iter();
                operations.map(|it| Operation { effect: Effect::Changed, ..it }).collect()
            }
            _ if is_among(program, MOVERS) && !has("-t") => self.copy(&operands, true),
            "cp" if !has("-t") => self.copy(&operands, false),
            "tee" => self.each(&operands, writing(literal_input(step), has("-a --append"))),
            _ if is_in_place => self.each(&operands, Effect::Changed),
            _ => Vec::new(),
        }
    }

    fn each(&self, words: &[impl AsRef<str>], effect: Effect) -> Vec<Operation> {
        let paths = words.iter().filter_map(|word| self.resolve(word.as_ref()));
        paths.map(|path| Operation { path, effect: effect.clone() }).collect()
    }

    /// The disk cannot be asked whether the last operand was a folder, so its spelling has to tell.
    fn copy(&self, operands: &[&str], removes: bool) -> Vec<Operation> {
        let Some((last, sources)) = operands.split_last() else { return Vec::new() };
        let Some(destination) = self.resolve(last) else {
            return self.each(if removes { sources } else { &[] }, Effect::Removed);
        };
        let mut operations = Vec::new();
        for source in sources.iter().filter_map(|source| self.resolve(source)) {
            let name = source.file_name().unwrap_or_default();
            let is_glob = name.to_string_lossy().contains('*');
            let is_folder = sources.len() > 1
                || last.ends_with(['/', '.'])
                || (source.extension().is_some() && destination.extension().is_none());
            let to =
                if is_folder && !is_glob { destination.join(name) } else { destination.clone() };
            let from = if is_glob { source.parent().unwrap_or(&source) } else { &source };
            operations
                .push(Operation { path: to.clone(), effect: Effect::CopiedFrom(from.into()) });
            operations
                .extend(removes.then_some(Operation { path: source, effect: Effect::MovedTo(to) }));
        }
        operations
    }
}

/// `-i`, `-i.bak`, `-0pi` or `--in-place`.
fn is_in_place_option(option: &str) -> bool {
    let flags = option.trim_start_matches('-');
    flags
        .trim_start_matches(|flag: char| flag.is_ascii_digit() || "Eelnpr".contains(flag))
        .starts_with('i')
}

/// Its here-document, unless the shell would have expanded some of it.
fn literal_input(step: &Invocation) -> Option<&str> {
    let (input, (_, delimiter)) = (step.input.as_deref()?, step.text.split_once("<<")?);
    let is_quoted = delimiter.trim_start().starts_with(['\'', '"', '\\']);
    let is_literal = is_quoted || !input.contains(['$', '`', '\\']);
    (is_literal && !delimiter.starts_with(['<', '-'])).then_some(input)
}

fn writing(text: Option<&str>, appends: bool) -> Effect {
    match text {
        Some(text) if appends => Effect::Appended(text.to_owned()),
        Some(text) => Effect::Written(text.to_owned()),
        None => Effect::Changed,
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    /// What the line does to `/shop/src/pool.py`, when it is run in `/shop`.
    fn effects_of(line: &str, status: Status) -> Vec<Effect> {
        let command = Message { status: Some(status), ..Message::sample(Role::Command, line) };
        let folders = SessionFolders { cwd: Some("/shop".into()), ..SessionFolders::default() };
        let operations = operations(&command, &folders, Path::new("/"));
        operations.iter().filter_map(|(it, _)| it.on(Path::new("/shop/src/pool.py"))).collect()
    }

    #[test]
    fn a_file_is_known_by_its_path_its_folder_or_a_glob() {
        for (line, effect) in [
            ("rm -f -- src/pool.py", Removed),
            ("cd src && git rm ./pool.py", Removed),
            ("git -C src rm pool.py", Removed),
            ("rm -rf ~/shop/src/", Removed),
            ("rm src/*.py", Removed),
            ("git mv src/pool.py db.py", MovedTo("/shop/db.py".into())),
            ("mv src/pool.py lib", MovedTo("/shop/lib/pool.py".into())),
            ("mv src lib", MovedTo("/shop/lib/pool.py".into())),
            ("mv src/* lib/", MovedTo("/shop/lib/pool.py".into())),
            ("mv old src", CopiedFrom("/shop/old/pool.py".into())),
            ("cp /tmp/pool.py src/", CopiedFrom("/tmp/pool.py".into())),
            ("cat > src/pool.py <<'E'\n$size\nE", Written("$size\n".into())),
            ("tee -a src/pool.py <<E\nsize\nE", Appended("size\n".into())),
            ("cat > src/pool.py <<E\n$size\nE", Changed),
            ("perl -0pi -e s/a/b/ src/pool.py", Changed),
            ("git checkout HEAD -- src/pool.py", Changed),
            ("npx prettier --write src/*.py", Changed),
            ("cat > src/pool.py 2>>log <<E\nsize\nE", Written("size\n".into())),
            ("(cd lib && (cd a; make); cd b); rm src/pool.py", Removed),
            ("x=$(cd lib; pwd); sh -c 'cd lib'; (cd src; rm pool.py)", Removed),
            ("pushd src && rm pool.py", Removed),
            ("make || true\nif a; then b; fi; rm src/pool.py", Removed),
        ] {
            assert_eq!(effects_of(line, Status::Ok), [effect], "{line}");
        }
    }

    #[test]
    fn a_step_that_may_not_have_run_gives_no_text() {
        for line in [
            "[ -f src/pool.py ] || cat > src/pool.py <<E\nsize\nE",
            "test -d lib &&\n cp lib/a.py src/pool.py",
            "if false; then\ncat > src/pool.py <<E\nsize\nE\nfi",
            "write() {\nls\ncat > src/pool.py <<E\nsize\nE\n}",
            "make || (ls; sh -c 'rm src/pool.py')",
            "cp -n a.py src/pool.py",
        ] {
            assert_eq!(effects_of(line, Status::Ok), [Changed], "{line}");
        }
    }

    #[test]
    fn naming_a_file_does_not_change_it() {
        for line in [
            "git commit -m 'rm src/pool.py'",
            "git rm --cached src/pool.py",
            "sed -n 1,9p src/pool.py > /tmp/part",
            "black --check src/pool.py",
            "cp src/pool.py /tmp",
            "pushd lib && rm src/pool.py",
            "cd \"$BUILD\" && rm -r src",
            "rm *.py pool.py src/pool.pyc ''",
        ] {
            assert_eq!(effects_of(line, Status::Ok), [], "{line}");
        }
    }

    #[test]
    fn only_the_start_of_a_line_that_failed_is_sure() {
        assert_eq!(effects_of("rm src/pool.py && make", Status::Failed), [Removed]);
        assert_eq!(effects_of("make && rm src/pool.py && ls", Status::Failed), [Changed]);
        assert_eq!(effects_of("rm src/pool.py", Status::Failed), []);
        assert_eq!(effects_of("rm src/pool.py && make", Status::Refused), []);
    }
}
