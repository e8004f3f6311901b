//! The versions that a file went through, and the text of one of them.

mod events;
mod rebuild;

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::Serialize;

use self::events::{Action, Event};
pub use self::rebuild::Change;
use self::rebuild::{Content, Doubt, Files, Gap};
use super::file_commands::Effect;
use super::target::{EditedFile, Target};
use super::{Corpus, on_page, shortened};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::common::paths::comparable;
use crate::common::wording::counted;
use crate::history::History;
use crate::index::DocumentKey;
use crate::model::{Session, SessionNumber};
use crate::redact::{MARKER, marked_kinds};
use crate::refresh::Progress;
use crate::search::when::Period;

const LONGEST_COMMAND: usize = 160;
const MOST_CANDIDATES: usize = 10;
const MOST_LATER_CHANGES: usize = 3;

pub struct RestoreQuery<'a> {
    pub path: &'a str,
    /// Chooses among the versions. The edits of all sessions go into them.
    pub filter: Filter,
    /// Only the versions that there were by the end of this.
    pub at: Option<Period>,
    pub number: Option<usize>,
}

/// One page of a file's versions, the newest first.
#[derive(Default, Serialize)]
pub struct Versions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    pub total: usize,
    pub versions: Vec<Version>,
    /// Whether they are of another path than the one asked for.
    #[serde(skip)]
    pub is_elsewhere: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Version {
    /// From 1, and the same under any filter.
    pub number: usize,
    pub change: Change,
    pub state: Option<Completeness>,
    pub lines: Option<usize>,
    /// The command that made the change, if it was no edit.
    pub command: Option<String>,
    pub session: Session,
    pub at: u32,
    pub time: Option<Timestamp>,
}

/// Of several that apply, the last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Completeness {
    Whole,
    /// It has markers in place of secrets.
    Masked,
    /// All edits fit, but the file may have differed in ways that no session recorded.
    Unsure,
    /// Only some edits are known, so there is no text.
    Incomplete,
}

#[derive(Serialize)]
pub struct RestoredFile {
    pub path: String,
    pub version: Version,
    pub text: String,
    /// Each way in which the text may differ from the file as its agent left it.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub is_elsewhere: bool,
}

/// The versions of one path that a query asks for, the oldest first.
struct Timeline {
    path: PathBuf,
    is_elsewhere: bool,
    entries: Vec<Entry>,
    /// What they would be, had the query named no number.
    under_any_number: Vec<Entry>,
    /// Of the last entry that has any. Keeping them all would take the file's size times their number.
    last_content: Option<Content>,
}

#[derive(Clone)]
struct Entry {
    number: usize,
    change: Change,
    state: Option<Completeness>,
    lines: Option<usize>,
    command: Option<String>,
    place: DocumentKey,
    time: Option<Timestamp>,
}

impl History {
    pub fn versions(
        &self,
        query: &RestoreQuery,
        page: &Range<usize>,
        progress: &dyn Progress,
    ) -> Result<Versions> {
        let timeline = self.timeline(query, progress)?;
        timeline.map_or(Ok(Versions::default()), |it| self.versions_among(&it, &it.entries, page))
    }

    /// The last version that the query allows. It fails rather than give a part of it.
    pub fn restore(&self, query: &RestoreQuery, progress: &dyn Progress) -> Result<RestoredFile> {
        self.last_of(self.timeline(query, progress)?.ok_or_else(|| nothing_found(query))?)
    }

    /// Both at the cost of one. The query's number chooses the text, and does not narrow the list.
    pub fn restore_with_versions(
        &self,
        query: &RestoreQuery,
        page: &Range<usize>,
        progress: &dyn Progress,
    ) -> Result<(Result<RestoredFile>, Versions)> {
        let Some(timeline) = self.timeline(query, progress)? else {
            return Ok((Err(nothing_found(query).into()), Versions::default()));
        };
        let versions = self.versions_among(&timeline, &timeline.under_any_number, page)?;
        Ok((self.last_of(timeline), versions))
    }

