//! Which sessions made a commit or a pull request, and how that is known.

mod calls;
mod evidence;
mod lines;
mod repository;
mod writers;

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, bail};
pub use calls::{Commit, PullRequest};
use deja_adapters::Role;
use evidence::{Change, Findings};
pub use evidence::{Evidence, Sign};
use jiff::Timestamp;
use lines::ChangedLines;
use regex::Regex;
use repository::{Repository, Revision};
use serde::Serialize;

use super::{Corpus, on_page, shortened};
use crate::archive::{Filter, Project};
use crate::common::advice::Advice;
use crate::history::History;
use crate::model::Session;
use crate::refresh::Progress;

const LONGEST_PROMPT: usize = 600;
/// Each is a condition in one SQL query. Sessions in further ones are known by their repository.
const MOST_WORKTREES: usize = 50;
const LONGEST_SUBJECT: usize = 100;
const SHOWN_HASH: usize = 8;
/// Where someone speaks of a commit. Output is left out, since every `git log` lists some.
const SPEAKING: [Role; 5] = [Role::User, Role::Assistant, Role::Summary, Role::Command, Role::Call];

#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// Anything that git takes for a commit.
    Commit(&'a str),
    /// Its number or its address.
    PullRequest(&'a str),
}

pub struct AuthorQuery<'a> {
    pub work: Work<'a>,
    /// Look beyond the sessions of the current repository.
    pub in_any_project: bool,
    /// Also list the sessions that only mention it.
    pub with_mentions: bool,
    pub filter: Filter,
    pub page: Range<usize>,
}

pub struct Authors {
    pub subject: Subject,
    /// How many sessions made it, and how many only mention it.
    pub makers: usize,
    pub mentions: usize,
    pub total: usize,
    pub hits: Vec<Author>,
}

