//! Which privacy rules bind this process: those that it can see, and those that the archive remembers.
//!
//! A file that this process cannot see, as under cron or at the far end of SSH, may still be there for
//! others. So only a file that can be read takes its own rules back.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::model::{PrivacyKind, PrivacyRule};

#[derive(Clone, Default)]
pub struct Privacy {
    /// What the files and variables say now.
    stated: BTreeSet<PrivacyRule>,
    files_read: Vec<PathBuf>,
    in_force: BTreeSet<PrivacyRule>,
}

impl Privacy {
    pub(super) fn new(rules: impl Iterator<Item = PrivacyRule>, files_read: Vec<PathBuf>) -> Self {
        let stated = BTreeSet::from_iter(rules.filter(|rule| !rule.text.trim().is_empty()));
        Self { in_force: stated.clone(), stated, files_read }
    }

    /// Joins what is stated with what the archive has stored.
    pub(super) fn join(&mut self, stored: &BTreeSet<PrivacyRule>) {
        let is_unseen = |rule: &&PrivacyRule| {
            rule.file.as_ref().is_some_and(|it| !self.files_read.contains(it))
        };
        let judged = |rule: &PrivacyRule| PrivacyRule {
            is_held: stored.iter().any(|it| it.is_like(rule) && it.is_held),
            ..rule.clone()
        };
        self.in_force =
            self.stated.iter().chain(stored.iter().filter(is_unseen)).map(judged).collect();
    }

    /// What the archive is to remember.
    pub fn to_store(&self) -> BTreeSet<PrivacyRule> {
        self.in_force.iter().filter(|rule| rule.file.is_some()).cloned().collect()
    }

    /// What it is to remember once the user has approved the settings as they are.
    pub fn to_store_on_approval(&self) -> BTreeSet<PrivacyRule> {
        self.stated.iter().filter(|rule| rule.file.is_some()).cloned().collect()
    }

    /// The rules of one kind that apply to what is stored.
    pub fn texts(&self, kind: PrivacyKind) -> BTreeSet<&str> {
        let rules = self.in_force.iter().filter(|rule| rule.kind == kind && !rule.is_held);
        rules.map(|rule| rule.text.as_str()).collect()
    }

    pub fn patterns(&self) -> Vec<String> {
        self.texts(PrivacyKind::RedactPatterns).into_iter().map(str::to_owned).collect()
    }

    pub fn held_patterns(&self) -> Vec<String> {
        let held = self.in_force.iter().filter(|rule| rule.is_held);
        BTreeSet::from_iter(held.map(|rule| rule.text.clone())).into_iter().collect()
    }

    /// The rules that are in force only because the archive remembers them.
    pub fn unseen(&self) -> impl Iterator<Item = &PrivacyRule> {
        self.in_force.iter().filter(|rule| !self.stated.iter().any(|it| it.is_like(rule)))
    }
}
