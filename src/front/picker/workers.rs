//! The threads that refresh, search and read messages, each with its own connection to the archive.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Result, anyhow};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::empty;
use super::find::{Asked, Found, find};
use super::preview::{self, Preview, Subject};
use super::row::Row;
use crate::common::advice::Advice;
use crate::config::Config;
use crate::history::History;
use crate::refresh::Progress;
use crate::render::text::clean;
use crate::search::Highlighter;

pub(super) enum News {
    Found(Box<Found>),
    Preview(Subject, Preview),
    /// More rows have their snippets.
    Snippets,
    /// In percent.
    Refreshing(u64),
    /// More sessions can be found.
    Indexed,
    /// With a warning, if something could not be read.
    Refreshed(Option<String>),
}

pub(super) struct Workers {
    pub news: UnboundedReceiver<News>,
    searches: mpsc::Sender<Asked>,
    previews: mpsc::Sender<preview::Request>,
    snippets: mpsc::Sender<SnippetRequest>,
}

type SnippetRequest = (Vec<Arc<Row>>, Arc<Highlighter>);

impl Workers {
    pub fn start(config: &Config) -> Self {
        let (sender, news) = unbounded_channel();
        let searches = serve_latest(config.clone(), sender.clone(), searcher());
        let previews = serve_latest(config.clone(), sender.clone(), answer_preview);
        let snippets = serve_latest(config.clone(), sender.clone(), load_snippets);
        let (config, reporter) = (config.clone(), Reporter { news: sender, percent: 0.into() });
        thread::spawn(move || refresh(config, &reporter));
        Self { news, searches, previews, snippets }
    }

    pub fn search(&self, asked: Asked) {
        let _ = self.searches.send(asked);
    }

    pub fn snippets(&self, rows: Vec<Arc<Row>>, highlighter: Arc<Highlighter>) {
        let _ = self.snippets.send((rows, highlighter));
    }

    pub fn preview(&self, request: preview::Request) {
        let _ = self.previews.send(request);
    }
}

/// Answers requests on a thread, passing over any that a newer one has overtaken.
fn serve_latest<Request: Send + 'static>(
    config: Config,
    news: UnboundedSender<News>,
    mut answer: impl FnMut(Result<&History>, Request) -> News + Send + 'static,
) -> mpsc::Sender<Request> {
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        let history = History::open(config);
        while let Ok(request) = requests.recv() {
            let history = history.as_ref().map_err(|error| anyhow!("{error:#}"));
            let _ = news.send(answer(history, requests.try_iter().last().unwrap_or(request)));
        }
    });
    sender
}

/// It looks for live sessions only once, not at every key.
fn searcher() -> impl FnMut(Result<&History>, Asked) -> News {
    let mut live = None;
    move |history, asked| {
        let found = history.and_then(|history| {
            let look = || history.live_sessions().unwrap_or_default().into_keys().collect();
            find(history, &asked, live.get_or_insert_with(look))
        });
        let failed = |error: anyhow::Error| {
            let hint = error.downcast_ref::<Advice>().and_then(|advice| advice.hints.first());
            let explanation = empty::notice(&format!("{error:#}"), hint.map_or("", |it| it));
            Found { explanation, ..Found::default() }
        };
        News::Found(Box::new(Found { asked: Some(asked), ..found.unwrap_or_else(failed) }))
    }
}

fn load_snippets(history: Result<&History>, (rows, highlighter): SnippetRequest) -> News {
    for row in rows {
        match history {
            Ok(history) => row.load_snippet(history, &highlighter),
            // Otherwise it would be asked for again and again.
            Err(_) => drop(row.snippet.set(None)),
        }
    }
    News::Snippets
}

fn answer_preview(history: Result<&History>, request: preview::Request) -> News {
    let preview = history.and_then(|history| preview::render(history, &request));
    let failed = |error| Preview { text: clean(&format!("{error}")).into_owned(), scroll: 0 };
    News::Preview(request.subject, preview.unwrap_or_else(failed))
}

struct Reporter {
    news: UnboundedSender<News>,
    percent: AtomicU64,
}

impl Progress for Reporter {
    fn advance(&self, done: u64, total: u64) {
        let percent = done * 100 / total.max(1);
        if self.percent.swap(percent, Ordering::Relaxed) != percent {
            let _ = self.news.send(News::Refreshing(percent));
        }
    }

    fn indexed(&self) {
        let _ = self.news.send(News::Indexed);
    }
}

fn refresh(config: Config, reporter: &Reporter) {
    let warning = match History::open(config).and_then(|history| history.refresh(reporter)) {
        Ok(report) => report.problems.first().map(ToString::to_string),
        Err(error) => Some(format!("may be stale: {error:#}")),
    };
    let _ = reporter.news.send(News::Refreshed(warning));
}
