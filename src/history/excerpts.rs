//! Files that quote the archive: the log of what hooks added, and conversations for a handoff.
//!
//! None may outlive a forget or a change of the privacy rules. So their folder is named after a hash of
//! both, and a folder of any other name is removed.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::archive::{Archive, Writer};
use crate::common::fingerprint;
use crate::config::Config;
use crate::redact::RULES_VERSION;
use crate::refresh::Derived;

pub(super) struct Excerpts;

impl Excerpts {
    /// It need not exist. Ask for it before reading what goes into it, so that a forget in between outdates it.
    pub fn folder(config: &Config, archive: &Archive) -> Result<PathBuf> {
        let rules = archive.privacy_rules()?;
        let rules = Vec::from_iter(rules.iter().map(|rule| (rule.kind as u8, &rule.text)));
        let name = fingerprint(&(archive.fingerprint_of_tombstones()?, rules, RULES_VERSION));
        Ok(config.excerpts_folder().join(format!("{name:016x}")))
    }

    fn outdated(config: &Config, archive: &Archive) -> Result<Vec<PathBuf>> {
        let Ok(entries) = fs::read_dir(config.excerpts_folder()) else { return Ok(Vec::new()) };
        let current = Self::folder(config, archive)?;
        let folders = entries.flatten().map(|entry| entry.path());
        Ok(folders.filter(|folder| *folder != current && folder.is_dir()).collect())
    }
}

impl Derived for Excerpts {
    fn is_current(&self, config: &Config, archive: &Archive) -> Result<bool> {
        Ok(Self::outdated(config, archive)?.is_empty())
    }

    fn catch_up(&self, config: &Config, writer: &Writer) -> Result<()> {
        Ok(Self::outdated(config, writer)?.iter().try_for_each(fs::remove_dir_all)?)
    }
}
