//! Reads what is new: from the agents' stores, through redaction, into the archive and the index.
//!
//! A [`survey`] lists the agents' files, the [`plan`] picks those that changed, [`read`] reads them on
//! all cores, and [`intake`] stores each. The archive commits first and the index follows it, so the
//! next run repairs a crash at any point.

mod deadline;
mod derived;
mod exclusions;
mod fingerprint;
mod intake;
mod labels;
mod looked_at;
mod names;
mod plan;
mod policy;
mod problem;
mod projects;
mod read;
mod report;
mod resurvey;
mod roots;
mod survey;
#[cfg(test)]
mod tests;
mod watcher;

use std::iter;
use std::time::Duration;

use anyhow::{Context as _, Result};
pub use derived::{Derived, SearchIndex};
pub use exclusions::{
    has_rule_on, idle_exclusions, idle_private_projects, is_excluded, is_left_out, is_private,
    judge_before_masking, judge_on_arrival,
};
pub use fingerprint::{fingerprint, stores_fingerprint};
use intake::Target;
pub use looked_at::LookedAt;
use plan::Plan;
pub use policy::is_applied as is_policy_applied;
pub use problem::Problem;
pub use report::{Freshness, Progress, RefreshReport, Silent, Staleness};
pub use resurvey::ChangedFiles;
pub use survey::Survey;
pub use watcher::answer_searches;

use crate::archive::{Archive, Writer};
use crate::common::files::LockTimeout;
use crate::common::logging::Timer;
use crate::config::Config;
use crate::index::Lag;
use crate::{archive, index};

/// The index is committed after this many bytes of sources, then after ever more, so that the newest
/// sessions can be found early without splitting the index into many segments.
const FIRST_ROUND_BYTES: u64 = 512 << 20;

/// How long a search waits for the process that is building the first index.
const FIRST_INDEX_WAIT: Duration = Duration::from_secs(10);

/// What every change to the archive works with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config: &'a Config,
    pub archive: &'a Archive,
    pub index: &'a SearchIndex,
    /// The other stores that follow the archive.
    pub derived: &'a [&'a dyn Derived],
    pub progress: &'a dyn Progress,
}

