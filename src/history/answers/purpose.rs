//! What a program is run for, and which of its words say so.

use super::is_among;
use crate::common::script::Invocation;

/// What prepares a command, or joins it to the next.
const SETUP: &str =
    ". : [ [[ break case cd continue esac exit export false for local popd pushd read
    return set set-location sleep source start-sleep test true unset wait";
/// Their arguments are text to print or to look for.
const TEXT_TOOLS: &str =
    "ag awk echo egrep grep jq printf rg sed select-string tr write-host write-output yq";
const VIEWERS: &str = "base64 basename bat cat cmp column comm command cut date diff dirname du fd \
    file find get-childitem get-command get-content head less ls lsof nl od pgrep ps pwd readlink \
    realpath select-object seq sort stat tail tee test-path tree type uniq wc where-object which xxd";
const HOUSEKEEPERS: &str = "chmod cp kill killall ln mkdir mktemp mv pkill remove-item rm rmdir
    stop-process taskkill touch xargs";
const GIT_VIEWERS: &str = "blame cat-file check-ignore describe diff diff-tree for-each-ref grep log \
    ls-files ls-remote ls-tree merge-base reflog rev-list rev-parse shortlog show show-ref status";
/// These list what there is, unless they are given a name.
const GIT_LISTERS: &str = "branch remote tag";
/// These have subcommands of their own.
const GIT_GROUPS: &str = "bisect stash submodule worktree";
const VIEWING_VERBS: &str = "checks diff doc list logs ps status version view watch";
const INTERPRETERS: &str = "bash bun deno node php pwsh python python3 ruby sh ts-node tsx zsh";
/// The options whose value is prose or a program.
const TEXT_OPTIONS: &str = "--body --description --jq --message --notes --prompt --title";

/// The names that commands have for each way of checking a project.
pub(super) const BUILD: &str = "build compile";
pub(super) const TEST: &str = "test ctest jest mocha nextest phpunit pytest rspec unittest vitest";
pub(super) const LINT: &str =
    "lint clippy eslint flake8 markdownlint pylint rubocop shellcheck vet";
pub(super) const TYPECHECK: &str = "typecheck mypy pyright tsc";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// `cd`, `export`.
    Setup,
    /// It shows something and changes nothing: `grep`, `git log`.
    Look,
    /// `rm`, `kill`, `sed -i`.
    Housekeeping,
    /// `git` and `gh`, where they do more than look.
    VersionControl,
    /// It builds, tests or lints.
    Check,
    Other,
}

/// An invocation's words without the text that it carries, such as a message, a pattern or a script.
#[derive(Default)]
pub(super) struct Wording<'a> {
    /// What it runs: `npm run build`, `python deploy.py`.
    pub name: Vec<&'a str>,
    /// How: its flags and variables.
    pub options: Vec<&'a str>,
    /// On what: paths, branches and the like.
    pub operands: Vec<&'a str>,
}

impl Purpose {
    pub fn of(invocation: &Invocation) -> Self {
        let program = invocation.program().to_ascii_lowercase();
        let has = |flags: &str| invocation.arguments().iter().any(|word| is_among(word, flags));
        // As in PowerShell's `$env:PORT = 80`.
        let is_assignment = program.is_empty() || (program.starts_with('$') && has("="));
        if is_assignment || is_among(&program, SETUP) {
            return Self::Setup;
        }
        if is_among(&program, TEXT_TOOLS) || is_among(&program, VIEWERS) {
            let edits = (program == "sed" && has("-i -i.bak --in-place")) || has("-delete");
            return if edits || !invocation.writes.is_empty() {
                Self::Housekeeping
            } else {
                Self::Look
            };
        }
        let name = Wording::of(invocation).name;
        let is_listing = || invocation.subcommand()[1..].iter().all(|word| word.starts_with('-'));
        match (&*program, &name[1..]) {
            _ if is_among(&program, HOUSEKEEPERS) => Self::Housekeeping,
            _ if has("--help --version") => Self::Look,
            ("git", [verb, ..]) if is_among(verb, GIT_VIEWERS) => Self::Look,
            ("git", [verb]) if is_among(verb, GIT_LISTERS) && is_listing() => Self::Look,
            ("gh", ["api", ..]) if !has("-f -F -X --field --input --method") => Self::Look,
            (_, [verb] | [_, verb, ..]) if is_among(verb, VIEWING_VERBS) => Self::Look,
            ("git" | "gh", _) => Self::VersionControl,
            _ if is_check(&name) && !has("--fix --write") => Self::Check,
            _ => Self::Other,
        }
    }

