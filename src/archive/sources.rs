//! Which sources were read, which sessions each holds, and hence which sessions are deleted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::{Earlier, Medium, Report, SessionKey, Skipped, Source, Store};
use deja_platform::fs::path_to_bytes as bytes;

use super::columns::RowExt;
use super::{Archive, Writer};
use crate::model::{MessageState, Session, SessionNumber, SourceId};
use crate::redact::{MARKER, Redacted};

/// A source as a refresh found it.
#[derive(Clone, Copy)]
pub struct ScannedSource<'a> {
    pub agent: &'static str,
    pub store: &'a Store,
    pub source: &'a Source,
    /// A hash of the adapter's version and the settings. If it changes, the source is read again.
    pub reader_fingerprint: u64,
}

/// A source as its last reading left it.
pub struct SourceState {
    pub id: SourceId,
    pub store: PathBuf,
    pub backup: bool,
    pub stamp: Option<u64>,
    pub reader_fingerprint: Option<u64>,
}

const STATE_COLUMNS: &str = "id, store, backup, stamp, reader_fingerprint";

impl SourceState {
    fn from_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            store: row.path("store")?,
            backup: row.get("backup")?,
            stamp: row.hash("stamp")?,
            reader_fingerprint: row.hash("reader_fingerprint")?,
        })
    }
}

/// A source that held a session when it was last read.
pub struct Location {
    pub store: PathBuf,
    pub source: PathBuf,
    pub medium: Medium,
    pub backup: bool,
}

/// What was read from one store.
#[derive(Default)]
pub struct StoreTally {
    pub sessions: u64,
    pub messages: u64,
    pub damaged: Vec<(PathBuf, Skipped)>,
    /// How many records there are of each type that the adapter does not know.
    pub unknown_types: BTreeMap<String, u64>,
    /// Whether it holds any session, even one that is forgotten or excluded.
    pub holds_any: bool,
}

/// A server is stored by its address, which unlike a file's path is never absolute.
fn medium_of(source: &Path) -> Medium {
    if source.is_absolute() { Medium::Disk } else { Medium::Server }
}

impl Archive {
    pub fn sources(&self, agent: &str) -> Result<foldhash::HashMap<OsString, SourceState>> {
        let sql = format!("SELECT {STATE_COLUMNS}, path FROM sources WHERE +agent = ?");
        let states = self.all(&sql, [agent], |row| {
            Ok((row.path("path")?.into_os_string(), SourceState::from_row(row)?))
        })?;
        Ok(states.into_iter().collect())
    }

    pub fn source(&self, agent: &str, path: &Path) -> Result<Option<SourceState>> {
        let sql = format!("SELECT {STATE_COLUMNS} FROM sources WHERE agent = ? AND path = ?");
        Ok(self.all(&sql, (agent, bytes(path)), SourceState::from_row)?.pop())
    }

    pub fn earlier_reading(&self, source: SourceId) -> Result<Earlier> {
        let bookmark = self.value("SELECT bookmark FROM sources WHERE id = ?", [source])?.flatten();
        let sql = "SELECT native_id, mark FROM locations WHERE source = ? AND mark IS NOT NULL";
        let marks = self.all(sql, [source], |row| row.try_into())?.into_iter().collect();
        Ok(Earlier { bookmark, marks })
    }

    /// The state in which the last reading of a source found each session, by key.
    pub fn marks(&self, agent: &str, source: &Path) -> Result<HashMap<String, String>> {
        let earlier = self.source_id(agent, source)?.map(|id| self.earlier_reading(id));
        Ok(earlier.transpose()?.unwrap_or_default().marks)
    }

    /// The sources that held the session when they were last read.
    pub fn holders(&self, key: &SessionKey) -> Result<Vec<SourceId>> {
        self.column("SELECT source FROM locations WHERE native_id = ?", [key.as_stored()])
    }

    fn source_id(&self, agent: &str, path: &Path) -> Result<Option<SourceId>> {
        self.value("SELECT id FROM sources WHERE agent = ? AND path = ?", (agent, bytes(path)))
    }

    /// The sources of a store that could not be read, and why.
    pub fn failures(&self, agent: &str, store: &Path) -> Result<Vec<(PathBuf, String)>> {
        let sql = "SELECT path, failure FROM sources INDEXED BY sources_failed
                   WHERE failure IS NOT NULL AND agent = ? AND store = ?";
        self.all(sql, (agent, bytes(store)), |row| Ok((row.path("path")?, row.get("failure")?)))
    }

