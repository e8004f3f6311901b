//! Which commands have worked for a purpose.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use deja_adapters::Role;
use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use super::command::Line;
use super::target::normalised;
use super::{Corpus, is_among, on_page, shortened};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::history::History;
use crate::index;
use crate::index::{DocumentKey, DocumentKind};
use crate::model::Session;
use crate::refresh::Progress;
use crate::search::{Query, Tier, WordMatch, Words};

/// Only the latest runs of a common command are read, unless all are asked for.
const RUNS_READ: usize = 2000;
const PROMPTS_READ: usize = 50;
/// What serving such a prompt is worth, beside holding all of the words.
const PROMPTED_FIT: f32 = 0.6;
/// A run of this age counts half as much as one of today.
const HALF_WORTH_DAYS: f32 = 30.0;
/// How "how do I run the tests" starts.
const LEAD_IN: &str = "can do execute how i run the to we you";
const MOST_FOLDERS: usize = 5;
const LONGEST_COMMAND: usize = 2000;

#[derive(Serialize)]
pub struct KnownCommands {
    /// `Relevance` if no command that succeeded has every word.
    pub tier: Tier,
    pub total: usize,
    pub capped: bool,
    /// How many earlier runs were not read, and so are not counted.
    pub older_runs: usize,
    pub hits: Vec<KnownCommand>,
}

/// A command that has succeeded.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct KnownCommand {
    pub command: String,
    pub successes: u32,
    pub failures: u32,
    /// Where it succeeded, the latest first.
    pub folders: Vec<String>,
    /// The rest is about its last success.
    pub cwd: Option<String>,
    pub time: Option<Timestamp>,
    pub session: Session,
    pub at: u32,
}

/// A command that may serve the purpose, and how well it fits: 1 if it holds every word.
struct Candidate {
    place: DocumentKey,
    fit: f32,
}

/// The runs of one command.
#[derive(Default)]
struct Tally {
    successes: Vec<Success>,
    failures: u32,
    /// 0 if it only looks at what was asked about.
    fit: f32,
    worth: f32,
}

struct Success {
    place: DocumentKey,
    time: Option<Timestamp>,
    /// Where the line itself changed to.
    folder: Option<String>,
}

impl KnownCommands {
    /// What the reader should know about how they were found.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let nearest = (self.tier == Tier::Relevance && self.total > 0).then(|| {
            "no command has every word; these have some, or followed a prompt that has all"
                .to_owned()
        });
        let unread = (self.older_runs > 0).then(|| {
            format!("counted the last {RUNS_READ} runs of {}", RUNS_READ + self.older_runs)
        });
        nearest.into_iter().chain(unread)
    }
}

impl History {
    pub fn how(
        &self,
        what: &str,
        filter: &Filter,
        page: Range<usize>,
        progress: &dyn Progress,
    ) -> Result<KnownCommands> {
        let Query { text, filter, .. } =
            Query::parse(what, filter.clone(), &self.config.environment)?;
        // Here `-la` is a flag, not a word to rule out.
        let words = without_lead_in(&text).split(' ');
        let words = words
            .map(|word| word.strip_prefix('-').filter(|it| !it.starts_with('-')).unwrap_or(word));
        let purpose = &Vec::from_iter(words).join(" ");
        if index::phrase(purpose).is_empty() {
            bail!(
                Advice::new("there is nothing to look for")
                    .hint("name a program or a task, as in `deja how run the tests`")
            );
        }
        self.within(&filter, progress, |corpus| corpus.known_commands(purpose, &page))
    }
}

