//! Everything that can be done with the history. The fronts call this, and only present the results.

mod annotate;
pub mod answers;
mod background;
mod caches;
mod checkup;
mod conversation;
pub mod cost;
mod excerpts;
mod forget;
mod freshness;
mod home_folders;
mod hooks;
mod live;
mod lookup;
mod matches;
mod meaning;
mod notes;
mod privacy;
mod rescue;
mod resume;
mod revival;
mod searching;
mod share;
pub mod stats;
mod stores;
mod transcript;
mod transfer;
mod unread_stores;
mod write_guard;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context as _, Result};
pub use background::BackgroundRefresh;
pub use caches::Caches;
pub use checkup::{Checkup, Health};
pub use conversation::{Passage, ToolRun};
use deja_adapters::Environment;
pub use forget::{ForgetPlan, ForgetSelection, Restored};
pub use hooks::{Addition, Caller};
use jiff::tz::TimeZone;
pub use lookup::Lookup;
pub use matches::MessageMatch;
pub use meaning::MeaningStatus;
pub use notes::{Author, Draft};
pub use privacy::PendingSettings;
pub use rescue::Rescue;
pub use resume::{ResumeOptions, ResumePlan};
pub use revival::{Action, Revival, Step, new_uuid};
pub use share::{LeftOut, SharedSession};
pub use stores::{Emptiness, StoreReport, StoreState};
pub use transcript::{Outline, Sequence};
pub use transfer::Destination;

use crate::archive::{Archive, Filter, Losses, Notes, Project};
use crate::common::files::LockTimeout;
use crate::common::git;
use crate::config::{Config, scratch};
use crate::meaning::Vectors;
use crate::model::{Session, SessionNumber};
use crate::refresh::{Context, Problem, Progress, Silent};
use crate::sync::Backup;
use crate::{refresh, search};

pub struct History {
    config: Config,
    archive: Archive,
    caches: Arc<Caches>,
    /// What opening it had to mend.
    mended: Vec<Problem>,
}

/// One page of sessions, most recent first.
pub struct Listing {
    pub sessions: Vec<Session>,
    /// Before paging.
    pub total: usize,
}

impl History {
    pub fn open(config: Config) -> Result<Self> {
        let file = config.archive_file();
        let archive =
            Archive::open(&file).with_context(|| format!("cannot open {}", file.display()))?;
        scratch::sweep(&config.environment.scratch);
        let mut history = Self::new(config, archive);
        history.make_ready(&Silent)?;
        Ok(history)
    }

    fn new(config: Config, archive: Archive) -> Self {
        Self { config, archive, caches: Arc::default(), mended: Vec::new() }
    }

    /// Takes up the privacy settings, and restores what the archive has lost.
    fn make_ready(&mut self, progress: &dyn Progress) -> Result<()> {
        let is_lost =
            self.archive.is_writable() && Backup::is_ahead_of(&self.config, &self.archive)?;
        if is_lost {
            // The restored sessions may get other numbers than the vectors know them by.
            if let Some(writer) = self.archive.writer(LockTimeout::Never, || progress.waiting())? {
                Vectors::discard(&self.config, &writer)?;
            }
            Backup::restore_rules(&self.config, &self.archive)?;
        }
        self.adopt_privacy_rules(is_lost)?;
        if is_lost {
            let restored = Backup::restore(self.context(progress))
                .context("cannot restore the archive from its backup")?;
            self.mended.push(Problem::Restored { sessions: restored.sessions });
            let path = self.config.backup_folder();
            self.mended.extend(
                restored
                    .problems
                    .into_iter()
                    .map(|cause| Problem::Unreadable { path: path.clone(), cause }),
            );
        }
        Ok(())
    }

    /// What the user should know about the archive and the settings, whatever the question.
    pub fn notices(&self) -> Vec<Problem> {
        [self.mended.clone(), Problem::of_settings(&self.config)].concat()
    }