    fn versions_among(
        &self,
        timeline: &Timeline,
        entries: &[Entry],
        page: &Range<usize>,
    ) -> Result<Versions> {
        let versions = on_page(entries.iter().rev(), page).map(|it| self.version(it));
        Ok(Versions {
            path: Some(timeline.path.to_string_lossy().into_owned()),
            total: entries.len(),
            versions: versions.collect::<Result<_>>()?,
            is_elsewhere: timeline.is_elsewhere,
        })
    }

    fn last_of(&self, timeline: Timeline) -> Result<RestoredFile> {
        let Timeline { path, is_elsewhere, entries, last_content, .. } = timeline;
        let path = path.to_string_lossy().into_owned();
        let index = entries.iter().rposition(|entry| entry.state.is_some());
        let Some((index, content)) = index.zip(last_content) else {
            let last = entries.last().map(|it| self.later_change(it)).transpose()?;
            bail!("no text of {path} was recorded, only that {}", last.unwrap_or_default());
        };
        let text = match content.text {
            Ok(text) => text,
            Err(gap) => bail!(self.cannot_rebuild(&path, gap, &entries)?),
        };
        // Edits that hold no secret by themselves can add up to one.
        let text = self.redacted(&text)?;

        let mut version = self.version(&entries[index])?;
        let mut warnings = Vec::from_iter(masking(&text));
        if !warnings.is_empty() && version.state == Some(Completeness::Whole) {
            version.state = Some(Completeness::Masked);
        }
        for (doubt, place) in &content.doubts {
            warnings.push(format!("it may not be exact: {}", self.doubt(doubt, *place)?));
        }
        let later = &entries[index + 1..];
        for entry in &later[later.len().saturating_sub(MOST_LATER_CHANGES)..] {
            warnings.push(format!("after this version, {}", self.later_change(entry)?));
        }
        Ok(RestoredFile { path, version, text, warnings, is_elsewhere })
    }

    /// The text as the archive would give it back.
    pub fn redacted(&self, text: &str) -> Result<String> {
        Ok(self.archive.masked(self.config.redactor()?.redact(text).into_inner()))
    }

    /// Of the path itself or else, as in `blame`, of the same file in another checkout or project.
    fn timeline(&self, query: &RestoreQuery, progress: &dyn Progress) -> Result<Option<Timeline>> {
        let (environment, filter) = (&self.config.environment, &query.filter);
        let target = Target::new(query.path, environment)?;
        self.within_corpus(&Filter::default(), true, progress, |corpus| {
            let sessions = (*filter != Filter::default()).then(|| self.archive.select(filter));
            let sessions = sessions.transpose()?.map(HashSet::from_iter);
            let search = Search { corpus, query, sessions, home: &environment.home };
            let [resolved, typed] = &target.spellings;
            let mut found = None;
            for path in [Some(typed), (resolved != typed).then_some(resolved)].into_iter().flatten()
            {
                found = search.timeline(path)?.or(found);
                if found.as_ref().is_some_and(|it| it.last_content.is_some()) {
                    return Ok(found);
                }
            }
            let mut paths = search.paths(&target.inner, |file| target.is(file))?;
            if paths.is_empty() && target.may_be_elsewhere(filter) {
                paths = search.paths(&target.ending, |file| target.ends_like(file))?;
                if paths.len() > 1 {
                    bail!(several_files(query.path, &paths));
                }
            }
            let Some(path) = paths.first().filter(|it| !target.is_at(it)) else {
                return Ok(found);
            };
            Ok(search.timeline(path)?.map(|it| Timeline { is_elsewhere: true, ..it }).or(found))
        })
    }

    fn version(&self, entry: &Entry) -> Result<Version> {
        let Entry { number, change, state, lines, ref command, place, time } = *entry;
        let (session, at) = (self.session_at(place)?, place.position() + 1);
        Ok(Version { number, change, state, lines, command: command.clone(), session, at, time })
    }

