//! What a refresh tells its caller: while it runs, and when it is done.

use std::fmt;

use anyhow::Result;

use super::{Problem, Survey};

/// Told how a refresh is getting on.
pub trait Progress: Sync {
    /// Another process is writing, and has been for a while.
    fn waiting(&self) {}
    /// `done` of `total` bytes of sources have been read.
    fn advance(&self, _done: u64, _total: u64) {}
    fn indexing(&self) {}
    /// What has been read so far can now be found.
    fn indexed(&self) {}
    /// So many sessions have been sent, received or imported, which is what deja is `doing`.
    fn moved(&self, _doing: &'static str, _sessions: usize) {}
    /// `done` of `total` bytes of the model have arrived.
    fn downloaded(&self, _done: u64, _total: u64) {}
    /// `done` of `total` sessions have got their vectors.
    fn embedded(&self, _done: usize, _total: usize) {}
    /// A warning that stops nothing, such as what `ssh` has said.
    fn remark(&self, _line: &str) {}
}

pub struct Silent;

impl Progress for Silent {}

/// How current the archive is after a refresh. What was stored before can be served either way.
#[must_use = "tell the user if the answer is stale, or call `require_current`"]
#[derive(Default)]
pub struct Freshness {
    pub staleness: Option<Staleness>,
    /// A running `deja watch` has reported that no file has changed.
    pub is_watched: bool,
    pub report: RefreshReport,
}

/// Why the newest messages may be missing. It displays as a warning.
pub enum Staleness {
    /// Another process was writing.
    Busy,
    /// The refresh stopped, as on a full disk.
    Failed(anyhow::Error),
}

#[derive(Default)]
pub struct RefreshReport {
    /// Some source failed in a way that may pass.
    pub will_retry: bool,
    pub sources_read: usize,
    pub messages_added: u64,
    pub problems: Vec<Problem>,
    /// `None` if the watcher made one needless.
    pub survey: Option<Survey>,
}

impl Freshness {
    /// For a caller that cannot do with an archive that is out of date.
    pub fn require_current(self) -> Result<RefreshReport> {
        match self.staleness {
            None => Ok(self.report),
            Some(Staleness::Busy) => anyhow::bail!("another deja is writing"),
            Some(Staleness::Failed(error)) => Err(error),
        }
    }

    /// All that the user should be told, most important first.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let problems = self.report.problems.iter().map(ToString::to_string);
        self.staleness.iter().map(ToString::to_string).chain(problems)
    }
}

impl fmt::Display for Staleness {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Busy => {
                write!(out, "another deja is indexing, so this answer may be stale or incomplete")
            }
            Self::Failed(error) if crate::archive::is_damage(error) => {
                write!(
                    out,
                    "the archive is damaged, so new messages are not saved; `deja doctor --rescue` rebuilds it"
                )
            }
            Self::Failed(error) => {
                write!(out, "cannot index new messages, so this answer may be stale: {error:#}")
            }
        }
    }
}
