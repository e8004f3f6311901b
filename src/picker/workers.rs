//! The threads that refresh, search and make previews, each with its own connection to the archive.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::Result;
use deja_adapters::Kind;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use unicode_width::UnicodeWidthStr;

use super::row::Row;
use super::{Tab, preview};
use crate::archive::{Filter, Patience, Session, SessionId};
use crate::config::Config;
use crate::history::History;
use crate::refresh::{Progress, Silent};
use crate::search::{Highlighter, Query, Tier};
use crate::terminal::text::age;

/// Nobody scrolls further; they type.
const MOST_ROWS: usize = 200;
const WIDEST_PROJECT: usize = 16;

pub(super) enum News {
    Found(Box<Found>),
    Preview(Preview),
    /// In percent.
    Refreshing(u64),
    /// More sessions can be found.
    Indexed,
    /// With a warning, if something could not be read.
    Refreshed(Option<String>),
}

#[derive(Clone)]
pub(super) struct Asked {
    generation: u64,
    pub text: String,
    pub tab: Tab,
    filter: Filter,
}

#[derive(Default)]
pub(super) struct Found {
    pub generation: u64,
    pub asked: Option<Asked>,
    pub rows: Vec<Arc<Row>>,
    pub total: usize,
    pub remark: Option<String>,
    pub highlighter: Option<Arc<Highlighter>>,
}

pub(super) struct Preview {
    pub of: (u64, SessionId),
    pub text: String,
    pub scroll: usize,
}

type PreviewRequest = ((u64, SessionId), Arc<Row>, Option<Arc<Highlighter>>, usize);

pub(super) struct Workers {
    pub news: UnboundedReceiver<News>,
    searches: mpsc::Sender<Asked>,
    previews: mpsc::Sender<PreviewRequest>,
}

impl Workers {
    pub fn start(config: &Config) -> Self {
        let (sender, news) = unbounded_channel();
        let mut live = None;
        let searches = serve_latest(config, sender.clone(), move |history, asked: Asked| {
            let found = history.and_then(|history| {
                let live = live.get_or_insert_with(|| history.live_sessions().unwrap_or_default());
                find(history, &asked, live)
            });
            let found = found.unwrap_or_else(|error| Found {
                remark: Some(format!("{error:#}")),
                ..Found::default()
            });
            News::Found(Box::new(Found {
                generation: asked.generation,
                asked: Some(asked),
                ..found
            }))
        });
        let previews = serve_latest(
            config,
            sender.clone(),
            |history, (of, row, highlighter, width): PreviewRequest| {
                let rendered = history.and_then(|history| {
                    preview::render(history, &row, highlighter.as_deref(), width)
                });
                let (text, scroll) = rendered.unwrap_or_else(|error| {
                    (crate::terminal::text::clean(&error.to_string()).into_owned(), 0)
                });
                News::Preview(Preview { of, text, scroll })
            },
        );
        let config = config.clone();
        thread::spawn(move || {
            refresh(config, &Reporter { news: sender, percent: AtomicU64::new(0) })
        });
        Self { news, searches, previews }
    }

    pub fn search(&self, generation: u64, text: &str, tab: Tab, filter: &Filter) {
        let _ = self.searches.send(Asked {
            generation,
            text: text.to_owned(),
            tab,
            filter: filter.clone(),
        });
    }

    pub fn preview(
        &self,
        of: (u64, SessionId),
        row: Arc<Row>,
        highlighter: Option<Arc<Highlighter>>,
        width: usize,
    ) {
        let _ = self.previews.send((of, row, highlighter, width));
    }
}

/// Answers requests on a thread, passing over any that a newer one has overtaken.
fn serve_latest<Request: Send + 'static>(
    config: &Config,
    news: UnboundedSender<News>,
    mut answer: impl FnMut(Result<&History>, Request) -> News + Send + 'static,
) -> mpsc::Sender<Request> {
    let ((sender, requests), config) = (mpsc::channel(), config.clone());
    thread::spawn(move || {
        let history = History::open(config);
        while let Ok(request) = requests.recv() {
            let history = history.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"));
            let _ = news.send(answer(history, requests.try_iter().last().unwrap_or(request)));
        }
    });
    sender
}

fn find<P>(history: &History, asked: &Asked, live: &HashMap<SessionId, P>) -> Result<Found> {
    let mut filter = asked.filter.clone();
    match asked.tab {
        Tab::All => {}
        Tab::ThisProject => filter.projects.push(history.current_project()),
        Tab::Automation => filter.kind = Some(Kind::Automation),
        Tab::Deleted => filter.only_deleted = true,
    }
    let query = Query::parse(&asked.text, filter, &history.config.environment)?;
    // A quote or a slash is mostly the start of something, and alone it costs a scan of every message.
    let awaits_word = query.text.chars().all(|letter| letter.is_ascii_punctuation())
        && !asked.text.ends_with(' ');
    if query.text.is_empty() || awaits_word {
        let listing = history.list(&query.filter, false, 0..MOST_ROWS)?;
        let sessions = listing.sessions.into_iter().map(|session| (session, None)).collect();
        return Ok(Found {
            rows: rows(history, sessions, live),
            total: listing.total,
            remark: (!query.text.is_empty()).then(|| "type a word or a space".to_owned()),
            ..Found::default()
        });
    }
    let is_unfinished = !asked.text.ends_with([' ', '"']);
    let results = history.search(
        &Query { is_unfinished, limit: MOST_ROWS, with_snippets: false, ..query },
        &Silent,
    )?;
    let corrected = || {
        results.corrections.iter().map(|it| it.corrected.as_str()).collect::<Vec<_>>().join(", ")
    };
    let remark = match results.tier {
        Tier::Exact => None,
        Tier::Close => Some(format!("showing {}", corrected())),
        Tier::Relevance => Some("none has every word; these are the nearest".to_owned()),
    };
    let sessions = results.hits.into_iter().map(|hit| (hit.session, Some(hit.at))).collect();
    let (rows, highlighter) = (rows(history, sessions, live), Some(Arc::new(results.highlighter)));
    Ok(Found { rows, total: results.total, remark, highlighter, ..Found::default() })
}

fn rows<P>(
    history: &History,
    sessions: Vec<(Session, Option<u32>)>,
    live: &HashMap<SessionId, P>,
) -> Vec<Arc<Row>> {
    let zone = history.config.environment.time_zone();
    let widest = |width: fn(&Session) -> usize| {
        sessions.iter().map(|(session, _)| width(session)).max().unwrap_or(0)
    };
    let widths = [
        widest(|it| it.agent.len()).max(6),
        widest(|it| it.project.as_deref().map_or(0, str::width)).min(WIDEST_PROJECT),
    ];
    let row = |(session, at): (Session, _)| {
        let (age, is_live) = (age(session.updated, &zone), live.contains_key(&session.number));
        Arc::new(Row { session, at, age, is_live, widths, is_marked: AtomicBool::new(false) })
    };
    sessions.into_iter().map(row).collect()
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
    let outcome = History::open(config)
        .and_then(|history| history.refresh(Patience::Unlimited, reporter)?.complete());
    let warning = match outcome {
        Ok(outcome) => outcome.problems.first().map(ToString::to_string),
        Err(error) => Some(format!("may be stale: {error:#}")),
    };
    let _ = reporter.news.send(News::Refreshed(warning));
}
