//! Finding sessions. An excluded one is not found, unless a method says so.

use anyhow::Result;
use deja_adapters::{Kind, SessionKey};
use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::columns::RowExt;
use super::session_row::NAMES;
use super::{Archive, Filter, Notes, Writer, is_damage};
use crate::model::{Session, SessionNumber};
use crate::redact::MARKER;

/// What the index needs to know of a session that changed.
pub struct Change {
    pub number: SessionNumber,
    /// The revision at which messages that were there before last changed or moved.
    pub rewritten: i64,
    /// How many messages it has, with context.
    pub length: u32,
    pub excluded: bool,
    /// Its titles, tags and names. A title that is merely the first prompt is left out.
    pub title: String,
    pub started: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    pub text_bytes: u64,
    pub conversation_bytes: u64,
    pub conversation_messages: u32,
    pub opening: Option<i64>,
    pub family: Option<SessionNumber>,
    pub kind: Kind,
}

impl Archive {
    pub fn session(&self, number: SessionNumber) -> Result<Option<Session>> {
        let found = self.sessions_where("id = ? AND NOT excluded", [number]);
        Ok(self.unless_damaged(number, found)?.and_then(|mut found| found.pop()))
    }

    /// Every session that is not damaged, excluded ones too.
    pub fn readable_sessions(&self) -> Result<Vec<Session>> {
        self.one_by_one(|number| self.sessions_where("id = ?", [number]))
    }

    /// Asks of each session apart, so that a damaged page costs only the sessions on it.
    fn one_by_one<T>(&self, ask: impl Fn(SessionNumber) -> Result<Vec<T>>) -> Result<Vec<T>> {
        // Either place may be the damaged one.
        let last = self.value("SELECT seq FROM sqlite_sequence WHERE name = 'sessions'", []);
        let last = last.or_else(|_| {
            self.value::<Option<u32>>("SELECT max(id) FROM sessions", []).map(Option::flatten)
        })?;
        let mut found = Vec::new();
        for number in (1..=last.unwrap_or(0)).map(SessionNumber) {
            found.extend(self.unless_damaged(number, ask(number))?.into_iter().flatten());
        }
        Ok(found)
    }

    /// Excluded ones too. Masked folders that look alike may differ, so each of those sessions is there.
    pub fn one_session_of_each_folder(&self) -> Result<Vec<Session>> {
        let first_of_each =
            "SELECT min(id) FROM sessions GROUP BY cwd, repository, iif(instr(cwd, ?), id, 0)";
        self.sessions_where(&format!("id IN ({first_of_each})"), [MARKER])
    }

    pub fn session_of(&self, agent: &str, key: &SessionKey) -> Result<Option<Session>> {
        Ok(self.any_session_of(agent, key)?.filter(|session| !session.excluded))
    }

    /// Also finds one that is excluded.
    pub fn any_session_of(&self, agent: &str, key: &SessionKey) -> Result<Option<Session>> {
        Ok(self.sessions_where("native_id = ? AND agent = ?", [key.as_stored(), agent])?.pop())
    }

    /// Excluded ones too.
    pub fn sessions_changed_since(&self, revision: u64) -> Result<Vec<Session>> {
        self.sessions_where("revision > ?", [revision])
    }

    /// The numbers of the sessions that pass, most recent first.
    pub fn select(&self, filter: &Filter) -> Result<Vec<SessionNumber>> {
        let (condition, values) = filter.to_sql(self)?;
        let sql = format!(
            "SELECT id FROM sessions WHERE {condition} AND NOT excluded ORDER BY updated DESC, id"
        );
        match self.column(&sql, params_from_iter(&values)) {
            Err(error) if is_damage(&error) => {}
            selected => return selected,
        }
        let sql = format!(
            "SELECT -updated, id FROM sessions WHERE {condition} AND NOT excluded AND id = ?{}",
            values.len() + 1
        );
        let mut passing = self.one_by_one(|number| {
            let values = values.iter().cloned().chain([number.0.into()]);
            self.all(&sql, params_from_iter(values), |row| {
                <(Option<i64>, SessionNumber)>::try_from(row)
            })
        })?;
        passing.sort_unstable();
        Ok(passing.into_iter().map(|(_, number)| number).collect())
    }

