//! Reading messages.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use anyhow::Result;
use deja_adapters::{Role, Status};
use jiff::Timestamp;

use super::Archive;
use super::blocks::{DamagedText, TextPlace};
use super::columns::{RowExt, stored_role};
use super::damage::LOST_TEXT;
use super::stats::has_role;
use crate::model::{
    CallOutcome, LONGEST_CALL, Message, MessageId, MessageMeta, MessageState, SessionNumber,
    StoredMessage,
};

pub struct SessionMessage {
    id: MessageId,
    is_damaged: bool,
    pub session: SessionNumber,
    pub message: Message,
    /// An older session has it too.
    pub is_copy: bool,
}

/// Where a session ran, which says what the paths of its edits mean.
#[derive(Clone, Default)]
pub struct SessionFolders {
    pub cwd: Option<String>,
    pub repository: Option<String>,
    pub remote: Option<String>,
}

/// How many of a session's first prompts and replies a title is made from.
const OPENING_LENGTH: u32 = 8;

/// Of `messages m`.
static COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let result = Role::Tool as u8;
    format!(
        "m.id, m.session, m.position, m.role, m.time, m.state, m.is_copy, m.status, m.exit_code, m.path,
         m.digest, m.block, m.start, m.length,
         CASE WHEN m.role = {result} AND m.call IS NOT NULL THEN (
             SELECT position + 1 FROM messages WHERE session = m.session AND call = m.call AND role <> {result}
             AND position BETWEEN m.position - {LONGEST_CALL} AND m.position ORDER BY position DESC) END AS answers"
    )
});

static BY_POSITION: LazyLock<String> = LazyLock::new(|| {
    format!(
        "SELECT {} FROM messages m WHERE session = ? AND position >= ? AND position < ? ORDER BY position",
        *COLUMNS
    )
});

const STORED_MESSAGES: &str =
    "SELECT id, origin, key, digest, role, state, time, call, status, exit_code, file_before, file_after
     FROM messages WHERE session = ? AND position >= ? ORDER BY position";

/// An edit that neither failed nor was refused.
pub(super) const IS_MADE_EDIT: &str = "path IS NOT NULL AND ifnull(status, 1) NOT IN (2, 3)";
const SEARCHABLE: &str =
    "messages m CROSS JOIN sessions s ON s.id = m.session WHERE NOT s.excluded";

