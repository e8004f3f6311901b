//! Sessions as the rows of a list.

use anyhow::Result;
use askama::Template;
use deja_adapters::Kind;

use super::session::address;
use crate::common::wording::{age, counted, speaker};
use crate::history::History;
use crate::model::Session;
use crate::render::html::{Source, local_time, marked};
use crate::search::{Hit, Snippet, Tier};

#[derive(Template)]
#[template(path = "front/web/pages/rows.html")]
pub(super) struct Rows {
    rows: Vec<Row>,
}

pub(super) struct Row {
    pub session: Session,
    pub address: String,
    pub source: Source,
    /// Only where there is more than one.
    pub machine: Option<String>,
    pub is_live: bool,
    age: String,
    last_use: String,
    snippets: Vec<Snippet>,
    /// How many other sessions hold the same conversation.
    copies: usize,
    /// How it answers the search.
    relevance: Option<String>,
    /// Whether its box is ticked, if it has one.
    tick: Option<bool>,
    cost: Option<String>,
}

impl Rows {
    pub fn with_boxes(mut self, tick: impl Fn(&Session) -> Option<bool>) -> Self {
        self.rows.iter_mut().for_each(|row| row.tick = tick(&row.session));
        self
    }

    pub fn with_costs(mut self, costs: Vec<String>) -> Self {
        self.rows.iter_mut().zip(costs).for_each(|(row, cost)| row.cost = Some(cost));
        self
    }

    pub fn new(history: &History, sessions: Vec<Session>) -> Result<Self> {
        let (live, zone) = (history.live_sessions()?, history.time_zone());
        let has_machines = history.machines()?.len() > 1;
        let row = |session: Session| Row {
            address: address(&session),
            source: Source::of(&session),
            machine: has_machines.then(|| session.machine.name.clone()),
            is_live: live.contains_key(&session.number),
            age: age(session.updated, &zone),
            last_use: session.updated.map(|time| local_time(time, &zone)).unwrap_or_default(),
            snippets: Vec::new(),
            copies: 0,
            relevance: None,
            tick: None,
            cost: None,
            session,
        };
        Ok(Self { rows: sessions.into_iter().map(row).collect() })
    }

    /// Each row opens at its best match for these words.
    pub fn of_hits(history: &History, hits: Vec<Hit>, words: &str) -> Result<Self> {
        let mut rows = Self::new(history, hits.iter().map(|hit| hit.session.clone()).collect())?;
        let words = serde_urlencoded::to_string([("q", words)])?;
        for (row, hit) in rows.rows.iter_mut().zip(hits) {
            row.address += &format!("?{words}&at={}", hit.at);
            let shortfall = hit.shortfall().filter(|_| hit.tier == Tier::Relevance);
            row.relevance = shortfall.or((hit.count > 0).then(|| counted(hit.count, "match")));
            row.copies = hit.copies.len();
            row.snippets = hit.snippets;
        }
        Ok(rows)
    }
}

impl Row {
    pub fn new(history: &History, session: Session) -> Result<Self> {
        Ok(Rows::new(history, vec![session])?.rows.remove(0))
    }

    /// Each with its class.
    pub fn labels(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let state = self.session.warning().map(|it| it.state.label());
        let labels = [
            (state.is_some(), "deleted", state.unwrap_or_default()),
            (self.session.is_agents_note(), "", "Written by an agent"),
            (self.is_live, "live", "Live"),
            (self.session.deleted, "deleted", "Deleted"),
            (self.session.archived, "", "Hidden"),
            (self.session.kind == Kind::Automation, "", "Automation"),
            (self.session.kind == Kind::Subagent, "", "Subagent"),
        ];
        labels.into_iter().filter_map(|(holds, class, name)| holds.then_some((class, name)))
    }
}
