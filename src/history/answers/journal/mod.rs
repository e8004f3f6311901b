//! What was done on each day, by project.

mod active_time;
mod entry;

use std::collections::BTreeMap;
use std::ops::Range;

use active_time::Stretches;
use anyhow::Result;
use deja_adapters::Kind;
pub use entry::Entry;
use foldhash::HashMap;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::{Corpus, on_page};
use crate::archive::Filter;
use crate::history::History;
use crate::model::Session;
use crate::refresh::Progress;
use crate::search::when::{self, Period};

/// It also ends the walk up a damaged line of parents that runs in a circle.
const DEEPEST_SUBAGENT: usize = 16;

pub struct JournalQuery<'a> {
    /// A day, a week or the like, or a time from which on. Without it, the filter's dates or its one
    /// session decide, and failing those it is today.
    pub when: Option<&'a str>,
    pub filter: Filter,
    /// Take scheduled jobs too, and give subagents entries of their own.
    pub everything: bool,
    /// Of the sessions, the most recent first.
    pub page: Range<usize>,
}

#[derive(Serialize)]
pub struct Journal {
    pub active_seconds: u64,
    /// How many sessions there are, before paging.
    pub total: usize,
    /// In the local time zone, the earliest first.
    pub days: Vec<Day>,
}

#[derive(Serialize)]
pub struct Day {
    pub date: Date,
    /// Less than the sum of its projects, if they ran side by side.
    pub active_seconds: u64,
    /// In the order in which they were begun, as are their sessions.
    pub projects: Vec<ProjectDay>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct ProjectDay {
    pub project: Option<String>,
    pub active_seconds: u64,
    pub sessions: Vec<Entry>,
}

/// A session, and the subagents whose work counts as its own.
struct Team {
    lead: Session,
    subagents: Vec<Session>,
}

impl History {
    pub fn journal(&self, query: &JournalQuery, progress: &dyn Progress) -> Result<Journal> {
        let period = self.journal_period(query)?;
        let (since, until) = (Some(period.start), Some(period.end));
        let (filter, zone) = (Filter { since, until, ..query.filter.clone() }, self.time_zone());
        self.within(&filter, progress, |corpus| {
            let reader = entry::Reader::new(corpus, &period, &zone)?;
            let mut sessions = Vec::new();
            for team in corpus.teams(&filter, query.everything)? {
                sessions.push(reader.entries(&team)?);
            }
            sessions.retain(|entries| !entries.is_empty());
            let total = sessions.len();
            let mut by_date = BTreeMap::<Date, Vec<Entry>>::new();
            for (date, entry) in on_page(sessions, &query.page).flatten() {
                by_date.entry(date).or_default().push(entry);
            }
            let days = Vec::from_iter(by_date.into_iter().map(|(date, it)| Day::new(date, it)));
            let active_seconds = days.iter().map(|day| day.active_seconds).sum();
            Ok(Journal { active_seconds, total, days })
        })
    }

    fn journal_period(&self, JournalQuery { when, filter, .. }: &JournalQuery) -> Result<Period> {
        let is_chosen = filter.since.or(filter.until).is_some() || filter.session.is_some();
        let named = match when.or((!is_chosen).then_some("today")) {
            Some(text) => when::period(text, self.environment())?,
            None => Timestamp::MIN..Timestamp::MAX,
        };
        let end = if named.is_empty() { Timestamp::MAX } else { named.end };
        Ok(named.start.max(filter.since.unwrap_or(Timestamp::MIN))
            ..end.min(filter.until.unwrap_or(Timestamp::MAX)))
    }
}

impl Corpus<'_> {
    /// The most recent first. A subagent whose parent does not pass stands alone.
    fn teams(&self, filter: &Filter, everything: bool) -> Result<Vec<Team>> {
        let mut sessions = Vec::new();
        for number in self.archive.select(filter)? {
            sessions.extend(self.archive.session(number)?);
        }
        let by_key: HashMap<_, _> =
            sessions.iter().enumerate().map(|(index, it)| ((&it.agent, &it.key), index)).collect();
        let parent = |&index: &usize| {
            let session = &sessions[index];
            by_key.get(&(&session.agent, session.spawner().filter(|_| !everything)?)).copied()
        };
        let mut teams = BTreeMap::<usize, Team>::new();
        for (index, session) in sessions.iter().enumerate() {
            let ancestors = std::iter::successors(Some(index), parent).take(DEEPEST_SUBAGENT);
            let lead = ancestors.last().unwrap_or(index);
            let new = || Team { lead: sessions[lead].clone(), subagents: Vec::new() };
            let team = teams.entry(lead).or_insert_with(new);
            team.subagents.extend((lead != index).then(|| session.clone()));
        }
        // Nobody spent time on a scheduled job.
        let with_jobs = everything || !filter.kinds.is_empty() || filter.session.is_some();
        Ok(teams.into_values().filter(|it| with_jobs || it.lead.kind != Kind::Automation).collect())
    }
}

impl Day {
    fn new(date: Date, mut entries: Vec<Entry>) -> Self {
        entries.sort_by_key(|entry| entry.started);
        let active_seconds = seconds_of(&entries);
        let mut by_project = BTreeMap::<_, Vec<Entry>>::new();
        for entry in entries {
            by_project.entry(entry.session.project.clone()).or_default().push(entry);
        }
        let mut projects = Vec::from_iter(by_project.into_iter().map(|(project, sessions)| {
            ProjectDay { project, active_seconds: seconds_of(&sessions), sessions }
        }));
        projects.sort_by_key(|project| project.sessions[0].started);
        Self { date, active_seconds, projects }
    }
}

fn seconds_of(entries: &[Entry]) -> u64 {
    Stretches::union(entries.iter().map(|entry| &entry.stretches)).seconds()
}
