//! What is known of a session besides its agent's record: the user's title and tags, hcom's names
//! for it, and how deja last launched it.

use anyhow::Result;
use deja_adapters::Process;
use jiff::Timestamp;

use super::messages::timestamp;
use super::{Archive, Session, SessionId, Writer};
use crate::redact::Redacted;

pub const LONGEST_TAG: usize = 64;

pub fn is_tag(text: &str) -> bool {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "-_./:+".contains(letter);
    (1..=LONGEST_TAG).contains(&text.chars().count()) && text.chars().all(is_allowed)
}

/// The last resume of a session through deja.
pub struct LastLaunch {
    pub arguments: Vec<String>,
    pub time: Option<Timestamp>,
}

impl Archive {
    /// The session that last had this name, with or without its tag.
    pub fn session_named(&self, name: &str) -> Result<Option<Session>> {
        let condition = "NOT excluded AND (native_id, agent) IN (
                             SELECT native_id, agent FROM names WHERE ?1 IN (name, full_name))";
        Ok(self.sessions_where(condition, [name.to_lowercase()])?.pop())
    }

    pub fn last_launch(&self, session: &Session) -> Result<Option<LastLaunch>> {
        let launches = self.all(
            "SELECT arguments, time FROM launches WHERE session = ?",
            [session.number],
            |row| {
                let arguments = serde_json::from_str(row.get_ref(0)?.as_str()?).unwrap_or_default();
                Ok(LastLaunch { arguments, time: timestamp(row.get(1)?) })
            },
        );
        Ok(launches?.pop())
    }

    /// The processes that deja became when it ran an agent. Most have ended.
    pub fn launched_processes(&self) -> Result<Vec<(SessionId, Process)>> {
        let sql =
            "SELECT session, pid, process_start FROM launches WHERE process_start IS NOT NULL";
        self.all(sql, [], |row| Ok((row.get(0)?, Process { pid: row.get(1)?, start: row.get(2)? })))
    }

    /// It needs no [`Writer`], whose lock a long refresh may hold, since the index is not concerned.
    pub fn record_launch(
        &self,
        session: &Session,
        arguments: &[Redacted],
        process: Option<Process>,
    ) -> Result<()> {
        let arguments =
            serde_json::to_string(&arguments.iter().map(|word| &**word).collect::<Vec<_>>())?;
        let (pid, start) = (process.map(|it| it.pid), process.and_then(|it| it.start));
        self.connection.execute(
            "REPLACE INTO launches SELECT id, ?, ?, ?, ? FROM sessions WHERE id = ?",
            (arguments, Timestamp::now().as_millisecond(), pid, start, session.number),
        )?;
        Ok(())
    }
}

impl Writer<'_> {
    /// `None` goes back to the agent's title.
    pub fn rename(&self, session: &Session, title: Option<&Redacted>) -> Result<()> {
        let sql =
            "UPDATE sessions SET own_title = ?, renames = renames + 1, revision = ? WHERE id = ?";
        self.execute(sql, (title.map(|title| &**title), self.revision()?, session.number))?;
        Ok(())
    }

    /// `tags` are separated by spaces.
    pub fn set_tags(&self, session: &Session, tags: &Redacted) -> Result<()> {
        let sql = "UPDATE sessions SET tags = nullif(?, ''), revision = ? WHERE id = ?";
        self.execute(sql, (&**tags, self.revision()?, session.number))?;
        let removed = session.tags.iter().filter(|old| !tags.split(' ').any(|tag| tag == *old));
        for tag in removed {
            let sql = "INSERT INTO tag_changes VALUES (?, ?, 2)
                       ON CONFLICT DO UPDATE SET changes = changes + changes % 2";
            self.execute(sql, (session.number, tag))?;
        }
        for tag in tags.split(' ') {
            let sql = "UPDATE tag_changes SET changes = changes | 1 WHERE session = ? AND tag = ?";
            self.execute(sql, (session.number, tag))?;
        }
        Ok(())
    }

    /// Gives the name to a session, which need not be stored yet, and takes it from any other.
    pub fn give_name(
        &self,
        name: &Redacted,
        full_name: &Redacted,
        agent: &str,
        id: &str,
    ) -> Result<()> {
        let row = (name.to_lowercase(), full_name.to_lowercase(), agent, id);
        let sql = "SELECT 1 FROM names WHERE (name, full_name, agent, native_id) = (?, ?, ?, ?)";
        if self.value::<u8>(sql, row.clone())?.is_some() || self.is_forgotten(agent, id)? {
            return Ok(());
        }
        let touch = "UPDATE sessions SET revision = ? WHERE (native_id, agent) IN (SELECT native_id, agent FROM names WHERE name = ?)";
        self.execute(touch, (self.revision()?, &row.0))?;
        self.execute("REPLACE INTO names VALUES (?, ?, ?, ?)", row.clone())?;
        self.execute(touch, (self.revision()?, &row.0))?;
        Ok(())
    }
}
