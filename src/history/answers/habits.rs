//! What a project's latest sessions keep doing: the commands that check it, and the errors that come back.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use deja_adapters::{Role, Status};
use serde::Serialize;

use super::command::Line;
use super::episode::{Episode, Usefulness};
use super::error_line::{self, ErrorLine};
use super::pipeline::Pipeline;
use super::purpose::{BUILD, LINT, Purpose, TEST, TYPECHECK, Wording};
use super::{Corpus, is_among};
use crate::index::{DocumentKey, DocumentKind};
use crate::model::{Message, Session, SessionNumber};

/// A hook has only milliseconds, so these bound what is read of each session, and of all.
const COMMANDS_READ: u32 = 25;
const FAILURES_READ: u32 = 4;
const ERRORS_FOLLOWED: usize = 3;
const RUNS_VERIFIED: usize = 2;
const MOST_CHECKS: usize = 4;
const MOST_ERRORS: usize = 2;
/// A longer command was written for its occasion.
const LONGEST_CHECK: usize = 100;

/// A command that builds, tests or lints the project.
#[serde_with::skip_serializing_none]
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Check {
    pub command: String,
    /// Where it changed to first, within the project.
    pub folder: Option<String>,
}

#[derive(Serialize)]
pub struct RecurringError {
    /// In how many of the latest sessions it occurred.
    pub sessions: usize,
    pub session: Session,
    #[serde(flatten)]
    pub episode: Episode,
}

/// The runs of one program and subcommand that their agent reported as successful.
#[derive(Default)]
struct Runs {
    sessions: Vec<SessionNumber>,
    /// Each spelling, and the command lines that ran it.
    spellings: BTreeMap<Check, Vec<(SessionNumber, Message)>>,
}

impl Corpus<'_> {
    /// The most used of each kind, and then the most used of the rest.
    pub(super) fn checks(&self, sessions: &[Session]) -> Result<Vec<Check>> {
        let mut by_name = BTreeMap::<String, Runs>::new();
        for session in sessions {
            let number = session.number;
            let commands =
                self.archive.last_messages(number, Role::Command, 0..u32::MAX, COMMANDS_READ)?;
            for run in commands.iter().rev().filter(|it| it.status == Some(Status::Ok)) {
                for (name, check) in checks_in(&run.text, session) {
                    let runs = by_name.entry(name).or_default();
                    runs.sessions.extend((runs.sessions.last() != Some(&number)).then_some(number));
                    runs.spellings.entry(check).or_default().push((number, run.clone()));
                }
            }
        }
        let mut ranked = Vec::from_iter(by_name);
        ranked.sort_by_key(|(_, runs)| {
            Reverse((runs.sessions.len(), runs.spellings.values().map(Vec::len).sum::<usize>()))
        });
        let mut kinds = Vec::new();
        let (firsts, rest): (Vec<_>, Vec<_>) = ranked.into_iter().partition(|(name, _)| {
            let kind = kind_of(name);
            !kinds.contains(&kind) && {
                kinds.push(kind);
                true
            }
        });
        let habitual = rest.into_iter().filter(|(_, runs)| runs.sessions.len() > 1);
        let chosen = firsts.into_iter().chain(habitual);
        chosen.filter_map(|(_, runs)| self.plainest(runs).transpose()).take(MOST_CHECKS).collect()
    }

    /// The spelling that is run most for its length, which is seldom the one that names a single test.
    /// A pipe can hide a failure, so its output is read. That is slow, and so it comes last.
    fn plainest(&self, runs: Runs) -> Result<Option<Check>> {
        let mut spellings = Vec::from_iter(runs.spellings);
        spellings.sort_by_key(|(check, runs)| {
            Reverse(runs.len() * 1_000_000 / check.command.len().pow(2))
        });
        for (check, runs) in spellings.into_iter().take(RUNS_VERIFIED) {
            for (session, run) in runs.iter().take(RUNS_VERIFIED) {
                if self.succeeded(*session, run)? == Some(true) {
                    return Ok(Some(check));
                }
            }
        }
        Ok(None)
    }

    /// Those that stopped a command in several sessions, and that one of them fixed in a few steps.
    pub(super) fn recurring_errors(&self, sessions: &[Session]) -> Result<Vec<RecurringError>> {
        let mut by_words = BTreeMap::<_, (ErrorLine, Vec<(&Session, u32)>)>::new();
        for session in sessions {
            let failed = self.archive.last_failed_commands(session.number, FAILURES_READ)?;
            for command in failed.iter().filter(|it| !Line::new(&it.text).only_looks()) {
                let outputs = self.outputs_of(session.number, command)?;
                let Some(output) = outputs.last() else { continue };
                let error =
                    ErrorLine::pick(&output.text).filter(|it| error_line::states_cause(&it.text));
                let Some(error) = error else { continue };
                let (_, places) = by_words.entry(error.runs.clone()).or_insert((error, Vec::new()));
                if places.last().is_none_or(|(last, _)| last.number != session.number) {
                    places.push((session, output.number - 1));
                }
            }
        }
        let mut recurring =
            Vec::from_iter(by_words.into_values().filter(|(_, places)| places.len() > 1));
        recurring.sort_by_key(|(_, places)| Reverse(places.len()));

        let mut errors = Vec::new();
        for (error, places) in recurring.iter().take(ERRORS_FOLLOWED) {
            for &(session, position) in places.iter().take(ERRORS_FOLLOWED) {
                let place =
                    DocumentKey::new(session.number, position, DocumentKind::Message(Role::Tool));
                let episode = self.episode(error, place)?;
                if let Some(episode) = episode.filter(has_plain_fix) {
                    errors.push(RecurringError {
                        sessions: places.len(),
                        session: session.clone(),
                        episode,
                    });
                    break;
                }
            }
        }
        errors.truncate(MOST_ERRORS);
        Ok(errors)
    }
}