/// How the question was taken.
#[derive(Clone, Default)]
pub struct Subject {
    /// The commit or pull request, in words.
    pub name: String,
    /// Whether it is a merge, which stands for all that it brought in.
    pub is_merge: bool,
    /// Whether only the current repository's sessions were considered.
    pub is_within_repository: bool,
    /// Why its changed lines could not be read.
    pub obstacle: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Author {
    pub session: Session,
    pub title: Option<String>,
    pub relation: Involvement,
    /// Never empty. The rest is about the first.
    pub evidence: Vec<Evidence>,
    pub prompt: Option<String>,
    pub at: u32,
    pub time: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Involvement {
    Made,
    Mentioned,
}

impl<'a> Work<'a> {
    /// Takes `#12` or an address for a pull request, and anything else for a commit.
    pub fn guess(text: &'a str) -> Self {
        match text.starts_with('#') || text.contains("://") {
            true => Self::PullRequest(text),
            false => Self::Commit(text),
        }
    }
}

impl History {
    pub fn authors(&self, query: &AuthorQuery, progress: &dyn Progress) -> Result<Authors> {
        let repository = Repository::open(&self.config);
        match query.work {
            Work::Commit(name) => self.commit_authors(name.trim(), repository, query, progress),
            Work::PullRequest(name) => {
                self.pull_request_authors(name.trim(), repository.ok(), query, progress)
            }
        }
    }

    fn commit_authors(
        &self,
        name: &str,
        repository: Result<Repository>,
        query: &AuthorQuery,
        progress: &dyn Progress,
    ) -> Result<Authors> {
        let (filter, mut subject) = query.narrowed(repository.as_ref().ok());
        let read = repository.and_then(|it| Ok(read_change(&it, it.revision(name)?, &mut subject)));
        let (hash, change) = match read {
            Ok(change) => (change.revision.hash.clone(), Some(change)),
            // A commit that was rebased away, or never fetched, is still in the transcripts.
            Err(error) if calls::is_hash(name) => {
                subject.obstacle = Some(error.to_string());
                (name.to_lowercase(), None)
            }
            Err(error) => return Err(error),
        };
        subject.name = hash.chars().take(SHOWN_HASH).collect();
        if let Some(Change { revision, .. }) = &change {
            subject.name += &format!(" \"{}\"", shortened(revision.subject(), LONGEST_SUBJECT));
            subject.is_merge = revision.parents.len() > 1;
        }
        self.within(&filter, progress, |corpus| {
            let mut findings = Findings::default();
            match &change {
                Some(change) => corpus.find_makers(change, &mut findings)?,
                None => corpus.find_committers(&hash, &mut findings)?,
            }
            let find = |text: &str| text.to_ascii_lowercase().find(&hash[..calls::SHORTEST_HASH]);
            corpus.find_mentions(&corpus.sightings(&hash, &SPEAKING)?, find, &mut findings)?;
            corpus.authors(findings, query, subject.clone())
        })
    }

    fn pull_request_authors(
        &self,
        name: &str,
        repository: Option<Repository>,
        query: &AuthorQuery,
        progress: &dyn Progress,
    ) -> Result<Authors> {
        let linked = PullRequest::linked_in(name).next();
        let Some(number) = linked.as_ref().map(|it| it.number).or(number_in(name)) else {
            bail!(
                Advice::new(format!("`{name}` is not a pull request"))
                    .hint("give its number, or its address")
            );
        };
        // A fork has another owner, so only the names of repositories are compared.
        let last_name = |path: &str| path.rsplit('/').next().map(str::to_owned);
        let origin = repository.as_ref().and_then(Repository::remote).and_then(|it| last_name(&it));
        let named = linked.as_ref().and_then(|it| last_name(&it.repository));
        let repository = repository.filter(|_| named.is_none() || named == origin);
        let is_wanted = |found: &PullRequest| {
            let is_ours = || origin.is_none() || last_name(&found.repository) == origin;
            found.number == number
                && match &linked {
                    Some(linked) => found.repository == linked.repository,
                    None => query.in_any_project || is_ours(),
                }
        };

        let (filter, mut subject) = query.narrowed(repository.as_ref());
        subject.name = format!("pull request {number}");
        let mut change = None;
        if let Some(repository) = &repository
            && let Some(merge) = repository.merge_of(number)?
        {
            change = Some(read_change(repository, merge, &mut subject));
        }
        let spoken = format!(r"(?i-u)\b(pr|pull request|pr [a-z]+) #?{number}\b");
        let spoken = Regex::new(&spoken)?;
        let find = |text: &str| {
            let address = PullRequest::linked_in(text).find(is_wanted);
            let offset = address.and_then(|it| text.find(&it.url));
            offset.or_else(|| Some(spoken.find(text).filter(|_| repository.is_some())?.start()))
        };
        let phrases = ["pull", "pulls", "pr", "request", "requests", "view", "diff", "checkout"];
        let phrases = phrases.map(|word| format!("{word} {number}"));
        self.within(&filter, progress, |corpus| {
            let mut findings = Findings::default();
            corpus.find_openers(is_wanted, &mut findings)?;
            if let Some(change) = &change {
                corpus.find_makers(change, &mut findings)?;
            }
            corpus.find_mentions(
                &corpus.places_of_any(&phrases, &SPEAKING)?,
                find,
                &mut findings,
            )?;
            corpus.authors(findings, query, subject.clone())
        })
    }
}

impl AuthorQuery<'_> {
    /// Keeps to the repository's worktrees, clones and namesakes, unless the user has chosen otherwise.
    fn narrowed(&self, repository: Option<&Repository>) -> (Filter, Subject) {
        let mut filter = self.filter.clone();
        let is_chosen =
            self.in_any_project || !filter.projects.is_empty() || filter.session.is_some();
        let Some(repository) = repository.filter(|_| !is_chosen) else {
            return (filter, Subject::default());
        };
        let (remote, projects) = (repository.remote(), &mut filter.projects);
        let names =
            [repository.folder_name(), remote.as_ref().and_then(|it| it.rsplit('/').next())];
        projects.extend(names.into_iter().flatten().map(|name| Project::Named(name.to_owned())));
        projects
            .extend(repository.worktrees.iter().take(MOST_WORKTREES).cloned().map(Project::Within));
        let clones = repository.worktrees.first().cloned().zip(remote);
        projects.extend(clones.map(|(root, remote)| Project::Repository { root, remote }));
        (filter, Subject { is_within_repository: true, ..Subject::default() })
    }
}

impl Corpus<'_> {
    fn authors(
        &self,
        Findings(findings): Findings,
        query: &AuthorQuery,
        subject: Subject,
    ) -> Result<Authors> {
        let mut sessions = Vec::from_iter(findings);
        sessions
            .sort_by_key(|(session, evidence)| (Reverse(weight(evidence)), self.recency(*session)));
        let makers = sessions.iter().filter(|(_, evidence)| weight(evidence) > 0).count();
        let mentions = sessions.len() - makers;
        let total = if query.with_mentions { sessions.len() } else { makers };
        let mut hits = Vec::new();
        for (number, evidence) in on_page(sessions.into_iter().take(total), &query.page) {
            let Some(session) = self.archive.session(number)? else { continue };
            let Evidence { at, time, .. } = evidence[0];
            // A prompt that mentions it is its own prompt, so the search starts after the message.
            let prompt = self.prompt_before(number, at)?;
            hits.push(Author {
                title: session.title().map(str::to_owned),
                session,
                relation: match weight(&evidence) {
                    0 => Involvement::Mentioned,
                    _ => Involvement::Made,
                },
                evidence,
                prompt: prompt.map(|it| shortened(it.text.trim(), LONGEST_PROMPT).into_owned()),
                at,
                time,
            });
        }
        Ok(Authors { subject, makers, mentions, total, hits })
    }
}

/// How large a session's part was. Writing all of the lines weighs 1,000, and a mention nothing.
fn weight(evidence: &[Evidence]) -> usize {
    let (mut writing, mut committing) = (0, 0);
    for Evidence { sign, .. } in evidence {
        match sign {
            Sign::Lines { lines, total_lines, .. } => {
                writing = (1000 * lines).div_ceil(*total_lines)
            }
            Sign::Opened(_) => committing = 2000,
            Sign::Committed(_) | Sign::Rewritten(_) => committing = committing.max(500),
            Sign::Mentioned { .. } => {}
        }
    }
    writing + committing
}

fn read_change(repository: &Repository, revision: Revision, subject: &mut Subject) -> Change {
    // A shallow or partial clone may have the commit, and lack its parent or its files.
    let read = repository
        .patch(&revision)
        .and_then(|patch| Ok((ChangedLines::of_patch(&patch), repository.merged(&revision)?)));
    let (lines, merged) = read.unwrap_or_else(|error| {
        subject.obstacle = Some(error.to_string());
        Default::default()
    });
    let begun = merged.iter().map(|it| it.authored).fold(revision.authored, Timestamp::min);
    let subjects = revision.earlier_subjects().chain(merged.iter().map(|it| &*it.subject));
    let earlier_subjects = subjects.map(str::to_owned).collect();
    Change { revision, begun, lines, earlier_subjects }
}

/// Takes `12`, `#12` or GitLab's `!12`.
fn number_in(text: &str) -> Option<u32> {
    text.trim_start_matches(['#', '!']).parse().ok()
}
