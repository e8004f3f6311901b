//! Takes in what is new: from the agents' stores, through redaction, to the archive and the index.
//!
//! The archive commits first and the index follows it, so a crash at any point heals on the next run.

mod plan;
mod read;
mod repository;
mod sanitise;
mod survey;

use std::time::Duration;

use anyhow::Result;

pub use repository::repository_root;
pub use survey::{Problem, Survey};

use crate::archive::{Archive, Patience, Writer};
use crate::config::Config;
use crate::index::{self, Lag};
use plan::Plan;
use sanitise::Sanitiser;

/// The index is committed after this many bytes of sources, then after ever more, so that the newest
/// sessions can be found early without splitting the index into many segments.
const FIRST_ROUND_BYTES: u64 = 512 << 20;

/// How long a search waits for the process that is building the first index.
const FIRST_INDEX_PATIENCE: Duration = Duration::from_secs(10);

/// Told how a refresh is getting on.
pub trait Progress: Sync {
    /// Another process is writing, and has been for a while.
    fn waiting(&self) {}
    /// `done` of `total` bytes of sources have been taken in.
    fn advance(&self, _done: u64, _total: u64) {}
    fn indexing(&self) {}
}

#[derive(Default)]
pub struct Outcome {
    /// Another process was writing, so the newest messages may be missing.
    pub behind: bool,
    pub sources_read: usize,
    pub messages_added: u64,
    pub problems: Vec<Problem>,
}

/// Brings the archive and the index up to date. With nothing new it takes no lock and writes nothing.
pub fn refresh(
    config: &Config,
    archive: &Archive,
    patience: Patience,
    progress: &dyn Progress,
) -> Result<Outcome> {
    let before = archive.position()?;
    let survey = Survey::new(config);
    let lag = index::lag(&config.index_folder(), archive)?;
    if lag == Lag::None && survey.is_taken_in(archive)? && !archive.needs_scrubbing()? {
        return Ok(Outcome { problems: survey.problems(archive)?, ..Outcome::default() });
    }
    let patience = match patience {
        Patience::For(limit) if lag == Lag::Total => Patience::For(limit.max(FIRST_INDEX_PATIENCE)),
        patience => patience,
    };
    match archive.writer(patience, || progress.waiting())? {
        Some(writer) if writer.position()? == before => take_in(config, &writer, survey, progress),
        // Another process has stored what this survey may be too old to have seen.
        Some(writer) => refresh_with(config, &writer, progress),
        None => {
            Ok(Outcome { behind: true, problems: survey.problems(archive)?, ..Outcome::default() })
        }
    }
}

/// [`refresh`] for a caller that is already the writer.
pub fn refresh_with(config: &Config, writer: &Writer, progress: &dyn Progress) -> Result<Outcome> {
    take_in(config, writer, Survey::new(config), progress)
}

fn take_in(
    config: &Config,
    writer: &Writer,
    survey: Survey,
    progress: &dyn Progress,
) -> Result<Outcome> {
    index::discard_if_foreign(&config.index_folder(), writer)?;
    let sanitiser = Sanitiser::new(config)?;
    let plan = Plan::new(&survey, writer)?;
    plan.begin(writer)?;
    let mut intake = read::Run::new(config, writer, &sanitiser, &plan.jobs, progress);

    let mut rounds = plan.rounds(FIRST_ROUND_BYTES).peekable();
    while let Some(jobs) = rounds.next() {
        intake.read(jobs)?;
        if rounds.peek().is_some() {
            settle(config, writer, progress)?;
        }
    }
    let mut outcome = intake.finish()?;
    plan.conclude(writer)?;
    settle(config, writer, progress)?;
    outcome.problems.extend(survey.problems(writer)?);
    Ok(outcome)
}

/// Commits the archive, and makes all that follows from it agree with it.
pub fn settle(config: &Config, writer: &Writer, progress: &dyn Progress) -> Result<()> {
    writer.forget_orphans()?;
    writer.trace_forks()?;
    writer.commit()?;
    progress.indexing();
    index::catch_up(&config.index_folder(), writer)?;
    if writer.needs_scrubbing()? {
        writer.scrub(&config.environment.scratch)?;
    }
    Ok(())
}