/// Whether its steps can be followed as they are written, and each of them changes something.
fn has_plain_fix(episode: &Episode) -> bool {
    let is_plain = |step: &Message| {
        let line = Line::new(&step.text);
        step.role == Role::Edit
            || (line.text.len() <= LONGEST_CHECK && !line.text.contains('\n') && !line.only_looks())
    };
    episode.usefulness() == Usefulness::Fixed && fixing_steps(episode).iter().all(is_plain)
}

/// With no step between, the command itself was put right.
pub(super) fn fixing_steps(episode: &Episode) -> &[Message] {
    if episode.steps.is_empty() { episode.success.as_slice() } else { &episode.steps }
}

/// The checks of a command line, each with the name of what it runs.
fn checks_in<'a>(
    line: &'a str,
    session: &'a Session,
) -> impl Iterator<Item = (String, Check)> + 'a {
    Pipeline::all_in(line).into_iter().filter_map(move |mut pipeline| {
        let stage = pipeline.stages.iter().position(|it| Purpose::of(it) == Purpose::Check)?;
        pipeline.trim_after(stage);
        let name = Wording::of(&pipeline.stages[stage]).name.join(" ");
        let command = pipeline.text(line);
        let folder = pipeline.folder.and_then(|folder| session.subfolder(&folder));
        (command.len() <= LONGEST_CHECK && !command.contains('\n'))
            .then_some((name, Check { command, folder }))
    })
}

fn kind_of(name: &str) -> Option<&'static str> {
    let has = |kind: &&str| name.split([' ', '-', ':', '.', '/']).any(|word| is_among(word, kind));
    [TEST, BUILD, LINT, TYPECHECK].into_iter().find(has)
}

impl Session {
    /// The folder as seen from where the session ran. `None` if that is the same, or it lies elsewhere.
    fn subfolder(&self, folder: &str) -> Option<String> {
        let folder = folder.replace('\\', "/");
        let inner = match folder.starts_with(['/', '~', '$']) || folder.contains(':') {
            true => {
                folder.strip_prefix(&self.cwd.as_ref()?.replace('\\', "/"))?.strip_prefix('/')?
            }
            false => &folder,
        };
        (!inner.is_empty() && !inner.starts_with('.')).then(|| inner.to_owned())
    }
}
