//! The watcher's refreshes. Each starts from the survey of the last, if events told all that changed.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::changes::{Changes, Coverage};
use crate::config::Config;
use crate::history::History;
use crate::refresh::{Progress, RefreshReport, Survey, stores_fingerprint};

/// Everything is looked at this often, in case a change has caused no event after all.
const RESCAN_INTERVAL: Duration = Duration::from_secs(120);

pub struct Rounds<'a> {
    changes: Option<&'a Changes>,
    /// The last survey, if all that it looked at is watched, and the fingerprint of its stores.
    watched: Option<(Survey, u64)>,
    next_rescan: Instant,
}

/// One refresh.
pub struct Round {
    pub report: RefreshReport,
    pub fingerprint: u64,
    pub coverage: Coverage,
}

impl<'a> Rounds<'a> {
    pub fn new(changes: Option<&'a Changes>) -> Self {
        Self { changes, watched: None, next_rescan: Instant::now() }
    }

    pub fn time_to_rescan(&self) -> Duration {
        self.next_rescan.saturating_duration_since(Instant::now())
    }

    pub fn run(&mut self, progress: &dyn Progress) -> Result<Round> {
        let watched = self.watched.take().filter(|_| !self.time_to_rescan().is_zero());
        // Anew each time, since the settings may have changed: an exclusion must hold at once.
        let history = History::open(Config::load()?)?;
        let stores = stores_fingerprint(history.config());
        let earlier = || {
            let changed = self.changes?.begin_refresh()?;
            watched.filter(|(_, before)| *before == stores).map(|(survey, _)| (survey, changed))
        };
        let mut report = history.refresh_updating(earlier, progress)?;
        let (survey, fingerprint) = (report.survey.take(), history.fingerprint()?);

        let coverage = match (self.changes, &survey) {
            // An agent's settings came to name other stores meanwhile. The fingerprint would cover
            // those, though the refresh may not have read them.
            (Some(_), _) if stores_fingerprint(history.config()) != stores => Coverage::Late,
            (Some(_), Some(survey)) if survey.is_update => Coverage::Complete,
            (Some(changes), Some(survey)) => {
                self.next_rescan = Instant::now() + RESCAN_INTERVAL;
                changes.follow(&survey.looked_at(), &history.config().project_roots())
            }
            _ => Coverage::Partial,
        };
        if let Some(changes) = self.changes.filter(|_| coverage == Coverage::Complete) {
            self.watched = survey.map(|survey| (survey, stores));
            // A search that skipped its own look would neither hear of the problems nor try again.
            if report.problems.is_empty() && !report.will_retry {
                changes.end_refresh(fingerprint);
            }
        }
        Ok(Round { report, fingerprint, coverage })
    }
}
