//! Takes up a change of the privacy settings, or holds it back until the user has seen what it does.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::History;
use crate::common::advice::Advice;
use crate::common::files::LockTimeout;
use crate::model::{PrivacyKind, PrivacyRule};
use crate::redact::{Redactor, Toll};
use crate::refresh::{self, Progress};

/// What `deja index --apply-settings` would do.
pub struct PendingSettings {
    /// Each with what it would mask.
    pub patterns: Vec<(String, Toll)>,
    /// The rules that would end, because no file that deja can see states them.
    pub ending: Vec<PrivacyRule>,
}

impl History {
    /// Makes the configuration obey the archive's rules too, and has the archive remember the new ones.
    /// While the archive `lacks_text`, a new pattern's toll cannot be counted, so it is held.
    pub(super) fn adopt_privacy_rules(&mut self, lacks_text: bool) -> Result<()> {
        // Another process may save the same rules and keep the lock for long, so the wait is in steps.
        while !self.obey_stored_rules()? {
            let step = LockTimeout::After(Duration::from_millis(20));
            let Some(writer) = self.archive.writer(step, || ())? else { continue };
            let stored = writer.privacy_rules()?;
            self.config.obey(&stored);
            let judge = |rule: PrivacyRule| {
                let is_new = rule.kind == PrivacyKind::RedactPatterns
                    && !stored.iter().any(|it| it.is_like(&rule));
                Ok(PrivacyRule {
                    is_held: rule.is_held
                        || (is_new && (lacks_text || self.is_too_broad(&rule.text)?)),
                    ..rule
                })
            };
            let rules =
                self.config.privacy.to_store().into_iter().map(judge).collect::<Result<_>>()?;
            writer.save_privacy_rules(&rules)?;
            writer.commit()?;
        }
        Ok(())
    }

    /// Returns whether the archive has all the rules that are now in force.
    pub(super) fn obey_stored_rules(&mut self) -> Result<bool> {
        let stored = self.archive.privacy_rules()?;
        self.config.obey(&stored);
        let held = self.config.privacy.held_patterns();
        self.archive.mask_with((!held.is_empty()).then(|| Redactor::new(&held)).transpose()?);
        let wanted = self.config.privacy.to_store();
        // An archive on a read-only disk cannot note that a rule has moved to another file, and need not.
        let is_same = |one: &BTreeSet<PrivacyRule>, other: &BTreeSet<PrivacyRule>| {
            one.iter().all(|rule| other.iter().any(|it| it.is_like(rule)))
        };
        Ok(wanted == stored || (!self.archive.is_writable() && is_same(&wanted, &stored)))
    }

    pub fn pending_settings(&self, progress: &dyn Progress) -> Result<PendingSettings> {
        // Only the writer sees the text without the held patterns' masks.
        let _writer = self.context(progress).writer()?;
        let held = self.config.privacy.held_patterns().into_iter();
        Ok(PendingSettings {
            patterns: held
                .map(|pattern| Ok((pattern.clone(), self.toll(&pattern)?)))
                .collect::<Result<_>>()?,
            ending: self.config.privacy.unseen().cloned().collect(),
        })
    }

    /// Makes the settings that this process sees the only ones, and applies them all.
    pub fn approve_settings(mut self, progress: &dyn Progress) -> Result<Self> {
        let approved = self.config.privacy.to_store_on_approval();
        self.context(progress).write(|writer| writer.save_privacy_rules(&approved))?;
        self.obey_stored_rules()?;
        Ok(self)
    }

    /// For work that copies sessions elsewhere. Masked copies could replace whole ones there, and whole ones
    /// would hold what the pattern is meant to hide.
    pub fn require_no_held_pattern(&self) -> Result<(), Advice> {
        self.require_no_held_pattern_to("nothing can be exported, shared or synced")
    }

    pub(super) fn require_no_held_pattern_to(&self, refusal: &str) -> Result<(), Advice> {
        match self.config.privacy.held_patterns().len() {
            0 => Ok(()),
            _ => Err(Advice::new(format!(
                "{refusal} while a redaction pattern is waiting for your approval"
            ))
            .hint(
                "correct the pattern, or run `deja index --apply-settings` to see what it would \
                 mask",
            )),
        }
    }

    /// The rules on projects that match no session, and so may be misspelt. Each is a sentence.
    pub fn idle_rules(&self) -> Result<Vec<String>> {
        let exclusions = refresh::idle_exclusions(&self.config, &self.archive)?.into_iter();
        let private = refresh::idle_private_projects(&self.config, &self.archive)?.into_iter();
        Ok(exclusions
            .map(|rule| format!("the exclusion `{rule}` matches no session"))
            .chain(private.map(|rule| format!("the private project `{rule}` matches no session")))
            .collect())
    }

    fn is_too_broad(&self, pattern: &str) -> Result<bool> {
        let redactor = self.config.redactor_of(&[pattern.to_owned()])?;
        Ok(Toll::of_ordinary_text(&redactor).is_heavy() || self.toll(pattern)?.is_heavy())
    }

    fn toll(&self, pattern: &str) -> Result<Toll> {
        let (redactor, mut toll) =
            (self.config.redactor_of(&[pattern.to_owned()])?, Toll::default());
        self.archive.each_searchable(1..=self.archive.position()?.message, |row| {
            toll.add_masking(&row.message.text, &redactor);
            Ok(())
        })?;
        let mut hidden = Toll::default();
        for session in self.archive.excluded_sessions()? {
            self.archive
                .messages(session, 0..u32::MAX)?
                .iter()
                .for_each(|it| hidden.add_masking(&it.text, &redactor));
        }
        toll.add_hidden(&hidden);
        Ok(toll)
    }
}
