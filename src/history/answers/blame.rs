//! Which sessions edited a file, and at whose request.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;
use serde::Serialize;

use super::target::{EditedFile, Target};
use super::{Corpus, on_page, shortened};
use crate::archive::Filter;
use crate::history::History;
use crate::index::{Anchor, DocumentKey};
use crate::model::Session;
use crate::refresh::Progress;
use crate::search::Tier;

const MOST_PROMPTS: usize = 3;
/// Prompts are looked up for this many of a session's last edits.
const EDITS_CONSIDERED: usize = 20;
const LONGEST_PROMPT: usize = 600;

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
    /// The rest is about the last edit.
    pub prompt: Option<String>,
    pub path: String,
    pub at: u32,
    pub time: Option<Timestamp>,
}

struct Edit {
    place: DocumentKey,
    path: PathBuf,
    time: Option<Timestamp>,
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
        // A path that is not here, or that comes with a project, may be meant for another folder.
        let may_be_elsewhere = !query.filter.projects.is_empty()
            || query.filter.here.is_some()
            || (target.is_relative && !target.exists());
        self.within(&query.filter, progress, |corpus| {
            let mut edits = match query.in_any_project {
                true => Vec::new(),
                false => corpus.edits(&target.inner, |file| target.is(file))?,
            };
            let in_any_project = query.in_any_project || (edits.is_empty() && may_be_elsewhere);
            if in_any_project {
                edits = corpus.edits(&target.ending, |file| file.path.ends_with(&target.ending))?;
            }
            let of_line = line.as_deref().map(|line| corpus.adding(line, &edits)).transpose()?;
            let of_line = of_line.filter(|places| !places.is_empty());
            edits.retain(|it| {
                of_line.as_ref().is_none_or(|places| places.binary_search(&it.place).is_ok())
            });

            let mut sessions: Vec<&[Edit]> =
                edits.chunk_by(|a, b| a.place.session() == b.place.session()).collect();
            sessions.sort_by_key(|edits| Reverse(edits.last().map(|edit| edit.time)));
            let mut hits = Vec::new();
            for (rank, edits) in on_page(sessions.iter().enumerate(), &query.page) {
                hits.extend(corpus.blame(edits, rank)?);
            }
            let lacks_line = target.line.is_some() && of_line.is_none();
            Ok(Blames { total: sessions.len(), in_any_project, lacks_line, hits })
        })
    }
}

impl Corpus<'_> {
    /// The edits that `fits` takes among those whose path may end in `ending`, in order.
    fn edits(&self, ending: &Path, fits: impl Fn(&EditedFile) -> bool) -> Result<Vec<Edit>> {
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

    /// The edits that added this line.
    fn adding(&self, line: &str, edits: &[Edit]) -> Result<Vec<DocumentKey>> {
        let adds = |added: &str| added.strip_prefix('+').is_some_and(|it| it.trim() == line);
        let mut places = Vec::new();
        for edit in edits {
            if self.message(edit.place)?.is_some_and(|diff| diff.text.lines().any(adds)) {
                places.push(edit.place);
            }
        }
        Ok(places)
    }

    fn blame(&self, edits: &[Edit], rank: usize) -> Result<Option<Blame>> {
        let Some(last) = edits.last() else { return Ok(None) };
        let Some(session) = self.archive.session(last.place.session())? else { return Ok(None) };
        let (mut prompts, mut asked_at) = (Vec::new(), u32::MAX);
        for edit in edits.iter().rev().take(EDITS_CONSIDERED) {
            if edit.place.position() < asked_at
                && prompts.len() < MOST_PROMPTS
                && let Some(prompt) = self.prompt_before(session.number, edit.place.position())?
            {
                asked_at = prompt.number - 1;
                prompts.push(shortened(prompt.text.trim(), LONGEST_PROMPT).into_owned());
            }
        }
        Ok(Some(Blame {
            title: session.title().map(str::to_owned),
            session,
            count: edits.len(),
            prompt: prompts.first().cloned(),
            snippets: prompts,
            score: 1.0 / (rank + 1) as f32,
            tier: Tier::Exact,
            path: last.path.to_string_lossy().into_owned(),
            at: last.place.position() + 1,
            time: last.time,
        }))
    }
}
