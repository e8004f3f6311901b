//! Erases sessions, and remembers only their ids so that they stay away.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use deja_adapters::SessionKey;
use jiff::Timestamp;

use super::columns::RowExt;
use super::open::BUSY_TIMEOUT;
use super::{Archive, Meta, Writer};
use crate::common::files::create_folder;
use crate::common::fingerprint;
use crate::model::{Opening, Session, SessionNumber, Tombstone};

/// The values of [`Meta::NeedsScrubbing`].
const FILE_AND_LOG: u64 = 1;
const LOG: u64 = 2;

/// How long a forget waits for readers to leave the log.
const READER_WAIT: Duration = Duration::from_secs(2);

impl Archive {
    /// Changes when a tombstone comes or goes.
    pub fn fingerprint_of_tombstones(&self) -> Result<u64> {
        let sql = "SELECT concat_ws(' ', count(*), sum(time % 1000003), sum(is_synced),
                          (SELECT sum(changes + is_unsent) FROM forget_events)) FROM tombstones";
        Ok(fingerprint(&self.value::<String>(sql, [])?))
    }
    pub fn tombstones(&self) -> Result<Vec<Tombstone>> {
        self.tombstones_where("1", [])
    }

    pub fn tombstone(&self, agent: &str, key: &SessionKey) -> Result<Option<Tombstone>> {
        Ok(self.tombstones_where("agent = ? AND native_id = ?", [agent, key.as_stored()])?.pop())
    }

    /// The tombstone, and those of the subagents that were forgotten with it.
    pub fn tombstone_family(
        &self,
        Tombstone { agent, key, .. }: &Tombstone,
    ) -> Result<Vec<Tombstone>> {
        let condition = "agent = ?1 AND native_id IN (
            WITH RECURSIVE family (member) AS (
                SELECT ?2 UNION SELECT native_id FROM family CROSS JOIN tombstones INDEXED BY tombstones_by_parent
                                WHERE parent = member AND agent = ?1)
            SELECT member FROM family)";
        let mut family = self.tombstones_where(condition, [agent, key.as_stored()])?;
        family.sort_by_key(|member| member.key != *key);
        Ok(family)
    }

    pub fn erased_since(&self, revision: i64) -> Result<Vec<SessionNumber>> {
        self.column("SELECT session FROM erasures WHERE revision > ?", [revision])
    }

    pub fn needs_scrubbing(&self) -> Result<bool> {
        Ok(self.meta(Meta::NeedsScrubbing)?.is_some())
    }

    pub fn is_forgotten(&self, agent: &str, key: &SessionKey) -> Result<bool> {
        let sql = "SELECT 1 FROM tombstones WHERE agent = ? AND native_id IN (?, ?)";
        // A tombstone from deja-vu has the id alone, without the start time.
        self.exists(sql, [agent, key.as_stored(), key.id()])
    }

    fn tombstones_where(
        &self,
        condition: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<Tombstone>> {
        let sql = format!("SELECT * FROM tombstones WHERE {condition} ORDER BY time, native_id");
        self.all(&sql, values, |row| {
            Ok(Tombstone {
                agent: row.get("agent")?,
                key: row.key("native_id")?,
                parent: row.optional_key("parent")?,
                time: row.time("time")?,
                opening: row
                    .get::<_, Option<i64>>("opening")?
                    .zip(Some(row.get("opened")?))
                    .map(|(hash, time)| Opening { hash, time }),
                is_synced: row.get("is_synced")?,
            })
        })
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
        self.note_opening(session)?;
        // Its copies may now be the originals of what they shared with it.
        let sql = "UPDATE sessions SET revision = ?1
                   WHERE family = (SELECT family FROM sessions WHERE id = ?2) AND revision < ?1";
        self.execute(sql, (self.revision()?, session.number))?;
        self.execute("DELETE FROM sessions WHERE id = ?", [session.number])?;
        for table in [
            "messages",
            "blocks",
            "requests",
            "activity",
            "tag_changes",
            "launches",
            "shared",
            "folder_verdicts",
        ] {
            self.execute(&format!("DELETE FROM {table} WHERE session = ?"), [session.number])?;
        }
        self.execute(
            "DELETE FROM names WHERE native_id = ? AND agent = ?",
            [session.key.as_stored(), &session.agent],
        )?;
        self.note_erasure(session.number)
    }

    /// Lets the tombstone know the session under another id, unless a copy that stays opens alike.
    fn note_opening(&self, session: &Session) -> Result<()> {
        let sql = "SELECT 1 FROM sessions WHERE id <> ?1 AND family = (SELECT family FROM sessions WHERE id = ?1)";
        let messages = self.stored_messages(session.number)?;
        let opening =
            Opening::all(&session.key, messages.iter().map(|it| &it.meta), session.started).pop();
        if let Some(Opening { hash, time }) = opening
            && !self.exists(sql, [session.number])?
        {
            let sql = "UPDATE tombstones SET (opening, opened) = (?, ?) WHERE agent = ? AND native_id = ?";
            self.execute(sql, (hash, time, &session.agent, session.key.as_stored()))?;
        }
        Ok(())
    }

    /// Whether a session that deja has not seen is a forgotten one under a new id, as in a renamed project or
    /// a sync tool's conflicted copy. If so it is forgotten with that one.
    pub fn is_forgotten_by_opening(
        &self,
        agent: &str,
        key: &SessionKey,
        openings: &[Opening],
    ) -> Result<bool> {
        // A fork opens alike too, but has work of its own. A copy's name adds to the original's, unless both are places.
        let is_named_alike =
            |original: &&Tombstone| key.has_start_time() || key.id().contains(original.key.id());
        for opening in openings {
            let alike =
                self.tombstones_where("opening = ? AND agent = ?", (opening.hash, agent))?;
            if let Some(original) = alike
                .iter()
                .filter(is_named_alike)
                .find(|it| it.opening.is_some_and(|it| it.may_be(opening)))
            {
                self.add_tombstone(agent, key, Some(&original.key))?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn restore_tombstone(&self, tombstone: &Tombstone) -> Result<()> {
        let Tombstone { agent, key, parent, time, opening, is_synced } = tombstone;
        let (parent, time) =
            (parent.as_ref().map(SessionKey::as_stored), time.unwrap_or_default().as_millisecond());
        let (opening, opened) = (opening.map(|it| it.hash), opening.and_then(|it| it.time));
        let sql = "INSERT OR IGNORE INTO tombstones
                   (agent, native_id, parent, time, opening, opened, is_synced)
                   VALUES (?, ?, ?, ?, ?, ?, ?)";
        let values = (agent, key.as_stored(), parent, time, opening, opened, is_synced);
        self.execute(sql, values).map(drop)
    }

    /// Has the index write anew every part that holds words of the session.
    pub(super) fn erase_from_index(&self, session: SessionNumber) -> Result<()> {
        self.execute("REPLACE INTO erasures VALUES (?, ?)", (session, self.revision()?)).map(drop)
    }

    /// Records that the session has lost text, whose bytes must leave the index and the file.
    pub fn note_erasure(&self, session: SessionNumber) -> Result<()> {
        self.erase_from_index(session)?;
        self.require_scrubbing()
    }

    /// Removes the tombstone and its subagents', so that the next refresh reads those sessions again.
    pub fn unforget(&self, tombstone: Tombstone) -> Result<()> {
        self.tombstone_family(&tombstone)?.iter().try_for_each(|it| self.remove_tombstone(it))?;
        // A source that holds no session may hold titles.
        self.execute(
            "UPDATE sources SET stamp = NULL, bookmark = NULL
             WHERE agent = ? AND NOT EXISTS (SELECT 1 FROM locations WHERE source = sources.id)",
            [&tombstone.agent],
        )?;
        self.set_meta(Meta::Scan(&tombstone.agent), None)
    }

    /// Ties the tombstone to a forget that holds on every machine.
    pub fn mark_tombstone_synced(&self, agent: &str, key: &SessionKey) -> Result<()> {
        let sql =
            "UPDATE tombstones SET is_synced = 1, parent = NULL WHERE agent = ? AND native_id = ?";
        self.execute(sql, [agent, key.as_stored()])?;
        Ok(())
    }

    fn remove_tombstone(&self, tombstone: &Tombstone) -> Result<()> {
        let key = [&tombstone.agent, tombstone.key.as_stored()];
        self.execute("DELETE FROM tombstones WHERE agent = ? AND native_id = ?", key)?;
        self.execute(
            "UPDATE deja_vu_tombstones SET is_borrowed = 0 WHERE key = ? || ':' || ?",
            key,
        )?;
        // The key, with or without a start time. The range is for the index: the time follows a
        // control character, which sorts before a space.
        let is_it = "native_id BETWEEN ?1 AND ?1 || ' ' AND ?1 IN (native_id, undated(native_id))";
        let sql = format!(
            "UPDATE sources SET stamp = NULL, bookmark = NULL
             WHERE id IN (SELECT source FROM locations WHERE {is_it}) AND +agent = ?2"
        );
        self.execute(&sql, [tombstone.key.as_stored(), &tombstone.agent])?;
        let sql = format!("UPDATE locations SET mark = NULL WHERE {is_it}");
        self.execute(&sql, [tombstone.key.as_stored()]).map(drop)
    }

    /// Rewrites the file without what was erased. SQLite's secure delete is not enough: it misses the
    /// copies that rows leave behind when they move between pages. While another process is reading,
    /// the log cannot be emptied, and the archive still [needs scrubbing](Archive::needs_scrubbing).
    pub fn scrub(&self, scratch: &Path) -> Result<()> {
        let is_new = self.meta(Meta::NeedsScrubbing)? != Some(LOG);
        if is_new {
            log::debug!("rewriting the archive without what was erased");
            self.drop_unused_file_contents()?;
            self.commit()?;
            create_folder(scratch)?;
            self.connection.pragma_update(
                None,
                "temp_store_directory",
                scratch.to_string_lossy(),
            )?;
            self.connection.execute_batch("VACUUM")?;
            self.set_meta(Meta::NeedsScrubbing, Some(LOG))?;
            self.commit()?;
        }
        // A reader may stay for hours, so later runs only look whether it has left.
        self.connection.busy_timeout(if is_new { READER_WAIT } else { Duration::ZERO })?;
        let blocked = self.value("PRAGMA wal_checkpoint(TRUNCATE)", []);
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        if blocked? == Some(0) {
            self.set_meta(Meta::NeedsScrubbing, None)?;
        }
        self.commit()
    }

    /// Whether a session that is being read must not be stored. The subagent of a forgotten session
    /// is forgotten too, even if deja first sees it later.
    pub fn stays_forgotten(
        &self,
        agent: &str,
        key: &SessionKey,
        spawner: Option<&SessionKey>,
    ) -> Result<bool> {
        if let Some(spawner) = spawner
            && self.is_forgotten(agent, spawner)?
        {
            self.add_tombstone(agent, key, Some(spawner))?;
        }
        self.is_forgotten(agent, key)
    }

    /// Erases subagents that were stored before their parent was known to be forgotten.
    pub fn forget_orphans(&self) -> Result<()> {
        loop {
            let orphans = self.sessions_where(
                "relation = 'subagent' AND id IN (SELECT child.id FROM tombstones gone CROSS JOIN sessions child
                                                 ON (child.parent, child.agent) = (gone.native_id, gone.agent))",
                [],
            )?;
            if orphans.is_empty() {
                return Ok(());
            }
            orphans.iter().try_for_each(|orphan| self.forget(orphan))?;
        }
    }

    pub(super) fn require_scrubbing(&self) -> Result<()> {
        self.set_meta(Meta::NeedsScrubbing, Some(FILE_AND_LOG))
    }

    pub fn add_tombstone(
        &self,
        agent: &str,
        key: &SessionKey,
        parent: Option<&SessionKey>,
    ) -> Result<()> {
        let now = Timestamp::now().as_millisecond();
        self.execute(
            "INSERT OR IGNORE INTO tombstones (agent, native_id, parent, time) VALUES (?, ?, ?, ?)",
            (agent, key.as_stored(), parent.map(SessionKey::as_stored), now),
        )?;
        Ok(())
    }
}
