//! What is known of a session besides its row: hcom's names for it, and how deja last launched it.

use anyhow::Result;
use deja_adapters::SessionKey;
use deja_platform::process::Process;
use jiff::Timestamp;

use super::columns::RowExt;
use super::{Archive, Writer};
use crate::model::{Session, SessionNumber};
use crate::redact::Redacted;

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
                let arguments =
                    serde_json::from_str(row.get_ref("arguments")?.as_str()?).unwrap_or_default();
                Ok(LastLaunch { arguments, time: row.time("time")? })
            },
        );
        Ok(launches?.pop())
    }

    /// The processes that deja became when it ran an agent. Most have ended.
    pub fn launched_processes(&self) -> Result<Vec<(SessionNumber, Process)>> {
        let sql =
            "SELECT session, pid, process_start FROM launches WHERE process_start IS NOT NULL";
        self.all(sql, [], |row| {
            Ok((
                row.get("session")?,
                Process { pid: row.get("pid")?, start: row.get("process_start")? },
            ))
        })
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
    /// Adds the names that came with a session from another machine, unless a session here has them.
    pub fn adopt_names(&self, session: &Redacted<Session>) -> Result<()> {
        let Session { names, agent, key, .. } = session.get();
        for name in names {
            self.execute(
                "INSERT OR IGNORE INTO names SELECT ?1, ?1, ?2, ?3
                 WHERE NOT EXISTS (SELECT 1 FROM names WHERE full_name = ?1)",
                (name, agent, key.as_stored()),
            )?;
        }
        Ok(())
    }

    /// Gives the name to a session, which need not be stored yet, and takes it from any other.
    pub fn give_name(
        &self,
        name: &Redacted,
        full_name: &Redacted,
        agent: &str,
        key: &SessionKey,
    ) -> Result<()> {
        let row = (name.to_lowercase(), full_name.to_lowercase(), agent, key.as_stored());
        let sql = "SELECT 1 FROM names WHERE (name, full_name, agent, native_id) = (?, ?, ?, ?)";
        if self.exists(sql, row.clone())? || self.is_forgotten(agent, key)? {
            return Ok(());
        }
        let touch = "UPDATE sessions SET revision = ? WHERE (native_id, agent) IN (SELECT native_id, agent FROM names WHERE name = ?)";
        self.execute(touch, (self.revision()?, &row.0))?;
        self.execute("REPLACE INTO names VALUES (?, ?, ?, ?)", row.clone())?;
        self.execute(touch, (self.revision()?, &row.0))?;
        Ok(())
    }
}
