//! Takes in what is new on a thread of its own, when a page is asked for or an open one polls.
//!
//! A page waits for that while the history is small enough for a look at every store to go
//! unnoticed. Otherwise it answers from the archive, and learns of a change by polling [`status`].

use std::convert::Infallible;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Serialize;
use tokio::sync::{oneshot, watch};

use super::pages::Failure;
use super::{CRASHED, with_history};
use crate::archive::{Filter, Patience};
use crate::config::Config;
use crate::history::History;
use crate::refresh::Progress;

const MOST_SESSIONS_WAITED_FOR: usize = 3000;
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Between two looks at a larger history, so that they leave the processor to the pages.
const REST: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(super) struct Refresher {
    /// Each is dropped once a refresh that began after it was sent has ended.
    requests: mpsc::Sender<oneshot::Sender<Infallible>>,
    freshness: watch::Receiver<Freshness>,
}

/// How current the archive is. A handler that takes it gets the archive as current as it can be had.
#[derive(Clone, Default)]
pub(super) struct Freshness {
    /// In percent, during a refresh that is too long to wait for.
    pub progress: Option<u64>,
    /// What the last refresh could not read.
    pub warnings: Vec<String>,
    is_large: bool,
}

impl Refresher {
    pub fn start() -> Self {
        let (requests, received) = mpsc::channel();
        let (reports, freshness) = watch::channel(Freshness::default());
        let _ = requests.send(oneshot::channel().0);
        thread::spawn(move || {
            while let Ok(first) = received.recv() {
                let waiting = (first, Vec::from_iter(received.try_iter()));
                let reporter = Reporter { reports: &reports, start: Instant::now() };
                let refreshed = thread::scope(|scope| scope.spawn(|| refresh(&reporter)).join());
                let freshness =
                    refreshed.unwrap_or_else(|_| bail!(CRASHED)).unwrap_or_else(|error| {
                        Freshness {
                            warnings: vec![format!("cannot take in what is new: {error:#}")],
                            ..Freshness::default()
                        }
                    });
                let rest = if freshness.is_large { REST } else { Duration::ZERO };
                reports.send_replace(freshness);
                drop(waiting);
                thread::sleep(rest);
            }
        });
        Self { requests, freshness }
    }

    async fn catch_up(&self) {
        let (request, ended) = oneshot::channel();
        let _ = self.requests.send(request);
        let Freshness { is_large, progress, .. } = *self.freshness.borrow();
        if !is_large && progress.is_none() {
            let _ = tokio::time::timeout(LONGEST_WAIT, ended).await;
        }
    }
}

impl FromRequestParts<Refresher> for Freshness {
    type Rejection = Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        refresher: &Refresher,
    ) -> Result<Self, Infallible> {
        // The script redraws an open page at every key, which is no reason to look again.
        if !parts.headers.contains_key("deja-redraw") {
            refresher.catch_up().await;
        }
        Ok(refresher.freshness.borrow().clone())
    }
}

fn refresh(reporter: &Reporter) -> Result<Freshness> {
    let history = History::open(Config::load()?)?;
    let outcome = history.refresh(Patience::For(LONGEST_WAIT), reporter)?.complete()?;
    let behind =
        outcome.behind.then(|| "another deja is indexing, so this may be stale".to_owned());
    Ok(Freshness {
        progress: None,
        warnings: outcome.problems.iter().map(ToString::to_string).chain(behind).collect(),
        is_large: history.count(&Filter::default())? > MOST_SESSIONS_WAITED_FOR,
    })
}

struct Reporter<'a> {
    reports: &'a watch::Sender<Freshness>,
    start: Instant,
}

impl Progress for Reporter<'_> {
    fn advance(&self, done: u64, total: u64) {
        if self.start.elapsed() > LONGEST_WAIT / 2 {
            self.reports.send_modify(|it| it.progress = Some(done * 100 / total.max(1)));
        }
    }
}

#[derive(Serialize)]
pub(super) struct Status {
    edition: String,
}

/// Differs between two moments at which a list would.
pub(super) fn edition(history: &History, freshness: &Freshness) -> Result<String> {
    Ok(format!("{:x}{}", history.fingerprint()?, freshness.progress.map_or(0, |it| it + 1)))
}

pub(super) async fn status(freshness: Freshness) -> Result<Json<Status>, Failure> {
    with_history(move |history| Ok(Json(Status { edition: edition(history, &freshness)? }))).await
}