    /// Like [`select`](Self::select), without what would clutter a list: subagents, empty sessions,
    /// and all but the last run of each scheduled job.
    pub fn select_notable(&self, filter: &Filter) -> Result<Vec<SessionNumber>> {
        let (condition, values) = filter.to_sql(self)?;
        let sql = format!(
            "SELECT id, iif(kind = 'automation', opening, NULL) AS job FROM sessions
             WHERE {condition} AND NOT excluded AND kind <> 'subagent' AND message_count > 0
             ORDER BY updated DESC, id"
        );
        let rows = self.all(&sql, params_from_iter(values), |row| row.try_into());
        let mut rows: Vec<(SessionNumber, Option<i64>)> = match rows {
            Err(error) if is_damage(&error) => return self.select(filter),
            rows => rows?,
        };
        let mut jobs = foldhash::HashSet::default();
        rows.retain(|(_, job)| job.is_none_or(|job| jobs.insert(job)));
        Ok(rows.into_iter().map(|(number, _)| number).collect())
    }

    /// The sessions that pass, excluded ones too. A project here is just the one that is named.
    /// A whole project takes its notes with it, but clearing out old sessions leaves them.
    pub fn sessions_to_forget(&self, filter: &Filter) -> Result<Vec<Session>> {
        let is_whole_project = !filter.projects.is_empty() && filter.idle_since.is_none();
        let notes = if is_whole_project { Notes::Included } else { Notes::IfNamed };
        let (condition, values) =
            Filter { is_exact: true, notes, ..filter.clone() }.to_sql(self)?;
        self.sessions_where(
            &format!("{condition} ORDER BY updated DESC, id"),
            params_from_iter(values),
        )
    }

    /// Sessions whose id starts with `start` and ends with `end`, excluded ones too.
    pub fn sessions_with_id(&self, start: &str, end: &str) -> Result<Vec<Session>> {
        self.sessions_where(
            "native_id >= ?1 AND native_id < ?1 || char(1114111)
             AND (?2 = '' OR substr(native_id, -length(?2)) = ?2) ORDER BY updated DESC",
            [start, end],
        )
    }

    /// The latest of the sessions whose id starts with `start`, of one agent or of any.
    pub fn latest_with_id(
        &self,
        start: &str,
        agent: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Session>> {
        self.sessions_where(
            "id IN (SELECT id FROM sessions
                    WHERE native_id >= ?1 AND native_id < ?1 || char(1114111)
                      AND agent = ifnull(?2, agent) AND NOT excluded
                    ORDER BY updated DESC LIMIT ?3)
             ORDER BY updated DESC",
            (start, agent, limit),
        )
    }

    pub fn sessions_with_title(&self, title: &str) -> Result<Vec<Session>> {
        let condition = "folded(?) IN (folded(own_title), folded(title)) AND NOT excluded ORDER BY updated DESC";
        self.sessions_where(condition, [title])
    }

    pub fn sessions_with_title_part(&self, part: &str) -> Result<Vec<Session>> {
        let condition = "instr(folded(ifnull(own_title, title)), folded(?)) AND NOT excluded
                         ORDER BY updated DESC";
        self.sessions_where(condition, [part])
    }

