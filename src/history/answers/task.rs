//! What `how` is asked for, and how well a command answers that.

use std::cmp::Ordering;

use anyhow::Result;

use super::is_among;
use super::pipeline::Pipeline;
use super::purpose::{BUILD, LINT, Purpose, TEST, TYPECHECK, Wording};
use crate::common::files::file_name;
use crate::common::script::Invocation;
use crate::index::{self, Reader};
use crate::search::{Highlighter, Words};

/// How "how do I run the tests" starts.
const LEAD_IN: &str = "can do execute how i run the to we you";
/// People say these, and commands seldom do. A command that has them fits a little better.
const OPTIONAL_WORDS: &str = "app application binary changes check code file files find last latest launch \
    local locally new one project repo repository see show single specific start status suite view";
/// These ask for one of the flags with which test runners select a test.
const SINGLE: &str = "one single specific";
const SELECTORS: &str = "--exact --grep --test-name-pattern -k -run -t";
/// `git stash pop` is no way to stash.
const REVERSALS: &str = "--abort --continue --skip down drop pop stop uninstall";
const ABBREVIATIONS: [(&str, &str); 8] = [
    ("pull requests", "pr"),
    ("pull request", "pr"),
    ("development server", "dev"),
    ("dev server", "dev"),
    ("type checker", "typecheck"),
    ("type check", "typecheck"),
    ("unit test", "test"),
    ("end to end", "e2e"),
];
/// What people say, and what commands say for it.
const SYNONYMS: [(&str, &str); 19] = [
    ("build compile", BUILD),
    ("test tests", TEST),
    ("lint linter linters linting", LINT),
    ("typecheck types", TYPECHECK),
    ("format formatter formatting", "format fmt black gofmt gofumpt prettier rustfmt"),
    ("dev server", "dev runserver serve"),
    ("benchmark benchmarks", "bench"),
    ("coverage", "cov cover coverprofile"),
    ("dependencies dependency deps packages", "deps install mod"),
    ("ci", "checks workflow"),
    ("database", "db"),
    ("documentation", "doc docs"),
    ("duplicate duplicates duplication", "dup dupl jscpd"),
    ("markdown", "markdownlint md mdx"),
    ("delete remove", "delete remove rm"),
    ("add create open", "add create"),
    ("undo", "revert soft"),
    ("module modules", "mod"),
    ("pr prs", "pr pulls"),
];
/// A request has at most this many words besides those of the task.
const MOST_OTHER_WORDS: usize = 8;

pub(super) struct Task {
    pub words: Words,
    required: Highlighter,
    optional: Vec<String>,
}

/// How well a command fits a task.
#[derive(Clone, Copy, Default)]
pub(super) struct Fit {
    /// The share of the task's words that it has.
    pub share: f32,
    /// How many it has in its name, optional ones included: `gh pr merge` fits "merge a PR" better
    /// than `gh pr view --json mergedAt` does.
    named: u32,
    /// Whether it has the first word, which is usually the verb.
    has_first: bool,
    /// Whether it undoes or ends what was asked for.
    is_reversal: bool,
}

impl Fit {
    pub fn compare(&self, other: &Self) -> Ordering {
        let rest = |fit: &Self| (fit.has_first, !fit.is_reversal, fit.named);
        self.share.total_cmp(&other.share).then(rest(self).cmp(&rest(other)))
    }
}

impl Task {
    pub fn new(text: &str, index: &Reader) -> Result<Self> {
        let text = ABBREVIATIONS
            .iter()
            .fold(text.to_owned(), |text, (long, short)| text.replace(long, short));
        let all = Vec::from_iter(text.split_whitespace());
        let lead_in = all.iter().take_while(|word| is_among(&word.to_lowercase(), LEAD_IN)).count();
        let asked = &all[lead_in.min(all.len().saturating_sub(1))..];
        // Here `-la` is a flag, not a word to rule out.
        let asked = asked
            .iter()
            .map(|&word| word.strip_prefix('-').filter(|it| !it.starts_with('-')).unwrap_or(word));
        let (optional, mut required): (Vec<_>, Vec<_>) =
            asked.partition(|word| is_among(word, OPTIONAL_WORDS));
        if required.iter().all(|word| is_among(word, "a an my the this")) {
            required.extend(optional.first());
        }
        let words = Words::new(&required.join(" "), index)?.uncorrected().with_synonyms(|word| {
            let known = SYNONYMS.iter().filter(|(said, _)| is_among(word, said));
            known.flat_map(|(_, synonyms)| synonyms.split_whitespace()).collect()
        });
        let optional = optional.into_iter().map(str::to_owned).collect();
        Ok(Self { required: words.highlighter(), words, optional })
    }

    /// The number of the first stage that fits best, and its fit.
    pub fn best_stage(&self, pipeline: &Pipeline) -> Option<(usize, Fit)> {
        let fits = pipeline.stages.iter().map(|stage| self.fit(stage, pipeline.folder.as_deref()));
        fits.enumerate().rev().max_by(|(_, a), (_, b)| a.compare(b))
    }

    /// A path or a folder only narrows a match down: `rm -r build` is no way to build.
    fn fit(&self, invocation: &Invocation, folder: Option<&str>) -> Fit {
        let wording = Wording::of(invocation);
        let purpose = Purpose::of(invocation);
        // git does the same in any folder.
        let folder = folder.filter(|_| purpose.runs_code()).map(file_name);
        let all = Vec::from_iter(wording.words().chain(folder)).join(" ");
        let held = self.required.clauses_in(&all);
        if held == 0 {
            return Fit::default();
        }
        let named = self.required.clauses_in(&wording.name.join(" "));
        let flagged = self.required.clauses_in(&wording.options.join(" "));
        let is_meant = match purpose {
            Purpose::Setup => false,
            _ if wording.options.contains(&"--help") => flagged != 0,
            // `git log --format` is no way to format.
            Purpose::Look | Purpose::Housekeeping => named != 0,
            _ => named | flagged != 0,
        };
        if !is_meant {
            return Fit::default();
        }
        let has = |optional: &&String| {
            wording.name.iter().any(|word| word.starts_with(*optional))
                || (is_among(optional, SINGLE)
                    && wording.options.iter().any(|it| is_among(it, SELECTORS)))
        };
        // A check's flags choose what it does, as `go test -bench` shows.
        let named = if purpose == Purpose::Check { named | flagged } else { named };
        Fit {
            share: held.count_ones() as f32 / self.words.count() as f32,
            named: named.count_ones() + self.optional.iter().filter(has).count() as u32,
            has_first: held & 1 != 0,
            is_reversal: wording
                .words()
                .any(|it| is_among(it, REVERSALS) && self.required.clauses_in(it) == 0),
        }
    }

    /// Whether the text asks for this task, and says little else.
    pub fn is_subject_of(&self, text: &str) -> bool {
        index::phrase(text).len() <= self.words.count() + MOST_OTHER_WORDS
            && self.required.clauses_in(text).count_ones() as usize == self.words.count()
    }
}
