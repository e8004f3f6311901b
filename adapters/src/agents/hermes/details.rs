//! Derives a session's details from its row.

use jiff::SignedDuration;
use serde::Deserialize;

use super::rows::SessionRow;
use crate::{Details, Kind, Parent, Relation, TitleRank};

/// A continuation may start up to this long before its parent is closed.
const ALLOWED_OVERLAP: SignedDuration = SignedDuration::from_secs(1);

/// The values of `end_reason` with which the gateway ends a chat's session and starts its next.
const RESET_REASONS: [&str; 6] =
    ["daily", "idle", "resume_pending_expired", "session_reset", "session_switch", "suspended"];

#[derive(Default, Deserialize)]
struct ModelConfig {
    cwd: Option<String>,
    #[serde(rename = "_branched_from")]
    branched_from: Option<String>,
    #[serde(rename = "_delegate_from")]
    delegate_from: Option<String>,
    #[serde(rename = "_reset_from")]
    reset_from: Option<String>,
}

impl ModelConfig {
    fn of(session: &SessionRow) -> Self {
        let json = session.model_config.as_deref();
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

/// All details except the profile and the working directory, which need more than this row.
pub(super) fn describe(session: &SessionRow, parent: Option<Parent>) -> Details {
    let is_delegated = parent.as_ref().is_some_and(|parent| parent.relation == Relation::Subagent);
    let kind = match session.source.as_deref() {
        _ if is_delegated => Kind::Subagent,
        Some("subagent") => Kind::Subagent,
        Some("cron" | "webhook") => Kind::Automation,
        _ => Kind::Chat,
    };
    let mut details = Details {
        repository: session.git_repo_root.clone(),
        branch: session.git_branch.clone(),
        model: session.model.clone(),
        channel: session.source.clone(),
        kind: Some(kind),
        parent,
        archived: Some(session.archived),
        started: session.started,
        ..Details::default()
    };
    let rank = match session.title_source.as_deref() {
        Some("llm" | "derived") => TitleRank::Generated,
        _ => TitleRank::Given,
    };
    details.offer_title(rank, session.title.as_deref().unwrap_or_default());
    details
}

/// How the session relates to the one in `parent_session_id`. `None` after a reset, which starts an
/// unrelated conversation.
pub(super) fn parent(session: &SessionRow, parent: Option<&SessionRow>) -> Option<Parent> {
    let id = session.parent_id.as_ref().filter(|id| **id != session.id)?;
    let config = ModelConfig::of(session);
    // A continuation inherits the markers, so one counts only if it names the direct parent.
    let names_parent = |marker: &Option<String>| marker.as_ref() == Some(id);
    let relation = if names_parent(&config.branched_from) {
        Relation::Fork
    } else if names_parent(&config.delegate_from) {
        Relation::Subagent
    } else if names_parent(&config.reset_from)
        || parent.is_some_and(|it| follows_reset(session, it))
    {
        return None;
    } else {
        parent.map_or(Relation::Subagent, |parent| unmarked_relation(session, parent))
    };
    Some(Parent { id: id.clone(), relation })
}

/// Older releases do not mark a reset. A subagent is told apart by not having its parent's chat.
fn follows_reset(child: &SessionRow, parent: &SessionRow) -> bool {
    child.session_key.is_some()
        && child.session_key == parent.session_key
        && parent.end_reason.as_deref().is_some_and(|reason| RESET_REASONS.contains(&reason))
}

fn unmarked_relation(child: &SessionRow, parent: &SessionRow) -> Relation {
    let is_subagent = |session: &SessionRow| session.source.as_deref() == Some("subagent");
    let ran_alongside = (child.started.zip(parent.ended))
        .is_some_and(|(started, ended)| ended.duration_since(started) > ALLOWED_OVERLAP);
    match parent.end_reason.as_deref() {
        _ if is_subagent(child) && !is_subagent(parent) => Relation::Subagent,
        Some("branched") => Relation::Fork,
        Some("compression") if !ran_alongside => Relation::Continuation,
        _ => Relation::Subagent,
    }
}

pub(super) fn recorded_cwd(session: &SessionRow) -> Option<String> {
    session.cwd.clone().or_else(|| ModelConfig::of(session).cwd)
}

pub(super) fn cwd_in_prompt(prompt: &str) -> Option<String> {
    let cwd = prompt.lines().find_map(|line| line.strip_prefix("Current working directory: "))?;
    Some(cwd.trim().to_owned())
}

/// Whether the session may be a group chat, in which each message starts with its sender's name.
pub(super) fn may_be_group_chat(session: &SessionRow) -> bool {
    const NOT_MESSENGERS: [&str; 10] = [
        "acp",
        "api_server",
        "cli",
        "cron",
        "desktop",
        "local",
        "subagent",
        "tool",
        "tui",
        "webhook",
    ];
    session.chat_type.as_deref() != Some("dm")
        && session.source.as_deref().is_some_and(|source| !NOT_MESSENGERS.contains(&source))
}
