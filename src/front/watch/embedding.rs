//! Embeds beside the watcher, on a thread of its own, so that the model holds up no refresh.

use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::config::Config;
use crate::history::History;
use crate::meaning::Effort;
use crate::refresh::Silent;

/// How soon it takes up what an interrupted `deja embed` has left.
const INTERVAL: Duration = Duration::from_secs(60);
/// The least time between two runs, since a busy agent changes its last passage with every message.
const REST: Duration = Duration::from_secs(2);

pub(super) struct Embedder(SyncSender<()>);

impl Embedder {
    /// `report` hears what went wrong in each run.
    pub fn start(mut report: impl FnMut(Vec<String>) + Send + 'static) -> Self {
        let (sender, nudges) = mpsc::sync_channel(1);
        thread::spawn(move || {
            let (mut seen, mut last_full_run) = (0, Instant::now());
            loop {
                let _ = nudges.recv_timeout(INTERVAL);
                if last_full_run.elapsed() >= INTERVAL {
                    (seen, last_full_run) = (0, Instant::now());
                }
                let outcome = embed(seen).map(|revision| seen = revision);
                report(Vec::from_iter(outcome.err().map(|it| format!("cannot embed: {it:#}"))));
                thread::sleep(REST);
            }
        });
        Self(sender)
    }

    pub fn nudge(&self) {
        // If the channel is full, a run is due already.
        let _ = self.0.try_send(());
    }
}

/// Returns the revision at which the next run can start.
fn embed(since: i64) -> Result<i64> {
    let config = Config::load()?;
    if !config.meaning_file().exists() {
        return Ok(0);
    }
    let history = History::open(config)?;
    let revision = history.revision()?;
    history.embed(Effort::Background { since }, &Silent)?;
    Ok(revision)
}
