//! Reading sessions.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use deja_adapters::{DATE_SEPARATOR, Kind, Relation, Tokens, own_id};
use jiff::Timestamp;
use rusqlite::params_from_iter;
use serde::{Deserialize, Serialize};

use super::messages::timestamp;
use super::{Archive, Filter};

const NAMES: &str = "SELECT group_concat(full_name, ' ') FROM names
                     WHERE native_id = sessions.native_id AND agent = sessions.agent";

/// A session's number in this archive. It is never reused, and never shown.
pub type SessionId = u32;

/// Serialises to the session object of every JSON document.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    #[serde(skip)]
    pub number: SessionId,
    #[serde(skip)]
    pub excluded: bool,
    #[serde(rename = "harness")]
    pub agent: String,
    /// The agent's own id.
    pub id: String,
    /// The id under which it is stored: with its start, if the agent's ids repeat.
    #[serde(skip)]
    pub key: String,
    #[serde(skip)]
    pub parent_key: Option<String>,
    pub title: Option<String>,
    pub project: Option<String>,
    pub cwd: Option<String>,
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub path: Option<String>,
    pub profile: Option<String>,
    pub channel: Option<String>,
    pub model: Option<Model>,
    pub kind: Kind,
    pub parent: Option<String>,
    pub relation: Option<Relation>,
    pub started: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    pub message_count: u32,
    pub tool_calls: u32,
    pub tokens: Option<Tokens>,
    pub deleted: bool,
    pub archived: bool,
    pub tags: Vec<String>,
    /// hcom's names for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    pub source: Provenance,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub id: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// `local` if deja read it from an agent on this machine, otherwise `imported`.
    #[serde(skip_deserializing)]
    pub origin: &'static str,
    /// The name of its machine.
    pub instance: String,
}

impl Session {
    pub fn headline(&self) -> &str {
        self.title.as_deref().unwrap_or("(untitled)")
    }

    /// The key of the session that started this one as its subagent.
    pub fn spawner(&self) -> Option<&str> {
        self.parent_key.as_deref().filter(|_| self.relation == Some(Relation::Subagent))
    }
}

/// `agent:id`, which names one session.
impl fmt::Display for Session {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.agent, printable(&self.key))
    }
}

/// What the index needs to know of a session that changed.
pub struct Change {
    pub session: SessionId,
    /// Whether messages that were there before have changed or moved.
    pub rewritten: bool,
    pub excluded: bool,
    /// Its titles, tags and names. A title that is merely the first prompt is left out.
    pub title: String,
    pub started: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    pub text_bytes: u64,
    pub opening: Option<i64>,
    pub kind: Kind,
}

impl Archive {
    pub fn session(&self, number: SessionId) -> Result<Option<Session>> {
        Ok(self.sessions_where("id = ? AND NOT excluded", [number])?.pop())
    }

    pub fn session_of(&self, agent: &str, id: &str) -> Result<Option<Session>> {
        Ok(self.sessions_where("native_id = ? AND agent = ? AND NOT excluded", [id, agent])?.pop())
    }

    /// Whether deja has read the session from its agent's store, on any machine.
    pub fn was_read_from_agent(&self, agent: &str, id: &str) -> Result<bool> {
        let sql = "SELECT edition > 0 FROM sessions WHERE native_id = ? AND agent = ?";
        Ok(self.value(sql, [id, agent])?.unwrap_or_default())
    }

    /// The numbers of the sessions that pass, most recent first.
    pub fn select(&self, filter: &Filter) -> Result<Vec<SessionId>> {
        let (condition, values) = filter.to_sql(self)?;
        let sql = format!(
            "SELECT id FROM sessions WHERE {condition} AND NOT excluded ORDER BY updated DESC, id"
        );
        self.all(&sql, params_from_iter(values), |row| row.get(0))
    }

    /// Like [`select`](Self::select), without what would clutter a list: subagents, empty sessions,
    /// and all but the last run of each scheduled job.
    pub fn select_notable(&self, filter: &Filter) -> Result<Vec<SessionId>> {
        let (condition, values) = filter.to_sql(self)?;
        let sql = format!(
            "SELECT id, max(updated) AS latest FROM sessions
             WHERE {condition} AND NOT excluded AND kind <> 'subagent' AND message_count > 0
             GROUP BY iif(kind = 'automation' AND opening IS NOT NULL, opening, id)
             ORDER BY latest DESC, id"
        );
        self.all(&sql, params_from_iter(values), |row| row.get(0))
    }