    fn session_at(&self, place: DocumentKey) -> Result<Session> {
        let session = self.archive.session(place.session())?;
        session.ok_or_else(|| anyhow::anyhow!("a session was forgotten meanwhile; try again"))
    }

    fn cite(&self, place: DocumentKey) -> Result<String> {
        let id = self.short_id(&self.session_at(place)?)?;
        Ok(format!("message {} of {id}", place.position() + 1))
    }

    fn doubt(&self, doubt: &Doubt, place: DocumentKey) -> Result<String> {
        let place = self.cite(place)?;
        Ok(match doubt {
            Doubt::OtherSession => format!(
                "{place} did not record the file, so it was applied to what another session had left"
            ),
            Doubt::Disturbed(Some(command)) => {
                let command = shortened(command, LONGEST_COMMAND);
                format!("`{command}` ({place}) may have changed the file between two edits")
            }
            Doubt::Disturbed(None) => format!("{place} removed the file between two edits"),
            Doubt::Ambiguous => format!("the edit in {place} fits in several places"),
            Doubt::Unconfirmed => format!("nothing says whether the edit in {place} was made"),
        })
    }

    fn later_change(&self, entry: &Entry) -> Result<String> {
        let place = self.cite(entry.place)?;
        let Some(command) = &entry.command else {
            return Ok(format!("an edit removed, moved or emptied the file ({place})"));
        };
        let verb = if entry.change == Change::Changed { "may have " } else { "" };
        let command = shortened(command, LONGEST_COMMAND);
        Ok(format!("`{command}` {verb}{} the file ({place})", entry.change))
    }

    fn cannot_rebuild(&self, path: &str, gap: Gap, entries: &[Entry]) -> Result<Advice> {
        let reason = match gap {
            Gap::NoStart(place) => {
                format!("no session recorded what it held before the edit in {}", self.cite(place)?)
            }
            Gap::Misfit(place) => {
                format!(
                    "the edit in {} does not fit what was recorded before it",
                    self.cite(place)?
                )
            }
        };
        let advice = Advice::new(format!("cannot rebuild {path} whole: {reason}"));
        Ok(match entries.iter().rfind(|entry| entry.lines.is_some()) {
            Some(Entry { number, .. }) => advice
                .hint(format!("version {number} is the last that has a text: `--number {number}`")),
            None => advice.hint("`deja blame` leads to the edits themselves"),
        })
    }
}

struct Search<'a> {
    corpus: &'a Corpus<'a>,
    query: &'a RestoreQuery<'a>,
    /// Those that pass the filter, if there is one.
    sessions: Option<HashSet<SessionNumber>>,
    home: &'a Path,
}

