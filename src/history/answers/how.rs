//! Which commands have worked for a purpose.

use std::cmp::{self, Reverse};
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use deja_adapters::{Role, Status};
use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use super::pipeline::Pipeline;
use super::purpose::{Purpose, Wording};
use super::target::normalised;
use super::task::{Fit, Task};
use super::{Corpus, error_line, is_among, on_page, shortened};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::common::paths::loosely_comparable;
use crate::history::History;
use crate::index;
use crate::index::{DocumentKey, DocumentKind};
use crate::model::{Message, Session, SessionNumber};
use crate::refresh::Progress;
use crate::search::{Query, Tier, WordMatch};

/// Only the latest runs of a common command are read, unless all are asked for.
const RUNS_READ: usize = 2000;
const PROMPTS_READ: usize = 200;
/// How many commands after a prompt may be the one that it asked for.
const MOST_PROMPTED: usize = 3;
/// What serving such a prompt is worth, beside the share of the words that a command has.
const PROMPTED_SHARE: f32 = 0.6;
const LEAST_SHARE: f32 = 0.5;
/// A run of this age counts half as much as one of today.
const HALF_WORTH_DAYS: f32 = 30.0;
/// So does one of this length, beside a very short one.
const HALF_WORTH_BYTES: f32 = 60.0;
/// Commands with such a name run until they are stopped.
const SERVERS: &str = "dev runserver serve server start up";
/// The exit codes after `timeout`, SIGINT, SIGKILL and SIGTERM.
const STOPPED: [i32; 4] = [124, 130, 137, 143];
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

/// A command that may serve the purpose.
struct Candidate {
    place: DocumentKey,
    /// How many of the words its text holds, anywhere.
    words: usize,
    /// Whether it followed a prompt that asked for the task.
    is_prompted: bool,
}

/// A pipeline of a command line that fits the task.
struct Part {
    text: String,
    /// What its runs are counted under.
    shape: String,
    folder: Option<String>,
    fit: Fit,
    is_exact: bool,
    is_server: bool,
    /// Whether a failure of the line must be its own.
    is_alone: bool,
}

/// The runs of one command.
#[derive(Default)]
struct Tally {
    successes: Vec<Success>,
    failures: u32,
    fit: Fit,
    /// Whether a run has every word of the task.
    is_exact: bool,
    worth: f32,
}

struct Success {
    place: DocumentKey,
    time: Option<Timestamp>,
    text: String,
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
        if index::phrase(&text).is_empty() {
            bail!(
                Advice::new("there is nothing to look for")
                    .hint("name a program or a task, as in `deja how run the tests`")
            );
        }
        self.within(&filter, progress, |corpus| corpus.known_commands(&text, &page))
    }
}