    /// The keys that sort just before and after this session's, which share the most with it.
    pub fn neighbouring_keys(&self, session: &Session) -> Result<Vec<SessionKey>> {
        let sql = "SELECT * FROM (SELECT native_id FROM sessions WHERE native_id < ?1
                                  ORDER BY native_id DESC LIMIT 1)
                   UNION ALL
                   SELECT * FROM (SELECT native_id FROM sessions WHERE native_id >= ?1 AND id <> ?2
                                  ORDER BY native_id LIMIT 1)";
        self.all(sql, (session.key.as_stored(), session.number), |row| row.key("native_id"))
    }

    /// Every folder and repository that a session ran in.
    pub fn folders(&self) -> Result<Vec<String>> {
        // It leaps from one value to the next in the index, where DISTINCT would visit every session.
        // Each series ends with a null, which also finds the repositories of sessions with no folder.
        let sql = "WITH RECURSIVE folders (cwd) AS (
                       SELECT min(cwd) FROM sessions UNION ALL
                       SELECT (SELECT min(cwd) FROM sessions WHERE cwd > f.cwd)
                       FROM folders f WHERE cwd IS NOT NULL
                   ), pairs (cwd, repository) AS (
                       SELECT cwd, (SELECT min(repository) FROM sessions WHERE cwd IS f.cwd)
                       FROM folders f UNION ALL
                       SELECT cwd, (SELECT min(repository) FROM sessions
                                    WHERE cwd IS p.cwd AND repository > p.repository)
                       FROM pairs p WHERE repository IS NOT NULL
                   ) SELECT cwd, repository FROM pairs";
        let pairs = self.all(sql, [], |row| {
            Ok([row.get::<_, Option<String>>("cwd")?, row.get("repository")?])
        })?;
        Ok(pairs.into_iter().flatten().flatten().collect())
    }

    /// The revision of each session's last change, most recent session first.
    pub fn revisions_since(&self, revision: i64) -> Result<Vec<(SessionNumber, i64)>> {
        let sql = "SELECT id, revision FROM sessions WHERE revision > ? AND NOT excluded
                   ORDER BY updated DESC, id";
        self.all(sql, [revision], |row| row.try_into())
    }

    pub fn revision_of(&self, session: SessionNumber) -> Result<Option<i64>> {
        self.value("SELECT revision FROM sessions WHERE id = ? AND NOT excluded", [session])
    }

    /// Whether the session is still there, with the messages that it had then in the same places.
    pub fn has_only_grown_since(&self, session: SessionNumber, revision: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions WHERE id = ? AND rewritten <= ? AND NOT excluded";
        self.exists(sql, (session, revision))
    }

    pub fn changes_since(&self, revision: i64) -> Result<Vec<Change>> {
        self.changes_where("revision > ?", revision)
    }

    /// `None` if the session is gone or damaged.
    pub fn change_of(&self, session: SessionNumber) -> Result<Option<Change>> {
        let found = self.changes_where("id = ?", session.0.into());
        Ok(self.unless_damaged(session, found)?.and_then(|mut found| found.pop()))
    }

    fn changes_where(&self, condition: &str, value: i64) -> Result<Vec<Change>> {
        let sql = format!(
            "SELECT id, rewritten, length, excluded, started, updated, opening, family, kind,
                    text_bytes, conversation_bytes, conversation_messages,
                    concat_ws(char(10), own_title, iif(title_rank > 0, title, NULL), tags, ({NAMES})) AS titles
             FROM sessions WHERE {condition}"
        );
        self.all(&sql, [value], |row| {
            Ok(Change {
                length: row.get("length")?,
                number: row.get("id")?,
                rewritten: row.get("rewritten")?,
                excluded: row.get("excluded")?,
                title: row.get("titles")?,
                started: row.time("started")?,
                updated: row.time("updated")?,
                text_bytes: row.get("text_bytes")?,
                conversation_bytes: row.get("conversation_bytes")?,
                conversation_messages: row.get("conversation_messages")?,
                opening: row.get("opening")?,
                family: row.get("family")?,
                kind: row.named("kind")?.unwrap_or_default(),
            })
        })
    }
}

impl Writer<'_> {
    /// An excluded session stays stored, but leaves the index and every answer.
    pub fn set_excluded(&self, session: SessionNumber, excluded: bool) -> Result<()> {
        let sql = "UPDATE sessions SET excluded = ?1, revision = ?2, rewritten = ?2 WHERE id = ?3";
        self.execute(sql, (excluded, self.revision()?, session))?;
        // The index would go on offering its words as corrections.
        if excluded { self.erase_from_index(session) } else { Ok(()) }
    }
}
