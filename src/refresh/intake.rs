//! Stores one reading of one source: merges its messages, and updates its sessions' details.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use deja_adapters::{Details, Kind, Part, Report, Role, SessionKey};
use jiff::Timestamp;

use super::exclusions::{is_excluded, is_left_out, judge_before_masking};
use crate::archive::{ScannedSource, Writer};
use crate::common::git;
use crate::config::Config;
use crate::merge::{Reread, SourceMerge, SourceReading};
use crate::model::{
    CallOutcome, FileContent, Machine, MachineNumber, NewMessage, Opening, Origin, Request,
    Session, SessionNumber, SourceId, key_of,
};
use crate::redact::{Redacted, Redactor};

/// A part whose messages are redacted. That is the costly step, so the readers' threads do it.
pub struct PreparedPart {
    key: SessionKey,
    /// Redacted later, as part of the session.
    details: Details,
    continued: bool,
    messages: Vec<NewMessage>,
    /// For calls that are stored already, by their keys.
    outcomes: Vec<(i64, CallOutcome, Vec<FileContent>)>,
    requests: Redacted<Vec<Request>>,
}

impl PreparedPart {
    pub fn new(part: Part, config: &Config, redactor: &Redactor) -> Self {
        let Part { id, mut details, continued, messages, outcomes, requests } = part;
        details.repository = details.repository.or_else(|| {
            let root = git::root(Path::new(details.cwd.as_ref()?), &config.environment.home)?;
            Some(root.to_string_lossy().into_owned())
        });
        details.remote =
            details.remote.or_else(|| git::remote(Path::new(details.repository.as_ref()?)));
        let prepare =
            |message| NewMessage::new(&message, redactor, config.settings.tool_output_limit);
        let messages = messages.into_iter().map(prepare).collect();
        let prepare = |(call_id, outcome): &(String, _)| {
            let (outcome, files) = CallOutcome::new(outcome, redactor);
            (key_of(call_id), outcome, files)
        };
        let outcomes = outcomes.iter().map(prepare).collect();
        let requests = redactor.redact_all(requests.into_iter().map(Request::from).collect());
        Self { key: id.into(), details, continued, messages, outcomes, requests }
    }
}

/// How a reading ended.
pub enum Ending {
    Read(Report),
    Failed { cause: Redacted, is_transient: bool },
}

/// What storing needs, whatever the source.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub config: &'a Config,
    pub writer: &'a Writer<'a>,
    pub redactor: &'a Redactor,
}

pub struct Intake<'a> {
    target: Target<'a>,
    scanned: ScannedSource<'a>,
    source: SourceId,
    reread: Option<Reread>,
    /// `None` for a session that is forgotten or excluded.
    sessions: HashMap<SessionKey, Option<OpenSession>>,
    /// How many messages were new, without context.
    pub added: u64,
}

/// A session that the reading has given some parts of.
struct OpenSession {
    number: SessionNumber,
    merge: SourceMerge,
    /// Whether this reading is the first to give it.
    is_new: bool,
    /// In a reading by a changed reader, the keys of its requests, and the time of the first.
    requests: HashSet<i64>,
    first_request: Option<Timestamp>,
}

impl<'a> Intake<'a> {
    pub fn new(
        target: Target<'a>,
        scanned: ScannedSource<'a>,
        reread: Option<Reread>,
    ) -> Result<Self> {
        let source = target.writer.open_source(scanned)?;
        Ok(Self { target, scanned, source, reread, sessions: HashMap::new(), added: 0 })
    }

