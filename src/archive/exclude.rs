//! Hides the sessions that the user excludes. One that was stored before stays, out of sight; a new
//! one is not stored.

use anyhow::Result;

use super::{Archive, SessionId, Writer};
use crate::config::{Exclusions, Whereabouts};

/// The revision up to which sessions have been held against the rules.
const JUDGED: &str = "exclusions judged";

impl Archive {
    /// Whether the rule with this fingerprint has ever kept a session out, or hidden one.
    pub fn rule_has_matched(&self, rule: u64) -> Result<bool> {
        Ok(self.fact(&matched(rule))?.is_some())
    }
}

fn matched(rule: u64) -> String {
    format!("exclusion {rule:x} matched")
}

impl Writer<'_> {
    /// Hides or shows every stored session, and has those that were kept out read or fetched again.
    pub fn change_exclusions(&self, exclusions: &Exclusions) -> Result<()> {
        let kept_out = "SELECT l.source, l.native_id FROM locations l JOIN sources s ON s.id = l.source
                        WHERE NOT EXISTS (SELECT 1 FROM sessions
                                          WHERE native_id = l.native_id AND agent = s.agent AND NOT excluded)
                        AND (s.agent, l.native_id) NOT IN (SELECT agent, native_id FROM tombstones)";
        self.execute(
            &format!("UPDATE locations SET mark = NULL WHERE (source, native_id) IN ({kept_out})"),
            [],
        )?;
        // A source that holds no session may hold titles.
        self.execute(
            &format!(
                "UPDATE sources SET stamp = NULL, bookmark = NULL
                 WHERE id IN (SELECT source FROM ({kept_out})) OR id NOT IN (SELECT source FROM locations)"
            ),
            [],
        )?;
        self.forget_scan_digests()?;
        self.start_over_with_all_peers()?;
        self.exclude_since(exclusions, 0)
    }

    /// Hides the sessions that have moved into an excluded folder, or have only now said where they ran.
    pub fn exclude_changed(&self, exclusions: &Exclusions) -> Result<()> {
        if !exclusions.is_empty() {
            self.exclude_since(exclusions, self.fact(JUDGED)?.unwrap_or_default())?;
            self.set_fact(JUDGED, Some(self.position()?.revision.cast_unsigned()))?;
        }
        Ok(())
    }

    fn exclude_since(&self, exclusions: &Exclusions, revision: u64) -> Result<()> {
        let sql =
            "SELECT id, excluded, agent, cwd, repository, profile FROM sessions WHERE revision > ?";
        type Stored = (SessionId, bool, String, Option<String>, Option<String>, Option<String>);
        for (session, was_excluded, agent, cwd, repository, profile) in
            self.all(sql, [revision], |row| Stored::try_from(row))?
        {
            let (cwd, repository, profile) =
                (cwd.as_deref(), repository.as_deref(), profile.as_deref());
            if self
                .is_excluded(exclusions, Whereabouts { agent: &agent, cwd, repository, profile })?
                != was_excluded
            {
                let sql = "UPDATE sessions SET excluded = NOT excluded, revision = ?1, rewritten = ?1 WHERE id = ?2";
                self.execute(sql, (self.revision()?, session))?;
            }
        }
        Ok(())
    }

    pub(super) fn is_excluded(
        &self,
        exclusions: &Exclusions,
        session: Whereabouts,
    ) -> Result<bool> {
        for rule in exclusions.projects.iter().filter(|rule| rule.matches(session)) {
            self.set_fact(&matched(rule.fingerprint()), Some(1))?;
        }
        Ok(exclusions.hide(session))
    }
}