impl Archive {
    /// Positions count from 0. A message that is damaged has a text that says so.
    pub fn messages(&self, session: SessionNumber, positions: Range<u32>) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        let lost = self.read_session_past_damage(session, positions.clone(), |next| {
            self.each_row(&BY_POSITION, (session, *next, positions.end), |row| {
                *next = row.message.number.into();
                messages.push(row.message);
                Ok(())
            })
        })?;
        if !lost.is_empty() {
            messages.extend(
                lost.into_iter().map(|position| Message::stand_in(position + 1, LOST_TEXT)),
            );
            messages.sort_by_key(|message| message.number);
        }
        Ok(messages)
    }

    /// [`read_past_damage`](Self::read_past_damage) for a session's messages, by position.
    fn read_session_past_damage(
        &self,
        session: SessionNumber,
        positions: Range<u32>,
        read: impl FnMut(&mut i64) -> Result<()>,
    ) -> Result<Vec<u32>> {
        let end = || {
            let length = self.value("SELECT length FROM sessions WHERE id = ?", [session])?;
            Ok(positions.end.min(length.unwrap_or(0)).into())
        };
        let lost = self.read_past_damage(positions.start.into(), end, read)?;
        if !lost.is_empty() {
            self.note_loss(session);
        }
        Ok(lost.into_iter().filter_map(|position| position.try_into().ok()).collect())
    }

    /// The last `most` messages of a role among these positions, in order.
    pub fn last_messages(
        &self,
        session: SessionNumber,
        role: Role,
        positions: Range<u32>,
        most: u32,
    ) -> Result<Vec<Message>> {
        let columns = &*COLUMNS;
        let sql = format!(
            "SELECT {columns} FROM messages m
             WHERE session = ? AND position >= ? AND position < ? AND role = ?
             ORDER BY position DESC LIMIT ?"
        );
        let parameters = (session, positions.start, positions.end, role as u8, most);
        let mut messages = self.all_messages(&sql, parameters)?;
        messages.reverse();
        Ok(messages)
    }

    /// The last `most` commands that failed, the latest first. Those that it copied are left out.
    pub fn last_failed_commands(&self, session: SessionNumber, most: u32) -> Result<Vec<Message>> {
        let columns = &*COLUMNS;
        let sql = format!(
            "SELECT {columns} FROM messages m WHERE session = ? AND role = ? AND status = ? AND NOT is_copy
             ORDER BY position DESC LIMIT ?"
        );
        self.all_messages(&sql, (session, Role::Command as u8, Status::Failed as u8, most))
    }

    /// A session's messages with these roles, in order. Damaged ones are left out.
    pub fn messages_with_roles(
        &self,
        session: SessionNumber,
        roles: &[Role],
    ) -> Result<Vec<Message>> {
        let (columns, has_role) = (&*COLUMNS, has_role(roles));
        let sql = format!(
            "SELECT {columns} FROM messages m WHERE session = ? AND {has_role} ORDER BY position"
        );
        let messages = self.unless_damaged(session, self.all_messages(&sql, [session]))?;
        Ok(messages.into_iter().flatten().filter(|message| message.text != LOST_TEXT).collect())
    }

    /// The first few prompts, and the first few replies and summaries, in order.
    pub(super) fn opening(&self, session: SessionNumber) -> Result<Vec<Message>> {
        let columns = &*COLUMNS;
        let mut opening = Vec::new();
        for roles in [&[Role::User][..], &[Role::Assistant, Role::Summary]] {
            let sql = format!(
                "SELECT {columns} FROM messages m WHERE session = ? AND {} ORDER BY position LIMIT ?",
                has_role(roles)
            );
            opening.extend(self.all_messages(&sql, (session, OPENING_LENGTH))?);
        }
        opening.retain(|message| message.text != LOST_TEXT);
        opening.sort_by_key(|message| message.number);
        Ok(opening)
    }

    /// The results of the call at this position, or `None` if its agent does not link them.
    pub fn results_of(
        &self,
        session: SessionNumber,
        position: u32,
    ) -> Result<Option<Vec<Message>>> {
        let sql = "SELECT call FROM messages WHERE session = ? AND position = ?";
        let Some(Some(call)) = self.value::<Option<i64>>(sql, (session, position))? else {
            return Ok(None);
        };
        let columns = &*COLUMNS;
        let sql = format!(
            "SELECT {columns} FROM messages m WHERE session = ? AND call = ? AND position BETWEEN ? AND ? ORDER BY position"
        );
        let later =
            self.all_messages(&sql, (session, call, position + 1, position + LONGEST_CALL))?;
        // Before them stands the rest of this call, and after them may stand another with the same id.
        let is_result = |message: &Message| message.role == Role::Tool;
        Ok(Some(later.into_iter().skip_while(|it| !is_result(it)).take_while(is_result).collect()))
    }

    /// The role of each of these messages, without the cost of their text.
    pub fn roles(&self, session: SessionNumber, positions: Range<u32>) -> Result<Vec<Role>> {
        let sql = "SELECT role FROM messages
                   WHERE session = ? AND position >= ? AND position < ? ORDER BY position";
        self.all(sql, (session, positions.start, positions.end), |row| row.role())
    }

    /// The path that an edit changed, and when. `None` if the edit failed.
    pub fn edited_path(
        &self,
        session: SessionNumber,
        position: u32,
    ) -> Result<Option<(String, Option<Timestamp>)>> {
        let sql = &format!(
            "SELECT path, time FROM messages WHERE session = ? AND position = ? AND {IS_MADE_EDIT}"
        );
        Ok(self
            .all(sql, (session, position), |row| {
                Ok((self.masked(row.get("path")?), row.time("time")?))
            })?
            .pop())
    }

    pub fn session_folders(&self, session: SessionNumber) -> Result<SessionFolders> {
        let sql = "SELECT cwd, repository, remote FROM sessions WHERE id = ?";
        let mut found = self.all(sql, [session], |row| {
            Ok(SessionFolders {
                cwd: self.masked_column(row, "cwd")?,
                repository: self.masked_column(row, "repository")?,
                remote: self.masked_column(row, "remote")?,
            })
        })?;
        Ok(found.pop().unwrap_or_default())
    }

    /// The paths that a session edited, and how often. The last to be edited comes first.
    pub fn edit_counts(&self, session: SessionNumber) -> Result<Vec<(String, u32)>> {
        let sql = &format!(
            "SELECT path, count(*) FROM messages WHERE session = ? AND {IS_MADE_EDIT}
                   GROUP BY path ORDER BY max(position) DESC"
        );
        self.all(sql, [session], |row| Ok((self.masked(row.get("path")?), row.get(1)?)))
    }

    /// All of the session's messages in order, without their text.
    pub fn stored_messages(&self, session: SessionNumber) -> Result<Vec<StoredMessage>> {
        self.all(STORED_MESSAGES, (session, 0), stored_message)
    }

    /// The same for a reader that can do without the damaged ones, which are `None`.
    pub fn readable_messages(&self, session: SessionNumber) -> Result<Vec<Option<StoredMessage>>> {
        let mut messages = Vec::new();
        let lost = self.read_session_past_damage(session, 0..u32::MAX, |next| {
            let mut select = self.connection.prepare_cached(STORED_MESSAGES)?;
            for message in select.query_map((session, *next), stored_message)? {
                let message = message?;
                messages.resize(usize::try_from(*next)?, None);
                messages.push(Some(message));
                *next += 1;
            }
            Ok(())
        })?;
        let length = lost.last().map_or(0, |&position| position as usize + 1);
        messages.resize(length.max(messages.len()), None);
        Ok(messages)
    }

    /// It fails if the message is damaged.
    pub fn message_by_id(&self, id: MessageId) -> Result<Message> {
        let (columns, mut found) = (&*COLUMNS, None);
        self.each_row(&format!("SELECT {columns} FROM messages m WHERE id = ?"), [id], |row| {
            found = Some(row.message).filter(|_| !row.is_damaged);
            Ok(())
        })?;
        Ok(found.ok_or(DamagedText)?)
    }

    pub fn text_of(&self, id: MessageId) -> Result<String> {
        Ok(self.message_by_id(id)?.text)
    }

    /// The keys of the session's messages, in no order.
    pub fn message_keys(&self, session: SessionNumber) -> Result<Vec<i64>> {
        self.column("SELECT key FROM messages WHERE session = ? AND key IS NOT NULL", [session])
    }

    pub fn message(&self, session: SessionNumber, position: u32) -> Result<Option<Message>> {
        Ok(self.messages(session, position..position + 1)?.pop())
    }

    /// Visits the searchable messages with these ids, in the order in which they were stored. Damaged
    /// ones are left out.
    pub fn each_searchable(
        &self,
        ids: RangeInclusive<i64>,
        mut visit: impl FnMut(SessionMessage) -> Result<()>,
    ) -> Result<()> {
        let columns = &*COLUMNS;
        let sql =
            format!("SELECT {columns} FROM {SEARCHABLE} AND m.id BETWEEN ? AND ? ORDER BY m.id");
        let read = |next: &mut i64| {
            self.each_row(&sql, (*next, ids.end()), |row| {
                *next = row.id.0 + 1;
                if row.is_damaged { Ok(()) } else { visit(row) }
            })
        };
        self.read_past_damage(*ids.start(), || Ok(ids.end() + 1), read).map(drop)
    }

    /// Visits a session's messages at these positions, in order. Damaged ones are left out.
    pub fn each_sound_message(
        &self,
        session: SessionNumber,
        positions: Range<u32>,
        mut visit: impl FnMut(SessionMessage) -> Result<()>,
    ) -> Result<()> {
        let read = |next: &mut i64| {
            self.each_row(&BY_POSITION, (session, *next, positions.end), |row| {
                *next = row.message.number.into();
                if row.is_damaged { Ok(()) } else { visit(row) }
            })
        };
        self.read_session_past_damage(session, positions.clone(), read).map(drop)
    }

    fn all_messages(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        self.each_row(sql, parameters, |row| {
            messages.push(row.message);
            Ok(())
        })?;
        Ok(messages)
    }

    fn each_row(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        mut visit: impl FnMut(SessionMessage) -> Result<()>,
    ) -> Result<()> {
        let mut select = self.connection.prepare_cached(sql)?;
        let mut rows = select.query(parameters)?;
        while let Some(row) = rows.next()? {
            // In the order of `COLUMNS`: looking each up by its name would cost more than all the rest.
            let (
                id,
                session,
                position,
                role,
                time,
                state,
                is_copy,
                status,
                exit_code,
                path,
                digest,
                block,
                start,
                length,
                call,
            ) = row.try_into()?;
            let (time, status, path, digest): (Option<i64>, Option<u8>, Option<String>, i64) =
                (time, status, path, digest);
            let role = stored_role(role)?;
            let is_sound =
                |text: &String| MessageMeta::digest(role, path.as_deref(), text) == digest;
            let text = self.salvaged_text_at(TextPlace { block, start, length })?.filter(is_sound);
            let is_damaged = text.is_none();
            if is_damaged {
                self.note_loss(session);
            }
            let message = Message {
                number: u32::saturating_add(position, 1),
                role,
                time: time.and_then(|it| Timestamp::from_millisecond(it).ok()),
                active: matches!(state, MessageState::Active),
                exit_code,
                path: path.map(|path| self.masked(path)),
                status: status.and_then(Status::from_repr),
                call,
                text: text.map_or_else(|| LOST_TEXT.to_owned(), |text| self.masked(text)),
            };
            visit(SessionMessage { id, session, message, is_copy, is_damaged })?;
        }
        Ok(())
    }
}

fn stored_message(row: &rusqlite::Row) -> rusqlite::Result<StoredMessage> {
    let (
        id,
        origin,
        key,
        digest,
        role,
        state,
        time,
        call,
        status,
        exit_code,
        file_before,
        file_after,
    ) = row.try_into()?;
    let role = stored_role(role)?;
    let status = Option::and_then(status, Status::from_repr);
    let outcome = CallOutcome { status, exit_code, file_before, file_after };
    Ok(StoredMessage {
        id,
        origin,
        meta: MessageMeta { key, digest, role, state, time, call, outcome },
    })
}
