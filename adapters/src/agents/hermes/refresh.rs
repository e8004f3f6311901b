//! Reads only the sessions that changed. Hermes updates, deletes and reinserts rows, so remembering
//! the highest id is not enough. Instead each session has a saved [`Mark`] to compare with. In a large
//! database, the [`Pass`] says whose rows are compared.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::iter;

use serde::{Deserialize, Serialize};

use super::compaction::Conversation;
use super::rows::{Backend, MessageRow, RowStats, SessionRow};
use super::transcript::Transcript;
use super::{details, turn, usage};
use crate::formats::high_water::Pass;
use crate::formats::marks::{hash, skip_session};
use crate::{Parent, ReadError, Reading, Relation};

/// [`RowStats`] miss an edit that keeps a row's length. To catch those, every read also compares
/// this much text in full, starting with the most recently active of the sessions that it checks.
const ROUTINE_RECHECK_BYTES: u64 = 2 << 20;

/// The amount that is compared once a day, and when the file has changed but no session seems to have.
const THOROUGH_RECHECK_BYTES: u64 = 256 << 20;

/// How many ancestors are searched for a working directory. A damaged store can hold a cycle.
const MAX_ANCESTORS: usize = 256;

/// The state of a session when it was last read. It is stored as JSON, so its field names must
/// stay.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Mark {
    /// A hash of the session's row and of its relation to its parent.
    details: u64,
    /// The session's [`RowStats::fingerprint`].
    outline: Option<u64>,
    rows: usize,
    /// A hash of the message rows.
    content: u64,
    /// Whether more rows would be new turns, rather than the rest of a compaction's copies.
    settled: bool,
}

pub(super) fn read(
    mut database: impl Backend,
    profile: Option<&str>,
    reading: &mut Reading,
) -> Result<(), ReadError> {
    let pass = database.begin_pass(reading)?;
    let mut sessions = HashMap::new();
    for row in database.sessions()? {
        match row {
            Some(session) => drop(sessions.insert(session.id.clone(), session)),
            None => reading.skip("a session has no id"),
        }
    }
    Refresh { database, sessions: &sessions, stats_by_session: HashMap::new(), profile, reading }
        .run(&pass)
}

struct Refresh<'a, 'r, B> {
    database: B,
    sessions: &'a HashMap<String, SessionRow>,
    /// Of the sessions that are checked, unless a damaged page is in the way.
    stats_by_session: HashMap<&'a str, RowStats>,
    profile: Option<&'a str>,
    reading: &'a mut Reading<'r>,
}

