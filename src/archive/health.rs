//! Checks the archive's file, without changing it.

use anyhow::Result;
use deja_adapters::Role;

use super::Archive;
use super::blocks::TextPlace;
use super::columns::RowExt;
use super::open::Access;
use super::stats::has_role;
use crate::model::{MessageMeta, Session};

impl Archive {
    /// What is wrong with the file, if anything. It reads all of it.
    pub fn damage(&self) -> Result<Option<String>> {
        if self.access == Access::CutShort {
            return Ok(Some("its file is cut short".to_owned()));
        }
        let report: String = self.value("PRAGMA integrity_check(1)", [])?.unwrap_or_default();
        if report != "ok" {
            return Ok(Some(report.lines().last().unwrap_or_default().to_owned()));
        }
        let mut select = self.connection.prepare(
            "SELECT role, path, block, start, length, digest FROM messages ORDER BY block",
        )?;
        let mut checks = select.query_map([], |row| {
            let (path, stored): (Option<String>, i64) = (row.get("path")?, row.get("digest")?);
            let text = self.text_at(TextPlace::of(row)?).ok();
            let digest =
                |(role, text): (_, String)| MessageMeta::digest(role, path.as_deref(), &text);
            Ok(row.role().ok().zip(text).map(digest) == Some(stored))
        })?;
        let damaged = checks
            .try_fold(0, |damaged, is_sound| is_sound.map(|it| damaged + usize::from(!it)))?;
        if damaged > 0 {
            return Ok(Some(format!("the text of {damaged} of its messages has changed")));
        }
        let hashes: Vec<i64> = self.column("SELECT hash FROM file_contents", [])?;
        let damaged = hashes.into_iter().filter(|&hash| self.file_content(hash).is_err()).count();
        Ok((damaged > 0)
            .then(|| format!("{damaged} of the file contents that it keeps have changed")))
    }

    /// The chats in this machine's stores that have replies, but nothing that those answer. By agent.
    pub fn sessions_without_prompt(&self) -> Result<Vec<Session>> {
        let has = |roles: &[Role]| {
            format!(
                "EXISTS (SELECT 1 FROM messages WHERE session = sessions.id AND {})",
                has_role(roles)
            )
        };
        let (replies, prompts) = (has(&[Role::Assistant]), has(&[Role::User, Role::Summary]));
        let condition = format!(
            "kind = 'chat' AND relation IS NULL AND machine = 0 AND version > 0 AND NOT deleted AND NOT excluded
             AND {replies} AND NOT {prompts} ORDER BY agent, updated DESC"
        );
        self.sessions_where(&condition, [])
    }
}
