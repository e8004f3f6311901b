//! Finds the commits and pull requests that a session's calls made.

use std::fmt;
use std::sync::LazyLock;

use anyhow::Result;
use deja_adapters::{Role, Status};
use regex::Regex;
use serde::Serialize;

use super::super::{Corpus, shortened};
use crate::common::script::{Invocation, invocations};
use crate::index::DocumentKey;
use crate::model::Message;

pub(super) const SHORTEST_HASH: usize = 7;
const LONGEST_SUBJECT: usize = 300;
/// Subcommands of git that print `[BRANCH HASH] SUBJECT` for a commit that they make.
const COMMITTING: [&str; 3] = ["commit", "cherry-pick", "revert"];
/// Programs, each with the subcommand that opens a pull request.
const OPENING: [(&str, &[&str]); 5] = [
    ("gh", &["pr", "create"]),
    ("gh", &["pr", "new"]),
    ("glab", &["mr", "create"]),
    ("hub", &["pull-request"]),
    ("tea", &["pr", "create"]),
];
/// How the names of MCP tools that do the same end.
const OPENING_TOOLS: [&str; 2] = ["create_pull_request", "create_merge_request"];

static PRINTED_COMMIT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?mR)^\[[^\]\n]+ ([0-9a-f]{7,64})\] (.*)$").expect("valid"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"https?://([-A-Za-z0-9._~:/%]+?)(?:/-)?/(?:pulls?|pull-requests|merge_requests)/([0-9]+)";
    Regex::new(pattern).expect("valid")
});

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Commit {
    /// As git printed it. A quiet commit may have none.
    pub hash: Option<String>,
    pub subject: String,
    #[serde(skip)]
    pub is_amended: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PullRequest {
    pub number: u32,
    pub url: String,
    pub title: Option<String>,
    /// As `host/path`.
    #[serde(skip)]
    pub repository: String,
}

/// As `git log --oneline` shows it.
impl fmt::Display for Commit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.hash.iter().try_for_each(|hash| write!(out, "{hash} "))?;
        out.write_str(&self.subject)
    }
}

impl PullRequest {
    /// Those whose address stands in the text.
    pub(super) fn linked_in(text: &str) -> impl Iterator<Item = Self> {
        ADDRESS.captures_iter(text).filter_map(|found| {
            Some(Self {
                number: found[2].parse().ok()?,
                url: found[0].to_owned(),
                title: None,
                repository: found[1].to_lowercase(),
            })
        })
    }
}

impl Corpus<'_> {
    /// The commands that may have made a commit, in order.
    pub(in super::super) fn possible_commits(&self) -> Result<Vec<DocumentKey>> {
        self.places_of_any(COMMITTING, &[Role::Command])
    }

    /// The calls that may have opened a pull request, in order.
    pub(in super::super) fn possible_pull_requests(&self) -> Result<Vec<DocumentKey>> {
        let phrases = OPENING.map(|(_, words)| words.join(" "));
        let mut places = self.places_of_any(&phrases, &[Role::Command])?;
        places.extend(self.places_of_any(OPENING_TOOLS, &[Role::Call])?);
        places.sort();
        Ok(places)
    }

    pub(in super::super) fn commits_by(
        &self,
        place: DocumentKey,
        call: &Message,
    ) -> Result<Vec<Commit>> {
        if !runs_commit(&call.text) {
            return Ok(Vec::new());
        }
        Ok(commits(&invocations(&call.text), call.status, &self.printed_by(place, call)?))
    }

    pub(in super::super) fn pull_requests_by(
        &self,
        place: DocumentKey,
        call: &Message,
    ) -> Result<Vec<PullRequest>> {
        let titles = requested_titles(call);
        if titles.is_empty() {
            return Ok(Vec::new());
        }
        Ok(pull_requests(titles, call, &self.printed_by(place, call)?))
    }

    fn printed_by(&self, place: DocumentKey, call: &Message) -> Result<String> {
        let outputs = self.outputs_of(place.session(), call)?;
        Ok(outputs.into_iter().map(|output| output.text + "\n").collect())
    }
}

pub(super) fn runs_commit(script: &str) -> bool {
    invocations(script).iter().any(|it| COMMITTING.iter().any(|verb| runs(it, "git", &[verb])))
}