    /// What damage has kept from the answers so far.
    pub fn losses(&self) -> &Losses {
        self.archive.losses()
    }

    /// Opens the history to read it, if nothing has to be created, upgraded or hidden first.
    pub fn peek(config: Config) -> Result<Option<Self>> {
        let Some(archive) = Archive::peek(&config.archive_file())? else { return Ok(None) };
        let mut history = Self::new(config, archive);
        let is_ready = history.obey_stored_rules()?
            && refresh::is_policy_applied(&history.config, &history.archive)?
            && !Backup::is_ahead_of(&history.config, &history.archive)?;
        Ok(is_ready.then_some(history))
    }

    /// Whether nothing has ever been stored.
    pub fn is_new(&self) -> bool {
        self.archive.position().is_ok_and(|it| it.revision == 0)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn environment(&self) -> &Environment {
        &self.config.environment
    }

    pub fn time_zone(&self) -> TimeZone {
        self.environment().time_zone()
    }

    /// The repository that the user is in, or else the folder.
    pub fn current_project(&self) -> Project {
        let Environment { current_dir, home, .. } = &self.config.environment;
        let root = git::root(current_dir, home);
        search::project(
            &root.as_ref().unwrap_or(current_dir).to_string_lossy(),
            &self.config.environment,
        )
    }

    /// Without `everything`, it leaves out subagents, empty sessions and earlier runs of a job.
    pub fn list(&self, filter: &Filter, everything: bool, page: Range<usize>) -> Result<Listing> {
        let _snapshot = self.archive.snapshot()?;
        self.page_of(&self.listed(filter, everything)?, page)
    }

    fn listed(&self, filter: &Filter, everything: bool) -> Result<Vec<SessionNumber>> {
        match everything || !filter.kinds.is_empty() || filter.session.is_some() {
            true => self.archive.select(filter),
            false => self.archive.select_notable(filter),
        }
    }

    /// A session that has been forgotten or excluded since is left out.
    pub fn page_of(&self, numbers: &[SessionNumber], page: Range<usize>) -> Result<Listing> {
        let on_page = numbers.iter().take(page.end).skip(page.start);
        let sessions = on_page.filter_map(|&number| self.archive.session(number).transpose());
        Ok(Listing { sessions: sessions.collect::<Result<_>>()?, total: numbers.len() })
    }

    pub fn count(&self, filter: &Filter) -> Result<usize> {
        Ok(self.archive.select(filter)?.len())
    }

    /// Those of the sessions that pass the filter.
    pub fn passing(&self, mut sessions: Vec<Session>, filter: &Filter) -> Result<Vec<Session>> {
        let filter = Filter { notes: Notes::WithGlobal, ..filter.clone() };
        let numbers = foldhash::HashSet::from_iter(self.archive.select(&filter)?);
        sessions.retain(|session| numbers.contains(&session.number));
        Ok(sessions)
    }

    /// It grows with each change to the session. `None` if that is gone.
    pub fn revision_of(&self, session: SessionNumber) -> Result<Option<i64>> {
        self.archive.revision_of(session)
    }

    /// The names of the machines that have a session here.
    pub fn machines(&self) -> Result<Vec<String>> {
        self.archive.machine_names()
    }

    /// The other sessions that are copies of the same conversation.
    pub fn copies(&self, session: &Session) -> Result<Vec<Session>> {
        self.archive.copies_of(session)
    }

    /// Its subagents, forks and continuations, and the notes that were promoted from it.
    pub fn children(&self, session: &Session) -> Result<Vec<Session>> {
        let children = self.archive.children(session)?.into_iter().filter(|child| !child.excluded);
        Ok(children.chain(self.archive.notes_promoted_from(session)?).collect())
    }

    fn context<'a>(&'a self, progress: &'a dyn Progress) -> Context<'a> {
        Context {
            config: &self.config,
            archive: &self.archive,
            index: &self.caches.index,
            derived: &[&Backup, &Vectors, &excerpts::Excerpts],
            progress,
        }
    }
}
