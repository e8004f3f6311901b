//! Gathers what each session has to do with a commit or a pull request.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use deja_adapters::Role;
use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::super::{Corpus, shortened};
use super::calls::{self, Commit, PullRequest, SHORTEST_HASH};
use super::lines::ChangedLines;
use super::repository::Revision;
use crate::index::DocumentKey;
use crate::model::{Message, SessionNumber};

/// How long before a commit its work may have been done.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(90 * 24);
/// How far the clocks of a transcript and a commit may differ.
pub(super) const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(2);
/// How long a commit command may take, with its hooks and the wait for the user's permission.
const LONGEST_COMMAND: SignedDuration = SignedDuration::from_hours(1);
/// A shorter subject, such as `Fix lint`, tells a commit only together with its time.
const SHORTEST_UNIQUE_SUBJECT: usize = 20;
const LONGEST_QUOTE: usize = 300;

/// A commit, or all that a pull request merged.
pub(super) struct Change {
    pub revision: Revision,
    /// When the first of its commits was made.
    pub begun: Timestamp,
    pub lines: ChangedLines,
    /// Of the commits that were squashed or merged into it.
    pub earlier_subjects: HashSet<String>,
}

/// One reason to name a session.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Evidence {
    #[serde(flatten)]
    pub sign: Sign,
    /// The number of the message that shows it.
    pub at: u32,
    pub time: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Sign {
    /// Its edits changed `lines` of the commit's `total_lines`.
    Lines {
        lines: usize,
        total_lines: usize,
        files: BTreeSet<String>,
    },
    /// It ran the command that made this very commit.
    Committed(Commit),
    /// It made a commit that became this one, or a part of it, by a rebase, an amendment or a squash.
    Rewritten(Commit),
    Opened(PullRequest),
    Mentioned {
        role: Role,
        text: String,
    },
}

#[derive(Default)]
pub(super) struct Findings(pub BTreeMap<SessionNumber, Vec<Evidence>>);

impl Findings {
    fn add(&mut self, place: DocumentKey, message: &Message, sign: Sign) {
        let evidence = Evidence { sign, at: message.number, time: message.time };
        self.0.entry(place.session()).or_default().push(evidence);
    }
}

impl Change {
    /// When its work may have been done.
    pub fn period(&self) -> Range<Timestamp> {
        let Revision { authored, committed, .. } = self.revision;
        let start = self.begun.checked_sub(LONGEST_WAIT).unwrap_or(Timestamp::MIN);
        start..authored.max(committed).checked_add(CLOCK_SKEW).unwrap_or(Timestamp::MAX)
    }

    fn recognise(&self, commit: Commit, time: Option<Timestamp>) -> Option<Sign> {
        let revision = &self.revision;
        if commit.hash.as_ref().is_some_and(|hash| revision.hash.starts_with(hash)) {
            return Some(Sign::Committed(commit));
        }
        let ran_before = |moment: Timestamp| {
            let delay = time.map(|time| moment.duration_since(time));
            delay.is_some_and(|delay| (-CLOCK_SKEW..LONGEST_COMMAND).contains(&delay))
        };
        let is_unique = commit.subject.len() >= SHORTEST_UNIQUE_SUBJECT
            && time.is_none_or(|time| self.period().contains(&time));
        if commit.subject != revision.subject() {
            let is_part = is_unique && self.earlier_subjects.contains(&commit.subject);
            is_part.then_some(Sign::Rewritten(commit))
        } else if commit.hash.is_none() && ran_before(revision.committed) {
            Some(Sign::Committed(commit))
        } else {
            // A subject may be used again and again, but a rewritten commit keeps its author's time.
            let is_later = time.is_none_or(|time| time > revision.authored);
            (ran_before(revision.authored) || (is_unique && is_later))
                .then_some(Sign::Rewritten(commit))
        }
    }
}

