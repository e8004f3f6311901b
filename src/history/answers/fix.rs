//! Where an error was seen before, and what was done until the command that gave it succeeded.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, bail};
use deja_adapters::{Role, Status};
use jiff::Timestamp;
use serde::Serialize;

use super::command::Line;
use super::error_line::{self, ErrorLine};
use super::{Corpus, on_page, shortened};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::history::History;
use crate::index::{Anchor, DocumentKey};
use crate::model::{Message, Session, SessionNumber};
use crate::refresh::Progress;
use crate::search::Tier;

/// Errors are printed by tools, or pasted by the user.
const ERROR_ROLES: [Role; 2] = [Role::Tool, Role::User];
/// The search for fixes ends after this many sessions, unless the page needs more.
const SESSIONS_EXAMINED: usize = 100;
const OCCURRENCES_EXAMINED: usize = 8;
/// How many messages after a failure its success may come.
const REACH: u32 = 1000;
const MOST_STEPS: usize = 30;
const LONGEST_TEXT: usize = 2000;
const LONGEST_LINE: usize = 300;

#[derive(Serialize)]
pub struct Fixes {
    /// `Close` if it was seen only with other names in its quotes.
    pub tier: Tier,
    /// The line that was looked for.
    pub error_line: String,
    pub total: usize,
    pub capped: bool,
    pub hits: Vec<Fix>,
}

/// One session in which the error occurred.
#[derive(Serialize)]
pub struct Fix {
    pub session: Session,
    #[serde(flatten)]
    pub episode: Episode,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Episode {
    pub outcome: FixStatus,
    /// The error as it read there.
    pub line: String,
    pub at: u32,
    pub time: Option<Timestamp>,
    /// The command that printed it.
    pub command: Option<Message>,
    /// The edits and commands between the failure and the success.
    pub steps: Vec<Message>,
    pub steps_total: usize,
    pub success: Option<Message>,
    /// Without a success: the edits and commands that followed, until the next prompt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub afterwards: Vec<Message>,
}

/// The most useful first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FixStatus {
    Fixed,
    /// The command never succeeded afterwards.
    Unfixed,
    /// No failing command printed it: it was pasted, or read in a file.
    Seen,
}

impl Fixes {
    pub fn remark(&self) -> Option<&'static str> {
        (self.tier == Tier::Close)
            .then_some("this error was seen only with other names in its quotes")
    }
}

impl History {
    /// `error` may be a whole log.
    pub fn fix(
        &self,
        error: &str,
        filter: &Filter,
        page: Range<usize>,
        progress: &dyn Progress,
    ) -> Result<Fixes> {
        // It must read as it would in the archive: without colours, and with its secrets masked.
        let error = self.config.redactor()?.redact(error);
        let Some(error) = ErrorLine::pick(&error) else {
            bail!(
                Advice::new("the error has no words to look for")
                    .hint("give its message; paths, numbers and addresses are ignored")
            );
        };
        self.within(filter, progress, |corpus| {
            let exact = corpus.fixes(&error, &page)?;
            let general = if exact.total == 0 { error.without_names() } else { None };
            let close = general.map(|general| corpus.fixes(&general, &page)).transpose()?;
            Ok(close
                .filter(|it| it.total > 0)
                .map_or(exact, |it| Fixes { tier: Tier::Close, ..it }))
        })
    }
}

