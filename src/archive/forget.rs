//! Erases sessions, and remembers only their ids so that they stay away.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::messages::timestamp;
use super::{Archive, Session, SessionId, Writer, printable};
use crate::config::private;

/// Set while the file may still hold bytes of rows that were erased.
const UNSCRUBBED: &str = "unscrubbed";

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct Tombstone {
    #[serde(rename = "harness")]
    pub agent: String,
    /// As people see it.
    pub id: String,
    #[serde(skip)]
    pub key: String,
    /// The session with which this subagent was forgotten.
    pub parent: Option<String>,
    pub forgotten: Option<Timestamp>,
}

impl Archive {
    pub fn tombstones(&self) -> Result<Vec<Tombstone>> {
        let sql = "SELECT agent, native_id, parent, time FROM tombstones ORDER BY time, native_id";
        self.all(sql, [], |row| {
            let (agent, key, parent): (_, String, _) = (row.get(0)?, row.get(1)?, row.get(2)?);
            Ok(Tombstone {
                agent,
                id: printable(&key),
                key,
                parent,
                forgotten: timestamp(row.get(3)?),
            })
        })
    }

    pub fn erased_since(&self, revision: i64) -> Result<Vec<SessionId>> {
        self.all("SELECT session FROM erasures WHERE revision > ?", [revision], |row| row.get(0))
    }

    pub fn needs_scrubbing(&self) -> Result<bool> {
        Ok(self.fact(UNSCRUBBED)?.is_some())
    }

    /// The tombstone, and those of the subagents that were forgotten with it.
    pub fn with_subagents(&self, tombstone: Tombstone) -> Result<Vec<Tombstone>> {
        let (mut family, mut others, mut next) = (vec![tombstone], self.tombstones()?, 0);
        while let Some(member) = family.get(next).cloned() {
            let is_child = |it: &mut Tombstone| {
                it.agent == member.agent && it.parent.as_ref() == Some(&member.key)
            };
            family.extend(others.extract_if(.., is_child));
            next += 1;
        }
        Ok(family)
    }

    pub(super) fn is_forgotten(&self, agent: &str, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM tombstones WHERE agent = ? AND native_id IN (?, ?)";
        // deja-vu's tombstones have no dates.
        Ok(self.value::<u8>(sql, [agent, id, deja_adapters::own_id(id)])?.is_some())
    }
}

impl Writer<'_> {
    /// Erases one session. Its bytes leave the file with the next [`scrub`](Self::scrub).
    pub fn forget(&self, session: &Session) -> Result<()> {
        let mut parent = session.spawner();
        if let Some(id) = parent
            && !self.is_forgotten(&session.agent, id)?
        {
            parent = None;
        }
        self.add_tombstone(&session.agent, &session.key, parent)?;
        self.execute("DELETE FROM sessions WHERE id = ?", [session.number])?;
        for table in ["messages", "activity", "tag_changes", "launches", "shared"] {
            self.execute(&format!("DELETE FROM {table} WHERE session = ?"), [session.number])?;
        }
        self.execute(
            "DELETE FROM names WHERE native_id = ? AND agent = ?",
            [&session.key, &session.agent],
        )?;
        self.note_erasure(session.number)
    }

    /// Has the bytes of what the session has lost removed from the index and from the file.
    pub(super) fn note_erasure(&self, session: SessionId) -> Result<()> {
        self.execute("REPLACE INTO erasures VALUES (?, ?)", (session, self.revision()?))?;
        self.require_scrubbing()
    }

    /// Lifts the tombstone, and has the next refresh read the session's sources from their start.
    pub fn unforget(&self, tombstone: &Tombstone) -> Result<()> {
        let key = [&tombstone.agent, &tombstone.key];
        self.execute("DELETE FROM tombstones WHERE agent = ? AND native_id = ?", key)?;
        self.execute("UPDATE deja_vu_tombstones SET lent = 0 WHERE key = ? || ':' || ?", key)?;
        // A source that holds no session may hold titles.
        self.execute(
            "UPDATE sources SET stamp = NULL, bookmark = NULL WHERE agent = ?1
             AND (id IN (SELECT source FROM locations WHERE ?2 IN (native_id, undated(native_id)))
                  OR id NOT IN (SELECT source FROM locations))",
            key,
        )?;
        self.execute(
            "UPDATE locations SET mark = NULL WHERE ? IN (native_id, undated(native_id))",
            [&tombstone.key],
        )?;
        self.set_scan_digest(&tombstone.agent, None)
    }

    /// Rewrites the file without what was erased. SQLite's secure delete is not enough: it misses the
    /// copies that rows leave behind when they move between pages. While another process is reading,
    /// the log cannot be emptied, and the archive still [needs scrubbing](Archive::needs_scrubbing).
    pub fn scrub(&self, scratch: &Path) -> Result<()> {
        self.commit()?;
        private::create_folder(scratch)?;
        self.connection.pragma_update(None, "temp_store_directory", scratch.to_string_lossy())?;
        self.connection.execute_batch("VACUUM")?;
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)", [])? == Some(0) {
            self.set_fact(UNSCRUBBED, None)?;
        }
        self.commit()
    }

    /// Whether a session that is being read must not be stored. A subagent shares the fate of the
    /// session that spawned it, even if it is seen later.
    pub(super) fn stays_forgotten(
        &self,
        agent: &str,
        id: &str,
        spawner: Option<&str>,
    ) -> Result<bool> {
        if let Some(spawner) = spawner
            && self.is_forgotten(agent, spawner)?
        {
            self.add_tombstone(agent, id, Some(spawner))?;
        }
        self.is_forgotten(agent, id)
    }

    /// Erases subagents that were stored before their parent was known to be forgotten.
    pub fn forget_orphans(&self) -> Result<()> {
        loop {
            let orphans = self.sessions_where(
                "relation = 'subagent' AND (parent, agent) IN (SELECT native_id, agent FROM tombstones)",
                [],
            )?;
            if orphans.is_empty() {
                return Ok(());
            }
            orphans.iter().try_for_each(|orphan| self.forget(orphan))?;
        }
    }

    pub(super) fn require_scrubbing(&self) -> Result<()> {
        self.set_fact(UNSCRUBBED, Some(1))
    }

    pub(super) fn add_tombstone(&self, agent: &str, id: &str, parent: Option<&str>) -> Result<()> {
        let now = Timestamp::now().as_millisecond();
        self.execute(
            "INSERT OR IGNORE INTO tombstones (agent, native_id, parent, time) VALUES (?, ?, ?, ?)",
            (agent, id, parent, now),
        )?;
        Ok(())
    }
}