    pub fn add(&mut self, part: PreparedPart) -> Result<()> {
        let writer = self.target.writer;
        let is_first_part = !self.sessions.contains_key(&part.key);
        if is_first_part {
            let open = self.begin(&part)?;
            self.sessions.insert(part.key.clone(), open);
        }
        let Some(Some(open)) = self.sessions.get_mut(&part.key) else { return Ok(()) };
        let (session, is_new) = (open.number, open.is_new);

        for (call, outcome, files) in &part.outcomes {
            writer.store_file_contents(files)?;
            writer.end_call(session, *call, *outcome)?;
        }
        writer.store_file_contents(part.messages.iter().flat_map(|message| &message.files))?;
        let edits = open.merge.extend(&part.messages, &|id| writer.text_of(id))?;
        let appended = writer.apply_edits(session, &edits)?;
        let roles = Vec::from_iter(
            appended.iter().map(|it| it.meta.role).filter(|&it| it != Role::Context),
        );
        self.added += roles.len() as u64;

        writer.save_requests(
            session,
            Origin::Source(self.source),
            !self.scanned.store.backup,
            &part.requests,
        )?;
        for request in part.requests.get().iter().filter(|_| self.reread.is_some()) {
            open.requests.insert(request.key);
            open.first_request = open.first_request.into_iter().chain(request.time).min();
        }

        // When messages without times arrive in a session that deja knew, the file's time is theirs. On a
        // first reading it may only say when the file was copied, so the session's own start is better.
        let takes_file_time = match is_new {
            true => part.details.started.is_none(),
            false => self.reread != Some(Reread::SameFile),
        };
        self.update_details(session, part, takes_file_time && !roles.is_empty(), is_first_part)?;
        if roles.iter().any(|role| matches!(role, Role::User | Role::Assistant | Role::Summary)) {
            writer.derive_from_opening(session)?;
        }
        Ok(())
    }

    pub fn finish(self, ending: &Ending) -> Result<()> {
        let (writer, source) = (self.target.writer, self.source);
        let is_complete = matches!(ending, Ending::Read(report) if report.skipped.count == 0);
        for OpenSession { number, merge, requests, first_request, .. } in
            self.sessions.into_values().flatten()
        {
            writer.apply_edits(number, &merge.finish(is_complete))?;
            if is_complete {
                writer.set_read_by(number, self.scanned.reader_fingerprint)?;
            }
            if is_complete && first_request.is_some() {
                // A new reader may give the same requests other ids. Earlier ones are from records that are gone.
                let is_reread =
                    |it: &Request| it.time >= first_request && !requests.contains(&it.key);
                writer.drop_requests(number, Origin::Source(source), is_reread)?;
            }
        }
        match ending {
            Ending::Read(report) => {
                writer.save_report(source, report)?;
                if is_complete && !report.continued {
                    writer.hold_only(self.scanned.agent, source, &report.held)?;
                }
                writer.set_finished(self.scanned, true)
            }
            Ending::Failed { cause, is_transient } => {
                writer.save_failure(source, cause, *is_transient)?;
                // A lasting failure is not tried again until the file or deja changes.
                writer.set_finished(self.scanned, !is_transient)
            }
        }
    }

    fn begin(&self, part: &PreparedPart) -> Result<Option<OpenSession>> {
        let (Target { config, writer, .. }, agent) = (self.target, self.scanned.agent);
        let was_held = writer.hold(self.source, &part.key)?;
        let mut seen =
            Session { agent: agent.to_owned(), key: part.key.clone(), ..Session::default() };
        seen.apply(part.details.clone());

        if !was_held {
            writer.release_from_missing_stores(&seen)?;
        }
        if writer.stays_forgotten(agent, &part.key, seen.spawner())? {
            return Ok(None);
        }
        let stored = writer.any_session_of(agent, &part.key)?;
        if let Some(stored) = &stored
            && stored.excluded
            && !self.is_let_in(stored, seen.clone(), part.continued)?
        {
            return Ok(None);
        }
        let openings = || {
            Opening::all(&part.key, part.messages.iter().map(|it| &it.meta), part.details.started)
        };
        let number = match &stored {
            Some(stored) => stored.number,
            // Its start was excluded, and the rest need not say where it ran.
            None if part.continued && was_held => return Ok(None),
            None if is_left_out(writer, config, &seen)? => return Ok(None),
            None if writer.is_forgotten_by_opening(agent, &part.key, &openings())? => {
                return Ok(None);
            }
            None => writer.add_session(agent, &part.key)?,
        };
        // A file that has moved, or come back, is a new source, but an older reader may have read it before.
        let is_new_reader = stored.is_some()
            && !part.continued
            && !writer.was_read_by(number, self.scanned.reader_fingerprint)?;
        let reading = SourceReading {
            source: self.source,
            is_backup: self.scanned.store.backup,
            reread: self.reread.or(is_new_reader.then_some(Reread::ChangedFile)),
            is_continued: part.continued,
        };
        let merge =
            SourceMerge::new(writer.stored_messages(number)?, reading, &writer.holders(&part.key)?);
        Ok(Some(OpenSession {
            number,
            merge,
            is_new: stored.is_none(),
            requests: HashSet::new(),
            first_request: None,
        }))
    }