    /// Whether it is more than preparing or looking.
    pub fn acts(self) -> bool {
        !matches!(self, Self::Setup | Self::Look)
    }

    /// Whether it may run the project's code, which a tool such as `rm` or `git` does not.
    pub fn runs_code(self) -> bool {
        matches!(self, Self::Check | Self::Other)
    }
}

impl<'a> Wording<'a> {
    pub fn of(invocation: &'a Invocation) -> Self {
        let program = invocation.program();
        let is = |list| is_among(&program.to_ascii_lowercase(), list);
        let (takes_text, is_interpreter) = (is(TEXT_TOOLS), is(INTERPRETERS));
        let longest_name = match program {
            "git" if invocation.subcommand().first().is_some_and(|it| is_among(it, GIT_GROUPS)) => {
                3
            }
            "git" => 2,
            "gh" => 3,
            _ if takes_text || is(VIEWERS) || is(HOUSEKEEPERS) => 1,
            _ => 4,
        };
        let mut wording = Self { name: vec![program], ..Self::default() };
        wording.options.extend(invocation.variables.iter().map(String::as_str));
        let arguments =
            if program == "git" { invocation.subcommand() } else { invocation.arguments() };
        let mut previous = "";
        for word in arguments {
            let is_text = word.contains(char::is_whitespace)
                || word.starts_with("body=")
                || word.split_once('=').is_some_and(|(option, _)| is_among(option, TEXT_OPTIONS))
                || is_among(previous, TEXT_OPTIONS)
                || (program == "git" && is_among(previous, "-m -am -qm"))
                || (is_interpreter && is_among(previous, "-c -e"));
            let is_script = is_interpreter && wording.name.len() == 1;
            previous = word;
            if is_text {
                continue;
            } else if word.starts_with('-') {
                wording.options.push(word);
            } else if wording.name == ["gh", "api"]
                && word.starts_with(|it: char| !it.is_uppercase())
            {
                wording.name.push(endpoint(word));
            } else if wording.name.len() < longest_name && (is_script || is_plain(word)) {
                wording.name.push(word);
            } else if !takes_text {
                wording.operands.push(word);
            }
        }
        wording
    }

    pub fn words(&self) -> impl Iterator<Item = &'a str> {
        self.name.iter().chain(&self.options).chain(&self.operands).copied()
    }
}

/// Without the names of the owner and the repository, which say nothing of what is done.
fn endpoint(path: &str) -> &str {
    let within = path.trim_start_matches('/').strip_prefix("repos/");
    within.and_then(|path| path.splitn(3, '/').nth(2)).unwrap_or(path)
}

/// Whether it could be a subcommand or a task, as `test:unit` could.
fn is_plain(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_:@".contains(&it))
}

fn is_check(name: &[&str]) -> bool {
    let mut parts = name.iter().flat_map(|word| word.split(['-', ':', '.', '/']));
    !name.iter().any(|word| is_among(word, "add install") || word.ends_with("fix"))
        && parts
            .any(|part| [BUILD, TEST, LINT, TYPECHECK, "check"].iter().any(|it| is_among(part, it)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::script::invocations;

    #[test]
    fn a_purpose_follows_from_the_program_and_its_subcommand() {
        let examples = [
            (Purpose::Setup, "cd api; PORT=1; source .env"),
            (
                Purpose::Look,
                "grep -i test; git -C api log; git branch -a; gh run view 7; npm --help",
            ),
            (Purpose::Housekeeping, "rm -r build; sed -i s/a/b/ c; echo test > d; kill 7"),
            (Purpose::VersionControl, "git branch test; git commit -m status; gh api a -f b=c"),
            (Purpose::Check, "npm run test:unit; python -m pytest; golangci-lint run; ./build.sh"),
            (Purpose::Other, "pip install pytest; eslint --fix; python app.py tests/a.json"),
        ];
        for (purpose, script) in examples {
            for invocation in invocations(script) {
                assert_eq!(Purpose::of(&invocation), purpose, "{}", invocation.text);
            }
        }
    }
}
