//! Which sessions wrote the lines of a commit.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use deja_adapters::Role;
use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};

use super::super::Corpus;
use super::evidence::{CLOCK_SKEW, Change, Evidence, Sign};
use super::lines::Line;
use crate::index::{DocumentKey, DocumentKind};
use crate::model::SessionNumber;

/// Most work is committed within this time. Older edits need more in common with a commit to count.
const USUAL_WAIT: SignedDuration = SignedDuration::from_hours(24);

/// A session's edits that may be part of a commit.
#[derive(Default)]
struct Edits {
    lines: HashSet<Line>,
    /// Those of the lines that the commit changed too, and the names of their files.
    shared: HashSet<Line>,
    files: BTreeSet<String>,
    /// The count of shared lines, the number and the time of the edit that has most.
    largest: (usize, u32, Option<Timestamp>),
    last: Option<Timestamp>,
    is_recent: bool,
}

impl Change {
    /// An edit after the author's time is not: it may be an amendment, but more often a rebase came later.
    fn is_recent(&self, time: Option<Timestamp>) -> bool {
        time.is_some_and(|time| {
            self.begun.duration_since(time) <= USUAL_WAIT
                && time.duration_since(self.revision.authored) <= CLOCK_SKEW
        })
    }
}

impl Corpus<'_> {
    pub(super) fn writers(&self, change: &Change) -> Result<Vec<(SessionNumber, Evidence)>> {
        let mut sessions = Vec::from_iter(self.edits_before(change)?);
        // A line that two sessions wrote is the work of the one that wrote more, or else later.
        sessions.sort_by_key(|(session, edits)| (edits.shared.len(), edits.last, *session));
        let total_lines = change.lines.lines.len();
        let (mut writers, mut credited) = (Vec::new(), HashSet::default());
        for (session, Edits { lines, shared, files, largest, last: _, is_recent }) in
            sessions.into_iter().rev()
        {
            let own = shared.difference(&credited).count();
            if is_convincing(own, lines.len(), total_lines, is_recent) {
                let (_, at, time) = largest;
                let sign = Sign::Lines { lines: shared.len(), total_lines, files };
                writers.push((session, Evidence { sign, at, time }));
                credited.extend(shared);
            }
        }
        Ok(writers)
    }

    fn edits_before(&self, change: &Change) -> Result<HashMap<SessionNumber, Edits>> {
        let (period, changed) = (change.period(), &change.lines);
        let sampled = self.places_of_any(&changed.samples, &[Role::Edit])?;
        let mut places = self.places_of_any(&changed.file_names, &[Role::Edit, Role::Command])?;
        places.extend(&sampled);
        places.sort();
        places.dedup();

        let mut sessions = HashMap::<_, Edits>::default();
        for place in places {
            if self.was_active(place.session(), &period)
                && self.may_be_part(change, place, sampled.binary_search(&place).is_ok())?
                && let Some(call) = self.message(place)?
                && call.time.is_none_or(|time| period.contains(&time))
            {
                let edits = sessions.entry(place.session()).or_default();
                for (file, lines) in changed.written_by(&call) {
                    let shared = Vec::from_iter(lines.intersection(&changed.lines).copied());
                    if !shared.is_empty() {
                        edits.largest = edits.largest.max((shared.len(), call.number, call.time));
                        edits.last = call.time.or(self.updated(place.session()));
                        edits.is_recent |= change.is_recent(call.time);
                        edits.files.insert(file);
                    }
                    edits.shared.extend(shared);
                    edits.lines.extend(lines);
                }
            }
        }
        sessions.retain(|_, edits| !edits.shared.is_empty());
        Ok(sessions)
    }

    /// An edit of another file counts only if it is recent, since old code gets copied.
    fn may_be_part(&self, change: &Change, place: DocumentKey, has_sample: bool) -> Result<bool> {
        if place.kind() == DocumentKind::Message(Role::Command) {
            return Ok(true);
        }
        let edit = self.archive.edited_path(place.session(), place.position())?;
        Ok(edit.is_some_and(|(path, time)| {
            change.lines.has_file(&path) || (has_sample && change.is_recent(time))
        }))
    }

    /// A session without times may have been.
    fn was_active(&self, session: SessionNumber, period: &Range<Timestamp>) -> bool {
        self.head(session).is_some_and(|head| {
            head.started <= period.end.as_second()
                && (head.updated == 0 || head.updated >= period.start.as_second())
        })
    }
}

/// Whether so many shared lines are more than chance, given how many lines the session edited and how
/// many the commit has.
fn is_convincing(shared: usize, edited: usize, total: usize, is_recent: bool) -> bool {
    let (is_most_of_commit, is_most_of_session) = (2 * shared > total, 2 * shared >= edited);
    match (shared, is_recent) {
        (5.., true) => true,
        (2.., true) => is_most_of_session || 5 * shared >= total,
        (1, true) => is_most_of_commit,
        (20.., false) => is_most_of_session || is_most_of_commit,
        (2.., false) => is_most_of_commit,
        _ => false,
    }
}