/// What git printed is proof, even if a later part of the command failed. Without it, a command that
/// succeeded is taken at its word.
fn commits(script: &[Invocation], status: Option<Status>, output: &str) -> Vec<Commit> {
    // Agents try things out in repositories that they throw away.
    if is_experiment(script) {
        return Vec::new();
    }
    let is_amended = script.iter().any(|it| it.words.iter().any(|word| word == "--amend"));
    let commit = |hash: Option<&str>, subject: &str| Commit {
        hash: hash.map(str::to_owned),
        subject: shortened(subject.trim(), LONGEST_SUBJECT).into_owned(),
        is_amended,
    };
    let printed = PRINTED_COMMIT.captures_iter(output).map(|it| commit(Some(&it[1]), &it[2]));
    let printed = Vec::from_iter(printed);
    let has_failed = !matches!(status, Some(Status::Ok) | None) || reports_no_commit(output);
    if !printed.is_empty() || has_failed {
        return printed;
    }
    let is_commit = |&index: &usize| {
        runs(&script[index], "git", &["commit"])
            && !script[index].words.iter().any(|word| word == "--dry-run")
    };
    let subjects = (0..script.len()).filter(is_commit).filter_map(|it| subject(script, it));
    subjects.map(|subject| commit(listed_hash(subject, output), subject)).collect()
}

fn is_experiment(script: &[Invocation]) -> bool {
    let is_temporary = |word: &String| word == "mktemp" || word.starts_with("/tmp");
    script.iter().any(|it| runs(it, "git", &["init"]))
        && script.iter().flat_map(|it| &it.words).any(is_temporary)
}

/// A pipe or a `;` after the commit hides its exit code.
fn reports_no_commit(output: &str) -> bool {
    const SIGNS: [&str; 5] =
        ["nothing to commit", "nothing added to commit", "no changes added", "fatal: ", "error: "];
    output.lines().any(|line| SIGNS.iter().any(|sign| line.starts_with(sign)))
}

/// The hash beside this subject in the output of `git log --oneline`.
pub(super) fn listed_hash<'a>(subject: &str, output: &'a str) -> Option<&'a str> {
    let lines = output.lines().filter(|line| line.trim_end().ends_with(subject));
    lines.filter_map(|line| line.split(' ').next()).find(|word| is_hash(word))
}

pub(super) fn is_hash(word: &str) -> bool {
    (SHORTEST_HASH..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The first line of the message of the `git commit` at this index, if the script spells it out.
fn subject(script: &[Invocation], index: usize) -> Option<&str> {
    let (commit, earlier) = (&script[index], &script[..index]);
    let message = match option(commit.subcommand(), 'm', "--message") {
        Some(message) if message.starts_with("$(") => {
            let substitutions = earlier.iter().rev().take_while(|it| it.is_substituted);
            substitutions.last()?.input.as_deref()?
        }
        Some(message) if has_variable(message) => return None,
        // PowerShell's here-strings start with `@` on a line of its own.
        Some(message) => message.strip_prefix("@\n").unwrap_or(message),
        None => match option(commit.subcommand(), 'F', "--file")? {
            "-" if commit.is_piped => earlier.last()?.input.as_deref()?,
            "-" => commit.input.as_deref()?,
            file => earlier.iter().rfind(|it| it.writes == [file])?.input.as_deref()?,
        },
    };
    message.lines().map(str::trim).find(|line| !line.is_empty())
}

/// Whether the shell may have put other text in its first line.
fn has_variable(message: &str) -> bool {
    let mut after_signs = message.lines().take(1).flat_map(|line| line.split('$').skip(1));
    after_signs.any(|it| it.starts_with(|it: char| it.is_alphabetic() || "{(".contains(it)))
}

/// The first value of an option, given as `-m X`, `-am X`, `--message X` or `--message=X`.
fn option<'a>(words: &'a [String], short: char, long: &str) -> Option<&'a str> {
    let is_short = |word: &str| {
        let letters = word.strip_prefix('-').filter(|it| it.chars().all(char::is_alphabetic));
        letters.is_some_and(|letters| letters.ends_with(short))
    };
    words.iter().enumerate().find_map(|(index, word)| match word == long || is_short(word) {
        true => words.get(index + 1).map(String::as_str),
        false => word.strip_prefix(long)?.strip_prefix('='),
    })
}

fn runs(invocation: &Invocation, program: &str, subcommand: &[&str]) -> bool {
    invocation.program() == program
        && invocation.subcommand().get(..subcommand.len()).is_some_and(|it| it == subcommand)
}

/// One for each pull request that the call asks for, with its title if it gives one.
fn requested_titles(call: &Message) -> Vec<Option<String>> {
    let title = |text: &str| shortened(text.trim(), LONGEST_SUBJECT).into_owned();
    if call.role == Role::Call {
        let tool = call.text.split_whitespace().next().unwrap_or_default();
        let opens = OPENING_TOOLS.iter().any(|name| tool.ends_with(name));
        let given = call.text.lines().find_map(|line| line.strip_prefix("title:"));
        return Vec::from_iter(opens.then(|| given.map(title)));
    }
    let opens = |it: &&Invocation| OPENING.iter().any(|(program, words)| runs(it, program, words));
    let given = |it: &Invocation| {
        option(it.subcommand(), 't', "--title").filter(|it| !has_variable(it)).map(title)
    };
    invocations(&call.text).iter().filter(opens).map(given).collect()
}

