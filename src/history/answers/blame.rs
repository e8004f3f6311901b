//! Which sessions edited, moved or removed a file, and at whose request.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;
use serde::Serialize;

use super::file_commands::Effect;
use super::target::{EditedFile, Target};
use super::{Corpus, LONGEST_TURN, on_page, shortened};
use crate::archive::Filter;
use crate::history::History;
use crate::index::{Anchor, DocumentKey};
use crate::model::{Session, SessionNumber};
use crate::refresh::Progress;
use crate::search::Tier;

const MOST_PROMPTS: usize = 3;
/// Prompts are looked up for this many of a session's last edits.
const EDITS_CONSIDERED: usize = 20;
const LONGEST_PROMPT: usize = 600;
/// How many lines of an edit are shown on each side of the line that was asked for.
const LINES_AROUND: usize = 4;
const LONGEST_LINE: usize = 300;
/// Fewer bytes of a line could be in any edit.
const SHORTEST_PART: usize = 6;

pub struct BlameQuery<'a> {
    /// May end in `:LINE`.
    pub path: &'a str,
    /// Take any file whose path ends in this one.
    pub in_any_project: bool,
    pub filter: Filter,
    pub page: Range<usize>,
}

pub struct Blames {
    pub total: usize,
    /// Whether these are edits of any file whose path ends in the one asked for.
    in_any_project: bool,
    /// Whether a line was asked for that no edit wrote, so that these are of the whole file.
    lacks_line: bool,
    pub hits: Vec<Blame>,
}

/// One session's edits of the file.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Blame {
    pub session: Session,
    pub title: Option<String>,
    pub count: usize,
    /// The prompts that led to them, the latest first.
    pub snippets: Vec<String>,
    /// For deja-vu's scripts: it falls along the list.
    pub score: f32,
    pub tier: Tier,
    /// The last command with which it removed or moved the file.
    pub removal: Option<Removal>,
    /// The rest is about the last edit or, if there is none, that command.
    pub prompt: Option<String>,
    pub path: String,
    pub at: u32,
    pub time: Option<Timestamp>,
    /// If a line was asked for: the diff around it, and what the agent said before it made the edit.
    pub edit: Option<String>,
    pub reason: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct Removal {
    pub command: String,
    pub moved_to: Option<String>,
    pub at: u32,
    pub time: Option<Timestamp>,
}

#[derive(Clone)]
pub(super) struct Edit {
    pub place: DocumentKey,
    pub path: PathBuf,
    pub time: Option<Timestamp>,
}

/// What one session did to the file.
#[derive(Default)]
struct Work {
    edits: Vec<Edit>,
    removal: Option<(Edit, Removal)>,
}

impl Work {
    /// The edits and the removal, in order.
    fn changes(&self) -> Vec<&Edit> {
        let mut changes =
            Vec::from_iter(self.edits.iter().chain(self.removal.iter().map(|it| &it.0)));
        changes.sort_by_key(|change| change.place);
        changes
    }
}

impl Blames {
    /// What the reader should know about how the question was taken.
    pub fn remarks(&self) -> impl Iterator<Item = &'static str> {
        let remarks = [
            (self.in_any_project, "these are edits of that path in any project"),
            (self.lacks_line, "no recorded edit wrote that line; these are of the whole file"),
        ];
        let has_hits = self.total > 0;
        remarks.into_iter().filter_map(move |(applies, text)| (applies && has_hits).then_some(text))
    }
}

impl History {
    pub fn blame(&self, query: &BlameQuery, progress: &dyn Progress) -> Result<Blames> {
        let target = Target::new(query.path, &self.config.environment)?;
        let line = target.line_text()?;
        let home = &self.config.environment.home;
        self.within(&query.filter, progress, |corpus| {
            let mut work = match query.in_any_project {
                true => BTreeMap::new(),
                false => corpus.work(&target, &target.inner, home, |file| target.is(file))?,
            };
            let in_any_project =
                query.in_any_project || (work.is_empty() && target.may_be_elsewhere(&query.filter));
            if in_any_project {
                let fits = |file: &EditedFile| target.ends_like(file);
                work = corpus.work(&target, &target.ending, home, fits)?;
            }
            let mut sessions = Vec::from_iter(work.into_values());
            let of_line = line.as_deref().map(|line| corpus.adding(line, &sessions)).transpose()?;
            let of_line = of_line.filter(|sessions| !sessions.is_empty());
            let line = line.as_deref().filter(|_| of_line.is_some());
            sessions = of_line.unwrap_or(sessions);

            sessions.sort_by_cached_key(|work| Reverse(work.changes().last().map(|it| it.time)));
            let mut hits = Vec::new();
            for (rank, work) in on_page(sessions.iter().enumerate(), &query.page) {
                hits.extend(corpus.blame(work, line, rank)?);
            }
            let lacks_line = target.line.is_some() && line.is_none();
            Ok(Blames { total: sessions.len(), in_any_project, lacks_line, hits })
        })
    }
}

