//! Hides the sessions that the user excludes. One that was stored before stays, out of sight. A new
//! one is not stored.

use anyhow::Result;

use crate::archive::{Meta, Writer};
use crate::config::Exclusions;
use crate::model::Session;

/// Also records which rules have matched, so that a misspelt one can be reported.
pub fn is_excluded(writer: &Writer, exclusions: &Exclusions, session: &Session) -> Result<bool> {
    for rule in exclusions.projects.iter().filter(|rule| rule.matches(session)) {
        writer.set_meta(Meta::ExclusionMatched(rule.fingerprint()), Some(1))?;
    }
    Ok(exclusions.hide(session))
}

/// Hides or shows every stored session. Those that were left out are read or fetched again.
pub(super) fn apply_new_rules(writer: &Writer, exclusions: &Exclusions) -> Result<()> {
    writer.reread_excluded()?;
    writer.reset_all_peers()?;
    check_since(writer, exclusions, 0)
}

/// Hides the sessions that have moved into an excluded folder, or have only now said where they ran.
pub(super) fn check_changed(writer: &Writer, exclusions: &Exclusions) -> Result<()> {
    if !exclusions.is_empty() {
        check_since(writer, exclusions, writer.meta(Meta::ExclusionsChecked)?.unwrap_or_default())?;
        writer
            .set_meta(Meta::ExclusionsChecked, Some(writer.position()?.revision.cast_unsigned()))?;
    }
    Ok(())
}

fn check_since(writer: &Writer, exclusions: &Exclusions, revision: u64) -> Result<()> {
    for session in writer.sessions_changed_since(revision)? {
        if is_excluded(writer, exclusions, &session)? != session.excluded {
            writer.set_excluded(session.number, !session.excluded)?;
        }
    }
    Ok(())
}