impl Search<'_> {
    fn passes(&self, place: DocumentKey) -> bool {
        self.sessions.as_ref().is_none_or(|sessions| sessions.contains(&place.session()))
    }

    /// To the second, as times are shown.
    fn is_in_time(&self, time: Option<Timestamp>) -> bool {
        self.query.at.as_ref().zip(time).is_none_or(|(period, time)| {
            time < period.end || time.as_second() == period.start.as_second()
        })
    }

    /// The paths that `fits` takes and that a chosen session wrote to, the last to be written first.
    fn paths(&self, ending: &Path, fits: impl Fn(&EditedFile) -> bool) -> Result<Vec<PathBuf>> {
        let edits = self.corpus.edits(ending, &fits)?.into_iter();
        let mut writes = Vec::from_iter(edits.map(|edit| (edit.time, edit.place, edit.path)));
        for command in self.corpus.changing_commands(ending, self.home)? {
            for (operation, _) in command.operations {
                let file = EditedFile::new(&operation.path.to_string_lossy(), &command.folders);
                if matches!(operation.effect, Effect::Written(_) | Effect::CopiedFrom(_))
                    && fits(&file)
                {
                    writes.push((command.time, command.place, file.path));
                }
            }
        }
        writes.retain(|&(time, place, _)| self.passes(place) && self.is_in_time(time));
        writes.sort();
        let mut seen = HashSet::new();
        let paths = writes.into_iter().rev().map(|(.., path)| path);
        Ok(paths.filter(|path| seen.insert(comparable(&path.to_string_lossy()))).collect())
    }

    fn timeline(&self, path: &Path) -> Result<Option<Timeline>> {
        let events = self.corpus.events(path, self.home)?;
        let times = |wanted: &dyn Fn(&Event) -> bool| {
            HashSet::<_>::from_iter(events.iter().filter(|it| wanted(it)).map(|it| it.time))
        };
        // A copy has its original's time, by which the two are matched.
        let originals = times(&|event| !event.place.is_copy());
        let inherited = times(&|event| {
            event.place.is_copy() && Some(event.place.session()) == self.query.filter.session
        });

        let (mut files, mut number) = (Files::default(), 0);
        let (mut entries, mut under_any_number, mut last_content) = (Vec::new(), Vec::new(), None);
        for event in events.iter().take_while(|event| self.is_in_time(event.time)) {
            let Event { place, time, .. } = *event;
            if place.is_copy() && originals.contains(&time) {
                files.share(event);
                continue;
            }
            let (steps, command) = match &event.action {
                Action::Command { text, effect, is_named } => {
                    (Vec::from_iter(files.run(event, text, effect, *is_named)), Some(text))
                }
                Action::Edit { moved_from } => {
                    let Some(edit) = self.corpus.message(place)? else { continue };
                    let states =
                        self.corpus.archive.file_states(place.session(), place.position())?;
                    (files.edit(event, &edit, states, moved_from.as_deref()), None)
                }
            };
            for (change, content) in steps.into_iter().filter(|_| event.path == path) {
                number += 1;
                if !self.passes(place) && !inherited.contains(&time) {
                    continue;
                }
                let state = content.as_ref().map(completeness);
                let lines =
                    content.as_ref().and_then(|it| Some(it.text.as_ref().ok()?.lines().count()));
                let entry =
                    Entry { number, change, state, lines, command: command.cloned(), place, time };
                if self.query.number.is_none_or(|wanted| wanted == number) {
                    entries.push(entry.clone());
                    last_content = content.or(last_content);
                }
                under_any_number.push(entry);
            }
        }
        let timeline = Timeline {
            path: path.to_owned(),
            is_elsewhere: false,
            entries,
            under_any_number,
            last_content,
        };
        Ok(Some(timeline).filter(|it| !it.entries.is_empty()))
    }
}

fn completeness(content: &Content) -> Completeness {
    match &content.text {
        Err(_) => Completeness::Incomplete,
        Ok(_) if !content.doubts.is_empty() => Completeness::Unsure,
        Ok(text) if marked_kinds(text).next().is_some() => Completeness::Masked,
        Ok(_) => Completeness::Whole,
    }
}

fn masking(text: &str) -> Option<String> {
    let first = text.lines().position(|line| marked_kinds(line).next().is_some())? + 1;
    let secrets = counted(marked_kinds(text).count(), "secret");
    Some(format!(
        "it is not the whole file: it has {MARKER}...] in place of {secrets}, from line {first} on"
    ))
}

fn nothing_found(query: &RestoreQuery) -> Advice {
    let path = query.path;
    if query.filter == Filter::default() && query.at.is_none() && query.number.is_none() {
        return Advice::new(format!("no session has written or edited {path}"));
    }
    Advice::new(format!("{path} has no such version"))
        .hint("`--list` alone shows all that deja has, if any")
}

fn several_files(typed: &str, paths: &[PathBuf]) -> Advice {
    let advice = Advice::new(format!("{} end in {typed}; name one", counted(paths.len(), "path")));
    paths
        .iter()
        .take(MOST_CANDIDATES)
        .fold(advice, |advice, path| advice.hint(path.to_string_lossy()))
}