impl Corpus<'_> {
    /// What each session did to the files that `fits` takes.
    fn work(
        &self,
        target: &Target,
        ending: &Path,
        home: &Path,
        fits: impl Fn(&EditedFile) -> bool,
    ) -> Result<BTreeMap<SessionNumber, Work>> {
        let (mut work, mut first_edits) = (BTreeMap::<_, Work>::new(), HashMap::new());
        for edit in self.edits(ending, &fits)? {
            let first = first_edits.entry(edit.path.clone()).or_insert(edit.time);
            *first = edit.time.min(*first);
            work.entry(edit.place.session()).or_default().edits.push(edit);
        }
        let file = first_edits.keys().min().unwrap_or(&target.spellings[1]);
        for command in self.removing_commands(file, home)? {
            let (place, time) = (command.place, command.time);
            for (operation, text) in command.operations {
                let named = EditedFile::new(&operation.path.to_string_lossy(), &command.folders);
                // A folder or a glob counts only for a file that is known to have been there by then.
                let earlier = first_edits.iter().filter(|&(_, first)| *first <= time);
                let files = fits(&named).then_some(&named.path).into_iter();
                let mut files = files.chain(earlier.map(|(path, _)| path));
                let Some((path, moved_to)) = files.find_map(|path| match operation.on(path)? {
                    Effect::Removed => Some((path.clone(), None)),
                    Effect::MovedTo(to) => Some((path.clone(), Some(to.to_string_lossy().into()))),
                    _ => None,
                }) else {
                    continue;
                };
                let command = shortened(&text, LONGEST_PROMPT).into_owned();
                let removal = Removal { command, moved_to, at: place.position() + 1, time };
                work.entry(place.session()).or_default().removal =
                    Some((Edit { place, path, time }, removal));
            }
        }
        Ok(work)
    }

    /// The edits that `fits` takes among those whose path may end in `ending`, in order.
    pub(super) fn edits(
        &self,
        ending: &Path,
        fits: impl Fn(&EditedFile) -> bool,
    ) -> Result<Vec<Edit>> {
        let ending = ending.to_string_lossy();
        let mut places = self.places(&ending, Anchor::Anywhere, &[Role::Edit])?;
        // An edit's text starts with its path, which from a subfolder is only a part of ours.
        for (slash, _) in ending.match_indices('/') {
            places.extend(self.places(&ending[slash..], Anchor::Start, &[Role::Edit])?);
        }
        places.sort();
        places.dedup();
        let mut edits = Vec::new();
        for places in places.chunk_by(|a, b| a.session() == b.session()) {
            let session = places[0].session();
            let folders = self.archive.session_folders(session)?;
            for &place in places {
                let Some((path, time)) = self.archive.edited_path(session, place.position())?
                else {
                    continue;
                };
                let file = EditedFile::new(&path, &folders);
                if fits(&file) {
                    edits.push(Edit {
                        place,
                        path: file.path,
                        time: time.or(self.updated(session)),
                    });
                }
            }
        }
        Ok(edits)
    }

    /// Only the edits that added this line or, if none did, a part of it.
    fn adding(&self, line: &str, sessions: &[Work]) -> Result<Vec<Work>> {
        let (mut whole, mut partial) = (Vec::new(), Vec::new());
        for work in sessions {
            let (mut of_whole, mut of_part) = (Work::default(), Work::default());
            for edit in &work.edits {
                let Some(diff) = self.message(edit.place)? else { continue };
                if addition(&diff.text, line).is_some() {
                    of_whole.edits.push(edit.clone());
                } else if partial_addition(&diff.text, line).is_some() {
                    of_part.edits.push(edit.clone());
                }
            }
            whole.extend((!of_whole.edits.is_empty()).then_some(of_whole));
            partial.extend((!of_part.edits.is_empty()).then_some(of_part));
        }
        Ok(if whole.is_empty() { partial } else { whole })
    }

    fn blame(&self, work: &Work, line: Option<&str>, rank: usize) -> Result<Option<Blame>> {
        let changes = work.changes();
        let Some(last) = work.edits.last().or(changes.last().copied()) else { return Ok(None) };
        let Some(session) = self.archive.session(last.place.session())? else { return Ok(None) };
        let (mut prompts, mut last_prompt, mut asked_at) = (Vec::new(), None, u32::MAX);
        for change in changes.iter().rev().take(EDITS_CONSIDERED) {
            if change.place.position() < asked_at
                && prompts.len() < MOST_PROMPTS
                && let Some(prompt) = self.prompt_before(session.number, change.place.position())?
            {
                asked_at = prompt.number - 1;
                prompts.push(shortened(prompt.text.trim(), LONGEST_PROMPT).into_owned());
            }
            if change.place == last.place && asked_at < last.place.position() {
                last_prompt = prompts.last().cloned();
            }
        }
        let (edit, reason) = match line {
            Some(line) => {
                let edit = self.message(last.place)?.and_then(|diff| around(&diff.text, line));
                (edit, self.reason(last.place)?)
            }
            None => (None, None),
        };
        Ok(Some(Blame {
            title: session.title().map(str::to_owned),
            session,
            count: work.edits.len(),
            prompt: last_prompt,
            snippets: prompts,
            score: 1.0 / (rank + 1) as f32,
            tier: Tier::Exact,
            removal: work.removal.as_ref().map(|(_, removal)| removal.clone()),
            path: last.path.to_string_lossy().into_owned(),
            at: last.place.position() + 1,
            time: last.time,
            edit,
            reason,
        }))
    }

    /// The last thing that the agent said since the prompt, or else the last that it thought.
    fn reason(&self, edit: DocumentKey) -> Result<Option<String>> {
        let (session, end) = (edit.session(), edit.position());
        let roles = self.archive.roles(session, end.saturating_sub(LONGEST_TURN)..end)?;
        let turn = || roles.iter().rev().take_while(|&&role| role != Role::User);
        let distance = [Role::Assistant, Role::Reasoning]
            .iter()
            .find_map(|wanted| turn().position(|role| role == wanted));
        let Some(distance) = distance else { return Ok(None) };
        let message = self.archive.message(session, end - 1 - distance as u32)?;
        Ok(message.map(|it| last_paragraphs(it.text.trim())))
    }
}

