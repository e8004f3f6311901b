//! Converts between a [`Session`] and its row. A new field is added here, in both directions.

use std::collections::BTreeMap;

use anyhow::Result;
use deja_adapters::{SessionKey, TitleRank, Tokens};
use jiff::Timestamp;
use rusqlite::{Row, named_params};

use super::columns::RowExt;
use super::{Archive, Writer};
use crate::model::{Machine, Session, SessionNumber, Toggle};
use crate::redact::Redacted;

/// hcom's names for the outer query's session.
pub(super) const NAMES: &str = "SELECT group_concat(full_name, ' ') FROM names
                                WHERE native_id = sessions.native_id AND agent = sessions.agent";

impl Archive {
    pub(super) fn sessions_where(
        &self,
        condition: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Vec<Session>> {
        let of_machine = "FROM machines WHERE number = machine";
        let sql = format!(
            "SELECT *, ({NAMES}) AS names,
                    (SELECT json_group_object(tag, changes) FROM tag_changes
                     WHERE session = sessions.id) AS tag_changes,
                    (SELECT id {of_machine}) AS machine_id,
                    (SELECT name {of_machine}) AS machine_name,
                    (SELECT renames {of_machine}) AS machine_renames
             FROM sessions WHERE {condition}"
        );
        let masked = |session| match self.mask() {
            Some(mask) => mask.redact_all(session).into_inner(),
            None => session,
        };
        let sessions = self.all(&sql, parameters, |row| read(row).map(masked))?;
        sessions
            .into_iter()
            .map(|it| Ok(Session { lifecycle: self.lifecycle(&it)?, ..it }))
            .collect()
    }
}

fn read(row: &Row) -> rusqlite::Result<Session> {
    let tag_changes: BTreeMap<String, Toggle> =
        serde_json::from_str(row.get_ref("tag_changes")?.as_str()?).unwrap_or_default();
    let tags = row.words("tags")?.into_iter().map(|tag| (tag, Toggle::ON));
    Ok(Session {
        number: row.get("id")?,
        agent: row.get("agent")?,
        key: row.key("native_id")?,
        agent_title: row.get("title")?,
        title_rank: TitleRank::from_repr(row.get("title_rank")?),
        project: row.get("project")?,
        cwd: row.get("cwd")?,
        repository: row.get("repository")?,
        remote: row.get("remote")?,
        branch: row.get("branch")?,
        path: row.get("path")?,
        profile: row.get("profile")?,
        channel: row.get("channel")?,
        model: row.get("model")?,
        kind: row.named("kind")?.unwrap_or_default(),
        parent: row.optional_key("parent")?,
        relation: row.named("relation")?,
        started: row.time("started")?,
        updated: row.time("updated")?,
        tokens: row.tokens()?,
        has_requests: row.get("has_requests")?,
        deleted: row.get("deleted")?,
        archived: row.get("archived")?,
        own_title: row.get("own_title")?,
        renames: row.counter("renames")?,
        tag_states: tags.chain(tag_changes).collect(),
        names: row.words("names")?,
        lifecycle: None,
        machine: Machine {
            number: row.get("machine")?,
            id: row.get("machine_id")?,
            name: row.get("machine_name")?,
            renames: row.counter("machine_renames")?,
        },
        version: row.counter("version")?,
        excluded: row.get("excluded")?,
        family: row.get("family")?,
        length: row.get("length")?,
        message_count: row.get("message_count")?,
        tool_calls: row.get("tool_calls")?,
    })
}

impl Writer<'_> {
    /// Adds a session with no details and no messages.
    pub fn add_session(&self, agent: &str, key: &SessionKey) -> Result<SessionNumber> {
        let sql = "INSERT INTO sessions (agent, native_id, revision) VALUES (?, ?, ?)";
        self.execute(sql, (agent, key.as_stored(), self.revision()?))?;
        Ok(SessionNumber(self.connection.last_insert_rowid().try_into()?))
    }

    /// Stores its details. Its counts, family and names, and whether it is excluded are kept up elsewhere.
    pub fn save_session(&self, session: &Redacted<Session>) -> Result<()> {
        let session = session.get();
        let columns = named_params! {
            "title": session.agent_title,
            "title_rank": session.title_rank.map_or(0, |rank| rank as u8),
            "project": session.project,
            "cwd": session.cwd,
            "repository": session.repository,
            "remote": session.remote,
            "branch": session.branch,
            "path": session.path,
            "profile": session.profile,
            "channel": session.channel,
            "model": session.model,
            "kind": session.kind.to_string(),
            "parent": session.parent.as_ref().map(SessionKey::as_stored),
            "relation": session.relation.map(|relation| relation.to_string()),
            "started": session.started.map(Timestamp::as_millisecond),
            "updated": session.updated.map(Timestamp::as_millisecond),
            "deleted": session.deleted,
            "archived": session.archived,
            "own_title": session.own_title,
            "renames": session.renames,
            "tags": Some(session.tags().join(" ")).filter(|tags| !tags.is_empty()),
            "machine": session.machine.number,
            "version": session.version,
            "revision": self.revision()?,
        };
        let assignments = Vec::from_iter(columns.iter().map(|(name, _)| format!("{name} = ?")));
        let sql = format!("UPDATE sessions SET {} WHERE id = ?", assignments.join(", "));
        let values = columns.iter().map(|(_, value)| *value).chain([&session.number as _]);
        self.execute(&sql, rusqlite::params_from_iter(values))?;

        if let Some(Tokens { input, output, cached }) = session.tokens {
            // SQLite's integers are signed, and a damaged store can claim any number of tokens.
            let [input, output, cached] =
                [input, output, cached].map(|it| i64::try_from(it).unwrap_or(0));
            let sql = "UPDATE sessions SET (input_tokens, output_tokens, cached_tokens) = (?, ?, ?)
                       WHERE id = ? AND NOT has_requests";
            self.execute(sql, (input, output, cached, session.number))?;
        }
        self.execute("DELETE FROM tag_changes WHERE session = ?", [session.number])?;
        for (tag, state) in session.tag_states.iter().filter(|(_, state)| **state > Toggle::ON) {
            self.execute("INSERT INTO tag_changes VALUES (?, ?, ?)", (session.number, tag, state))?;
        }
        Ok(())
    }

    /// Records that the session has changed, so that the index and the peers follow.
    pub(super) fn touch(&self, session: SessionNumber) -> Result<()> {
        let sql = "UPDATE sessions SET revision = ?1 WHERE id = ?2 AND revision <> ?1";
        self.execute(sql, (self.revision()?, session))?;
        Ok(())
    }
}
