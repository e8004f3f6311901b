//! From what was typed to the rows that answer it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use deja_adapters::Kind;

use super::row::{Row, Widths};
use super::state::Tab;
use crate::archive::Filter;
use crate::common::wording::age;
use crate::history::History;
use crate::model::{Session, SessionNumber};
use crate::refresh::Silent;
use crate::search::{Highlighter, Query, Results, Tier};

/// Nobody scrolls further; they type.
const MOST_ROWS: usize = 200;

pub(super) struct Asked {
    pub generation: u64,
    pub text: String,
    pub tab: Tab,
    pub filter: Filter,
}

#[derive(Default)]
pub(super) struct Found {
    /// `None` until the first answer has come.
    pub asked: Option<Asked>,
    pub rows: Vec<Arc<Row>>,
    pub total: usize,
    pub remark: Option<String>,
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
    let query = Query::parse(&asked.text, filter, history.environment())?;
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
    let query = Query { is_unfinished, limit: MOST_ROWS, with_snippets: false, ..query };
    let results = history.search(&query, &Silent)?;
    let remark = remark(&results);
    let sessions = results.hits.into_iter().map(|hit| (hit.session, Some(hit.at))).collect();
    Ok(Found {
        rows: rows(history, sessions, live),
        total: results.total,
        remark,
        highlighter: Some(Arc::new(results.highlighter)),
        ..Found::default()
    })
}

fn remark(results: &Results) -> Option<String> {
    let corrected: Vec<_> = results.corrections.iter().map(|it| it.corrected.as_str()).collect();
    match results.tier {
        Tier::Exact => None,
        Tier::Close => Some(format!("showing {}", corrected.join(", "))),
        Tier::Relevance => Some("none has every word; these are the nearest".to_owned()),
    }
}

/// Each session comes with the number of its best message, if it was searched for.
fn rows(
    history: &History,
    sessions: Vec<(Session, Option<u32>)>,
    live: &HashSet<SessionNumber>,
) -> Vec<Arc<Row>> {
    let zone = history.time_zone();
    let with_machine = history.machines().is_ok_and(|machines| machines.len() > 1);
    let widths = Widths::of(sessions.iter().map(|(session, _)| session), with_machine);
    let row = |(session, at): (Session, _)| {
        let (age, is_live) = (age(session.updated, &zone), live.contains(&session.number));
        Arc::new(Row { session, at, age, is_live, widths, is_marked: AtomicBool::new(false) })
    };
    sessions.into_iter().map(row).collect()
}