impl<'a> Context<'a> {
    /// Waits for the right to write. Changed settings are applied first, so no change can bypass them.
    pub fn writer(self) -> Result<Writer<'a>> {
        self.try_writer(LockTimeout::Never)?.context("another deja is writing")
    }

    /// Makes a change in one transaction. The index does not follow until [`settle`](Self::settle).
    pub fn write<T>(self, change: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        let writer = self.writer()?;
        let changed = change(&writer)?;
        writer.commit()?;
        Ok(changed)
    }

    /// Runs `work`, and then updates the index with whatever it stored, even if it failed.
    pub fn settling<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let before = self.archive.position()?;
        let done = work();
        if self.archive.position()? != before {
            self.settle(&self.writer()?)?;
        }
        done
    }

    /// Commits the archive, and updates everything that is derived from it.
    pub fn settle(self, writer: &Writer) -> Result<()> {
        writer.forget_orphans()?;
        exclusions::check_changed(writer, self.config)?;
        writer.trace_copies()?;
        writer.commit()?;
        self.update_derived(writer)?;
        if writer.needs_scrubbing()? {
            let _timer = Timer::start("erasing deleted bytes");
            writer.scrub(&self.config.environment.scratch)?;
        }
        Ok(())
    }

    fn all_derived(self) -> impl Iterator<Item = &'a dyn Derived> {
        iter::once(self.index as &dyn Derived).chain(self.derived.iter().copied())
    }

    fn update_derived(self, writer: &Writer) -> Result<()> {
        self.progress.indexing();
        self.all_derived().try_for_each(|derived| derived.catch_up(self.config, writer))?;
        self.progress.indexed();
        Ok(())
    }

    /// Brings the archive and the index up to date. With nothing new it takes no lock and writes
    /// nothing. After an error, unlike after [`Staleness`], nothing may be served.
    pub fn refresh(self, timeout: LockTimeout) -> Result<Freshness> {
        self.refresh_surveying(timeout, || Survey::new(self.config, self.archive))
    }

    /// The same for a caller with a cheaper way to a survey. That must account for every change up to
    /// the moment at which `survey` is called, or what another process has just stored would look gone.
    pub fn refresh_surveying(
        self,
        timeout: LockTimeout,
        survey: impl FnOnce() -> Result<Survey>,
    ) -> Result<Freshness> {
        let (Self { config, archive, .. }, _timer) = (self, Timer::start("the refresh"));
        // One transaction for the many small questions below, which would each take a lock.
        let snapshot = archive.snapshot()?;
        let before = archive.position()?;

        let is_allowed = policy::is_applied(config, archive)?;
        let mut is_settled = is_allowed && !archive.needs_scrubbing()?;
        for derived in self.all_derived() {
            is_settled &= derived.is_current(config, archive)?;
        }
        if is_settled
            && timeout != LockTimeout::Never
            && let Some(watched) = watcher::ask(&config.watch_socket())
            && watched == fingerprint(config, archive)?
        {
            log::debug!("`deja watch` reports that no file has changed");
            return Ok(Freshness { is_watched: true, ..Freshness::default() });
        }
        let survey = survey()?;
        if is_settled && survey.is_stored(archive)? {
            log::debug!("no file has changed");
            return self.conclude(survey, Freshness::default());
        }
        drop(snapshot);
        let timeout = match timeout {
            // An answer must not show what a new setting hides.
            _ if !is_allowed && before.revision > 0 => LockTimeout::Never,
            LockTimeout::After(limit)
                if index::lag(&config.index_folder(), archive)? == Lag::Total =>
            {
                LockTimeout::After(limit.max(FIRST_INDEX_WAIT))
            }
            timeout => timeout,
        };
        let writer = match self.try_writer(timeout) {
            // As on a read-only disk.
            Err(error) if is_allowed => {
                let staleness = Some(Staleness::Failed(error));
                return self.conclude(survey, Freshness { staleness, ..Freshness::default() });
            }
            writer => writer?,
        };
        match writer {
            Some(writer) if writer.position()? == before => self.refresh_from(survey, &writer),
            // The archive has changed since the survey, which may now be older than what is stored.
            Some(writer) => self.refresh_with(&writer),
            None => self.conclude(
                survey,
                Freshness { staleness: Some(Staleness::Busy), ..Freshness::default() },
            ),
        }
    }

    /// [`refresh`](Self::refresh) for a caller that is already the writer.
    pub fn refresh_with(self, writer: &Writer) -> Result<Freshness> {
        self.refresh_from(Survey::new(self.config, writer)?, writer)
    }

    fn try_writer(self, timeout: LockTimeout) -> Result<Option<Writer<'a>>> {
        let writer = self.archive.writer(timeout, || self.progress.waiting())?;
        writer.iter().try_for_each(|writer| policy::apply(self.config, writer))?;
        Ok(writer)
    }

    fn refresh_from(self, mut survey: Survey, writer: &Writer) -> Result<Freshness> {
        let target = Target { config: self.config, writer, redactor: &self.config.redactor()? };
        let mut report = RefreshReport::default();
        let read = self.read_changed(&survey, target, &mut report).and_then(|()| {
            // New sessions may have named projects that have stores of their own.
            if !survey.covers_projects(writer)? {
                survey = Survey::new(self.config, writer)?;
                self.read_changed(&survey, target, &mut report)?;
            }
            report.will_retry = !survey.is_stored(writer)?;
            Ok(())
        });
        if read.as_ref().is_err_and(archive::is_damage) {
            // What was stored before can still be searched.
            writer.discard();
            self.update_derived(writer)?;
        }
        let staleness = read.err().map(Staleness::Failed);
        self.conclude(survey, Freshness { staleness, report, is_watched: false })
    }

    fn read_changed(
        self,
        survey: &Survey,
        target: Target,
        report: &mut RefreshReport,
    ) -> Result<()> {
        let writer = target.writer;
        let carry_out = |plan: &Plan, report: &mut RefreshReport| {
            let mut run =
                read::Run::new(target, &survey.environment, &plan.jobs, self.progress, report);
            for (round, jobs) in plan.rounds(FIRST_ROUND_BYTES).enumerate() {
                if round > 0 {
                    self.settle(writer)?;
                }
                run.read(jobs)?;
            }
            run.finish()
        };
        let unreadable_names = names::store(survey, target)?;

        let plan = Plan::new(survey, writer)?;
        plan.begin(writer)?;
        carry_out(&plan, report)?;
        report.problems.extend(unreadable_names);
        if plan.conclude(writer)? {
            // These are only read again to see which messages they hold, and have nothing to report.
            let plan = Plan::new(survey, writer)?;
            carry_out(&plan, &mut RefreshReport::default())?;
            plan.conclude(writer)?;
        }
        self.settle(writer)
    }

    fn conclude(self, survey: Survey, mut freshness: Freshness) -> Result<Freshness> {
        freshness.report.problems.extend(survey.problems(self.archive)?);
        freshness.report.survey = Some(survey);
        Ok(freshness)
    }
}
