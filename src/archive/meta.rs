//! The archive's single values, such as its revision.

use std::fmt;

use anyhow::Result;
use foldhash::HashMap;

use super::{Archive, Writer};

/// Displays as the name under which the value is stored.
#[derive(Clone, Copy)]
pub enum Meta<'a> {
    /// Random. It tells this archive from one that has replaced it.
    Identity,
    /// Grows by one with each transaction that changes a session.
    Revision,
    /// A hash of an agent's files, as they were when a refresh last read them all.
    Scan(&'a str),
    HcomScan,
    /// Hashes of the settings that have been applied to the stored sessions.
    RedactionRules,
    Patterns,
    PrivateProjects,
    Exclusions,
    DejaVuTombstones,
    MachineName,
    /// The revision up to which sessions have been checked against the exclusions.
    ExclusionsChecked,
    /// Set once the exclusion with this hash has matched a session.
    ExclusionMatched(u64),
    /// The revision up to which copies of sessions have been looked for.
    CopiesTraced,
    /// Of the newest deja that has written here. It grows with each change to an adapter or to redaction.
    Generation,
    /// Set while the file, or only its log, may still hold bytes of deleted rows.
    NeedsScrubbing,
}

impl fmt::Display for Meta<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Identity => "identity",
            Self::Revision => "revision",
            Self::Scan(agent) => return write!(out, "scan of {agent}"),
            Self::HcomScan => "scan of hcom",
            Self::RedactionRules => "redaction rules",
            Self::Patterns => "patterns",
            Self::PrivateProjects => "private projects",
            Self::Generation => "generation",
            Self::Exclusions => "exclusions",
            Self::DejaVuTombstones => "tombstones of deja-vu",
            Self::MachineName => "name of the machine",
            Self::ExclusionsChecked => "exclusions judged",
            Self::ExclusionMatched(rule) => return write!(out, "exclusion {rule:x} matched"),
            Self::CopiesTraced => "copies traced",
            Self::NeedsScrubbing => "unscrubbed",
        })
    }
}

impl Archive {
    pub fn meta(&self, key: Meta) -> Result<Option<u64>> {
        let value = self.value("SELECT value FROM facts WHERE name = ?", [key.to_string()])?;
        Ok(value.map(i64::cast_unsigned))
    }

    /// Every [`Meta::Scan`], by agent.
    pub fn scans(&self) -> Result<HashMap<String, u64>> {
        let sql = "SELECT substr(name, length(?1) + 1), value FROM facts
                   WHERE substr(name, 1, length(?1)) = ?1";
        let scans = self.all(sql, [Meta::Scan("").to_string()], |row| {
            Ok((row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned()))
        })?;
        Ok(scans.into_iter().collect())
    }
}

impl Writer<'_> {
    /// `None` removes it.
    pub fn set_meta(&self, key: Meta, value: Option<u64>) -> Result<()> {
        // Writing the same value would open a transaction, and touch the file, for nothing.
        if self.meta(key)? != value {
            let name = key.to_string();
            match value.map(u64::cast_signed) {
                Some(value) => self.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))?,
                None => self.execute("DELETE FROM facts WHERE name = ?", [name])?,
            };
        }
        Ok(())
    }

    /// Makes the next refresh compare every agent's files with the archive.
    pub(super) fn clear_scans(&self) -> Result<()> {
        self.execute("DELETE FROM facts WHERE name LIKE ?", [Meta::Scan("%").to_string()])?;
        Ok(())
    }
}
