//! How current the archive must be for each kind of work. Every front uses one of these.

use std::time::Duration;

use anyhow::Result;

use super::History;
use crate::common::files::LockTimeout;
use crate::index::Lag;
use crate::refresh::{ChangedFiles, Freshness, Progress, RefreshReport, Survey};
use crate::{index, refresh};

/// Long enough for another process to store a few messages.
pub(super) const USUAL_WAIT: Duration = Duration::from_secs(1);

impl History {
    /// Before an answer. If another process is writing, or the disk is full, the answer is still given.
    pub fn catch_up(&self, progress: &dyn Progress) -> Result<Freshness> {
        self.catch_up_within(USUAL_WAIT, progress)
    }

    /// The same for a caller that has more time.
    pub fn catch_up_within(&self, wait: Duration, progress: &dyn Progress) -> Result<Freshness> {
        self.context(progress).refresh(LockTimeout::After(wait))
    }

    /// Before sessions are exported, imported or synced. It waits for other processes, because a backup
    /// that lacks the newest sessions is worse than a wait. After a failure the work can still go on:
    /// an export to another disk is most needed when this one is full.
    pub fn catch_up_fully(&self, progress: &dyn Progress) -> Result<Freshness> {
        self.context(progress).refresh(LockTimeout::Never)
    }

    /// For work that must not go on unless everything was read.
    pub fn refresh(&self, progress: &dyn Progress) -> Result<RefreshReport> {
        self.catch_up_fully(progress)?.require_current()
    }

    /// The same with a survey that the watcher brings up to date, if it can.
    pub fn refresh_updating(
        &self,
        earlier: impl FnOnce() -> Option<(Survey, ChangedFiles)>,
        progress: &dyn Progress,
    ) -> Result<RefreshReport> {
        let Self { config, archive, .. } = self;
        let survey = || match earlier() {
            Some((survey, changed)) => survey.update(&changed, config, archive),
            None => Survey::new(config, archive),
        };
        self.context(progress).refresh_surveying(LockTimeout::Never, survey)?.require_current()
    }

    /// For a front that answers first and refreshes meanwhile. It applies changed settings, since no
    /// answer may show what they hide.
    pub fn enforce_policy(&self, progress: &dyn Progress) -> Result<()> {
        if self.archive.position()?.revision > 0
            && !refresh::is_policy_applied(&self.config, &self.archive)?
        {
            let context = self.context(progress);
            context.settle(&context.writer()?)?;
        }
        Ok(())
    }

    /// Reads every source again and builds a new index. The archive loses nothing.
    pub fn rebuild(&self, progress: &dyn Progress) -> Result<RefreshReport> {
        let (context, folder) = (self.context(progress), self.config.index_folder());
        let writer = context.writer()?;
        let had_index = index::lag(&folder, &writer)? != Lag::Total;
        writer.distrust_sources()?;
        let report = context.refresh_with(&writer)?.require_current()?;
        if had_index {
            index::rebuild(&folder, &writer)?;
        }
        Ok(report)
    }

    /// See [`refresh::fingerprint`].
    pub fn fingerprint(&self) -> Result<u64> {
        refresh::fingerprint(&self.config, &self.archive)
    }
}
