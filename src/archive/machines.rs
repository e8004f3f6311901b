//! This machine, and those whose sessions are in its archive.

use anyhow::Result;

use super::{Archive, Writer};
use crate::redact::Redacted;

impl Archive {
    /// The names of the machines that have a session here.
    pub fn machine_names(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT name FROM machines WHERE EXISTS (
                       SELECT 1 FROM sessions WHERE machine = number AND NOT excluded)
                   ORDER BY name";
        self.all(sql, [], |row| row.get(0))
    }
}

impl Writer<'_> {
    pub fn name_this_machine(&self, name: &Redacted) -> Result<()> {
        let sql =
            "UPDATE machines SET name = ?1, renames = renames + 1 WHERE number = 0 AND name <> ?1";
        self.execute(sql, [&**name])?;
        Ok(())
    }
}
