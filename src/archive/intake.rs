//! Stores one reading of one source.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use deja_adapters::{Details, Label, Labelled, Part, Relation, Report, Role};
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::merge::{Merge, Reader};
use super::turn::{self, Turn};
use super::{Origin, SessionId, Writer};
use crate::config::{Exclusions, Whereabouts};
use crate::redact::Redacted;

/// The longest title that is made from a prompt, in characters.
const DERIVED_TITLE_LENGTH: usize = 100;

/// Chats that open with the same shorter prompt, such as "go on", have nothing in common.
const TELLING_PROMPT_LENGTH: usize = 16;

/// A part that is ready to be stored. Packing is the costly step, so readers' threads do it.
pub struct PackedPart {
    id: String,
    details: Details<Redacted>,
    continued: bool,
    turns: Vec<Turn>,
    exit_codes: Vec<(String, i32)>,
}

impl From<Part<Redacted>> for PackedPart {
    fn from(Part { id, details, continued, messages, exit_codes }: Part<Redacted>) -> Self {
        let turns = messages.into_iter().map(Turn::from).collect();
        Self { id, details, continued, turns, exit_codes }
    }
}

/// How a reading ended.
pub enum Ending {
    Read(Report),
    Failed { cause: Redacted, worth_retrying: bool },
}

pub struct Intake<'a> {
    writer: &'a Writer<'a>,
    origin: Origin<'a>,
    reader: Reader,
    exclusions: &'a Exclusions,
    /// By the agent's id; `None` for a session that is not to be stored.
    merges: HashMap<String, Option<Merge>>,
    /// How many messages were new.
    pub added: u64,
}

impl<'a> Intake<'a> {
    /// `replaces` says that the source is unchanged, and is read again because deja has changed.
    pub fn new(
        writer: &'a Writer,
        origin: Origin<'a>,
        replaces: bool,
        exclusions: &'a Exclusions,
    ) -> Result<Self> {
        let source = writer.open_source(origin)?;
        let reader = Reader { source, backup: origin.store.backup, replaces };
        Ok(Self { writer, origin, reader, exclusions, merges: HashMap::new(), added: 0 })
    }