fn pull_requests(titles: Vec<Option<String>>, call: &Message, output: &str) -> Vec<PullRequest> {
    // The refusal to open a second one for a branch has the address of the first.
    if output.contains("already exists") || (call.role == Role::Call && call.has_failed()) {
        return Vec::new();
    }
    // A program prints the address on a line of its own, and a tool's answer is JSON.
    let is_answer = |line: &&str| call.role == Role::Call || line.trim_start().starts_with("http");
    let linked = output.lines().filter(is_answer).flat_map(PullRequest::linked_in);
    let opened = linked.filter(|it| !it.repository.starts_with("api."));
    opened.zip(titles).map(|(opened, title)| PullRequest { title, ..opened }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(script: &str, status: Status, output: &str) -> Vec<String> {
        let shown = |it: Commit| format!("{} {}", it.hash.as_deref().unwrap_or("?"), it.subject);
        commits(&invocations(script), Some(status), output).into_iter().map(shown).collect()
    }

    #[test]
    fn a_quiet_commit_has_its_subject_however_the_message_is_passed() {
        for script in [
            "git commit -qam 'Limit the pool' -m 'It leaked.'",
            "git -C api commit -q --message='Limit the pool'",
            "git commit -q -m \"$(cat <<'EOF'\nLimit the pool\n\nIt leaked.\nEOF\n)\"",
            "git commit -q -F - <<EOF\r\n\r\nLimit the pool\r\nEOF",
            "cat <<EOF | git commit -q -F -\nLimit the pool\nEOF",
            "cat > msg <<EOF\nLimit the pool\nEOF\ngit commit -q -F msg",
            "git commit -q -m @'\nLimit the pool\n'@",
        ] {
            assert_eq!(made(script, Status::Ok, ""), ["? Limit the pool"], "{script}");
            let log = "76608be (HEAD -> main) Limit the pool\n1e610df Add a pool";
            assert_eq!(made(script, Status::Ok, log), ["76608be Limit the pool"], "{script}");
        }
    }

    #[test]
    fn what_git_printed_counts_though_the_push_failed() {
        let output = "[detached HEAD (root-commit) 76608be] Limit [the] pool\r\nerror: no remote";
        assert_eq!(
            made("git commit -m \"$subject\" && git push", Status::Failed, output),
            ["76608be Limit [the] pool"]
        );
    }

    #[test]
    fn an_attempt_or_an_unknown_subject_gives_no_commit() {
        for (script, status, output) in [
            ("git commit -m Limit", Status::Failed, "the hook says no"),
            ("git commit -m Limit", Status::Refused, ""),
            ("git commit -m Limit | tail", Status::Ok, "nothing to commit, working tree clean"),
            ("git commit -qm \"Step $n\"", Status::Ok, ""),
            ("git commit --dry-run -m Limit", Status::Ok, ""),
            ("echo 'git commit -m Limit' > todo", Status::Ok, ""),
            ("cd $(mktemp -d); git init; git commit -m Try", Status::Ok, "[main 76608be] Try"),
        ] {
            assert_eq!(made(script, status, output), [""; 0], "{script}");
        }
    }

    #[test]
    fn a_pull_request_is_known_by_the_address_that_came_back() {
        let opened = |role, text, output| {
            let call = Message::sample(role, text);
            let found = pull_requests(requested_titles(&call), &call, output).into_iter();
            Vec::from_iter(
                found.map(|it| format!("{} {} {:?}", it.repository, it.number, it.title)),
            )
        };
        let (address, found) =
            ("https://example.com/acme/shop/pull/7", ["example.com/acme/shop 7 Some(\"Cap\")"]);
        assert_eq!(opened(Role::Command, "git push && gh pr create -t Cap", address), found);
        let gitlab = "Creating…\n https://example.com/acme/shop/-/merge_requests/7";
        assert_eq!(opened(Role::Command, "glab mr create --title=Cap", gitlab), found);
        let json = format!(r#"{{"url":"{address}"}}"#);
        assert_eq!(opened(Role::Call, "mcp__hub__create_pull_request\ntitle: Cap", &json), found);

        let refusal = format!("a pull request for branch \"cap\" already exists:\n{address}");
        assert_eq!(opened(Role::Command, "gh pr create -t Cap", &refusal), [""; 0]);
        assert_eq!(opened(Role::Command, "gh pr comment 7 -b 'gh pr create'", address), [""; 0]);
    }
}
