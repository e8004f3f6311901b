//! Refreshes on a thread of its own, when a page is asked for or an open one polls.
//!
//! A page waits for that while the history is small enough for a look at every store to go
//! unnoticed. Otherwise it answers from the archive, and learns of a change by polling `/status`.

use std::convert::Infallible;
use std::sync::{Once, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tokio::sync::{oneshot, watch};

use super::{crashed, open_history};
use crate::archive::Filter;
use crate::refresh::Progress;

const MOST_SESSIONS_WAITED_FOR: usize = 3000;
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Between two looks at a larger history, so that they leave the processor to the pages.
const REST: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct Refresher {
    /// Each is dropped once a refresh that began after it was sent has ended.
    requests: mpsc::Sender<oneshot::Sender<Infallible>>,
    refresh_state: watch::Receiver<RefreshState>,
}

/// How current the archive is. A handler that takes it gets the archive as current as it can be had.
#[derive(Clone, Default)]
pub(super) struct RefreshState {
    /// In percent, during a refresh that is too long to wait for.
    pub progress: Option<u64>,
    /// What the last refresh could not read.
    pub warnings: Vec<String>,
    is_large: bool,
}

impl Refresher {
    pub fn start() -> Self {
        let (requests, received) = mpsc::channel();
        let (reports, refresh_state) = watch::channel(RefreshState::default());
        let _ = requests.send(oneshot::channel().0);
        thread::spawn(move || {
            let warm_up = Once::new();
            while let Ok(first) = received.recv() {
                let waiting = (first, Vec::from_iter(received.try_iter()));
                let reporter = Reporter { reports: &reports, start: Instant::now() };
                let refreshed = thread::scope(|scope| scope.spawn(|| refresh(&reporter)).join());
                let refresh_state =
                    refreshed.unwrap_or_else(|_| Err(crashed())).unwrap_or_else(|error| {
                        RefreshState {
                            warnings: vec![format!("cannot index new messages: {error:#}")],
                            ..RefreshState::default()
                        }
                    });
                let rest = if refresh_state.is_large { REST } else { Duration::ZERO };
                reports.send_replace(refresh_state);
                drop(waiting);
                // A report that cannot be made says so when it is asked for.
                warm_up.call_once(|| drop(open_history().and_then(|it| it.fill_caches())));
                thread::sleep(rest);
            }
        });
        Self { requests, refresh_state }
    }

    /// For a poll, which keeps no one waiting.
    pub async fn refreshed(&self) -> RefreshState {
        self.catch_up(true).await;
        self.refresh_state.borrow().clone()
    }

    async fn catch_up(&self, is_patient: bool) {
        let (request, ended) = oneshot::channel();
        let _ = self.requests.send(request);
        let RefreshState { is_large, progress, .. } = *self.refresh_state.borrow();
        if (is_patient || !is_large) && progress.is_none() {
            let _ = tokio::time::timeout(LONGEST_WAIT, ended).await;
        }
    }
}

impl FromRequestParts<Refresher> for RefreshState {
    type Rejection = Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        refresher: &Refresher,
    ) -> Result<Self, Infallible> {
        // The script redraws an open page at every key, which is no reason to look again.
        if !parts.headers.contains_key("deja-redraw") {
            refresher.catch_up(false).await;
        }
        Ok(refresher.refresh_state.borrow().clone())
    }
}

fn refresh(reporter: &Reporter) -> Result<RefreshState> {
    let history = open_history()?;
    let freshness = history.catch_up(reporter)?;
    let warnings =
        history.notices().iter().map(ToString::to_string).chain(freshness.warnings()).collect();
    Ok(RefreshState {
        progress: None,
        warnings,
        is_large: history.count(&Filter::default())? > MOST_SESSIONS_WAITED_FOR,
    })
}

struct Reporter<'a> {
    reports: &'a watch::Sender<RefreshState>,
    start: Instant,
}

impl Progress for Reporter<'_> {
    fn advance(&self, done: u64, total: u64) {
        if self.start.elapsed() > LONGEST_WAIT / 2 {
            self.reports.send_modify(|it| it.progress = Some(done * 100 / total.max(1)));
        }
    }
}