impl Corpus<'_> {
    pub(super) fn find_makers(&self, change: &Change, findings: &mut Findings) -> Result<()> {
        for (session, evidence) in self.writers(change)? {
            findings.0.entry(session).or_default().push(evidence);
        }
        let Change { revision, earlier_subjects, .. } = change;
        let subjects = earlier_subjects.iter().map(String::as_str).chain([revision.subject()]);
        let mut clues = self.places_of_any(subjects, &[Role::Command, Role::Tool])?;
        clues.extend(self.sightings(&revision.hash, &[Role::Tool])?);
        for (place, call) in self.commit_commands(&clues)? {
            let commits = self.commits_by(place, &call)?.into_iter();
            let mut signs =
                Vec::from_iter(commits.filter_map(|it| change.recognise(it, call.time)));
            if signs.is_empty() {
                signs.extend(self.made_during(change, place, &call)?);
            }
            signs.into_iter().for_each(|sign| findings.add(place, &call, sign));
        }
        Ok(())
    }

    /// For a commit of which only the hash, or its start, is known.
    pub(super) fn find_committers(&self, hash: &str, findings: &mut Findings) -> Result<()> {
        let is_same = |commit: &Commit| {
            commit.hash.as_ref().is_some_and(|it| it.starts_with(hash) || hash.starts_with(it))
        };
        for (place, call) in self.commit_commands(&self.sightings(hash, &[Role::Tool])?)? {
            for commit in self.commits_by(place, &call)?.into_iter().filter(is_same) {
                findings.add(place, &call, Sign::Committed(commit));
            }
        }
        Ok(())
    }

    pub(super) fn find_openers(
        &self,
        is_wanted: impl Fn(&PullRequest) -> bool,
        findings: &mut Findings,
    ) -> Result<()> {
        for place in self.possible_pull_requests()? {
            let Some(call) = self.message(place)? else { continue };
            for opened in self.pull_requests_by(place, &call)?.into_iter().filter(&is_wanted) {
                findings.add(place, &call, Sign::Opened(opened));
            }
        }
        Ok(())
    }

    /// Adds the first mention in each session of which nothing else is known. `find` gives the place
    /// in a message's text at which it stands.
    pub(super) fn find_mentions(
        &self,
        places: &[DocumentKey],
        find: impl Fn(&str) -> Option<usize>,
        findings: &mut Findings,
    ) -> Result<()> {
        for &place in places {
            if !findings.0.contains_key(&place.session())
                && let Some(message) = self.message(place)?
                && let Some(offset) = find(&message.text)
            {
                let text = line_around(&message.text, offset);
                findings.add(place, &message, Sign::Mentioned { role: message.role, text });
            }
        }
        Ok(())
    }

    /// The messages that have this hash, in any length.
    pub(super) fn sightings(&self, hash: &str, roles: &[Role]) -> Result<Vec<DocumentKey>> {
        let shorter = (SHORTEST_HASH..=hash.len()).map(|length| hash[..length].to_owned());
        self.places_of_any(shorter.chain(self.index.completions(hash)?.into_keys()), roles)
    }

    /// The commands that may have made a commit, in the sessions that have one of these messages.
    fn commit_commands(&self, clues: &[DocumentKey]) -> Result<Vec<(DocumentKey, Message)>> {
        let sessions = HashSet::from_iter(clues.iter().map(|place| place.session()));
        let mut commands = Vec::new();
        for place in self.possible_commits()? {
            if sessions.contains(&place.session()) {
                commands.extend(self.message(place)?.map(|call| (place, call)));
            }
        }
        Ok(commands)
    }

    /// The sign that a command was running when the commit was made, and printed its subject. So a
    /// commit is found whose message the command read from a file.
    fn made_during(
        &self,
        change: &Change,
        place: DocumentKey,
        call: &Message,
    ) -> Result<Option<Sign>> {
        let (revision, subject) = (&change.revision, change.revision.subject());
        if !calls::runs_commit(&call.text) || subject.is_empty() {
            return Ok(None);
        }
        let outputs = self.outputs_of(place.session(), call)?;
        let Some(output) = outputs.iter().find(|it| it.text.contains(subject)) else {
            return Ok(None);
        };
        // git drops the fraction of a second.
        let second = revision.authored.as_second();
        let times = call.time.zip(output.time);
        if !times
            .is_some_and(|(start, end)| (start.as_second()..=end.as_second()).contains(&second))
        {
            return Ok(None);
        }
        let hash = calls::listed_hash(subject, &output.text).map(str::to_owned);
        let commit = Commit { hash, subject: subject.to_owned(), is_amended: false };
        Ok(change.recognise(commit, call.time))
    }
}

/// The line that has this offset, starting not far before it.
fn line_around(text: &str, offset: usize) -> String {
    let line_start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
    let start = line_start.max(text.floor_char_boundary(offset.saturating_sub(40)));
    let line = text[start..].lines().next().unwrap_or_default().trim();
    format!("{}{}", if start > line_start { "…" } else { "" }, shortened(line, LONGEST_QUOTE))
}