impl Corpus<'_> {
    fn known_commands(&self, what: &str, page: &Range<usize>) -> Result<KnownCommands> {
        let task = Task::new(what, self.index)?;
        let all = task.words.count();
        let held = task
            .words
            .find(self.index, self.archive, |it| self.admits(it, &[Role::Command, Role::User]))?;
        let (commands, prompts): (Vec<WordMatch>, Vec<WordMatch>) = held
            .into_iter()
            .partition(|it| it.place.kind() == DocumentKind::Message(Role::Command));
        let holding = |least: usize| {
            let enough = commands.iter().filter(|it| it.words >= least);
            Vec::from_iter(enough.map(|it| Candidate {
                place: it.place,
                words: it.words,
                is_prompted: false,
            }))
        };
        let most_runs = if page.end == usize::MAX { usize::MAX } else { RUNS_READ };

        let mut tier = Tier::Exact;
        let (mut tallies, mut older_runs) = self.tally(holding(all), &task, most_runs)?;
        tallies.retain(|tally| tally.is_exact);
        if tallies.is_empty() {
            let asking = prompts.iter().filter(|prompt| prompt.words == all);
            let mut candidates = self.prompted(asking.map(|it| it.place).collect(), &task)?;
            candidates.extend(holding(all.div_ceil(2)));
            // The sort is stable, so of two for one command the prompted one stays.
            candidates.sort_by_key(|candidate| candidate.place);
            candidates.dedup_by_key(|candidate| candidate.place);
            (tallies, older_runs) = self.tally(candidates, &task, most_runs)?;
            if !tallies.is_empty() {
                tier = Tier::Relevance;
            }
        }

        let (total, mut hits) = (tallies.len(), Vec::new());
        for tally in on_page(tallies, page) {
            hits.extend(self.known_command(tally)?);
        }
        Ok(KnownCommands { tier, total, capped: total > page.end, older_runs, hits })
    }

    /// The first commands that were run in answer to those of the prompts that ask for the task.
    fn prompted(&self, mut prompts: Vec<DocumentKey>, task: &Task) -> Result<Vec<Candidate>> {
        prompts.sort_by_key(|prompt| self.recency(prompt.session()));
        let mut candidates = Vec::new();
        for prompt in prompts.into_iter().take(PROMPTS_READ) {
            if !self.message(prompt)?.is_some_and(|prompt| task.is_subject_of(&prompt.text)) {
                continue;
            }
            let (session, next) = (prompt.session(), prompt.position() + 1);
            let turn = next..self.end_of_turn(session, next)?;
            let mut commands =
                self.archive.last_messages(session, Role::Command, turn, u32::MAX)?;
            commands.retain(|it| {
                !index::asks_deja(it) && Pipeline::all_in(&it.text).iter().any(may_be_asked_for)
            });
            let kind = DocumentKind::Message(Role::Command);
            candidates.extend(commands.iter().take(MOST_PROMPTED).map(|command| Candidate {
                place: DocumentKey::new(session, command.number - 1, kind),
                words: task.words.count(),
                is_prompted: true,
            }));
        }
        Ok(candidates)
    }

    /// The commands that succeeded, best first, and how many runs were left unread.
    fn tally(
        &self,
        mut candidates: Vec<Candidate>,
        task: &Task,
        most_runs: usize,
    ) -> Result<(Vec<Tally>, usize)> {
        let older_runs = candidates.len().saturating_sub(most_runs);
        if older_runs > 0 {
            candidates.select_nth_unstable_by_key(most_runs, |it| {
                (Reverse(it.words), self.recency(it.place.session()), Reverse(it.place))
            });
            candidates.truncate(most_runs);
        }
        // Neighbours share the archive's pages.
        candidates.sort_unstable_by_key(|candidate| candidate.place);
        let mut tallies = HashMap::<String, Tally>::default();
        // Agents run the same line many times.
        let mut read_lines = HashMap::<(String, bool), Vec<Part>>::default();
        for Candidate { place, is_prompted, .. } in candidates {
            let Some(command) = self.message(place)? else { continue };
            let parts = read_lines
                .entry((command.text.clone(), is_prompted))
                .or_insert_with(|| Part::all_in(&command.text, task, is_prompted));
            if parts.is_empty() {
                continue;
            }
            let succeeded = self.succeeded(place.session(), &command)?;
            let time = command.time.or(self.updated(place.session()));
            for part in parts {
                let tally = tallies.entry(part.shape.clone()).or_default();
                if succeeded == Some(true)
                    || (part.is_server && self.has_started(place.session(), &command)?)
                {
                    tally.add_success(part, place, time);
                } else if succeeded == Some(false) && part.is_alone {
                    tally.failures += 1;
                }
            }
        }
        let mut tallies = Vec::from_iter(tallies);
        tallies.retain(|(_, tally)| !tally.successes.is_empty());
        tallies.sort_by(|(one, a), (other, b)| {
            b.fit.compare(&a.fit).then(b.worth.total_cmp(&a.worth)).then(one.cmp(other))
        });
        Ok((tallies.into_iter().map(|(_, tally)| tally).collect(), older_runs))
    }

    /// A server never succeeds: it runs on, or is stopped.
    fn has_started(&self, session: SessionNumber, command: &Message) -> Result<bool> {
        let has_not_ended = match command.status {
            Some(Status::Running) => true,
            Some(Status::Failed) => command.exit_code.is_none_or(|code| STOPPED.contains(&code)),
            _ => false,
        };
        if !has_not_ended {
            return Ok(false);
        }
        let outputs = self.outputs_of(session, command)?;
        Ok(!outputs.iter().any(|output| error_line::reports_failure(&output.text)))
    }

    fn known_command(&self, mut tally: Tally) -> Result<Option<KnownCommand>> {
        tally.successes.sort_by_key(|it| Reverse((it.time, it.place)));
        let (mut sessions, mut folders) = (HashMap::default(), Vec::new());
        let mut listed = foldhash::HashSet::default();
        let mut last = None;
        for success in &tally.successes {
            let session = match sessions.entry(success.place.session()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.archive.session(success.place.session())?),
            };
            let Some(session) = session else { continue };
            let folder = success.folder_in(session);
            last.get_or_insert_with(|| (success, session.clone(), folder.clone()));
            folders.extend(folder.filter(|folder| listed.insert(loosely_comparable(folder))));
            if folders.len() == MOST_FOLDERS {
                break;
            }
        }
        Ok(last.map(|(success, session, cwd)| KnownCommand {
            command: success.text.clone(),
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

impl Part {
    fn all_in(command: &str, task: &Task, is_prompted: bool) -> Vec<Self> {
        let pipelines = Pipeline::all_in(command);
        let is_alone = pipelines.iter().filter(|it| it.acts()).nth(1).is_none();
        let is_server =
            |stage: &_| Wording::of(stage).name.iter().any(|word| is_among(word, SERVERS));
        let part = |mut pipeline: Pipeline| {
            let (stage, mut fit) = task.best_stage(&pipeline)?;
            let is_exact = fit.share >= 1.0;
            if is_prompted && may_be_asked_for(&pipeline) {
                fit.share += PROMPTED_SHARE;
            }
            (fit.share >= LEAST_SHARE).then(|| {
                pipeline.trim_after(stage);
                Self {
                    text: shortened(&pipeline.text(command), LONGEST_COMMAND).into_owned(),
                    shape: pipeline.shape(),
                    is_server: pipeline.stages.iter().any(is_server),
                    folder: pipeline.folder,
                    fit,
                    is_exact,
                    is_alone,
                }
            })
        };
        pipelines.into_iter().filter_map(part).collect()
    }
}

impl Tally {
    fn add_success(&mut self, part: &Part, place: DocumentKey, time: Option<Timestamp>) {
        self.fit = cmp::max_by(self.fit, part.fit, Fit::compare);
        self.is_exact |= part.is_exact;
        self.worth += worth(time, &part.text);
        let (text, folder) = (part.text.clone(), part.folder.clone());
        self.successes.push(Success { place, time, text, folder });
    }
}

impl Success {
    fn folder_in(&self, session: &Session) -> Option<String> {
        match (&session.cwd, &self.folder) {
            (Some(cwd), Some(folder))
                if !folder.starts_with(['~', '$']) && !folder.contains(':') =>
            {
                Some(normalised(&Path::new(cwd).join(folder)).to_string_lossy().into_owned())
            }
            (cwd, folder) => folder.clone().or(cwd.clone()),
        }
    }
}

/// Whatever the prompt, agents also look around, tidy up and commit.
fn may_be_asked_for(pipeline: &Pipeline) -> bool {
    pipeline.stages.iter().any(|it| Purpose::of(it).runs_code())
}

/// What one success counts for. A long command was written for its occasion.
fn worth(time: Option<Timestamp>, command: &str) -> f32 {
    let age = Timestamp::now().duration_since(time.unwrap_or_default());
    let recency = 1.0 / (1.0 + age.as_secs().max(0) as f32 / 86_400.0 / HALF_WORTH_DAYS);
    recency / (1.0 + command.len() as f32 / HALF_WORTH_BYTES)
}
