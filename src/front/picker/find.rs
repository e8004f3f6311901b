//! From what was typed to the rows that answer it.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use deja_adapters::Kind;
use ratatui::text::Line;

use super::empty;
use super::row::{Row, Widths};
use super::state::Tab;
use crate::archive::Filter;
use crate::common::wording::age;
use crate::history::History;
use crate::model::{Session, SessionNumber};
use crate::refresh::Silent;
use crate::search::{Highlighter, Query, Results, Spelling, Tier};

/// Nobody scrolls further; they type.
const MOST_ROWS: usize = 200;

pub(super) struct Asked {
    pub generation: u64,
    /// As it was typed.
    pub text: String,
    /// The same, with a half-typed filter completed or left out.
    pub query: String,
    pub tab: Tab,
    pub filter: Filter,
    /// This many rows come with their snippets, so that the first screen does not flicker.
    pub snippets: usize,
}

#[derive(Default)]
pub(super) struct Found {
    /// `None` until the first answer has come.
    pub asked: Option<Asked>,
    pub rows: Vec<Arc<Row>>,
    pub total: usize,
    pub remark: Option<String>,
    /// Why there are no rows.
    pub explanation: Vec<Line<'static>>,
    pub highlighter: Option<Arc<Highlighter>>,
}

impl Found {
    pub fn generation(&self) -> u64 {
        self.asked.as_ref().map_or(0, |asked| asked.generation)
    }
}

/// `live` holds the sessions that are open in their agents.
pub(super) fn find(
    history: &History,
    asked: &Asked,
    live: &HashSet<SessionNumber>,
) -> Result<Found> {
    let mut filter = asked.filter.clone();
    match asked.tab {
        Tab::All => {}
        Tab::ThisProject => filter.here = Some(history.current_project()),
        Tab::Automation => filter.kinds = vec![Kind::Automation],
        Tab::Deleted => filter.only_deleted = true,
    }
    let query = Query::parse(&asked.query, filter, history.environment())?;
    // A quote or a slash is mostly the start of something, and alone it costs a scan of every message.
    let awaits_word = query.text.chars().all(|letter| letter.is_ascii_punctuation())
        && !asked.query.ends_with(' ');
    if query.text.is_empty() || awaits_word {
        let listing = history.list_pinned_first(&query.filter, false, 0..MOST_ROWS)?;
        let sessions = listing.sessions.into_iter().map(|session| (session, None)).collect();
        return Ok(Found {
            rows: rows(history, sessions, live, None),
            explanation: explanation(history, listing.total, None)?,
            total: listing.total,
            remark: (!query.text.is_empty()).then(|| "type a word or a space".to_owned()),
            ..Found::default()
        });
    }

    let spelling = Spelling::while_typing(&asked.query);
    let query =
        Query { spelling, limit: MOST_ROWS, with_snippets: false, is_provisional: true, ..query };
    let results = history.search(&query, &Silent)?;
    let remark = remark(&results);
    let sessions = results.hits.into_iter().map(|hit| (hit.session, Some(hit.at))).collect();
    let rows = rows(history, sessions, live, Some(&results.highlighter));
    rows.iter().take(asked.snippets).for_each(|it| it.load_snippet(history, &results.highlighter));
    Ok(Found {
        explanation: explanation(history, rows.len(), Some(&query))?,
        rows,
        total: results.total,
        remark,
        highlighter: Some(Arc::new(results.highlighter)),
        ..Found::default()
    })
}

fn explanation(
    history: &History,
    rows: usize,
    query: Option<&Query>,
) -> Result<Vec<Line<'static>>> {
    if rows > 0 {
        return Ok(Vec::new());
    }
    Ok(empty::explain(&history.explain_emptiness(query, &Silent)?, history.config()))
}

fn remark(results: &Results) -> Option<String> {
    let corrected: Vec<_> = results.corrections.iter().map(|it| it.corrected.as_str()).collect();
    match results.tier {
        Tier::Exact => None,
        Tier::Close => Some(format!("showing {}", corrected.join(", "))),
        Tier::Relevance if results.hits.iter().all(|hit| hit.by_meaning) => {
            Some("none has these words; found by meaning".to_owned())
        }
        Tier::Relevance => Some("none has every word; these are the nearest".to_owned()),
    }
}

/// Each session comes with the number of its best message, if it was searched for.
fn rows(
    history: &History,
    sessions: Vec<(Session, Option<u32>)>,
    live: &HashSet<SessionNumber>,
    highlighter: Option<&Highlighter>,
) -> Vec<Arc<Row>> {
    let zone = history.time_zone();
    let mut widths = Widths::new(history.machines().is_ok_and(|machines| machines.len() > 1));
    for (session, _) in &sessions {
        widths.widen(session, &age(session.updated, &zone));
    }
    let row = |(session, at): (Session, _)| Row {
        at,
        title_matches: highlighter.map(|it| it.spans(session.headline())).unwrap_or_default(),
        snippet: OnceLock::new(),
        age: age(session.updated, &zone),
        is_live: live.contains(&session.number),
        widths,
        is_marked: AtomicBool::new(false),
        session,
    };
    sessions.into_iter().map(row).map(Arc::new).collect()
}
