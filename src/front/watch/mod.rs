//! Refreshes as the agents write, so that a session is saved before anything can purge it.
//!
//! File events are only hints that a refresh is due. They can be lost, and some file systems send
//! none, so a timer stands behind them.

mod folders;
pub mod service;
mod syncing;

use std::fs::TryLockError;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use folders::Folders;
use syncing::Syncer;

use crate::common::advice::Advice;
use crate::common::files;
use crate::common::files::{FileLock, LockTimeout};
use crate::config::Config;
use crate::history::History;
use crate::refresh::{Progress, RefreshReport, WatcherStatus};

/// Events come in bursts; this gathers one into a single refresh.
const SETTLING_TIME: Duration = Duration::from_millis(250);
const RESCAN_INTERVAL: Duration = Duration::from_secs(120);
/// For stores that send no events.
const POLL_INTERVAL: Duration = Duration::from_millis(1500);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// Runs until the process is killed, which is safe at any moment. `report` hears of each refresh,
/// and `report_sync` of what went wrong in each sync.
pub fn watch(
    config: &Config,
    progress: &dyn Progress,
    mut report: impl FnMut(Result<&RefreshReport>),
    report_sync: impl FnMut(Vec<String>) + Send + 'static,
) -> Result<()> {
    files::create_folder(&config.data_folder)?;
    // With a short wait, because `is_running` holds the lock for a moment.
    let running =
        || Advice::new("`deja watch` is already running").hint("there is no need for a second");
    let _lock = FileLock::acquire(&config.watch_lock(), LockTimeout::After(SETTLING_TIME), || ())?
        .ok_or_else(running)?;

    let (sender, events) = mpsc::sync_channel(1);
    let status = WatcherStatus::listen(&config.watch_socket());
    let mut folders = Folders::new(sender.clone(), status.clone());
    // After a sync has changed the archive, searches get no answer from here until the next refresh.
    let syncer = Syncer::start(move || _ = sender.try_send(()), report_sync);
    let mut last_fingerprint = None;
    loop {
        status.begin_refresh();
        // Anew each time, since the settings may have changed: an exclusion must hold at once.
        let refreshed = Config::load()
            .and_then(History::open)
            .and_then(|history| Ok((history.refresh(progress)?, history.fingerprint()?)));
        let (refreshed, fingerprint) = match refreshed {
            Ok(refreshed) => refreshed,
            Err(error) => {
                report(Err(error));
                thread::sleep(RETRY_INTERVAL);
                continue;
            }
        };
        if last_fingerprint.replace(fingerprint) != Some(fingerprint) {
            syncer.nudge();
        }
        // A file may have appeared in a new folder before the folder was watched.
        let has_new_folders = folders.follow(&refreshed.looked_at);
        report(Ok(&refreshed));
        if has_new_folders {
            continue;
        }
        // A search that skipped its own look would not hear of the problems.
        if folders.hears_all() && refreshed.problems.is_empty() {
            status.end_refresh(fingerprint);
        }
        let interval = match (folders.hears_all(), refreshed.will_retry) {
            (false, _) => POLL_INTERVAL,
            (true, true) => RETRY_INTERVAL,
            (true, false) => RESCAN_INTERVAL,
        };
        wait(&events, interval);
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