    pub fn add(&mut self, part: PackedPart) -> Result<()> {
        let writer = self.writer;
        if !self.merges.contains_key(&part.id) {
            let merge = self.begin(&part)?;
            self.merges.insert(part.id.clone(), merge);
        }
        let Some(Some(merge)) = self.merges.get_mut(&part.id) else { return Ok(()) };
        let (session, added) = (merge.session, merge.extend(writer, &part.turns)?);
        self.added += u64::from(added);
        for (command, exit_code) in &part.exit_codes {
            let sql = "UPDATE messages SET exit_code = ? WHERE id = (SELECT id FROM messages
                       WHERE session = ? AND key = ? ORDER BY position DESC LIMIT 1)";
            writer.execute(sql, (exit_code, session, turn::key(command)))?;
        }
        self.update_details(session, &part)?;
        self.update_times(session, &part, added > 0)?;
        if added > 0 && part.turns.iter().any(|turn| turn.role == Role::User) {
            writer.note_opening(session)?;
        }
        Ok(())
    }

    pub fn finish(self, ending: &Ending) -> Result<()> {
        let (writer, source) = (self.writer, self.reader.source);
        // What a damaged source seems to lack may be in the damaged part.
        let whole = matches!(ending, Ending::Read(report) if report.skipped.count == 0);
        for merge in self.merges.into_values().flatten() {
            merge.finish(writer, whole)?;
        }
        let (stamp, recipe) = (self.origin.source.stamp, self.origin.recipe.cast_signed());
        match ending {
            Ending::Read(report) => {
                for (id, mark) in &report.marks {
                    let sql = "UPDATE locations SET mark = ? WHERE source = ? AND native_id = ?";
                    writer.execute(sql, (mark, source, id))?;
                }
                if whole && !report.continued {
                    writer.hold_only(self.origin.agent, source, &report.held)?;
                }
                writer.execute(
                    "UPDATE sources SET stamp = ?2, recipe = ?3, bookmark = ?4, failure = NULL,
                        skipped = iif(?5, skipped, 0) + ?6, damage = ifnull(iif(?5, damage, NULL), ?7)
                     WHERE id = ?1",
                    (
                        source,
                        stamp.cast_signed(),
                        recipe,
                        &report.bookmark,
                        report.continued,
                        report.skipped.count,
                        &report.skipped.first_cause,
                    ),
                )?;
            }
            Ending::Failed { cause, worth_retrying: true } => {
                writer
                    .execute("UPDATE sources SET failure = ? WHERE id = ?", (&**cause, source))?;
            }
            Ending::Failed { cause, worth_retrying: false } => {
                writer.execute("UPDATE locations SET mark = NULL WHERE source = ?", [source])?;
                writer.execute(
                    "UPDATE sources SET failure = ?, stamp = ?, recipe = ? WHERE id = ?",
                    (&**cause, stamp.cast_signed(), recipe, source),
                )?;
            }
        }
        Ok(())
    }

    fn begin(&self, part: &PackedPart) -> Result<Option<Merge>> {
        let (writer, agent) = (self.writer, self.origin.agent);
        let was_held = writer.hold(self.reader.source, &part.id)?;
        let parent = part.details.parent.as_ref();
        let spawner = parent.filter(|parent| parent.relation == Relation::Subagent);
        if writer.stays_forgotten(agent, &part.id, spawner.map(|parent| parent.id.as_str()))? {
            return Ok(None);
        }
        let Details { cwd, repository, profile, .. } = &part.details;
        let (cwd, repository, profile) =
            (cwd.as_deref(), repository.as_deref(), profile.as_deref());
        let whereabouts = Whereabouts { agent, cwd, repository, profile };
        let session = match writer.session_number(agent, &part.id)? {
            Some(session) if writer.session(session)?.is_none() => return Ok(None),
            // Its start was kept out, and the rest need not say where it ran.
            None if part.continued && was_held => return Ok(None),
            None if writer.is_excluded(self.exclusions, whereabouts)? => return Ok(None),
            Some(session) => session,
            None => writer.add_session(agent, &part.id)?,
        };
        Merge::new(writer, session, self.reader, part.continued).map(Some)
    }

    fn update_details(&self, session: SessionId, part: &PackedPart) -> Result<()> {
        let (writer, details, backup) = (self.writer, &part.details, self.reader.backup);
        let revision = writer.revision()?;
        let path = self.origin.source.path.to_string_lossy();
        let sql = "SELECT machine = 0 AND (path IS NULL OR path = ?) FROM sessions WHERE id = ?";
        if backup && writer.value(sql, (&path, session))? == Some(false) {
            writer.execute("UPDATE sessions SET revision = ? WHERE id = ?", (revision, session))?;
            return Ok(());
        }

        if let Some(title) = &details.title {
            writer.offer_title(session, title)?;
        }
        if let Some(cwd) = details.cwd.as_deref() {
            let repository = details.repository.as_deref();
            let project =
                Path::new(repository.unwrap_or(cwd)).file_name().and_then(|name| name.to_str());
            // A repository that has since been removed is still the one that the session ran in.
            writer.execute(
                "UPDATE sessions SET cwd = ?2, repository = ?3, project = ?4, remote = ?6 WHERE id = ?1
                 AND (cwd IS NULL OR (NOT ?5 AND (cwd <> ?2 OR ?3 IS NOT NULL)))",
                (session, cwd, repository, project, part.continued, details.remote.as_deref()),
            )?;
        }
        // SQLite's integers are signed, and a damaged store can claim any number of tokens.
        let tokens = |count: fn(deja_adapters::Tokens) -> u64| {
            details.tokens.and_then(|tokens| i64::try_from(count(tokens)).ok().or(Some(0)))
        };
        writer.execute(
            "UPDATE sessions SET revision = ?, path = ?, deleted = deleted AND ?,
                machine = 0, edition = edition + 1,
                branch = ifnull(?, branch), model = ifnull(?, model), channel = ifnull(?, channel),
                profile = ifnull(?, profile), kind = ifnull(?, kind), parent = ifnull(?, parent),
                relation = ifnull(?, relation), archived = ifnull(?, archived),
                input_tokens = ifnull(?, input_tokens), output_tokens = ifnull(?, output_tokens),
                cached_tokens = ifnull(?, cached_tokens)
             WHERE id = ?",
            (
                revision,
                &path,
                backup,
                details.branch.as_deref(),
                details.model.as_deref(),
                details.channel.as_deref(),
                details.profile.as_deref(),
                details.kind.map(|kind| kind.to_string()),
                details.parent.as_ref().map(|parent| &parent.id),
                details.parent.as_ref().map(|parent| parent.relation.to_string()),
                details.archived,
                tokens(|tokens| tokens.input),
                tokens(|tokens| tokens.output),
                tokens(|tokens| tokens.cached),
                session,
            ),
        )?;
        Ok(())
    }

    fn update_times(&self, session: SessionId, part: &PackedPart, grew: bool) -> Result<()> {
        let stated = [part.details.started, part.details.updated];
        let mut times: Vec<i64> = part.turns.iter().filter_map(|turn| turn.time).collect();
        if grew && times.is_empty() && part.details.updated.is_none() {
            times.push(self.origin.source.modified.saturating_mul(1000));
        }
        times.extend(stated.into_iter().flatten().map(Timestamp::as_millisecond));
        if let (Some(first), Some(last)) = (times.iter().min(), times.iter().max()) {
            self.writer.execute(
                "UPDATE sessions SET started = min(ifnull(started, ?1), ?1),
                                     updated = max(ifnull(updated, ?2), ?2) WHERE id = ?3",
                (first, last, session),
            )?;
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// Gives a title from a side file to its session, if the archive has that session.
    pub fn apply_label(&self, origin: Origin, label: &Label<Redacted>) -> Result<()> {
        let (agent, folder) = (origin.agent, origin.source.path.parent().unwrap_or(Path::new("")));
        let session = match &label.of {
            Labelled::Session(id) => self.session_number(agent, id)?,
            Labelled::Message(id) => self.value(
                "SELECT s.id FROM sessions s WHERE agent = ? AND instr(path, ?) = 1
                 AND EXISTS (SELECT 1 FROM messages WHERE session = s.id AND key = ?)",
                (agent, folder.to_string_lossy(), turn::key(id)),
            )?,
        };
        session.map_or(Ok(()), |session| self.offer_title(session, &label.title))
    }

    fn offer_title(
        &self,
        session: SessionId,
        title: &deja_adapters::Title<Redacted>,
    ) -> Result<()> {
        self.execute(
            "UPDATE sessions SET title = ?2, title_rank = ?3, edition = edition + 1, revision = ?4
             WHERE id = ?1 AND title_rank <= ?3 AND (title IS NOT ?2 OR title_rank <> ?3)",
            (session, &*title.text, title.rank as u8, self.revision()?),
        )?;
        Ok(())
    }

    /// Derives from the first prompt a title, and a hash that runs of the same job have in common.
    pub(super) fn note_opening(&self, session: SessionId) -> Result<()> {
        let sql = "SELECT position FROM messages WHERE session = ? AND role = ? ORDER BY position";
        let Some(position) = self.value(sql, (session, Role::User as u8))? else { return Ok(()) };
        let Some(prompt) = self.message(session, position)? else { return Ok(()) };

        let line = prompt.text.trim_start().lines().next().unwrap_or_default().trim_end();
        let title = match line.char_indices().nth(DERIVED_TITLE_LENGTH) {
            Some((end, _)) => {
                let start = &line[..end];
                format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words))
            }
            None => line.to_owned(),
        };
        let undated: Vec<u8> = prompt.text.bytes().filter(|byte| !byte.is_ascii_digit()).collect();
        self.execute(
            "UPDATE sessions SET opening = iif(? OR kind <> 'chat', ?, NULL),
                                 title = iif(title_rank = 0, ?, title) WHERE id = ?",
            (
                undated.len() >= TELLING_PROMPT_LENGTH,
                xxh3_64(&undated).cast_signed(),
                title,
                session,
            ),
        )?;
        Ok(())
    }

    pub(super) fn session_number(&self, agent: &str, id: &str) -> Result<Option<SessionId>> {
        self.value("SELECT id FROM sessions WHERE native_id = ? AND agent = ?", [id, agent])
    }
}