impl Corpus<'_> {
    fn known_commands(&self, purpose: &str, page: &Range<usize>) -> Result<KnownCommands> {
        let words = Words::new(purpose, &self.index)?.uncorrected();
        let held = words.find(&self.index, |it| self.admits(it, &[Role::Command, Role::User]))?;
        let (commands, prompts): (Vec<WordMatch>, Vec<WordMatch>) = held
            .into_iter()
            .partition(|it| it.place.kind() == DocumentKind::Message(Role::Command));
        let holding = |least: f32| {
            let fit = |it: &WordMatch| it.words as f32 / words.count() as f32;
            let candidates = commands.iter().map(|it| Candidate { place: it.place, fit: fit(it) });
            candidates.filter(|candidate| candidate.fit >= least).collect::<Vec<_>>()
        };
        let most_runs = if page.end == usize::MAX { usize::MAX } else { RUNS_READ };

        let mut tier = Tier::Exact;
        let (mut tallies, mut older_runs) = self.tally(holding(1.0), purpose, most_runs)?;
        if tallies.iter().all(|(_, tally)| tally.fit < 1.0) {
            let asking = prompts.iter().filter(|prompt| prompt.words == words.count());
            let mut candidates = self.prompted(asking.map(|prompt| prompt.place).collect())?;
            candidates.extend(holding(0.5));
            (tallies, older_runs) = self.tally(joined(candidates), purpose, most_runs)?;
            if tallies.iter().any(|(_, tally)| tally.fit > 0.0) {
                tier = Tier::Relevance;
            }
        }

        let (total, mut hits) = (tallies.len(), Vec::new());
        for (command, tally) in on_page(tallies, page) {
            hits.extend(self.known_command(&command, tally)?);
        }
        Ok(KnownCommands { tier, total, capped: total > page.end, older_runs, hits })
    }

    /// The commands that were run in answer to the latest of these prompts.
    fn prompted(&self, mut prompts: Vec<DocumentKey>) -> Result<Vec<Candidate>> {
        prompts.sort_by_key(|prompt| self.recency(prompt.session()));
        let mut candidates = Vec::new();
        for prompt in prompts.into_iter().take(PROMPTS_READ) {
            let (session, next) = (prompt.session(), prompt.position() + 1);
            let turn = next..self.end_of_turn(session, next)?;
            for command in self.archive.last_messages(session, Role::Command, turn, u32::MAX)? {
                let place = DocumentKey::new(
                    session,
                    command.number - 1,
                    DocumentKind::Message(Role::Command),
                );
                candidates.extend(
                    (!index::asks_deja(&command)).then_some(Candidate { place, fit: PROMPTED_FIT }),
                );
            }
        }
        Ok(candidates)
    }

    /// The commands that succeeded, best first, and how many runs were left unread.
    fn tally(
        &self,
        mut candidates: Vec<Candidate>,
        purpose: &str,
        most_runs: usize,
    ) -> Result<(Vec<(String, Tally)>, usize)> {
        let older_runs = candidates.len().saturating_sub(most_runs);
        if older_runs > 0 {
            let recency = |it: &Candidate| (self.recency(it.place.session()), Reverse(it.place));
            candidates.select_nth_unstable_by(most_runs, |a, b| {
                b.fit.total_cmp(&a.fit).then_with(|| recency(a).cmp(&recency(b)))
            });
            candidates.truncate(most_runs);
        }
        // Neighbours share the archive's pages.
        candidates.sort_unstable_by_key(|candidate| candidate.place);
        let mut tallies = HashMap::<String, Tally>::default();
        for Candidate { place, fit } in candidates {
            let Some(command) = self.message(place)? else {
                continue;
            };
            let Some(succeeded) = self.succeeded(place.session(), &command)? else { continue };
            let line = Line::new(&command.text);
            // `grep -r deploy` is no way to deploy.
            let is_named = || purpose.split_whitespace().any(|word| word == line.program());
            let is_aside =
                (line.only_looks() || line.text.starts_with("git commit")) && !is_named();
            if is_aside && fit < 1.0 {
                continue;
            }
            let tally = tallies.entry(line.text.to_owned()).or_default();
            tally.fit = tally.fit.max(if is_aside { 0.0 } else { fit });
            if succeeded {
                let time = command.time.or(self.updated(place.session()));
                tally.worth += worth(time);
                let folder = line.folder.map(str::to_owned);
                tally.successes.push(Success { place, time, folder });
            } else {
                tally.failures += 1;
            }
        }
        let mut tallies = Vec::from_iter(tallies);
        tallies.retain(|(_, tally)| !tally.successes.is_empty());
        tallies.sort_by(|(one, a), (other, b)| {
            b.fit.total_cmp(&a.fit).then(b.worth.total_cmp(&a.worth)).then(one.cmp(other))
        });
        Ok((tallies, older_runs))
    }

    fn known_command(&self, command: &str, mut tally: Tally) -> Result<Option<KnownCommand>> {
        tally.successes.sort_by_key(|it| Reverse((it.time, it.place)));
        let (mut sessions, mut folders) = (HashMap::default(), Vec::new());
        let mut last = None;
        for success in &tally.successes {
            let session = match sessions.entry(success.place.session()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.archive.session(success.place.session())?),
            };
            let Some(session) = session else { continue };
            let folder = success.folder_in(session);
            last.get_or_insert_with(|| (success, session.clone(), folder.clone()));
            folders.extend(folder.filter(|folder| !folders.contains(folder)));
            if folders.len() == MOST_FOLDERS {
                break;
            }
        }
        Ok(last.map(|(success, session, cwd)| KnownCommand {
            command: shortened(command, LONGEST_COMMAND).into_owned(),
            successes: tally.successes.len() as u32,
            failures: tally.failures,
            folders,
            cwd,
            time: success.time,
            session,
            at: success.place.position() + 1,
        }))
    }
}

impl Success {
    fn folder_in(&self, session: &Session) -> Option<String> {
        match (&session.cwd, &self.folder) {
            (Some(cwd), Some(folder)) if !folder.starts_with(['~', '$']) => {
                Some(normalised(&Path::new(cwd).join(folder)).to_string_lossy().into_owned())
            }
            (cwd, folder) => folder.clone().or(cwd.clone()),
        }
    }
}

/// One candidate for each command, with the fits of its duplicates added up.
fn joined(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_by_key(|candidate| candidate.place);
    let same_commands = candidates.chunk_by(|a, b| a.place == b.place);
    let join = |same: &[Candidate]| Candidate {
        place: same[0].place,
        fit: same.iter().map(|it| it.fit).sum(),
    };
    same_commands.map(join).collect()
}

fn without_lead_in(mut text: &str) -> &str {
    while let Some((first, rest)) = text.split_once(' ')
        && is_among(&first.to_lowercase(), LEAD_IN)
    {
        text = rest.trim_start();
    }
    text
}

fn worth(time: Option<Timestamp>) -> f32 {
    let age = Timestamp::now().duration_since(time.unwrap_or_default());
    1.0 / (1.0 + age.as_secs().max(0) as f32 / 86_400.0 / HALF_WORTH_DAYS)
}
