//! What files held before and after edits. Equal content is stored once, whichever sessions saw it.

use anyhow::Result;
use deja_adapters::FileStates;

use super::blocks::{DamagedText, compress, decompress};
use super::{Archive, Writer};
use crate::model::{FileContent, SessionNumber};
use crate::redact::Redactor;

impl Archive {
    /// What the file held before and after the edit at this position, as far as that is stored.
    pub fn file_states(&self, session: SessionNumber, position: u32) -> Result<FileStates> {
        let sql = "SELECT file_before, file_after FROM messages WHERE session = ? AND position = ?";
        let mut rows = self.all(sql, (session, position), |row| row.try_into())?;
        let (before, after) = rows.pop().unwrap_or_default();
        let read = |hash: Option<i64>| {
            hash.map(|hash| self.file_content(hash).map(|text| self.masked(text))).transpose()
        };
        Ok(FileStates { before: read(before)?, after: read(after)? })
    }

    pub fn file_content(&self, hash: i64) -> Result<String> {
        let mut read =
            self.all("SELECT data, length FROM file_contents WHERE hash = ?", [hash], |row| {
                Ok(decompress(row.get_ref("data")?.as_blob()?, row.get("length")?))
            })?;
        Ok(String::from_utf8(read.pop().ok_or(DamagedText)??).map_err(|_| DamagedText)?)
    }
}

impl Writer<'_> {
    pub fn store_file_contents<'a>(
        &self,
        contents: impl IntoIterator<Item = &'a FileContent>,
    ) -> Result<()> {
        for FileContent { hash, text } in contents {
            if !self.exists("SELECT 1 FROM file_contents WHERE hash = ?", [hash])? {
                let sql = "INSERT INTO file_contents (hash, length, data) VALUES (?, ?, ?)";
                self.execute(sql, (hash, text.len(), compress(text.as_bytes())?))?;
            }
        }
        Ok(())
    }

    /// Deletes the contents that no edit names any more.
    pub(super) fn drop_unused_file_contents(&self) -> Result<()> {
        let sql = "DELETE FROM file_contents WHERE hash NOT IN (
                       SELECT file_before FROM messages WHERE file_before IS NOT NULL
                       UNION ALL SELECT file_after FROM messages WHERE file_after IS NOT NULL)";
        self.execute(sql, []).map(drop)
    }

    /// Returns the sessions whose contents changed.
    pub(super) fn redact_file_contents(&self, redactor: &Redactor) -> Result<Vec<SessionNumber>> {
        let mut new_hashes = foldhash::HashMap::default();
        for hash in self.column::<i64>("SELECT hash FROM file_contents", [])? {
            let content = FileContent::new(redactor.redact(&self.file_content(hash)?));
            if content.hash != hash {
                self.store_file_contents([&content])?;
                self.require_scrubbing()?;
                new_hashes.insert(hash, content.hash);
            }
        }
        let mut changed = Vec::new();
        for column in ["file_before", "file_after"].iter().filter(|_| !new_hashes.is_empty()) {
            let sql =
                format!("SELECT id, session, {column} FROM messages WHERE {column} IS NOT NULL");
            for (id, session, old) in
                self.all(&sql, [], |row| <(i64, SessionNumber, i64)>::try_from(row))?
            {
                if let Some(new) = new_hashes.get(&old) {
                    self.execute(
                        &format!("UPDATE messages SET {column} = ? WHERE id = ?"),
                        (new, id),
                    )?;
                    changed.push(session);
                }
            }
        }
        Ok(changed)
    }
}