    /// Judges an excluded session by its real folder. With only its masked one, deja may have had to guess.
    fn is_let_in(&self, stored: &Session, seen: Session, is_continued: bool) -> Result<bool> {
        let Target { config, writer, redactor } = self.target;
        if !stored.has_masked_folder() || is_continued || seen.cwd.is_none() {
            return Ok(false);
        }
        judge_before_masking(writer, config, redactor, &Session { number: stored.number, ..seen })?;
        let is_let_in = !is_excluded(writer, config, stored)?;
        if is_let_in {
            writer.set_excluded(stored.number, false)?;
        }
        Ok(is_let_in)
    }

    fn update_details(
        &self,
        number: SessionNumber,
        part: PreparedPart,
        takes_file_time: bool,
        is_first_part: bool,
    ) -> Result<()> {
        let Target { config, writer, redactor } = self.target;
        let mut session = writer.session(number)?.context("a session has left the archive")?;
        let PreparedPart { mut details, continued, messages, .. } = part;

        let times =
            messages.iter().filter_map(|it| Timestamp::from_millisecond(it.meta.time?).ok());
        let has_times = details.updated.is_some() || times.clone().next().is_some();
        session.extend_times(times.chain(details.started).chain(details.updated));
        if takes_file_time && (!has_times || session.updated.is_none()) {
            session.extend_times(Timestamp::from_second(self.scanned.source.modified).ok());
        }

        let (is_backup, path) =
            (self.scanned.store.backup, self.scanned.source.path.to_string_lossy());
        let is_known_from_here = session.machine.number == MachineNumber::THIS
            && session.path.as_ref().is_none_or(|known| *known == path);
        // A backup may be out of date, so it describes only a session that no other source has.
        if !is_backup || is_known_from_here {
            // A repository that has since been removed is still the one that the session ran in.
            if details.cwd.is_some() && (!continued || details.has_moved || session.cwd.is_none()) {
                let mut seen =
                    Session { number, profile: session.profile.clone(), ..Session::default() };
                seen.apply(details.clone());
                judge_before_masking(writer, config, redactor, &seen)?;
            }
            let has_lost_repository = details.repository.is_none()
                && details.cwd.as_ref().map(|cwd| redactor.redact(cwd).into_inner()) == session.cwd;
            if session.cwd.is_some() && (continued && !details.has_moved || has_lost_repository) {
                details.cwd = None;
            }
            if is_first_part
                && self.reread.is_some()
                && details.kind == Some(Kind::Chat)
                && session.spawner().is_some()
            {
                // An earlier reader took it for a subagent, and a forget of its parent would take it too.
                (session.parent, session.relation) = (None, None);
            }
            session.apply(details);
            session.path = Some(path.into_owned());
            session.deleted &= is_backup;
            session.machine = Machine { number: MachineNumber::THIS, ..Machine::default() };
            session.version = session.version.saturating_add(1);
        }
        writer.save_session(&redactor.redact_all(session))
    }
}
