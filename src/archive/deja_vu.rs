//! The lines of deja-vu's tombstone files that have been followed. A key is `agent:id`.

use anyhow::Result;

use super::{Archive, Writer};

impl Archive {
    /// Each key that this file had when it was last read, and whether it [is borrowed](Self::is_borrowed).
    pub fn deja_vu_keys(&self, file: usize) -> Result<Vec<(String, bool)>> {
        self.all("SELECT key, is_borrowed FROM deja_vu_tombstones WHERE file = ?", [file], |row| {
            row.try_into()
        })
    }

    /// Whether our tombstone exists only because deja-vu has one. `None` if no file has the key.
    pub fn is_borrowed(&self, key: &str) -> Result<Option<bool>> {
        self.value("SELECT is_borrowed FROM deja_vu_tombstones WHERE key = ?", [key])
    }
}

impl Writer<'_> {
    pub fn add_deja_vu_key(&self, key: &str, file: usize, is_borrowed: bool) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO deja_vu_tombstones VALUES (?, ?, ?)",
            (key, file, is_borrowed),
        )?;
        Ok(())
    }

    pub fn remove_deja_vu_key(&self, key: &str, file: usize) -> Result<()> {
        self.execute("DELETE FROM deja_vu_tombstones WHERE key = ? AND file = ?", (key, file))?;
        Ok(())
    }
}
