//! Stores one reading of one source: merges its messages, and updates its sessions' details.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use deja_adapters::{Details, Label, Labelled, Part, Report, Role, SessionKey};
use jiff::Timestamp;

use super::exclusions::is_excluded;
use crate::archive::{ScannedSource, Writer};
use crate::common::git;
use crate::config::Config;
use crate::merge::{SourceMerge, SourceReading};
use crate::model::{Machine, MachineNumber, NewMessage, Session, SessionNumber, SourceId, key_of};
use crate::redact::{Redacted, Redactor};

/// A part whose messages are redacted. That is the costly step, so the readers' threads do it.
pub struct PreparedPart {
    key: SessionKey,
    /// Redacted later, as part of the session.
    details: Details,
    continued: bool,
    messages: Vec<NewMessage>,
    exit_codes: Vec<(String, i32)>,
}

impl PreparedPart {
    pub fn new(part: Part, config: &Config, redactor: &Redactor) -> Self {
        let Part { id, mut details, continued, messages, exit_codes } = part;
        details.repository = details.repository.or_else(|| {
            let root = git::root(Path::new(details.cwd.as_ref()?), &config.environment.home)?;
            Some(root.to_string_lossy().into_owned())
        });
        details.remote =
            details.remote.or_else(|| git::remote(Path::new(details.repository.as_ref()?)));
        let prepare =
            |message| NewMessage::new(&message, redactor, config.settings.tool_output_limit);
        let messages = messages.into_iter().map(prepare).collect();
        Self { key: id.into(), details, continued, messages, exit_codes }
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
    is_reread: bool,
    /// `None` for a session that is forgotten or excluded.
    merges: HashMap<SessionKey, Option<(SessionNumber, SourceMerge)>>,
    /// How many messages were new.
    pub added: u64,
}

impl<'a> Intake<'a> {
    /// For `is_reread`, see [`SourceReading`].
    pub fn new(target: Target<'a>, scanned: ScannedSource<'a>, is_reread: bool) -> Result<Self> {
        let source = target.writer.open_source(scanned)?;
        Ok(Self { target, scanned, source, is_reread, merges: HashMap::new(), added: 0 })
    }

    pub fn add(&mut self, part: PreparedPart) -> Result<()> {
        let writer = self.target.writer;
        if !self.merges.contains_key(&part.key) {
            let merge = self.begin(&part)?;
            self.merges.insert(part.key.clone(), merge);
        }
        let Some(Some((session, merge))) = self.merges.get_mut(&part.key) else { return Ok(()) };
        let (session, edits) = (*session, merge.extend(&part.messages, &|id| writer.text_of(id))?);
        let appended = writer.apply_edits(session, &edits)?;
        self.added += appended.len() as u64;
        for (command, exit_code) in &part.exit_codes {
            writer.set_exit_code(session, key_of(command), *exit_code)?;
        }
        self.update_details(session, part, !appended.is_empty())?;
        if appended.iter().any(|message| message.meta.role == Role::User) {
            writer.derive_from_first_prompt(session)?;
        }
        Ok(())
    }

    pub fn finish(self, ending: &Ending) -> Result<()> {
        let (writer, source) = (self.target.writer, self.source);
        let is_complete = matches!(ending, Ending::Read(report) if report.skipped.count == 0);
        for (session, merge) in self.merges.into_values().flatten() {
            writer.apply_edits(session, &merge.finish(is_complete))?;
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

    fn begin(&self, part: &PreparedPart) -> Result<Option<(SessionNumber, SourceMerge)>> {
        let (Target { config, writer, redactor }, agent) = (self.target, self.scanned.agent);
        let was_held = writer.hold(self.source, &part.key)?;
        let mut seen = Session { agent: agent.to_owned(), ..Session::default() };
        seen.apply(part.details.clone());
        let seen = redactor.redact_all(seen).into_inner();
        if writer.stays_forgotten(agent, &part.key, seen.spawner())? {
            return Ok(None);
        }
        let number = match writer.any_session_of(agent, &part.key)? {
            Some(stored) if stored.excluded => return Ok(None),
            Some(stored) => stored.number,
            // Its start was excluded, and the rest need not say where it ran.
            None if part.continued && was_held => return Ok(None),
            None if is_excluded(writer, &config.exclusions, &seen)? => return Ok(None),
            None => writer.add_session(agent, &part.key)?,
        };
        let reading = SourceReading {
            source: self.source,
            is_backup: self.scanned.store.backup,
            is_reread: self.is_reread,
            is_continued: part.continued,
        };
        let merge =
            SourceMerge::new(writer.stored_messages(number)?, reading, &writer.holders(&part.key)?);
        Ok(Some((number, merge)))
    }

    fn update_details(
        &self,
        number: SessionNumber,
        part: PreparedPart,
        has_grown: bool,
    ) -> Result<()> {
        let Target { writer, redactor, .. } = self.target;
        let mut session = writer.session(number)?.context("a session has left the archive")?;
        let PreparedPart { mut details, continued, messages, .. } = part;

        let times =
            messages.iter().filter_map(|it| Timestamp::from_millisecond(it.meta.time?).ok());
        if has_grown && times.clone().next().is_none() && details.updated.is_none() {
            details.updated = Timestamp::from_second(self.scanned.source.modified).ok();
        }
        session.extend_times(times.chain(details.started).chain(details.updated));

        let (is_backup, path) =
            (self.scanned.store.backup, self.scanned.source.path.to_string_lossy());
        let is_known_from_here = session.machine.number == MachineNumber::THIS
            && session.path.as_ref().is_none_or(|known| *known == path);
        // A backup may be out of date, so it describes only a session that no other source has.
        if !is_backup || is_known_from_here {
            // A repository that has since been removed is still the one that the session ran in.
            let has_lost_repository = details.repository.is_none()
                && details.cwd.as_ref().map(|cwd| redactor.redact(cwd).into_inner()) == session.cwd;
            if session.cwd.is_some() && (continued || has_lost_repository) {
                details.cwd = None;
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

impl Target<'_> {
    /// Gives a title from a side file to its session, if the archive has that session.
    pub fn apply_label(self, scanned: ScannedSource, label: Label) -> Result<()> {
        let Self { writer, redactor, .. } = self;
        let stored = match label.of {
            Labelled::Session(id) => writer.any_session_of(scanned.agent, &id.into())?,
            Labelled::Message(id) => {
                let folder = scanned.source.path.parent().unwrap_or(Path::new(""));
                let number = writer.session_with_message(scanned.agent, folder, key_of(&id))?;
                number.map(|number| writer.session(number)).transpose()?.flatten()
            }
        };
        let Some(stored) = stored else { return Ok(()) };
        let mut titled = Session { version: stored.version.saturating_add(1), ..stored.clone() };
        titled.offer_title(label.title);
        let titled = redactor.redact_all(titled);
        let title = |it: &Session| (it.agent_title.clone(), it.title_rank);
        if title(titled.get()) == title(&stored) { Ok(()) } else { writer.save_session(&titled) }
    }
}
