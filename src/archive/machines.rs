//! This machine, and those whose sessions are in its archive.

use anyhow::Result;

use super::columns::RowExt;
use super::{Archive, Writer};
use crate::model::{Machine, MachineNumber, Session};
use crate::redact::Redacted;

impl Archive {
    pub fn this_machine(&self) -> Result<Machine> {
        let mut select =
            self.connection.prepare_cached("SELECT * FROM machines WHERE number = ?")?;
        Ok(select.query_row([MachineNumber::THIS], |row| {
            let (number, renames) = (MachineNumber::THIS, row.counter("renames")?);
            Ok(Machine { number, id: row.get("id")?, name: row.get("name")?, renames })
        })?)
    }

    /// How `ssh` reached the machine, if it ever has.
    pub fn host_of(&self, machine: &Machine) -> Result<Option<String>> {
        Ok(self.value("SELECT host FROM machines WHERE number = ?", [machine.number])?.flatten())
    }

    /// Whether deja has synced with it. A machine that an imported file merely names is no host to connect to.
    pub fn is_peer(&self, machine: &Machine) -> Result<bool> {
        let sql = "SELECT 1 FROM machines WHERE number = ? AND (is_peer OR host IS NOT NULL)";
        self.exists(sql, [machine.number])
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
        self.column(sql, [])
    }
}

impl Writer<'_> {
    /// Adds the session's machine, or takes its newer name. Returns its number in this archive.
    pub fn register_machine(&self, session: &Redacted<Session>) -> Result<MachineNumber> {
        let Machine { id, name, renames, .. } = &session.get().machine;
        self.execute(
            "INSERT INTO machines (id, name, renames) VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET name = ?2, renames = ?3 WHERE number > 0 AND renames < ?3",
            (id, name, renames),
        )?;
        Ok(self.value("SELECT number FROM machines WHERE id = ?", [id])?.unwrap_or_default())
    }

    /// Records that `host` leads to the machine, if any of its sessions has ever come here.
    pub fn set_host(&self, machine_id: &str, host: &str) -> Result<()> {
        let sql = "UPDATE machines SET host = ?2 WHERE id = ?1 AND host IS NOT ?2";
        self.execute(sql, [machine_id, host])?;
        Ok(())
    }

    pub fn mark_as_peer(&self, machine: MachineNumber) -> Result<()> {
        let sql = "UPDATE machines SET is_peer = 1 WHERE number = ? AND number > 0 AND NOT is_peer";
        self.execute(sql, [machine]).map(drop)
    }

    /// Makes an archive that has no session yet the successor of the one that had this id.
    pub fn adopt_machine_id(&self, id: &str) -> Result<()> {
        let sql = "UPDATE machines SET id = ?1 WHERE number = 0 AND ?1 <> '' AND NOT EXISTS (SELECT 1 FROM sessions)";
        self.execute(sql, [id]).map(drop)
    }

    pub fn name_this_machine(&self, name: &Redacted) -> Result<()> {
        let sql =
            "UPDATE machines SET name = ?1, renames = renames + 1 WHERE number = 0 AND name <> ?1";
        self.execute(sql, [&**name])?;
        Ok(())
    }
}