impl Corpus<'_> {
    fn fixes(&self, error: &ErrorLine, page: &Range<usize>) -> Result<Fixes> {
        let places = self.occurrences(error)?;
        let mut sessions: Vec<&[DocumentKey]> =
            places.chunk_by(|a, b| a.session() == b.session()).collect();
        let verbatim = self.places(
            shortened(&error.text, LONGEST_LINE).as_ref(),
            Anchor::Anywhere,
            &ERROR_ROLES,
        )?;
        sessions.sort_by_cached_key(|places| {
            let differs = places.iter().all(|place| verbatim.binary_search(place).is_err());
            (differs, self.recency(places[0].session()))
        });

        let (mut episodes, mut fixed, mut total) = (Vec::new(), 0, sessions.len());
        // Only those that every page would examine change places, so that pages do not overlap.
        let mut ranked = 0;
        for (examined, places) in sessions.into_iter().enumerate() {
            if fixed >= page.end || (examined >= SESSIONS_EXAMINED && episodes.len() >= page.end) {
                break;
            }
            let Some(episode) = self.best_episode(error, places)? else {
                total -= 1;
                continue;
            };
            fixed += usize::from(episode.outcome == FixStatus::Fixed);
            ranked += usize::from(examined < SESSIONS_EXAMINED);
            episodes.push((places[0].session(), episode));
        }
        episodes[..ranked].sort_by_key(|(_, episode)| episode.outcome);

        let mut hits = Vec::new();
        for (session, episode) in on_page(episodes, page) {
            let episode = self.with_steps(session, episode)?;
            hits.extend(self.archive.session(session)?.map(|session| Fix { session, episode }));
        }
        let error_line = shortened(&error.text, LONGEST_LINE).into_owned();
        Ok(Fixes { tier: Tier::Exact, error_line, total, capped: total > page.end, hits })
    }

    /// The messages that hold every run of the error's stable words.
    fn occurrences(&self, error: &ErrorLine) -> Result<Vec<DocumentKey>> {
        let mut runs = Vec::from_iter(&error.runs);
        runs.sort_by_key(|run| Reverse(run.len()));
        let mut places: Option<Vec<DocumentKey>> = None;
        for run in runs {
            places = Some(self.index.places(run, Anchor::Anywhere, |place| match &places {
                Some(places) => places.binary_search(&place).is_ok(),
                None => self.admits(place, &ERROR_ROLES),
            })?);
        }
        Ok(places.unwrap_or_default())
    }

    /// The first occurrence in the session that has the best outcome.
    fn best_episode(&self, error: &ErrorLine, places: &[DocumentKey]) -> Result<Option<Episode>> {
        let mut best: Option<Episode> = None;
        for &place in places.iter().take(OCCURRENCES_EXAMINED) {
            best = best.into_iter().chain(self.episode(error, place)?).min_by_key(|it| it.outcome);
            if best.as_ref().is_some_and(|it| it.outcome == FixStatus::Fixed) {
                break;
            }
        }
        Ok(best)
    }

    fn episode(&self, error: &ErrorLine, place: DocumentKey) -> Result<Option<Episode>> {
        let session = place.session();
        let Some(message) = self.message(place)? else { return Ok(None) };
        let Some(line) = error.find_in(&message.text) else { return Ok(None) };
        let command = match message.role {
            Role::Tool => self.command_of(session, &message)?,
            _ => None,
        };
        let (outcome, success) = match command.as_ref().filter(|it| may_have_failed(it)) {
            None => (FixStatus::Seen, None),
            Some(failure) => match self.next_success(session, failure, message.number, error)? {
                None => (FixStatus::Unfixed, None),
                success => (FixStatus::Fixed, success),
            },
        };
        Ok(Some(Episode {
            outcome,
            line: shortened(line, LONGEST_LINE).into_owned(),
            at: message.number,
            time: message.time.or(self.updated(session)),
            command: command.map(brief),
            steps: Vec::new(),
            steps_total: 0,
            success: success.map(brief),
            afterwards: Vec::new(),
        }))
    }

    fn next_success(
        &self,
        session: SessionNumber,
        failure: &Message,
        from: u32,
        error: &ErrorLine,
    ) -> Result<Option<Message>> {
        let failed = Line::new(&failure.text);
        let later =
            self.archive.last_messages(session, Role::Command, from..from + REACH, REACH)?;
        for command in later.into_iter().filter(|it| Line::new(&it.text).is_same(&failed)) {
            let is_success = match self.succeeded(session, &command)? {
                Some(false) => continue,
                Some(true) => true,
                None => false,
            };
            let outputs = self.outputs_of(session, &command)?;
            // For an agent that records no exit codes, the output is all there is to go by.
            let looks_well = failure.exit_code.is_none()
                && command.status.is_none()
                && !outputs.is_empty()
                && !outputs.iter().any(|output| error_line::reports_failure(&output.text));
            if (is_success || looks_well)
                && outputs.iter().all(|it| error.find_in(&it.text).is_none())
            {
                return Ok(Some(command));
            }
        }
        Ok(None)
    }

    fn with_steps(&self, session: SessionNumber, episode: Episode) -> Result<Episode> {
        let end = match &episode.success {
            Some(success) => success.number - 1,
            None => self.end_of_turn(session, episode.at)?,
        };
        let of_role = |role| self.archive.last_messages(session, role, episode.at..end, REACH);
        let mut steps = [of_role(Role::Edit)?, of_role(Role::Command)?].concat();
        steps.retain(|step| {
            step.status != Some(Status::Refused) && !(step.role == Role::Edit && step.has_failed())
        });
        let steps_total = steps.len();
        let steps = most_relevant(steps, MOST_STEPS).into_iter().map(brief).collect();
        Ok(match episode.outcome {
            FixStatus::Fixed => Episode { steps, steps_total, ..episode },
            FixStatus::Unfixed | FixStatus::Seen => Episode { afterwards: steps, ..episode },
        })
    }
}

/// At most this many of the steps, in order. Those that change nothing are left out first, then the earliest.
pub fn most_relevant(mut steps: Vec<Message>, most: usize) -> Vec<Message> {
    steps.sort_by_cached_key(|step| {
        let only_looks = step.role == Role::Command && Line::new(&step.text).only_looks();
        (only_looks, Reverse(step.number))
    });
    steps.truncate(most);
    steps.sort_by_key(|step| step.number);
    steps
}

/// A command that printed an error and exited with 0 only showed it, unless a pipe hid its failure.
fn may_have_failed(command: &Message) -> bool {
    let line = Line::new(&command.text);
    match command.status {
        Some(Status::Ok) => line.hides_failure && !line.only_looks(),
        Some(Status::Failed) => true,
        Some(Status::Refused) => false,
        Some(Status::Running) | None => !line.only_looks(),
    }
}

fn brief(message: Message) -> Message {
    Message { text: shortened(&message.text, LONGEST_TEXT).into_owned(), ..message }
}