    /// The sessions that pass, excluded ones too. To name one clone is not to give up the others.
    pub fn sessions_to_forget(&self, filter: &Filter) -> Result<Vec<Session>> {
        let (condition, values) = Filter { without_clones: true, ..filter.clone() }.to_sql(self)?;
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

    pub fn children(&self, parent: &Session) -> Result<Vec<Session>> {
        let condition = "parent = ? AND agent = ? ORDER BY started";
        self.sessions_where(condition, [&parent.key, &parent.agent])
    }

    /// The ids that sort just before and after this session's, which share the most with it.
    pub fn neighbouring_ids(&self, session: &Session) -> Result<Vec<String>> {
        let sql = "SELECT * FROM (SELECT native_id FROM sessions WHERE native_id < ?1
                                  ORDER BY native_id DESC LIMIT 1)
                   UNION ALL
                   SELECT * FROM (SELECT native_id FROM sessions WHERE native_id >= ?1 AND id <> ?2
                                  ORDER BY native_id LIMIT 1)";
        self.all(sql, (&session.key, session.number), |row| row.get(0))
    }

    /// Every folder and repository that a session ran in.
    pub fn folders(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT cwd, repository FROM sessions INDEXED BY sessions_by_folder";
        let pairs = self.all(sql, [], |row| Ok([row.get::<_, Option<String>>(0)?, row.get(1)?]))?;
        Ok(pairs.into_iter().flatten().flatten().collect())
    }

    pub fn changes_since(&self, revision: i64) -> Result<Vec<Change>> {
        let sql = format!("SELECT id, rewritten > ?1, excluded,
                    concat_ws(char(10), own_title, iif(title_rank > 0, title, NULL), tags, ({NAMES})),
                    updated, text_bytes, opening, kind, started
             FROM sessions WHERE revision > ?1");
        self.all(&sql, [revision], |row| {
            Ok(Change {
                session: row.get(0)?,
                rewritten: row.get(1)?,
                excluded: row.get(2)?,
                title: row.get(3)?,
                updated: timestamp(row.get(4)?),
                started: timestamp(row.get(8)?),
                text_bytes: row.get(5)?,
                opening: row.get(6)?,
                kind: parsed(row.get(7)?).unwrap_or_default(),
            })
        })
    }

    pub(super) fn sessions_where(
        &self,
        condition: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Vec<Session>> {
        let sql = format!(
            "SELECT id, agent, native_id, ifnull(own_title, title), project, cwd, repository, branch, path, profile,
                    channel, model, kind, parent, relation, started, updated, message_count,
                    tool_calls, input_tokens, output_tokens, cached_tokens, deleted, archived,
                    excluded, tags, ({NAMES}), machine = 0 AND edition > 0,
                    (SELECT name FROM machines WHERE number = machine)
             FROM sessions WHERE {condition}"
        );
        self.all(&sql, parameters, |row| {
            let tokens = match row.get(19)? {
                Some(input) => Some(Tokens { input, output: row.get(20)?, cached: row.get(21)? }),
                None => None,
            };
            let (key, parent_key): (String, Option<String>) = (row.get(2)?, row.get(13)?);
            Ok(Session {
                number: row.get(0)?,
                agent: row.get(1)?,
                id: own_id(&key).to_owned(),
                key,
                title: row.get(3)?,
                project: row.get(4)?,
                cwd: row.get(5)?,
                repository: row.get(6)?,
                branch: row.get(7)?,
                path: row.get(8)?,
                profile: row.get(9)?,
                channel: row.get(10)?,
                model: row.get::<_, Option<String>>(11)?.map(|id| Model { id }),
                kind: parsed(row.get(12)?).unwrap_or_default(),
                parent: parent_key.as_deref().map(|key| own_id(key).to_owned()),
                parent_key,
                relation: parsed(row.get(14)?),
                started: timestamp(row.get(15)?),
                updated: timestamp(row.get(16)?),
                message_count: row.get(17)?,
                tool_calls: row.get(18)?,
                tokens,
                deleted: row.get(22)?,
                archived: row.get(23)?,
                excluded: row.get(24)?,
                tags: words(row.get(25)?),
                names: words(row.get(26)?),
                source: Provenance {
                    origin: if row.get(27)? { "local" } else { "imported" },
                    instance: row.get(28)?,
                },
            })
        })
    }
}

/// A key as people see and type it.
pub fn printable(key: &str) -> String {
    key.replace(DATE_SEPARATOR, "@")
}

fn words(text: Option<String>) -> Vec<String> {
    text.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

fn parsed<T: FromStr>(text: Option<String>) -> Option<T> {
    text?.parse().ok()
}
