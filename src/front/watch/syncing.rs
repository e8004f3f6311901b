//! Syncs beside the watcher, on a thread of its own, so that a slow network holds up no refresh.

use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::history::History;
use crate::refresh::Silent;

/// How often other machines' news is fetched while nothing happens here.
const INTERVAL: Duration = Duration::from_secs(30);
/// The least time between two syncs, and so between two logins to each host.
const REST: Duration = Duration::from_secs(3);

pub(super) struct Syncer(SyncSender<()>);

impl Syncer {
    /// `on_news` is called when a sync has changed the archive. `report` hears what went wrong in each.
    pub fn start(
        on_news: impl Fn() + Send + 'static,
        mut report: impl FnMut(Vec<String>) + Send + 'static,
    ) -> Self {
        let (sender, nudges) = mpsc::sync_channel(1);
        thread::spawn(move || {
            loop {
                let _ = nudges.recv_timeout(INTERVAL);
                let problems =
                    sync(&on_news).unwrap_or_else(|error| vec![format!("cannot sync: {error:#}")]);
                let rest = if problems.is_empty() { REST } else { INTERVAL };
                report(problems);
                thread::sleep(rest);
            }
        });
        Self(sender)
    }

    pub fn nudge(&self) {
        // If the channel is full, a sync is due already.
        let _ = self.0.try_send(());
    }
}

fn sync(on_news: impl Fn()) -> Result<Vec<String>> {
    let config = Config::load()?;
    if !config.has_peers() {
        return Ok(Vec::new());
    }
    let (history, mut problems) = (History::open(config)?, Vec::new());
    for destination in history.destinations()? {
        match history
            .sync(&destination, &Silent)
            .with_context(|| format!("cannot sync with {destination}"))
        {
            Ok(synced) => {
                problems.extend(synced.problems);
                if synced.received != Default::default() {
                    on_news();
                }
            }
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    Ok(problems)
}
