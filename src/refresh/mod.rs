//! Takes in what is new: from the agents' stores, through redaction, to the archive and the index.
//!
//! The archive commits first and the index follows it, so a crash at any point heals on the next run.

mod names;
mod plan;
mod policy;
mod projects;
mod read;
mod sanitise;
mod survey;
mod vouch;

use std::time::Duration;

use anyhow::Result;
use deja_adapters::{AGENTS, Store, is_server};

pub use policy::{apply as apply_policy, is_applied as is_policy_applied};
pub use survey::{LookedAt, Problem, Survey};

pub use vouch::Voucher;

use crate::archive::{self, Archive, Patience, Position, Writer};
use crate::config::{self, Config};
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
    /// What has been taken in so far can now be found.
    fn indexed(&self) {}
    /// So many sessions have been sent, received or imported, which is what deja is `doing`.
    fn moved(&self, _doing: &'static str, _sessions: usize) {}
    /// Another program, such as `ssh`, has said this.
    fn remark(&self, _line: &str) {}
}

pub struct Silent;

impl Progress for Silent {}

#[derive(Default)]
pub struct Outcome {
    /// Another process was writing, so the newest messages may be missing.
    pub behind: bool,
    /// What stopped the refresh, such as a full disk. What was stored before can still be served.
    pub failure: Option<anyhow::Error>,
    /// Some source failed in a way that may pass.
    pub will_retry: bool,
    pub sources_read: usize,
    pub messages_added: u64,
    pub problems: Vec<Problem>,
    pub looked_at: LookedAt,
}

impl Outcome {
    /// For a caller that cannot make do with what was there before.
    pub fn complete(mut self) -> Result<Self> {
        self.failure.take().map_or(Ok(self), Err)
    }

    fn and(mut self, next: Self) -> Self {
        self.sources_read += next.sources_read;
        self.messages_added += next.messages_added;
        self.problems.extend(next.problems);
        self
    }

    fn after(mut self, survey: Survey, archive: &Archive) -> Result<Self> {
        self.problems.extend(survey.problems(archive)?);
        self.looked_at = survey.into_looked_at();
        Ok(self)
    }
}

/// Brings the archive and the index up to date. With nothing new it takes no lock and writes nothing.
/// After an error, as opposed to a [failure](Outcome::failure), nothing may be served.
pub fn refresh(
    config: &Config,
    archive: &Archive,
    patience: Patience,
    progress: &dyn Progress,
) -> Result<Outcome> {
    // One transaction for the many small questions below, which would each take a lock.
    let snapshot = archive.snapshot()?;
    let before = archive.position()?;
    let lag = index::lag(&config.index_folder(), archive)?;
    let is_allowed = policy::is_applied(config, archive)?;
    let is_settled = lag == Lag::None && is_allowed && !archive.needs_scrubbing()?;
    if is_settled
        && patience != Patience::Unlimited
        && let Some(vouched) = vouch::ask(&config.watch_socket())
        && vouched == fingerprint(config, archive)?
    {
        return Ok(Outcome::default());
    }
    let survey = Survey::new(config, archive)?;
    if is_settled && survey.is_taken_in(archive)? {
        return Outcome::default().after(survey, archive);
    }
    drop(snapshot);
    let patience = match patience {
        _ if !is_allowed && before.revision > 0 => Patience::Unlimited,
        Patience::For(limit) if lag == Lag::Total => Patience::For(limit.max(FIRST_INDEX_PATIENCE)),
        patience => patience,
    };
    match archive.writer(patience, || progress.waiting())? {
        Some(writer) if writer.position()? == before => {
            refresh_from(survey, config, &writer, progress)
        }
        // Another process has stored what this survey may be too old to have seen.
        Some(writer) => refresh_with(config, &writer, progress),
        None => Outcome { behind: true, ..Outcome::default() }.after(survey, archive),
    }
}

/// Two processes that have the same fingerprint look at the same stores, in the same way, for the
/// same state of the same archive.
pub fn fingerprint(config: &Config, archive: &Archive) -> Result<u64> {
    let is_there =
        |store: &Store| store.named_by.is_some() || is_server(&store.root) || store.root.exists();
    let stores = AGENTS.iter().map(|agent| (survey::recipe(agent, config), config.stores(agent)));
    let stores = stores.flat_map(|(recipe, stores)| {
        stores.into_iter().filter(is_there).map(move |it| (recipe, it.root, it.backup))
    });
    let Position { archive, revision, .. } = archive.position()?;
    Ok(config::fingerprint(&(
        stores.collect::<Vec<_>>(),
        config.project_roots(),
        archive,
        revision,
    )))
}

/// [`refresh`] for a caller that is already the writer.
pub fn refresh_with(config: &Config, writer: &Writer, progress: &dyn Progress) -> Result<Outcome> {
    refresh_from(Survey::new(config, writer)?, config, writer, progress)
}

fn refresh_from(
    mut survey: Survey,
    config: &Config,
    writer: &Writer,
    progress: &dyn Progress,
) -> Result<Outcome> {
    apply_policy(config, writer)?;
    let sanitiser = Sanitiser::new(config)?;
    let taken_in = take_in(&survey, config, writer, &sanitiser, progress).and_then(|first| {
        // New sessions may have named projects that have stores of their own.
        if projects::find(config, writer)? == survey.environment.projects {
            return Ok(first);
        }
        survey = Survey::new(config, writer)?;
        Ok(first.and(take_in(&survey, config, writer, &sanitiser, progress)?))
    });
    let outcome = match taken_in {
        Ok(outcome) => Outcome { will_retry: !survey.is_taken_in(writer)?, ..outcome },
        Err(error) if archive::is_damage(&error) => return Err(error),
        Err(error) => Outcome { failure: Some(error), ..Outcome::default() },
    };
    outcome.after(survey, writer)
}

fn take_in(
    survey: &Survey,
    config: &Config,
    writer: &Writer,
    sanitiser: &Sanitiser,
    progress: &dyn Progress,
) -> Result<Outcome> {
    let carry_out = |plan: &Plan| {
        let mut run =
            read::Run::new(config, &survey.environment, writer, sanitiser, &plan.jobs, progress);
        for (round, jobs) in plan.rounds(FIRST_ROUND_BYTES).enumerate() {
            if round > 0 {
                settle(config, writer, progress)?;
            }
            run.read(jobs)?;
        }
        run.finish()
    };
    let unreadable_names = names::take_in(survey, config, writer, sanitiser)?;
    let plan = Plan::new(survey, writer)?;
    plan.begin(writer)?;
    let mut outcome = carry_out(&plan)?;
    outcome.problems.extend(unreadable_names);
    if plan.conclude(writer)? {
        // These are only read again to see which turns they hold, and have nothing new to report.
        let plan = Plan::new(survey, writer)?;
        carry_out(&plan)?;
        plan.conclude(writer)?;
    }
    settle(config, writer, progress)?;
    Ok(outcome)
}

/// Commits the archive, and makes all that follows from it agree with it.
pub fn settle(config: &Config, writer: &Writer, progress: &dyn Progress) -> Result<()> {
    writer.forget_orphans()?;
    writer.exclude_changed(&config.exclusions)?;
    writer.trace_forks()?;
    writer.commit()?;
    progress.indexing();
    index::catch_up(&config.index_folder(), writer)?;
    progress.indexed();
    if writer.needs_scrubbing()? {
        writer.scrub(&config.environment.scratch)?;
    }
    Ok(())
}
