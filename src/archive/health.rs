//! Checks the archive's file, without changing it.

use anyhow::Result;

use super::Archive;
use super::columns::RowExt;
use super::compression::decompress;
use crate::model::MessageMeta;

impl Archive {
    /// What is wrong with the file, if anything. It reads all of it.
    pub fn damage(&self) -> Result<Option<String>> {
        let report: String = self.value("PRAGMA integrity_check(1)", [])?.unwrap_or_default();
        if report != "ok" {
            return Ok(Some(report.lines().last().unwrap_or_default().to_owned()));
        }
        let mut select =
            self.connection.prepare("SELECT role, path, text, length, digest FROM messages")?;
        let mut checks = select.query_map([], |row| {
            let (path, stored): (Option<String>, i64) = (row.get("path")?, row.get("digest")?);
            let text = decompress(row.get_ref("text")?.as_bytes()?, row.get("length")?).ok();
            let digest =
                |(role, text): (_, String)| MessageMeta::digest(role, path.as_deref(), &text);
            Ok(row.role().ok().zip(text).map(digest) == Some(stored))
        })?;
        let damaged = checks
            .try_fold(0, |damaged, is_sound| is_sound.map(|it| damaged + usize::from(!it)))?;
        Ok((damaged > 0).then(|| format!("the text of {damaged} of its messages has changed")))
    }
}
