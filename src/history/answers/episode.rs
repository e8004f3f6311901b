//! One occurrence of an error, and what became of the command that printed it.

use anyhow::Result;
use deja_adapters::{Role, Status};
use foldhash::HashSet;
use jiff::Timestamp;
use serde::Serialize;

use super::command::Line;
use super::error_line::{self, ErrorLine};
use super::purpose::{Purpose, Wording};
use super::remedy::{Clues, Remedy, most_relevant};
use super::{Corpus, shortened};
use crate::common::script::Invocation;
use crate::index::{self, DocumentKey};
use crate::model::{Message, SessionNumber};

/// How many messages after a failure its success may come.
const REACH: u32 = 1000;
/// How many commands after a failure a similar one may still be its correction.
const CORRECTION_REACH: usize = 4;
/// How many commands after a failure a similar one may still show that an edit has helped.
const SIMILAR_REACH: usize = 20;
/// The share of a script's words that a corrected one keeps.
const SAME_SCRIPT: f32 = 0.8;
const MOST_SUSPECTS: usize = 8;
/// A fix of more steps is harder to learn from.
const FEW_STEPS: usize = 3;
const MOST_STEPS: usize = 30;
const LONGEST_TEXT: usize = 2000;
pub(super) const LONGEST_LINE: usize = 300;

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Episode {
    pub outcome: FixStatus,
    /// What made the error go away. It may have gone though the command still failed for other reasons.
    pub remedy: Option<Remedy>,
    /// The error as it read there.
    pub line: String,
    pub at: u32,
    pub time: Option<Timestamp>,
    /// The command that printed it.
    pub command: Option<Message>,
    /// The edits and commands between the failure and the success that had to do with the error.
    pub steps: Vec<Message>,
    /// With those that did not.
    pub steps_total: usize,
    pub success: Option<Message>,
    /// Without a success: the edits and commands that followed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub afterwards: Vec<Message>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FixStatus {
    Fixed,
    /// The command never succeeded afterwards.
    Unfixed,
    /// No failing command printed it: it was pasted, or read in a file.
    Seen,
}

/// How much an episode helps someone who has the error now, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usefulness {
    Fixed,
    FixedAtLength,
    /// A change removed the error, and the command failed for another reason.
    Removed,
    FixedSomehow,
    Retried,
    Unfixed,
    Seen,
}

/// A command that printed the error.
struct Failure<'a> {
    session: SessionNumber,
    command: &'a Message,
    line: Line<'a>,
    /// Those of its invocations that may have printed it.
    suspects: Vec<Invocation>,
    output: &'a str,
    /// The number of its output.
    at: u32,
    error: &'a ErrorLine,
    clues: &'a Clues<'a>,
    /// Whether the output points into source code, so that other arguments would only avoid the error.
    is_in_code: bool,
}

/// How a later command compares with one that failed.
#[derive(Clone, Copy, PartialEq)]
enum Rerun {
    Same,
    /// The same program and subcommand, with other arguments or in another folder.
    Similar,
}

/// What followed a failure.
#[derive(Default)]
struct Sequel {
    remedy: Option<(Remedy, Vec<Message>)>,
    success: Option<Message>,
}

impl Episode {
    pub(super) fn usefulness(&self) -> Usefulness {
        match (self.outcome, self.remedy) {
            (FixStatus::Fixed, Some(Remedy::Retry)) => Usefulness::Retried,
            (FixStatus::Fixed, Some(Remedy::Unclear)) => Usefulness::FixedSomehow,
            (FixStatus::Fixed, _) if self.steps.len() > FEW_STEPS => Usefulness::FixedAtLength,
            (FixStatus::Fixed, _) => Usefulness::Fixed,
            (FixStatus::Unfixed, Some(_)) => Usefulness::Removed,
            (FixStatus::Unfixed, None) => Usefulness::Unfixed,
            (FixStatus::Seen, _) => Usefulness::Seen,
        }
    }
}

