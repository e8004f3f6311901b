//! This machine, and those whose sessions are in its archive.

use anyhow::Result;

use super::{Archive, Header, Session, Writer};
use crate::redact::Redacted;

#[derive(Clone)]
pub struct Machine {
    pub id: String,
    pub name: String,
    /// How `ssh` reached it, if it ever has.
    pub host: Option<String>,
}

impl Archive {
    pub fn this_machine(&self) -> Result<Machine> {
        self.machine_where("number = ?", 0)
    }

    pub fn machine_of(&self, session: &Session) -> Result<Machine> {
        self.machine_where("number = (SELECT machine FROM sessions WHERE id = ?)", session.number)
    }

    fn machine_where(&self, condition: &str, number: u32) -> Result<Machine> {
        let sql = format!("SELECT id, name, host FROM machines WHERE {condition}");
        Ok(self.connection.prepare_cached(&sql)?.query_row([number], |row| {
            Ok(Machine { id: row.get(0)?, name: row.get(1)?, host: row.get(2)? })
        })?)
    }

    /// Grows whenever a machine changes its name.
    pub fn machine_renames(&self) -> Result<u64> {
        let sql = "SELECT sum(renames - 1) FROM machines WHERE renames > 1";
        Ok(self.value(sql, [])?.flatten().unwrap_or_default())
    }

    /// The names of the machines that have a session here.
    pub fn machine_names(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT name FROM machines WHERE EXISTS (
                       SELECT 1 FROM sessions WHERE machine = number AND NOT excluded)
                   ORDER BY name";
        self.all(sql, [], |row| row.get(0))
    }
}

impl Writer<'_> {
    /// Returns the number of the header's machine. A header that names none becomes this machine's.
    pub(super) fn note_machine(&self, Header { session, ledger }: &mut Header) -> Result<i64> {
        if ledger.machine_id.is_empty() {
            ledger.machine_id = self.this_machine()?.id;
        }
        self.execute(
            "INSERT INTO machines (id, name, renames) VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET name = ?2, renames = ?3 WHERE number > 0 AND renames < ?3",
            (&ledger.machine_id, &session.source.instance, ledger.machine_renames),
        )?;
        let sql = "SELECT number FROM machines WHERE id = ?";
        Ok(self.value(sql, [&ledger.machine_id])?.unwrap_or_default())
    }

    /// Records that `host` leads to the machine, if any of its sessions has ever come here.
    pub fn set_host(&self, machine_id: &str, host: &str) -> Result<()> {
        let sql = "UPDATE machines SET host = ?2 WHERE id = ?1 AND host IS NOT ?2";
        self.execute(sql, [machine_id, host])?;
        Ok(())
    }

    pub fn name_this_machine(&self, name: &Redacted) -> Result<()> {
        let sql =
            "UPDATE machines SET name = ?1, renames = renames + 1 WHERE number = 0 AND name <> ?1";
        self.execute(sql, [&**name])?;
        Ok(())
    }
}
