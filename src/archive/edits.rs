//! Applies a merge's edits to a session's messages, and keeps up what is derived from them.

use std::collections::BTreeSet;

use anyhow::Result;
use deja_adapters::Role;
use xxhash_rust::xxh3::xxh3_64;

use super::Writer;
use super::blocks::TextPlace;
use super::stats::PERIOD;
use crate::merge::Edit;
use crate::model::{
    CallOutcome, MessageId, MessageMeta, NewMessage, Origin, SessionNumber, StoredMessage,
    derive_title,
};

/// Chats that open with the same shorter prompt, such as "go on", have nothing in common.
const SHORTEST_DISTINCTIVE_PROMPT: usize = 16;

impl Writer<'_> {
    /// Returns the messages that were appended.
    pub fn apply_edits(
        &self,
        session: SessionNumber,
        edits: &[Edit],
    ) -> Result<Vec<StoredMessage>> {
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let new = edits.iter().filter_map(|edit| match *edit {
            Edit::Append(message, origin) => Some((message, origin)),
            _ => None,
        });
        let appended = self.append(session, &Vec::from_iter(new))?;
        let (mut blocks_with_gaps, mut is_reordered) = (BTreeSet::<i64>::new(), false);
        for edit in edits {
            match edit {
                Edit::Append(..) => {}
                Edit::Update(message) => self.update(message)?,
                Edit::Delete(id) => {
                    blocks_with_gaps.extend(
                        self.value::<i64>("SELECT block FROM messages WHERE id = ?", [id])?,
                    );
                    self.execute("DELETE FROM messages WHERE id = ?", [id])?;
                }
                Edit::Reorder(positions) => {
                    self.reorder(session, positions)?;
                    is_reordered = true;
                }
            }
        }
        blocks_with_gaps
            .into_iter()
            .try_for_each(|block| self.rewrite_block(session, block, &[]))?;
        if is_reordered { self.recount(session) } else { self.touch(session) }?;
        Ok(appended)
    }

    /// Gives the outcome to the latest call with this key, which was stored while it ran. That call may
    /// be several messages in a row.
    pub fn end_call(&self, session: SessionNumber, call: i64, outcome: CallOutcome) -> Result<()> {
        let sql = "SELECT position FROM messages WHERE session = ? AND call = ? AND role <> ? ORDER BY position DESC";
        let mut position: Option<u32> = self.value(sql, (session, call, Role::Tool as u8))?;
        let CallOutcome { status, exit_code, file_before, file_after } = outcome;
        let [command, edit, result] =
            [Role::Command, Role::Edit, Role::Tool].map(|role| role as u8);
        let sql = format!(
            "UPDATE messages SET status = ifnull(?, status),
                 exit_code = iif(role = {command}, ifnull(?, exit_code), NULL),
                 file_before = iif(role = {edit}, ifnull(?, file_before), NULL),
                 file_after = iif(role = {edit}, ifnull(?, file_after), NULL)
             WHERE session = ? AND position = ? AND call = ? AND role <> {result}"
        );
        let status = status.map(|status| status as u8);
        while let Some(at) = position
            && self
                .execute(&sql, (status, exit_code, file_before, file_after, session, at, call))?
                > 0
        {
            position = at.checked_sub(1);
        }
        Ok(())
    }

    fn append(
        &self,
        session: SessionNumber,
        new: &[(&NewMessage, Origin)],
    ) -> Result<Vec<StoredMessage>> {
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let first: usize =
            self.value("SELECT length FROM sessions WHERE id = ?", [session])?.unwrap_or_default();
        let places =
            self.store_texts(session, new.iter().map(|(it, _)| (it.meta.role, &it.text)))?;
        let mut appended = Vec::new();
        for (&(NewMessage { meta, path, .. }, origin), TextPlace { block, start, length }) in
            new.iter().zip(places)
        {
            let MessageMeta { key, digest, role, state, time, call, outcome } = *meta;
            let CallOutcome { status, exit_code, file_before, file_after } = outcome;
            #[rustfmt::skip]
            let values = rusqlite::params![
                session, first + appended.len(), key, digest, origin, state, role as u8, time, call,
                status.map(|it| it as u8), exit_code, file_before, file_after, path.as_deref(), block, start, length,
            ];
            let sql = "INSERT INTO messages (session, position, key, digest, origin, state, role, time, call,
                           status, exit_code, file_before, file_after, path, block, start, length)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
            self.execute(sql, values)?;
            appended.push(StoredMessage {
                id: MessageId(self.connection.last_insert_rowid()),
                origin,
                meta: *meta,
            });
        }
        self.count_from(session, first)?;
        Ok(appended)
    }

    fn update(&self, StoredMessage { id, origin, meta }: &StoredMessage) -> Result<()> {
        let CallOutcome { status, exit_code, file_before, file_after } = meta.outcome;
        let sql =
            "UPDATE messages SET (origin, state, call, status, exit_code, file_before, file_after)
                   = (?, ?, ?, ?, ?, ?, ?) WHERE id = ?";
        let status = status.map(|status| status as u8);
        self.execute(
            sql,
            (origin, meta.state, meta.call, status, exit_code, file_before, file_after, id),
        )
        .map(drop)
    }

    fn reorder(&self, session: SessionNumber, positions: &[u32]) -> Result<()> {
        let sql = "SELECT position, id FROM messages WHERE session = ?";
        let ids = self.all(sql, [session], |row| <(u32, MessageId)>::try_from(row))?;
        let ids = foldhash::HashMap::from_iter(ids);
        for (new, old) in (0u32..).zip(positions).filter(|(new, old)| new != *old) {
            self.execute("UPDATE messages SET position = ? WHERE id = ?", (new, ids.get(old)))?;
        }
        Ok(())
    }

    /// Counts anew after messages were changed, moved or removed, and has them indexed again.
    pub fn recount(&self, session: SessionNumber) -> Result<()> {
        self.execute(
            "UPDATE sessions SET revision = ?1, rewritten = ?1, length = 0, message_count = 0, tool_calls = 0,
                 copied_messages = 0, copied_calls = 0, text_bytes = 0, conversation_bytes = 0,
                 conversation_messages = 0 WHERE id = ?2",
            (self.revision()?, session),
        )?;
        self.execute("DELETE FROM activity WHERE session = ?", [session])?;
        self.count_from(session, 0)?;
        self.derive_from_opening(session)
    }

    /// Adds the messages from this position on to the session's counts.
    fn count_from(&self, session: SessionNumber, position: usize) -> Result<()> {
        let [user, assistant, context, command, edit, call] =
            [Role::User, Role::Assistant, Role::Context, Role::Command, Role::Edit, Role::Call]
                .map(|role| role as u8);
        let is_conversation = format!("role IN ({user}, {assistant})");
        let (is_shown, is_call) =
            (format!("role <> {context}"), format!("role IN ({command}, {edit}, {call})"));
        let sql = format!(
            "UPDATE sessions SET (length, message_count, tool_calls, copied_messages, copied_calls, text_bytes,
                                  conversation_bytes, conversation_messages) = (
                 SELECT sessions.length + count(*),
                        message_count + count(*) FILTER (WHERE {is_shown}),
                        tool_calls + count(*) FILTER (WHERE {is_call}),
                        copied_messages + count(*) FILTER (WHERE is_copy AND {is_shown}),
                        copied_calls + count(*) FILTER (WHERE is_copy AND {is_call}),
                        text_bytes + ifnull(sum(m.length) FILTER (WHERE {is_shown}), 0),
                        conversation_bytes + ifnull(sum(m.length) FILTER (WHERE {is_conversation}), 0),
                        conversation_messages + count(*) FILTER (WHERE {is_conversation})
                 FROM messages m WHERE session = ?1 AND position >= ?2)
             WHERE id = ?1"
        );
        self.execute(&sql, (session, position))?;
        let sql = format!(
            "INSERT INTO activity SELECT session, time / {PERIOD} AS period, count(*) FROM messages
             WHERE session = ?1 AND position >= ?2 AND time IS NOT NULL AND {is_shown} AND NOT is_copy GROUP BY period
             ON CONFLICT DO UPDATE SET messages = messages + excluded.messages"
        );
        self.execute(&sql, (session, position)).map(drop)
    }

    /// Derives a title, for a session that has none from its agent, and a hash that the runs of one
    /// scheduled job share. Digits are left out of the hash, since such prompts often hold a date.
    pub fn derive_from_opening(&self, session: SessionNumber) -> Result<()> {
        let opening = self.opening(session)?;
        let (title, prompt) = derive_title(&opening).unzip();
        let undated = prompt
            .flatten()
            .map(|it| Vec::from_iter(it.text.bytes().filter(|byte| !byte.is_ascii_digit())));
        let is_distinctive =
            undated.as_ref().is_some_and(|it| it.len() >= SHORTEST_DISTINCTIVE_PROMPT);
        self.execute(
            "UPDATE sessions SET opening = iif((? OR kind <> 'chat') AND kind <> 'note', ?, NULL),
                                 title = iif(title_rank = 0, ?, title) WHERE id = ?",
            (is_distinctive, undated.map(|it| xxh3_64(&it).cast_signed()), title, session),
        )?;
        Ok(())
    }
}