    /// The stores with a source that has yet to be read to its end, and whether that is because it
    /// failed in a way that may pass. A store that has both kinds comes twice.
    pub fn unfinished_stores(&self, agent: &str) -> Result<Vec<(PathBuf, bool)>> {
        let sql = "SELECT DISTINCT store, failure IS NOT NULL AS failed
                   FROM sources INDEXED BY sources_unfinished WHERE stamp IS NULL AND agent = ?";
        self.all(sql, [agent], |row| Ok((row.path("store")?, row.get("failed")?)))
    }

    /// Whether this is the reader that last read the whole session.
    pub fn was_read_by(&self, session: SessionNumber, reader_fingerprint: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions WHERE id = ? AND reader_fingerprint = ?";
        self.exists(sql, (session, reader_fingerprint.cast_signed()))
    }

    /// Whether any source held the session when it was last read.
    pub fn is_held(&self, agent: &str, key: &SessionKey) -> Result<bool> {
        let sql = "SELECT 1 FROM locations CROSS JOIN sources ON id = source WHERE native_id = ? AND agent = ?";
        self.exists(sql, [key.as_stored(), agent])
    }

    /// Whether an agent on this machine had the session when its store was last read.
    pub fn is_held_live(&self, session: SessionNumber) -> Result<bool> {
        let sql = format!("SELECT 1 FROM sessions WHERE id = ? AND EXISTS ({LIVE_LOCATIONS})");
        self.exists(&sql, [session])
    }

    /// Whether neither a store nor a sync could give the session again.
    pub fn is_only_copy(&self, session: SessionNumber) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM sessions WHERE id = ? AND (deleted OR NOT (
                 EXISTS ({LIVE_LOCATIONS})
                 OR (SELECT is_peer FROM machines WHERE number = machine)))"
        );
        self.exists(&sql, [session])
    }

    /// Where the session lies, the place where it last changed first.
    pub fn locations(&self, session: &Session) -> Result<Vec<Location>> {
        let sql = "SELECT store, path, backup FROM locations CROSS JOIN sources ON id = source
                   WHERE native_id = ? AND agent = ? ORDER BY CAST(path AS TEXT) = ? DESC, id";
        self.all(sql, (session.key.as_stored(), &session.agent, &session.path), |row| {
            let source = row.path("path")?;
            Ok(Location {
                store: row.path("store")?,
                medium: medium_of(&source),
                source,
                backup: row.get("backup")?,
            })
        })
    }

    /// Where each of the agent's sessions was last seen, deleted ones too.
    pub fn session_paths(&self, agent: &str) -> Result<Vec<(String, SessionNumber)>> {
        let sql = "SELECT path, id FROM sessions WHERE agent = ? AND path IS NOT NULL";
        self.all(sql, [agent], |row| row.try_into())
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
            Ok((
                row.path("path")?,
                Skipped { count: row.get("skipped")?, first_cause: row.get("damage")? },
            ))
        })?;
        let sql = "SELECT 1 FROM sources CROSS JOIN locations ON id = source WHERE agent = ? AND store = ?";
        let holds_any = self.exists(sql, parameters)?;
        let sql = "SELECT type.key, sum(type.value) FROM sources, json_each(unknown_types) type
                   WHERE agent = ? AND store = ? GROUP BY type.key";
        let unknown_types = self.all(sql, parameters, |row| row.try_into())?.into_iter().collect();
        Ok(StoreTally { sessions, messages, damaged, unknown_types, holds_any })
    }
}

