//! The privacy rules that have been applied, and what they decided about folders that are now masked.

use std::collections::BTreeSet;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use deja_adapters::SessionKey;
use deja_platform::fs::path_to_bytes;

use super::columns::RowExt;
use super::{Archive, Writer};
use crate::model::{PrivacyRule, Session, SessionNumber};
use crate::redact::Redactor;

impl Archive {
    pub fn privacy_rules(&self) -> Result<BTreeSet<PrivacyRule>> {
        let rules = self.all("SELECT * FROM privacy_rules", [], |row| {
            let (file, is_held) = (Some(row.path("file")?), row.get("is_held")?);
            let text = BASE64_STANDARD.decode(row.get::<_, String>("text")?).ok();
            let text = text.and_then(|text| String::from_utf8(text).ok());
            Ok(row.named("kind")?.zip(text).map(|(kind, text)| PrivacyRule {
                kind,
                text,
                file,
                is_held,
            }))
        })?;
        Ok(rules.into_iter().flatten().collect())
    }

    /// Whether the rule matched the session's folder before it was masked, if that is known.
    pub fn folder_verdict(&self, session: SessionNumber, rule: u64) -> Result<Option<bool>> {
        let sql = "SELECT matches FROM folder_verdicts WHERE session = ? AND rule = ?";
        self.value(sql, (session, rule.cast_signed()))
    }

    pub fn folder_verdicts(&self, session: SessionNumber) -> Result<Vec<(u64, bool)>> {
        let sql = "SELECT rule, matches FROM folder_verdicts WHERE session = ?";
        self.all(sql, [session], |row| {
            Ok((row.hash("rule")?.unwrap_or_default(), row.get("matches")?))
        })
    }

    pub fn was_left_out(&self, agent: &str, key: &SessionKey, rule: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM left_out WHERE agent = ? AND native_id = ? AND rule = ?";
        self.exists(sql, (agent, key.as_stored(), rule.cast_signed()))
    }

    pub fn excluded_sessions(&self) -> Result<Vec<SessionNumber>> {
        self.column("SELECT id FROM sessions WHERE excluded", [])
    }

    /// Hides what `mask` matches from every reader but the [`Writer`], which must see what is stored.
    pub fn mask_with(&mut self, mask: Option<Redactor>) {
        self.mask = mask;
    }

    pub(super) fn mask(&self) -> Option<&Redactor> {
        self.mask.as_ref().filter(|_| !self.is_writing.get())
    }

    pub fn masked(&self, text: String) -> String {
        match self.mask() {
            Some(mask) => mask.redact(&text).into_inner(),
            None => text,
        }
    }

    pub(super) fn masked_column(
        &self,
        row: &rusqlite::Row,
        column: &str,
    ) -> rusqlite::Result<Option<String>> {
        Ok(row.get::<_, Option<String>>(column)?.map(|text| self.masked(text)))
    }
}

impl Writer<'_> {
    pub fn save_privacy_rules(&self, rules: &BTreeSet<PrivacyRule>) -> Result<()> {
        self.execute("DELETE FROM privacy_rules", [])?;
        for PrivacyRule { kind, text, file, is_held } in rules {
            let (file, text) = (file.as_deref().map(path_to_bytes), BASE64_STANDARD.encode(text));
            let sql = "INSERT INTO privacy_rules (file, kind, text, is_held) VALUES (?, ?, ?, ?)";
            self.execute(sql, (file, kind.to_string(), text, is_held))?;
        }
        Ok(())
    }

    pub fn note_left_out(&self, session: &Session, rule: u64) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO left_out VALUES (?, ?, ?)";
        self.execute(sql, (&session.agent, session.key.as_stored(), rule.cast_signed())).map(drop)
    }

    pub fn save_folder_verdict(
        &self,
        session: SessionNumber,
        rule: u64,
        matches: bool,
    ) -> Result<()> {
        let sql = "REPLACE INTO folder_verdicts VALUES (?, ?, ?)";
        self.execute(sql, (session, rule.cast_signed(), matches)).map(drop)
    }
}