impl Corpus<'_> {
    /// `None` if the message has the error's words, but not in one line.
    pub(super) fn episode(&self, error: &ErrorLine, place: DocumentKey) -> Result<Option<Episode>> {
        let session = place.session();
        let Some(message) = self.message(place)? else { return Ok(None) };
        let Some(line) = error.find_in(&message.text) else { return Ok(None) };
        let (at, clues) = (message.number, &Clues::new(&message.text, line));
        let command = match message.role {
            Role::Tool => self.command_of(session, &message)?,
            _ => None,
        };
        let failure = command.as_ref().filter(|it| may_have_failed(it)).map(|command| {
            let (error_text, line) = (line, Line::new(&command.text));
            let is_in_code = message.text.lines().any(error_line::has_source_position);
            Failure {
                session,
                command,
                suspects: suspects(&line, error_text),
                output: &message.text,
                line,
                at,
                error,
                clues,
                is_in_code,
            }
        });
        let sequel = failure.as_ref().map(|failure| self.sequel(failure)).transpose()?;
        let Sequel { remedy, success } = sequel.unwrap_or_default();
        let (remedy, steps) = remedy.unzip();
        let steps = match steps {
            Some(steps) => steps,
            None => clues.attempts(self.steps(session, at, self.end_of_turn(session, at)?)?),
        };
        let steps = most_relevant(steps, MOST_STEPS).into_iter().map(brief).collect();
        let (outcome, steps, afterwards) = match (&failure, &success) {
            (None, _) => (FixStatus::Seen, Vec::new(), steps),
            (_, None) => (FixStatus::Unfixed, Vec::new(), steps),
            (_, Some(_)) => (FixStatus::Fixed, steps, Vec::new()),
        };
        let steps_total = match &success {
            Some(success) => self.steps(session, at, success.number - 1)?.len(),
            None => 0,
        };
        Ok(Some(Episode {
            outcome,
            remedy,
            line: shortened(line, LONGEST_LINE).into_owned(),
            at,
            time: message.time.or(self.updated(session)),
            command: command.map(brief),
            steps,
            steps_total,
            success: success.map(brief),
            afterwards,
        }))
    }

    /// Follows the later runs of the command. The remedy lies between the last run that has the error
    /// and the first that does not.
    fn sequel(&self, failure: &Failure) -> Result<Sequel> {
        let Failure { session, at, error, clues, .. } = *failure;
        let later = self.archive.last_messages(session, Role::Command, at..at + REACH, REACH)?;
        let (mut last_seen, mut remedy) = (at, None);
        for (distance, command) in later.into_iter().enumerate() {
            let Some(rerun) = failure.compare(&command) else { continue };
            if rerun == Rerun::Similar && distance >= SIMILAR_REACH {
                continue;
            }
            let outputs = self.outputs_of(session, &command)?;
            if outputs.iter().any(|output| error.find_in(&output.text).is_some()) {
                // Once it has been removed, this is another case of the same error.
                if remedy.is_none() {
                    last_seen = command.number;
                }
                continue;
            }
            let Some(passed) = self.passed(failure, &command, &outputs)? else { continue };
            if remedy.is_none() && (passed || rerun == Rerun::Same) {
                let explain = |from| -> Result<_> {
                    let mut steps = self.steps(session, from, command.number - 1)?;
                    // As in `git pull && git push`.
                    steps.extend(failure.is_prepared_by(&command).then(|| command.clone()));
                    Ok(clues.explain(&steps, &failure.suspects))
                };
                let mut found = explain(last_seen)?;
                if found.is_none() && last_seen != at {
                    found = explain(at)?;
                }
                let is_correction = !failure.is_in_code && distance < CORRECTION_REACH;
                remedy = match (found, rerun) {
                    (Some(found @ (Remedy::Edit, _)), _) => Some(found),
                    (Some(found @ (Remedy::Command, _)), Rerun::Same) => Some(found),
                    (Some(found @ (Remedy::Command, _)), _) if is_correction => Some(found),
                    (Some(found), Rerun::Same) if passed => Some(found),
                    (None, Rerun::Same) if passed => Some((Remedy::Retry, Vec::new())),
                    (None, Rerun::Similar) if is_correction => {
                        Some((Remedy::Correction, Vec::new()))
                    }
                    _ => None,
                };
            }
            if passed && remedy.is_some() {
                return Ok(Sequel { remedy, success: Some(command) });
            }
        }
        Ok(Sequel { remedy, success: None })
    }

    fn passed(
        &self,
        failure: &Failure,
        rerun: &Message,
        outputs: &[Message],
    ) -> Result<Option<bool>> {
        // For an agent that records no exit codes, the output is all there is to go by.
        if failure.command.exit_code.is_none() && rerun.status.is_none() && !outputs.is_empty() {
            return Ok(Some(
                !outputs.iter().any(|output| error_line::reports_failure(&output.text)),
            ));
        }
        self.succeeded(failure.session, rerun)
    }

    /// The commands that ran and the edits that were made between these positions, in order.
    fn steps(&self, session: SessionNumber, from: u32, to: u32) -> Result<Vec<Message>> {
        let of_role = |role| self.archive.last_messages(session, role, from..to, REACH);
        let mut steps = [of_role(Role::Edit)?, of_role(Role::Command)?].concat();
        steps.retain(|step| {
            step.status != Some(Status::Refused) && !(step.role == Role::Edit && step.has_failed())
        });
        steps.sort_by_key(|step| step.number);
        Ok(steps)
    }
}