impl<'a, B: Backend> Refresh<'a, '_, B> {
    fn run(mut self, pass: &Pass) -> Result<(), ReadError> {
        let (mut sessions, unchecked): (Vec<_>, Vec<_>) = (self.sessions.values())
            .partition(|session| pass.checks(&session.id) || !self.has_same_details(session));
        unchecked.into_iter().for_each(|session| self.reading.keep_session(&session.id));
        match self.collect_stats(&sessions, pass) {
            Err(error) if error.is_transient() => return Err(error),
            // A session without statistics is read in full, which saves those that have no row on
            // a damaged page.
            Ok(()) | Err(_) => {}
        }
        sessions.sort_by_cached_key(|&session| {
            let last_id = self.stats(session).map(|stats| stats.last_id);
            Reverse((last_id, session.started, &session.id))
        });
        let (unchanged, changed): (Vec<_>, Vec<_>) =
            sessions.into_iter().partition(|session| self.looks_unchanged(session));
        let mut recheck_budget = match changed.is_empty() {
            _ if B::STATS_DETECT_EVERY_EDIT => 0,
            _ if matches!(pass, Pass::Daily) => THOROUGH_RECHECK_BYTES,
            true => THOROUGH_RECHECK_BYTES,
            false => ROUTINE_RECHECK_BYTES,
        };
        for session in changed {
            self.read_or_skip(session)?;
        }
        for session in unchanged {
            if recheck_budget == 0 {
                self.reading.keep_session(&session.id);
            } else {
                recheck_budget =
                    recheck_budget.saturating_sub(self.stats(session).map_or(0, |it| it.bytes));
                self.read_or_skip(session)?;
            }
        }
        Ok(())
    }

    fn collect_stats(&mut self, sessions: &[&'a SessionRow], pass: &Pass) -> Result<(), ReadError> {
        let all = (!pass.is_quick()).then(|| self.database.row_stats()).transpose()?;
        for session in sessions {
            let stats = match &all {
                Some(all) => all.get(&session.id).copied().unwrap_or(RowStats::EMPTY),
                None => self.database.row_stats_of(&session.id)?,
            };
            self.stats_by_session.insert(&session.id, stats);
        }
        Ok(())
    }

    fn has_same_details(&self, session: &SessionRow) -> bool {
        self.earlier_mark(session).is_some_and(|mark| mark.details == self.details_hash(session))
    }

    fn looks_unchanged(&self, session: &SessionRow) -> bool {
        self.earlier_mark(session).zip(self.stats(session)).is_some_and(|(mark, stats)| {
            mark.outline == Some(stats.fingerprint) && mark.details == self.details_hash(session)
        })
    }

    fn read_or_skip(&mut self, session: &'a SessionRow) -> Result<(), ReadError> {
        self.read(session).or_else(|error| skip_session(&session.id, error, self.reading))
    }

    fn read(&mut self, session: &'a SessionRow) -> Result<(), ReadError> {
        let stats = self.stats(session);
        let rows = self.database.messages(&session.id, stats)?;
        let earlier = self.earlier_mark(session);
        let mut mark = Mark {
            details: self.details_hash(session),
            outline: stats.map(|stats| stats.fingerprint),
            rows: rows.len(),
            content: hash(rows.as_slice()),
            settled: earlier.is_some_and(|mark| mark.settled),
        };
        if earlier == Some(mark) {
            self.reading.keep_session(&session.id);
            return Ok(());
        }

        let mut details = details::describe(session, self.parent(session));
        details.profile = self.profile.map(str::to_owned);
        details.cwd = self.cwd(session)?;
        let appended = earlier.and_then(|mark| appended(session, &rows, mark));
        let transcript = match appended {
            Some(transcript) => {
                self.reading.continue_session(&session.id);
                transcript
            }
            None => {
                let mut conversation = self.parent_conversation(session)?;
                conversation.extend(turn::decode(&rows));
                mark.settled = conversation.is_settled();
                Transcript::new(session, conversation.into_own_turns())
            }
        };
        let last_message = rows.iter().filter_map(|row| row.time).max();
        drop(rows);
        *self.reading.details(&session.id) = details;
        transcript.push(&session.id, self.reading);
        for request in usage::requests(session, last_message) {
            self.reading.add_request(&session.id, request);
        }
        if let Ok(mark) = serde_json::to_string(&mark) {
            self.reading.set_mark(&session.id, mark);
        }
        Ok(())
    }

    /// The parent's turns if the session is a continuation, since it may begin with copies of them.
    fn parent_conversation(&mut self, session: &SessionRow) -> Result<Conversation, ReadError> {
        let parent = self.parent_row(session).filter(|_| {
            self.parent(session).is_some_and(|parent| parent.relation == Relation::Continuation)
        });
        let Some(parent) = parent else { return Ok(Conversation::default()) };
        match self.database.messages(&parent.id, self.stats(parent)) {
            Ok(rows) => Ok(Conversation::after(turn::decode(&rows))),
            Err(error) if error.is_transient() => Err(error),
            // If the parent is unreadable, keep the copies: they are all that is left of its turns.
            Err(_) => Ok(Conversation::default()),
        }
    }

    /// Hermes often records no folder, but names one in the system prompt or for an ancestor.
    fn cwd(&mut self, session: &'a SessionRow) -> Result<Option<String>, ReadError> {
        let sessions = self.sessions;
        let ancestors =
            iter::successors(Some(session), |row| sessions.get(row.parent_id.as_ref()?));
        for session in ancestors.take(MAX_ANCESTORS) {
            let mut cwd = details::recorded_cwd(session);
            if cwd.is_none() && session.has_system_prompt {
                let prompt = self.database.system_prompt(&session.id)?;
                cwd = prompt.as_deref().and_then(details::cwd_in_prompt);
            }
            if cwd.is_some() {
                return Ok(cwd);
            }
        }
        Ok(None)
    }

    fn stats(&self, session: &SessionRow) -> Option<RowStats> {
        self.stats_by_session.get(session.id.as_str()).copied()
    }

    fn earlier_mark(&self, session: &SessionRow) -> Option<Mark> {
        serde_json::from_str(self.reading.earlier.marks.get(&session.id)?).ok()
    }

    fn parent_row(&self, session: &SessionRow) -> Option<&'a SessionRow> {
        self.sessions.get(session.parent_id.as_ref()?)
    }

    fn parent(&self, session: &SessionRow) -> Option<Parent> {
        details::parent(session, self.parent_row(session))
    }

    fn details_hash(&self, session: &SessionRow) -> u64 {
        hash((session, self.parent(session).map(|parent| parent.relation as u8)))
    }
}

/// The turns added since the mark was saved. `None` if the earlier rows changed or the new ones
/// depend on them, in which case the whole session is read again.
fn appended(session: &SessionRow, rows: &[MessageRow], mark: Mark) -> Option<Transcript> {
    let (known, new) = rows.split_at_checked(mark.rows)?;
    if hash(known) != mark.content || !(mark.settled || new.is_empty()) {
        return None;
    }
    let mut uids: HashSet<_> = known.iter().filter_map(|row| row.uid.as_ref()).collect();
    let has_copies = new.iter().filter_map(|row| row.uid.as_ref()).any(|uid| !uids.insert(uid));
    let transcript = Transcript::new(session, turn::decode(new));
    (!has_copies && !transcript.needs_earlier_turns).then_some(transcript)
}
