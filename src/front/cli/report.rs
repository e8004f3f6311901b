//! Tells the user about errors and warnings.

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use anyhow::Result;

use crate::archive;
use crate::common::advice::Advice;
use crate::common::crash;
use crate::common::wording::counted;
use crate::history::Emptiness;
use crate::refresh::{Freshness, Problem};
use crate::render::terminal::{is_closed_pipe, notice};

const PROBLEMS_SHOWN: usize = 5;

/// Every failure is 1. Never 2: in an agent's hook, that blocks the user's prompt.
pub(super) fn exit_code(run: impl FnOnce() -> Result<()>) -> ExitCode {
    let error = match panic::catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) if is_closed_pipe(&error) => return ExitCode::SUCCESS,
        Ok(Err(error)) => error,
        Err(_) => Advice::new(crash::last()).hint(crash::HOW_TO_REPORT).into(),
    };
    notice::error(format_args!("{error:#}"));
    if let Some(advice) = error.downcast_ref::<Advice>() {
        advice.hints.iter().for_each(notice::hint);
    } else if archive::is_damage(&error) {
        notice::hint("the archive is damaged, and deja has left it as it is");
        notice::hint("run `deja doctor --rescue`, which rebuilds it and keeps the damaged file");
    }
    ExitCode::FAILURE
}

/// Tells of all the errors but the last, which is the command's own.
pub(super) fn last_of(mut errors: Vec<anyhow::Error>) -> Result<()> {
    let last = errors.pop();
    errors.iter().for_each(|error| notice::error(format_args!("{error:#}")));
    last.map_or(Ok(()), Err)
}

pub(super) fn freshness(freshness: &Freshness) {
    problems(&freshness.report.problems);
    freshness.staleness.iter().for_each(notice::warn);
}

pub(super) fn problems(problems: &[Problem]) {
    problems.iter().take(PROBLEMS_SHOWN).for_each(notice::warn);
    if problems.len() > PROBLEMS_SHOWN {
        notice::warn(format_args!(
            "and {} more; `deja sources` lists them",
            problems.len() - PROBLEMS_SHOWN
        ));
    }
}

pub(super) fn emptiness(emptiness: Emptiness) {
    match emptiness {
        Emptiness::NoStores => notice::note(
            "found no agent's history on this machine; `deja sources --all` shows where deja looks",
        ),
        Emptiness::NoSessions => notice::note(
            "no session could be read, or all are excluded or forgotten; \
             `deja sources` shows the state of each store",
        ),
        Emptiness::Filtered(sessions) => notice::note(format_args!(
            "nothing passes the filters; without them there would be {}",
            counted(sessions, "session")
        )),
        Emptiness::NoMatch { sessions, unsearched } => {
            notice::note(format_args!("no match in {}", counted(sessions, "session")));
            unsearched.remarks().for_each(notice::note);
        }
    }
}
