//! One session's part of one day.

use std::collections::BTreeMap;
use std::iter;

use anyhow::Result;
use deja_adapters::Role;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::super::commits::{Commit, PullRequest};
use super::super::edited_files::within_project;
use super::super::{Corpus, is_assent, shortened};
use super::Team;
use super::active_time::Stretches;
use crate::archive::TimelineRow;
use crate::index::DocumentKey;
use crate::model::{Session, SessionNumber};
use crate::search::when::Period;

const LONGEST_PROMPT: usize = 300;
/// Where agents keep their plans and throwaway scripts, which are not the work.
const SCRATCH: [&str; 4] = ["/tmp/", "/Temp/", "/.claude/plans/", "/.claude/projects/"];

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Entry {
    pub session: Session,
    pub started: Timestamp,
    pub ended: Timestamp,
    pub active_seconds: u64,
    /// Whether the session began earlier, so that its title may be about other work.
    pub continued: bool,
    /// The first of that day that says more than "go on".
    pub prompt: Option<String>,
    /// The number of the session's first message of that day.
    pub at: Option<u32>,
    /// From the session's folder, in the order of their first edits. Those outside it come last.
    pub files: Vec<String>,
    /// The hashes that are known among `commit_details`.
    commits: Vec<String>,
    pub commit_details: Vec<Commit>,
    pub pull_requests: Vec<PullRequest>,
    #[serde(skip)]
    pub(super) stretches: Stretches,
}

impl Entry {
    /// When it was active, in order.
    pub fn periods(&self) -> &[Period] {
        &self.stretches.0
    }
}

/// A message of a team's member.
struct Event<'a> {
    session: &'a Session,
    time: Timestamp,
    row: TimelineRow,
}

pub(super) struct Reader<'a> {
    corpus: &'a Corpus<'a>,
    period: &'a Period,
    zone: &'a TimeZone,
    /// The calls that may have made a commit or a pull request. No other call's text is read.
    calls: HashMap<(SessionNumber, u32), DocumentKey>,
}

impl<'a> Reader<'a> {
    pub fn new(corpus: &'a Corpus, period: &'a Period, zone: &'a TimeZone) -> Result<Self> {
        let places = corpus.possible_commits()?.into_iter().chain(corpus.possible_pull_requests()?);
        let calls = places.map(|place| ((place.session(), place.position()), place)).collect();
        Ok(Self { corpus, period, zone, calls })
    }

    pub fn entries(&self, team: &Team) -> Result<Vec<(Date, Entry)>> {
        let mut events = Vec::new();
        for session in iter::once(&team.lead).chain(&team.subagents) {
            events.extend(self.events(session)?);
        }
        events.sort_by_key(|event| event.time);
        let stretches = Stretches::between(events.iter().map(|it| it.time)).within(self.period);
        let first = events.first().map(|event| event.time);

        let mut by_date = BTreeMap::<Date, Vec<Event>>::new();
        for event in events.into_iter().filter(|event| self.period.contains(&event.time)) {
            by_date.entry(self.zone.to_datetime(event.time).date()).or_default().push(event);
        }
        let mut entries = Vec::new();
        for (date, events) in by_date {
            let midnight = |date: Date| self.zone.to_timestamp(date.into());
            let stretches = stretches.within(&(midnight(date)?..midnight(date.tomorrow()?)?));
            let Some(span) = stretches.span() else { continue };
            let (commits, pull_requests) = self.published(&events)?;
            let own = events.iter().filter(|event| event.session.number == team.lead.number);
            let entry = Entry {
                session: team.lead.clone(),
                started: span.start,
                ended: span.end,
                active_seconds: stretches.seconds(),
                continued: first.is_some_and(|first| first < span.start),
                prompt: self.first_prompt(own.clone())?,
                at: own.map(|event| event.row.position + 1).min(),
                files: files(&events),
                commits: commits.iter().filter_map(|commit| commit.hash.clone()).collect(),
                commit_details: commits,
                pull_requests,
                stretches,
            };
            entries.push((date, entry));
        }
        Ok(entries)
    }

    /// A message without a time takes that of the one before it. If none has one, it is the session's.
    fn events<'s>(&self, session: &'s Session) -> Result<Vec<Event<'s>>> {
        let rows = self.corpus.archive.timeline(session.number)?;
        let first = rows.iter().find_map(|row| row.time).or(session.updated);
        let Some(mut time) = first else { return Ok(Vec::new()) };
        let events = rows.into_iter().filter_map(|row| {
            // A time after the session's last is from a wrong clock.
            time = row.time.filter(|&it| Some(it) <= session.updated).unwrap_or(time);
            let counts = self.corpus.allows(row.role) && (self.corpus.with_copies || !row.is_copy);
            counts.then_some(Event { session, time, row })
        });
        Ok(events.collect())
    }

    fn first_prompt<'e>(
        &self,
        events: impl Iterator<Item = &'e Event<'e>>,
    ) -> Result<Option<String>> {
        for Event { session, row, .. } in events.filter(|event| event.row.role == Role::User) {
            let prompt = self.corpus.archive.message(session.number, row.position)?;
            if let Some(prompt) = prompt.filter(|prompt| is_telling(&prompt.text)) {
                return Ok(Some(shortened(prompt.text.trim(), LONGEST_PROMPT).into_owned()));
            }
        }
        Ok(None)
    }

    fn published(&self, events: &[Event]) -> Result<(Vec<Commit>, Vec<PullRequest>)> {
        let (mut commits, mut pull_requests) = (Vec::<Commit>::new(), Vec::new());
        for Event { session, row, .. } in events {
            let Some(&place) = self.calls.get(&(session.number, row.position)) else { continue };
            let Some(call) = self.corpus.message(place)? else { continue };
            pull_requests.extend(self.corpus.pull_requests_by(place, &call)?);
            for commit in self.corpus.commits_by(place, &call)? {
                // An amended commit takes the place of its earlier form, as does one that may be a retry.
                let earlier = commits.iter().rposition(|it| it.subject == commit.subject);
                match earlier.filter(|&it| commit.is_amended || commits[it].hash.is_none()) {
                    Some(index) => commits[index] = commit,
                    None => commits.push(commit),
                }
            }
        }
        Ok((commits, pull_requests))
    }
}

/// Neither "go on" nor a bare slash command such as `/exit`.
fn is_telling(prompt: &str) -> bool {
    let is_command = prompt.starts_with('/') && !prompt.trim().contains(char::is_whitespace);
    !is_command && !is_assent(prompt)
}

fn files(events: &[Event]) -> Vec<String> {
    let edits = events.iter().filter_map(|it| Some((it.session, it.row.edited_path.as_ref()?)));
    let mut seen = HashSet::default();
    let names = edits.map(|(session, path)| within_project(path, session));
    let mut files = Vec::from_iter(names.filter(|name| seen.insert(name.clone())));
    files.retain(|(is_inside, path)| *is_inside || !SCRATCH.iter().any(|it| path.contains(it)));
    files.sort_by_key(|(is_inside, _)| !is_inside);
    files.into_iter().map(|(_, name)| name).collect()
}