impl Failure<'_> {
    fn compare(&self, later: &Message) -> Option<Rerun> {
        // Most commands can be ruled out without parsing them.
        if !self.suspects.iter().any(|suspect| later.text.contains(suspect.program())) {
            return None;
        }
        let line = Line::new(&later.text);
        let invocations = line.invocations();
        let is_repeated = |suspect: &Invocation| {
            let variables = &suspect.variables;
            let same = (&suspect.words, variables, &suspect.input);
            invocations.iter().any(|it| (&it.words, &it.variables, &it.input) == same)
        };
        let is_varied = |suspect: &Invocation| {
            invocations.iter().any(|it| is_variant(it, suspect) && self.is_covered_by(it))
        };
        if self.suspects.iter().all(is_repeated) && !self.has_other_setting(&line, &invocations) {
            Some(Rerun::Same)
        } else if self.is_in_code {
            // Of `make fmt && make test`, it is the test that points into code.
            let is_check = |it: &Invocation| Purpose::of(it) == Purpose::Check;
            let has_check = self.suspects.iter().any(is_check);
            let mut telling = self.suspects.iter().filter(|it| is_check(it) || !has_check);
            telling.any(is_varied).then_some(Rerun::Similar)
        } else {
            self.suspects.iter().all(is_varied).then_some(Rerun::Similar)
        }
    }

    /// Whether the later line runs in another folder, or sets another variable.
    fn has_other_setting(&self, later: &Line, invocations: &[Invocation]) -> bool {
        if self.is_in_code {
            // The shell may already have been in the folder that only one of them changes to.
            let folders = self.line.folder.zip(later.folder);
            return folders
                .is_some_and(|(one, other)| !other.ends_with(one) && !one.ends_with(other));
        }
        let sets_variable =
            |it: &&Invocation| Purpose::of(it) == Purpose::Setup && it.text.contains('=');
        self.line.folder != later.folder
            || invocations.iter().filter(sets_variable).any(|it| !self.line.text.contains(&it.text))
    }

    /// Whether it would have met the error too. A run of some other test would not.
    fn is_covered_by(&self, later: &Invocation) -> bool {
        let is_concerned = |operand: &&str| {
            let name = operand.trim_matches(['.', '/']);
            self.line.text.contains(name) || self.output.contains(name)
        };
        !self.is_in_code || Wording::of(later).operands.iter().all(is_concerned)
    }

    /// Whether the rerun does something new before it runs what had failed.
    fn is_prepared_by(&self, rerun: &Message) -> bool {
        let is_suspect =
            |it: &Invocation| self.suspects.iter().any(|suspect| is_variant(it, suspect));
        let invocations = Line::new(&rerun.text).invocations();
        let mut before = invocations.iter().take_while(|it| !is_suspect(it));
        before.any(|it| Purpose::of(it).acts() && !self.line.text.contains(&it.text))
    }
}

/// Whether it runs the same program and subcommand. A script that is given as text must be much the same too.
fn is_variant(later: &Invocation, failed: &Invocation) -> bool {
    let script = |invocation: &Invocation| -> HashSet<String> {
        let texts = invocation.words.iter().filter(|word| word.contains(char::is_whitespace));
        texts.chain(&invocation.input).flat_map(|text| index::phrase(text)).collect()
    };
    let has_same_script = || {
        let (later, failed) = (script(later), script(failed));
        later.intersection(&failed).count() as f32 >= SAME_SCRIPT * failed.len() as f32
    };
    Wording::of(later).name.starts_with(&Wording::of(failed).name)
        && Purpose::of(later) == Purpose::of(failed)
        && has_same_script()
}

/// The invocations that are likeliest to print an error: `make` rather than the `rm` or `tail` beside it.
fn suspects(line: &Line, error: &str) -> Vec<Invocation> {
    let is_missing = |program: &str| {
        error.ends_with(&format!("command not found: {program}"))
            || [": command not found", ": not found"]
                .iter()
                .any(|ending| error.ends_with(&format!(" {program}{ending}")))
    };
    let likelihood = |invocation: &Invocation| match Purpose::of(invocation) {
        _ if is_missing(invocation.program()) => 4,
        Purpose::Check | Purpose::Other | Purpose::VersionControl => 3,
        Purpose::Housekeeping => 2,
        Purpose::Look if !invocation.is_piped => 1,
        Purpose::Look | Purpose::Setup => 0,
    };
    let mut invocations = line.invocations();
    let highest = invocations.iter().map(likelihood).max();
    invocations.retain(|invocation| Some(likelihood(invocation)) == highest);
    invocations.truncate(MOST_SUSPECTS);
    invocations
}

/// A command that printed an error and exited with 0 only showed it, unless a pipe hid its failure.
fn may_have_failed(command: &Message) -> bool {
    let line = Line::new(&command.text);
    match command.status {
        Some(Status::Ok) => line.hides_failure && !line.only_looks(),
        Some(Status::Failed) => true,
        Some(Status::Refused) => false,
        Some(Status::Running) | None => !line.only_looks(),
    }
}

fn brief(message: Message) -> Message {
    Message { text: shortened(&message.text, LONGEST_TEXT).into_owned(), ..message }
}
