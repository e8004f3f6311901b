//! Which sources were read, which sessions each holds, and hence which sessions are deleted.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::{Earlier, Skipped, Store};

use super::turn::Standing;
use super::{Archive, Session, SessionId, Writer};

pub type SourceId = i64;

/// A source as a refresh found it.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub agent: &'static str,
    pub store: &'a Store,
    pub source: &'a deja_adapters::Source,
    /// A hash of everything but the source that shapes a reading.
    pub recipe: u64,
}

/// A source as its last reading left it.
pub struct SourceState {
    pub id: SourceId,
    pub store: PathBuf,
    pub backup: bool,
    pub stamp: Option<u64>,
    pub recipe: Option<u64>,
}

/// A source that held a session when it was last read.
pub struct Location {
    pub store: PathBuf,
    pub source: PathBuf,
    pub backup: bool,
}

/// What was read from one store.
#[derive(Default)]
pub struct StoreTally {
    pub sessions: u64,
    pub messages: u64,
    pub damaged: Vec<(PathBuf, Skipped)>,
    /// Whether it holds any session, even one that is forgotten or excluded.
    pub holds_any: bool,
}

fn path_at(row: &rusqlite::Row, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(OsString::from_vec(row.get(column)?).into())
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

impl Archive {
    /// A hash of all the agent's sources, as they were when a refresh last took them all in.
    pub fn scan_digest(&self, agent: &str) -> Result<Option<u64>> {
        self.fact(&format!("scan of {agent}"))
    }

    pub fn sources(&self, agent: &str) -> Result<HashMap<OsString, SourceState>> {
        let sql = "SELECT path, id, store, backup, stamp, recipe FROM sources WHERE +agent = ?";
        let states = self.all(sql, [agent], |row| {
            let hash =
                |column| row.get(column).map(|hash: Option<i64>| hash.map(i64::cast_unsigned));
            let (id, store, backup) = (row.get(1)?, path_at(row, 2)?, row.get(3)?);
            let state = SourceState { id, store, backup, stamp: hash(4)?, recipe: hash(5)? };
            Ok((path_at(row, 0)?.into_os_string(), state))
        })?;
        Ok(states.into_iter().collect())
    }

    pub fn earlier_reading(&self, source: SourceId) -> Result<Earlier> {
        let bookmark = self.value("SELECT bookmark FROM sources WHERE id = ?", [source])?.flatten();
        let sql = "SELECT native_id, mark FROM locations WHERE source = ? AND mark IS NOT NULL";
        let marks = self.all(sql, [source], |row| row.try_into())?.into_iter().collect();
        Ok(Earlier { bookmark, marks })
    }

    /// The sources of a store that could not be read, and why.
    pub fn failures(&self, agent: &str, store: &Path) -> Result<Vec<(PathBuf, String)>> {
        let sql = "SELECT path, failure FROM sources INDEXED BY sources_failed
                   WHERE failure IS NOT NULL AND agent = ? AND store = ?";
        self.all(sql, (agent, bytes(store)), |row| Ok((path_at(row, 0)?, row.get(1)?)))
    }

    /// Whether a source of this store has yet to be read to its end, or failed in a way that may pass.
    pub fn has_unfinished_source(&self, agent: &str, store: &Path, failed: bool) -> Result<bool> {
        let sql = "SELECT 1 FROM sources INDEXED BY sources_unfinished
                   WHERE stamp IS NULL AND agent = ? AND store = ? AND (failure IS NOT NULL) = ?";
        Ok(self.value::<u8>(sql, (agent, bytes(store), failed))?.is_some())
    }

    /// Whether any source held the session when it was last read.
    pub fn is_held(&self, agent: &str, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM locations CROSS JOIN sources ON id = source WHERE native_id = ? AND agent = ?";
        Ok(self.value::<u8>(sql, [id, agent])?.is_some())
    }

    /// Whether an agent on this machine had the session when its store was last read.
    pub fn is_held_live(&self, session: SessionId) -> Result<bool> {
        let sql = format!("SELECT 1 FROM sessions WHERE id = ? AND EXISTS ({LIVE_LOCATIONS})");
        Ok(self.value::<u8>(&sql, [session])?.is_some())
    }

    /// Where the session lies, the place where it last changed first.
    pub fn locations(&self, session: &Session) -> Result<Vec<Location>> {
        let sql = "SELECT store, path, backup FROM locations CROSS JOIN sources ON id = source
                   WHERE native_id = ? AND agent = ? ORDER BY CAST(path AS TEXT) = ? DESC, id";
        self.all(sql, (&session.key, &session.agent, &session.path), |row| {
            Ok(Location { store: path_at(row, 0)?, source: path_at(row, 1)?, backup: row.get(2)? })
        })
    }

    pub fn store_tally(&self, agent: &str, store: &Path) -> Result<StoreTally> {
        let parameters = (agent, bytes(store));
        let sql = "SELECT count(*), ifnull(sum(message_count), 0) FROM sessions
                   WHERE agent = ?1 AND NOT excluded AND native_id IN (
                       SELECT native_id FROM sources CROSS JOIN locations ON id = source
                       WHERE agent = ?1 AND store = ?2)";
        let (sessions, messages) =
            self.connection.query_row(sql, parameters, |row| row.try_into())?;
        let sql = "SELECT path, skipped, damage FROM sources
                   WHERE agent = ? AND store = ? AND skipped > 0 ORDER BY path";
        let damaged = self.all(sql, parameters, |row| {
            Ok((path_at(row, 0)?, Skipped { count: row.get(1)?, first_cause: row.get(2)? }))
        })?;
        let sql = "SELECT 1 FROM sources CROSS JOIN locations ON id = source WHERE agent = ? AND store = ?";
        let holds_any = self.value::<u8>(sql, parameters)?.is_some();
        Ok(StoreTally { sessions, messages, damaged, holds_any })
    }
}

impl Writer<'_> {
    pub fn set_scan_digest(&self, agent: &str, digest: Option<u64>) -> Result<()> {
        self.set_fact(&format!("scan of {agent}"), digest)
    }

    /// Records that a reading has begun. Were it never to end, the next would start from the top.
    pub(super) fn open_source(&self, origin: Origin) -> Result<SourceId> {
        let (agent, path) = (origin.agent, bytes(&origin.source.path));
        self.execute(
            "INSERT INTO sources (agent, path, store, backup) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET store = ?3, backup = ?4, stamp = NULL, bookmark = NULL",
            (agent, path, bytes(&origin.store.root), origin.store.backup),
        )?;
        let id =
            self.value("SELECT id FROM sources WHERE agent = ? AND path = ?", (agent, path))?;
        Ok(id.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// Has the next refresh read every source from its start.
    pub fn distrust_sources(&self) -> Result<()> {
        self.execute("UPDATE sources SET stamp = NULL, bookmark = NULL", [])?;
        self.execute("UPDATE locations SET mark = NULL", [])?;
        self.forget_scan_digests()
    }

    pub(super) fn forget_scan_digests(&self) -> Result<()> {
        self.execute("DELETE FROM facts WHERE name LIKE 'scan of %'", [])?;
        Ok(())
    }

    /// An unfinished source is read again, from its start, by the next refresh.
    pub fn set_finished(&self, origin: Origin, finished: bool) -> Result<()> {
        let recipe = finished.then_some(origin.recipe.cast_signed());
        let stamp = finished.then_some(origin.source.stamp.cast_signed());
        let sql = "UPDATE sources SET recipe = ?, stamp = ? WHERE agent = ? AND path = ?";
        self.execute(sql, (recipe, stamp, origin.agent, bytes(&origin.source.path)))?;
        Ok(())
    }

    /// Records that the source holds the session, whose mark is void until the reading ends.
    /// Returns whether that was known.
    pub(super) fn hold(&self, source: SourceId, id: &str) -> Result<bool> {
        let sql = "UPDATE locations SET mark = NULL WHERE source = ? AND native_id = ?";
        let was_known = self.execute(sql, (source, id))? > 0;
        if !was_known {
            self.execute("INSERT INTO locations VALUES (?, ?, NULL)", (source, id))?;
        }
        Ok(was_known)
    }

    /// Records that the source holds no session but these.
    pub(super) fn hold_only(&self, agent: &str, source: SourceId, held: &[String]) -> Result<()> {
        let held: HashSet<&str> = held.iter().map(String::as_str).collect();
        let sql = "SELECT native_id FROM locations WHERE source = ?";
        for id in self.all(sql, [source], |row| row.get::<_, String>(0))? {
            if !held.contains(id.as_str()) {
                self.execute(
                    &format!(
                        "UPDATE sessions SET deleted = 1, edition = edition + 1, revision = ?4
                         WHERE agent = ?1 AND native_id = ?2 AND NOT deleted
                         AND NOT (SELECT backup FROM sources WHERE id = ?3)
                         AND NOT EXISTS ({LIVE_LOCATIONS} AND source <> ?3)"
                    ),
                    (agent, &id, source, self.revision()?),
                )?;
                let sql = "DELETE FROM locations WHERE source = ? AND native_id = ?";
                self.execute(sql, (source, &id))?;
                self.ask_other_holders(agent, source, &id)?;
                self.relocate(agent, &id)?;
            }
        }
        Ok(())
    }

    /// Points a session's path at a source that still holds it, if there is one.
    fn relocate(&self, agent: &str, id: &str) -> Result<()> {
        let Some(session) = self.session_of(agent, id)? else { return Ok(()) };
        if let Some(location) = self.locations(&session)?.iter().find(|it| !it.backup) {
            let sql = "UPDATE sessions SET path = ? WHERE id = ?";
            self.execute(sql, (location.source.to_string_lossy(), session.number))?;
        }
        Ok(())
    }

    /// The turns that a source gave may be in the session's other sources too, or now be gone. To tell
    /// which, those are read again.
    fn ask_other_holders(&self, agent: &str, source: SourceId, id: &str) -> Result<()> {
        let holders = "SELECT source FROM locations CROSS JOIN sources ON id = source
                   WHERE native_id = ?1 AND agent = ?2 AND NOT backup AND EXISTS (
                       SELECT 1 FROM messages WHERE source = ?3 AND standing <> ?4 AND session =
                       (SELECT id FROM sessions WHERE native_id = ?1 AND agent = ?2))";
        let parameters = (id, agent, source, Standing::Dropped as u8);
        for holder in self.all(holders, parameters, |row| row.get::<_, SourceId>(0))? {
            self.execute(
                "UPDATE sources SET stamp = NULL, bookmark = NULL WHERE id = ?",
                [holder],
            )?;
            self.execute(
                "UPDATE locations SET mark = NULL WHERE source = ? AND native_id = ?",
                (holder, id),
            )?;
        }
        Ok(())
    }

    /// Records that a source is gone from a store that could be listed.
    pub fn remove_source(&self, agent: &str, source: SourceId) -> Result<()> {
        self.hold_only(agent, source, &[])?;
        self.execute("DELETE FROM sources WHERE id = ?", [source])?;
        Ok(())
    }

    /// Marks what only backups hold. For use once all the agent's own stores were read without error.
    pub fn mark_backed_up_as_deleted(&self, agent: &str) -> Result<()> {
        let sql = format!(
            "SELECT sessions.id FROM sources CROSS JOIN locations ON sources.id = source
             CROSS JOIN sessions USING (agent, native_id)
             WHERE agent = ? AND backup AND machine = 0 AND NOT deleted AND NOT EXISTS ({LIVE_LOCATIONS})"
        );
        for session in self.all(&sql, [agent], |row| row.get::<_, i64>(0))? {
            let sql =
                "UPDATE sessions SET deleted = 1, edition = edition + 1, revision = ? WHERE id = ?";
            self.execute(sql, (self.revision()?, session))?;
        }
        Ok(())
    }
}

/// The locations of the outer query's session that its agent uses.
const LIVE_LOCATIONS: &str = "SELECT 1 FROM locations l CROSS JOIN sources s ON s.id = l.source
    WHERE l.native_id = sessions.native_id AND s.agent = sessions.agent AND NOT s.backup";
