//! Decides which sessions the user's rules on projects match, and hides the excluded ones. One that was
//! stored before stays, out of sight. A new one is not stored.
//!
//! A pattern may mask the very name that a rule names. So a folder is judged before it is masked, and the
//! archive keeps the verdict.

use std::path::Path;

use anyhow::Result;

use super::deadline;
use crate::archive::{Archive, Meta, Writer};
use crate::common::files::with_links_followed;
use crate::config::{Config, ProjectRule};
use crate::model::Session;
use crate::redact::Redactor;

pub fn is_excluded(writer: &Writer, config: &Config, session: &Session) -> Result<bool> {
    let rules = excluding_rules(writer, config, session)?;
    Ok(!rules.is_empty() || config.exclusions.hide_agent(&session.agent))
}

/// Whether a session that has just been read or received must not be stored. If so, its subagents are
/// excluded too, whether they come before or after it.
pub fn is_left_out(writer: &Writer, config: &Config, session: &Session) -> Result<bool> {
    let rules = excluding_rules(writer, config, session)?;
    if rules.is_empty() {
        return Ok(config.exclusions.hide_agent(&session.agent));
    }
    rules.iter().try_for_each(|rule| writer.note_left_out(session, rule.id()))?;
    check(writer, config, writer.children(session)?)?;
    Ok(true)
}

/// Those that match the session or an ancestor: a subagent is told its parent's business, wherever it runs.
/// Also records that they have matched, so that a misspelt rule can be reported.
fn excluding_rules<'a>(
    writer: &Writer,
    config: &'a Config,
    session: &Session,
) -> Result<Vec<&'a ProjectRule>> {
    let mut rules = Vec::new();
    if config.exclusions.projects.is_empty() {
        return Ok(rules);
    }
    let lineage = writer.with_any_ancestors(session)?;
    let unstored_parent = lineage.last().and_then(|eldest| eldest.parent.as_ref());
    for rule in &config.exclusions.projects {
        let was_left_out = |parent| writer.was_left_out(&session.agent, parent, rule.id());
        if matches_any(writer, config, rule, &lineage)?
            || unstored_parent.map_or(Ok(false), was_left_out)?
        {
            writer.set_meta(Meta::ExclusionMatched(rule.fingerprint()), Some(1))?;
            rules.push(rule);
        }
    }
    Ok(rules)
}

/// A subagent or a continuation need not say where it ran, so its ancestors count too.
pub fn is_private(archive: &Archive, config: &Config, session: &Session) -> Result<bool> {
    if config.private_projects.is_empty() {
        return Ok(false);
    }
    let lineage = archive.with_any_ancestors(session)?;
    for rule in &config.private_projects {
        if matches_any(archive, config, rule, &lineage)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the folder is excluded or private.
pub fn has_rule_on(config: &Config, folder: &str) -> bool {
    let there = Session { cwd: Some(folder.to_owned()), ..Session::default() };
    let mut rules = config.exclusions.projects.iter().chain(&config.private_projects);
    rules.any(|rule| names_folder(config, rule, &there))
}

pub fn idle_exclusions<'a>(config: &'a Config, archive: &Archive) -> Result<Vec<&'a str>> {
    let mut idle = Vec::new();
    for rule in &config.exclusions.projects {
        if archive.meta(Meta::ExclusionMatched(rule.fingerprint()))?.is_none() {
            idle.push(rule.written.as_str());
        }
    }
    Ok(idle)
}

pub fn idle_private_projects<'a>(config: &'a Config, archive: &Archive) -> Result<Vec<&'a str>> {
    let mut idle = Vec::new();
    if !config.private_projects.is_empty() {
        let sessions = archive.one_session_of_each_folder()?;
        for rule in &config.private_projects {
            if !matches_any(archive, config, rule, &sessions)? {
                idle.push(rule.written.as_str());
            }
        }
    }
    Ok(idle)
}

fn matches_any(
    archive: &Archive,
    config: &Config,
    rule: &ProjectRule,
    sessions: &[Session],
) -> Result<bool> {
    sessions.iter().try_fold(false, |found, it| Ok(found || matches(archive, config, rule, it)?))
}

fn matches(
    archive: &Archive,
    config: &Config,
    rule: &ProjectRule,
    session: &Session,
) -> Result<bool> {
    if !session.has_masked_folder() {
        return Ok(names_folder(config, rule, session));
    }
    match archive.folder_verdict(session.number, rule.id())? {
        Some(verdict) => Ok(verdict),
        // The real folder is gone, or on another machine. A rule that is masked alike may name it.
        None => Ok(names_folder(config, rule, session)
            || rule.masked(&config.redactor()?).matches(session)),
    }
}

/// Most agents record a folder with its links followed, while a rule names it as the user types it.
fn names_folder(config: &Config, rule: &ProjectRule, session: &Session) -> bool {
    let follow = |path: &Path| {
        let (folders, patience) =
            (vec![(path.to_owned(), ())], deadline::patience(&config.environment));
        deadline::look_into(folders, patience, |path, ()| with_links_followed(path)).pop()?
    };
    rule.matches(session) || rule.behind_links(follow).is_some_and(|it| it.matches(session))
}

/// Saves what each rule says of the session's folder, if `redactor` is about to mask that.
pub fn judge_before_masking(
    writer: &Writer,
    config: &Config,
    redactor: &Redactor,
    session: &Session,
) -> Result<()> {
    let rules = Vec::from_iter(config.exclusions.projects.iter().chain(&config.private_projects));
    if !rules.is_empty() && session.folders().any(|folder| redactor.would_change(folder)) {
        for rule in rules {
            writer.save_folder_verdict(
                session.number,
                rule.id(),
                matches(writer, config, rule, session)?,
            )?;
        }
    }
    Ok(())
}

/// The same for a copy from elsewhere. It may name another folder than ours does, so it lifts no rule.
pub fn judge_on_arrival(
    writer: &Writer,
    config: &Config,
    redactor: &Redactor,
    session: &Session,
) -> Result<()> {
    let earlier = writer.folder_verdicts(session.number)?;
    judge_before_masking(writer, config, redactor, session)?;
    let mut matched = earlier.into_iter().filter(|(_, matches)| *matches);
    matched.try_for_each(|(rule, _)| writer.save_folder_verdict(session.number, rule, true))
}

/// Hides or shows every stored session. Those that were left out are read or fetched again.
pub(super) fn apply_new_rules(writer: &Writer, config: &Config) -> Result<()> {
    writer.reread_for_new_rules()?;
    writer.reset_all_peers()?;
    check(writer, config, writer.sessions_changed_since(0)?)
}

/// Hides the sessions that have moved into an excluded folder, or have only now said where they ran.
pub(super) fn check_changed(writer: &Writer, config: &Config) -> Result<()> {
    if !config.exclusions.is_empty() {
        let checked = writer.meta(Meta::ExclusionsChecked)?.unwrap_or_default();
        check(writer, config, writer.sessions_changed_since(checked)?)?;
        writer
            .set_meta(Meta::ExclusionsChecked, Some(writer.position()?.revision.cast_unsigned()))?;
    }
    Ok(())
}

/// Hides or shows these stored sessions, and their descendants with them.
fn check(writer: &Writer, config: &Config, mut sessions: Vec<Session>) -> Result<()> {
    while let Some(session) = sessions.pop() {
        if is_excluded(writer, config, &session)? != session.excluded {
            writer.set_excluded(session.number, !session.excluded)?;
            sessions.extend(writer.children(&session)?);
        }
    }
    Ok(())
}