impl Writer<'_> {
    /// Records that a reading has begun. If it never ends, the next one starts from the top.
    pub fn open_source(&self, scanned: ScannedSource) -> Result<SourceId> {
        let (agent, path) = (scanned.agent, bytes(&scanned.source.path));
        self.execute(
            "INSERT INTO sources (agent, path, store, backup) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET store = ?3, backup = ?4, stamp = NULL, bookmark = NULL",
            (agent, path, bytes(&scanned.store.root), scanned.store.backup),
        )?;
        let id = self.source_id(agent, &scanned.source.path)?;
        Ok(id.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// Records where a reading stopped and what it skipped. The report's cause and type names must be redacted.
    pub fn save_report(&self, source: SourceId, report: &Report) -> Result<()> {
        for (key, mark) in &report.marks {
            let sql = "UPDATE locations SET mark = ? WHERE source = ? AND native_id = ?";
            self.execute(sql, (mark, source, key))?;
        }
        let sql = "SELECT type.key, type.value FROM sources, json_each(unknown_types) type WHERE sources.id = ? AND ?";
        let mut unknown_types = report.unknown_types.clone();
        for (name, earlier) in
            self.all(sql, (source, report.continued), |row| <(String, u64)>::try_from(row))?
        {
            *unknown_types.entry(name).or_default() += earlier;
        }
        let unknown_types =
            (!unknown_types.is_empty()).then(|| serde_json::json!(unknown_types).to_string());
        let Skipped { count, first_cause } = &report.skipped;
        self.execute(
            "UPDATE sources SET bookmark = ?2, failure = NULL, unknown_types = ?6,
                skipped = iif(?3, skipped, 0) + ?4, damage = ifnull(iif(?3, damage, NULL), ?5)
             WHERE id = ?1",
            (source, &report.bookmark, report.continued, count, first_cause, unknown_types),
        )?;
        Ok(())
    }

    /// Records why a source cannot be read. After a lasting failure, no session in it counts as read.
    pub fn save_failure(
        &self,
        source: SourceId,
        cause: &Redacted,
        is_transient: bool,
    ) -> Result<()> {
        if !is_transient {
            self.execute("UPDATE locations SET mark = NULL WHERE source = ?", [source])?;
        }
        self.execute("UPDATE sources SET failure = ? WHERE id = ?", (&**cause, source))?;
        Ok(())
    }

    /// Makes the next refresh read the sessions that are excluded or were never stored, and those whose real
    /// folder only their source knows.
    pub fn reread_for_new_rules(&self) -> Result<()> {
        let left_out = format!(
            "SELECT l.source, l.native_id FROM locations l JOIN sources s ON s.id = l.source
             WHERE NOT EXISTS (
                 SELECT 1 FROM sessions WHERE native_id = l.native_id AND agent = s.agent
                 AND NOT excluded AND NOT instr(concat(cwd, repository), '{MARKER}'))
             AND (s.agent, l.native_id) NOT IN (SELECT agent, native_id FROM tombstones)"
        );
        self.execute(
            &format!("UPDATE locations SET mark = NULL WHERE (source, native_id) IN ({left_out})"),
            [],
        )?;
        // A source that holds no session may hold titles.
        let sql = format!(
            "UPDATE sources SET stamp = NULL, bookmark = NULL
             WHERE id IN (SELECT source FROM ({left_out})) OR id NOT IN (SELECT source FROM locations)"
        );
        self.execute(&sql, [])?;
        self.clear_scans()
    }

    /// Makes the next refresh read every source from its start.
    pub fn distrust_sources(&self) -> Result<()> {
        self.execute("UPDATE sources SET stamp = NULL, bookmark = NULL", [])?;
        self.execute("UPDATE locations SET mark = NULL", [])?;
        self.clear_scans()
    }

    /// An unfinished source is read again, from its start, by the next refresh.
    pub fn set_finished(&self, scanned: ScannedSource, finished: bool) -> Result<()> {
        let reader = finished.then_some(scanned.reader_fingerprint.cast_signed());
        let stamp = finished.then_some(scanned.source.stamp.cast_signed());
        let sql =
            "UPDATE sources SET reader_fingerprint = ?, stamp = ? WHERE agent = ? AND path = ?";
        self.execute(sql, (reader, stamp, scanned.agent, bytes(&scanned.source.path)))?;
        Ok(())
    }

    pub fn set_read_by(&self, session: SessionNumber, reader_fingerprint: u64) -> Result<()> {
        let sql = "UPDATE sessions SET reader_fingerprint = ?2 WHERE id = ?1 AND reader_fingerprint IS NOT ?2";
        self.execute(sql, (session, reader_fingerprint.cast_signed())).map(drop)
    }

    /// Records that the source holds the session, and clears its mark until the reading ends.
    /// Returns whether that was known.
    pub fn hold(&self, source: SourceId, key: &SessionKey) -> Result<bool> {
        let sql = "UPDATE locations SET mark = NULL WHERE source = ? AND native_id = ?";
        let was_known = self.execute(sql, (source, key.as_stored()))? > 0;
        if !was_known {
            self.execute("INSERT INTO locations VALUES (?, ?, NULL)", (source, key.as_stored()))?;
        }
        Ok(was_known)
    }

    /// Takes the session from the sources of stores that are no longer there, as after a move of the home
    /// folder. If such a store returns, it is read again.
    pub fn release_from_missing_stores(&self, session: &Session) -> Result<()> {
        let is_missing =
            |it: &Location| it.medium == Medium::Disk && !it.backup && !it.store.exists();
        for location in self.locations(session)?.into_iter().filter(is_missing) {
            let source = self.source_id(&session.agent, &location.source)?;
            self.execute(
                "DELETE FROM locations WHERE source = ? AND native_id = ?",
                (source, session.key.as_stored()),
            )?;
            self.execute(
                "UPDATE sources SET stamp = NULL, bookmark = NULL WHERE id = ?",
                [source],
            )?;
        }
        Ok(())
    }

    /// Records that the source holds no session but these.
    pub fn hold_only(&self, agent: &str, source: SourceId, held: &[String]) -> Result<()> {
        let held: HashSet<&str> = held.iter().map(String::as_str).collect();
        let sql = "SELECT native_id FROM locations WHERE source = ?";
        for id in self.column::<String>(sql, [source])? {
            if !held.contains(id.as_str()) {
                self.execute(
                    &format!(
                        "UPDATE sessions SET deleted = 1, version = version + 1, revision = ?4
                         WHERE agent = ?1 AND native_id = ?2 AND NOT deleted
                         AND NOT (SELECT backup FROM sources WHERE id = ?3)
                         AND NOT EXISTS ({LIVE_LOCATIONS} AND source <> ?3)"
                    ),
                    (agent, &id, source, self.revision()?),
                )?;
                let sql = "DELETE FROM locations WHERE source = ? AND native_id = ?";
                self.execute(sql, (source, &id))?;
                let key = SessionKey::from(id);
                self.reread_other_holders(agent, source, &key)?;
                self.relocate(agent, &key)?;
            }
        }
        Ok(())
    }

    /// Points a session's path at a source that still holds it, if there is one.
    fn relocate(&self, agent: &str, key: &SessionKey) -> Result<()> {
        let Some(session) = self.session_of(agent, key)? else { return Ok(()) };
        if let Some(location) = self.locations(&session)?.iter().find(|it| !it.backup) {
            let sql = "UPDATE sessions SET path = ? WHERE id = ?";
            self.execute(sql, (location.source.to_string_lossy(), session.number))?;
        }
        Ok(())
    }

    /// The messages that a source gave may be in the session's other sources too, or now be gone. To tell
    /// which, those are read again.
    fn reread_other_holders(&self, agent: &str, source: SourceId, key: &SessionKey) -> Result<()> {
        let holders = "SELECT source FROM locations CROSS JOIN sources ON id = source
                   WHERE native_id = ?1 AND agent = ?2 AND NOT backup AND EXISTS (
                       SELECT 1 FROM messages WHERE origin = ?3 AND state <> ?4 AND session =
                       (SELECT id FROM sessions WHERE native_id = ?1 AND agent = ?2))";
        let parameters = (key.as_stored(), agent, source, MessageState::Dropped);
        for holder in self.column::<SourceId>(holders, parameters)? {
            self.execute(
                "UPDATE sources SET stamp = NULL, bookmark = NULL WHERE id = ?",
                [holder],
            )?;
            self.execute(
                "UPDATE locations SET mark = NULL WHERE source = ? AND native_id = ?",
                (holder, key.as_stored()),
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
        for session in self.column::<SessionNumber>(&sql, [agent])? {
            let sql =
                "UPDATE sessions SET deleted = 1, version = version + 1, revision = ? WHERE id = ?";
            self.execute(sql, (self.revision()?, session))?;
        }
        Ok(())
    }
}

/// The locations of the outer query's session that its agent uses.
const LIVE_LOCATIONS: &str = "SELECT 1 FROM locations l CROSS JOIN sources s ON s.id = l.source
    WHERE l.native_id = sessions.native_id AND s.agent = sessions.agent AND NOT s.backup";
