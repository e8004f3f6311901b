//! What files held before and after edits. Equal content is stored once, whichever sessions saw it.
//!
//! Most contents are versions of one another, so one is compressed against a *base* that is much like it. A base
//! has none itself.

use anyhow::Result;
use deja_adapters::FileStates;
use rusqlite::types::Null;
use xxhash_rust::xxh3::xxh3_64;

use super::blocks::{DamagedText, compress, decompress};
use super::{Archive, Writer, is_damage};
use crate::model::{FileContent, SessionNumber};
use crate::redact::Redactor;

/// Shorter lines, such as braces and imports, are in every file.
const SHORTEST_TELLING_LINE: usize = 40;
/// A version that shrinks less than this against the base becomes a base itself.
const LEAST_SHRINKING: usize = 12;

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
        let sql = "SELECT it.data, it.length, base.data, base.length
                   FROM file_contents it LEFT JOIN file_contents base ON base.hash = it.base WHERE it.hash = ?";
        let mut read = self.all(sql, [hash], |row| row.try_into())?;
        let (frame, length, base, base_length): (Vec<u8>, _, Option<Vec<u8>>, Option<_>) =
            read.pop().ok_or(DamagedText)?;
        let base = base.zip(base_length).map(|(frame, length)| decompress(&frame, length, &[]));
        let text = decompress(&frame, length, &base.transpose()?.unwrap_or_default())?;
        let text = String::from_utf8(text).ok().filter(|text| FileContent::hash_of(text) == hash);
        Ok(text.ok_or(DamagedText)?)
    }
}

/// Two texts have the same likeness about as often as they have the same lines: it is the least of their lines'
/// hashes.
fn likeness(text: &str) -> Option<i32> {
    let lines = text.lines().filter(|line| line.len() >= SHORTEST_TELLING_LINE);
    lines.map(|line| xxh3_64(line.as_bytes()) as i32).min()
}

impl Writer<'_> {
    pub fn store_file_contents<'a>(
        &self,
        contents: impl IntoIterator<Item = &'a FileContent>,
    ) -> Result<()> {
        for FileContent { hash, text } in contents {
            if !self.exists("SELECT 1 FROM file_contents WHERE hash = ?", [hash])? {
                self.store_file_content(*hash, text)?;
            }
        }
        Ok(())
    }

    fn store_file_content(&self, hash: i64, text: &str) -> Result<()> {
        let likeness = likeness(text);
        let sql = "SELECT hash FROM file_contents WHERE likeness = ? ORDER BY id DESC";
        // A damaged base is of no use.
        let base = self
            .value(sql, [likeness])?
            .and_then(|hash| Some((hash, self.file_content(hash).ok()?)));
        let sql =
            "INSERT INTO file_contents (hash, base, likeness, length, data) VALUES (?, ?, ?, ?, ?)";
        if let Some((base, base_text)) = base {
            let frame = compress(text.as_bytes(), base_text.as_bytes())?;
            if frame.len() * LEAST_SHRINKING < text.len() {
                return self.execute(sql, (hash, base, Null, text.len(), frame)).map(drop);
            }
        }
        self.execute(sql, (hash, Null, likeness, text.len(), compress(text.as_bytes(), &[])?))
            .map(drop)
    }

    /// Deletes the contents that no edit names any more. What had one of them as its base is stored anew.
    pub(super) fn drop_unused_file_contents(&self) -> Result<()> {
        let sql = "SELECT json_group_array(hash) FROM file_contents WHERE hash NOT IN (
                       SELECT file_before FROM messages WHERE file_before IS NOT NULL
                       UNION ALL SELECT file_after FROM messages WHERE file_after IS NOT NULL)";
        let (list, unused) = (self.value::<String>(sql, [])?, "(SELECT value FROM json_each(?1))");
        self.execute(
            &format!("UPDATE file_contents SET likeness = NULL WHERE hash IN {unused}"),
            [&list],
        )?;
        let sql = format!(
            "SELECT hash FROM file_contents WHERE base IN {unused} AND hash NOT IN {unused}"
        );
        for hash in self.column(&sql, [&list])? {
            let text = match self.file_content(hash) {
                // It is lost anyway, and must not stop a forget.
                Err(error) if is_damage(&error) => continue,
                text => text?,
            };
            self.execute("DELETE FROM file_contents WHERE hash = ?", [hash])?;
            self.store_file_content(hash, &text)?;
        }
        self.execute(&format!("DELETE FROM file_contents WHERE hash IN {unused}"), [&list])
            .map(drop)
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