/// The index of the diff's line that adds this one.
fn addition(diff: &str, line: &str) -> Option<usize> {
    diff.lines().position(|added| added.strip_prefix('+').is_some_and(|it| it.trim() == line))
}

/// An edit that replaces a few words within a line records only those.
fn partial_addition(diff: &str, line: &str) -> Option<usize> {
    let is_part = |added: &str| added.len() >= SHORTEST_PART && line.contains(added);
    let is_only_addition = diff.lines().filter(|it| it.starts_with('+')).count() == 1;
    let index =
        diff.lines().position(|it| it.strip_prefix('+').map(str::trim).is_some_and(is_part));
    index.filter(|_| is_only_addition)
}

fn around(diff: &str, line: &str) -> Option<String> {
    let index = addition(diff, line).or_else(|| partial_addition(diff, line))?;
    let lines =
        diff.lines().take(index + 1 + LINES_AROUND).skip(index.saturating_sub(LINES_AROUND));
    Some(Vec::from_iter(lines.map(|line| shortened(line, LONGEST_LINE))).join("\n"))
}

/// A long message ends with what the agent is about to do.
fn last_paragraphs(text: &str) -> String {
    let starts = || [0].into_iter().chain(text.match_indices("\n\n").map(|(at, _)| at));
    let start = starts().find(|start| text.len() - start <= LONGEST_PROMPT).or(starts().last());
    shortened(text[start.unwrap_or(0)..].trim_start(), LONGEST_PROMPT).into_owned()
}
