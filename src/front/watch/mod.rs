//! Refreshes as the agents write, so that a session is saved before anything can purge it.
//!
//! File events say when a refresh is due and which files it must look at, and let searches skip their
//! own. Where a change might cause no event, the watcher polls, and leaves searches to look for themselves.

mod changes;
pub mod detached;
mod embedding;
mod rounds;
pub mod service;
mod syncing;
mod watches;

use std::fs::TryLockError;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use changes::{Changes, Coverage};
use embedding::Embedder;
use rounds::Rounds;
use syncing::Syncer;

use crate::common::advice::Advice;
use crate::common::files;
use crate::common::files::{FileLock, LockTimeout};
use crate::config::Config;
use crate::history::History;
use crate::refresh::{Progress, RefreshReport, answer_searches};

/// Events come in bursts; this gathers one into a single refresh.
const SETTLING_TIME: Duration = Duration::from_millis(250);
/// For stores that send no events.
const POLL_INTERVAL: Duration = Duration::from_millis(1500);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// Runs until the process is killed, which is safe at any moment. `report` hears of each refresh.
/// Syncing and embedding each get a `reporter`, which hears what went wrong in each of their runs.
pub fn watch<R: FnMut(Vec<String>) + Send + 'static>(
    config: &Config,
    progress: &dyn Progress,
    mut report: impl FnMut(Result<&RefreshReport>),
    reporter: impl Fn() -> R,
) -> Result<()> {
    files::create_folder(&config.data_folder)?;
    // With a short wait, because `is_running` holds the lock for a moment.
    let running =
        || Advice::new("`deja watch` is already running").hint("there is no need for a second");
    let _lock = FileLock::acquire(&config.watch_lock(), LockTimeout::After(SETTLING_TIME), || ())?
        .ok_or_else(running)?;

    let (sender, events) = mpsc::sync_channel(1);
    let changes = Changes::start(sender.clone());
    if let Some(changes) = changes.clone() {
        answer_searches(&config.watch_socket(), move || changes.fingerprint_if_unchanged());
        History::answer_others(config.clone());
    }
    // After a sync has changed the archive, searches get no answer from here until the next refresh.
    let syncer = Syncer::start(move || _ = sender.try_send(()), reporter());
    let embedder = Embedder::start(reporter());
    let (mut rounds, mut last_fingerprint) = (Rounds::new(changes.as_deref()), None);
    loop {
        let round = match rounds.run(progress) {
            Ok(round) => round,
            Err(error) => {
                report(Err(error));
                thread::sleep(RETRY_INTERVAL);
                continue;
            }
        };
        if last_fingerprint.replace(round.fingerprint) != Some(round.fingerprint) {
            syncer.nudge();
            embedder.nudge();
        }
        report(Ok(&round.report));
        match round.coverage {
            Coverage::Late => {}
            Coverage::Partial => wait(&events, POLL_INTERVAL),
            Coverage::Complete if round.report.will_retry => wait(&events, RETRY_INTERVAL),
            Coverage::Complete => wait(&events, rounds.time_to_rescan()),
        }
    }
}

pub fn is_running(config: &Config) -> bool {
    let lock = std::fs::File::open(config.watch_lock());
    lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn wait(events: &Receiver<()>, at_most: Duration) {
    if events.recv_timeout(at_most).is_ok() {
        thread::sleep(SETTLING_TIME);
        events.try_iter().take(1).for_each(drop);
    }
}
