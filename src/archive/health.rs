//! Checks the archive's file, without changing it.

use anyhow::Result;

use super::{Archive, turn};

impl Archive {
    /// What is wrong with the file, if anything. It reads all of it.
    pub fn damage(&self) -> Result<Option<String>> {
        let verdict: String = self.value("PRAGMA integrity_check(1)", [])?.unwrap_or_default();
        if verdict != "ok" {
            return Ok(Some(verdict.lines().last().unwrap_or_default().to_owned()));
        }
        let mut select =
            self.connection.prepare("SELECT role, path, text, length, digest FROM messages")?;
        let mut verdicts = select.query_map([], |row| {
            let (path, digest): (Option<String>, i64) = (row.get(1)?, row.get(4)?);
            let text = turn::unpack(row.get_ref(2)?.as_bytes()?, row.get(3)?).ok();
            let read = deja_adapters::Role::from_repr(row.get(0)?).zip(text);
            Ok(read
                .is_some_and(|(role, text)| turn::digest(role, path.as_deref(), &text) == digest))
        })?;
        let damaged = verdicts
            .try_fold(0, |damaged, is_sound| is_sound.map(|it| damaged + usize::from(!it)))?;
        Ok((damaged > 0).then(|| format!("the text of {damaged} of its messages has changed")))
    }
}
