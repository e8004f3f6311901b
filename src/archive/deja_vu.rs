//! Follows deja-vu's tombstones. Each is taken over once, so that unforgetting it here holds.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Writer;

impl Writer<'_> {
    /// `files` has the keys in each of deja-vu's files, or `None` for one that is missing. A session
    /// comes back only if every file that named it is still there, and no longer does.
    pub fn follow_tombstones(&self, files: &[Option<BTreeSet<String>>]) -> Result<()> {
        let mut withdrawn = Vec::new();
        for (file, keys) in files.iter().enumerate() {
            let Some(keys) = keys else { continue };
            for key in keys {
                let is_lent = match self.is_lent(key)? {
                    Some(is_lent) => is_lent,
                    None => self.take_over(key)?,
                };
                self.execute(
                    "INSERT OR IGNORE INTO deja_vu_tombstones VALUES (?, ?, ?)",
                    (key, file, is_lent),
                )?;
            }
            let sql = "SELECT key, lent FROM deja_vu_tombstones WHERE file = ?";
            let known = self.all(sql, [file], |row| <(String, bool)>::try_from(row))?;
            withdrawn.extend(
                known.into_iter().filter(|(key, _)| !keys.contains(key)).map(|it| (file, it)),
            );
        }
        for (file, (key, is_lent)) in withdrawn {
            self.execute(
                "DELETE FROM deja_vu_tombstones WHERE key = ? AND file = ?",
                (&key, file),
            )?;
            if is_lent && self.is_lent(&key)?.is_none() {
                let named = self
                    .tombstones()?
                    .into_iter()
                    .find(|it| format!("{}:{}", it.agent, it.id) == key);
                if let Some(tombstone) = named {
                    self.with_subagents(tombstone)?.iter().try_for_each(|it| self.unforget(it))?;
                }
            }
        }
        Ok(())
    }

    /// Whether our tombstone is there only for deja-vu's sake; `None` if the key is new to us.
    fn is_lent(&self, key: &str) -> Result<Option<bool>> {
        self.value("SELECT lent FROM deja_vu_tombstones WHERE key = ?", [key])
    }

    /// Returns whether the session was not forgotten already.
    fn take_over(&self, key: &str) -> Result<bool> {
        let Some((agent, id)) = key.split_once(':') else { return Ok(false) };
        let is_new = !self.is_forgotten(agent, id)?;
        self.add_tombstone(agent, id, None)?;
        let stored = self.sessions_with_id(id, "")?;
        stored
            .iter()
            .filter(|it| it.agent == agent && it.id == id)
            .try_for_each(|it| self.forget(it))?;
        Ok(is_new)
    }
}
