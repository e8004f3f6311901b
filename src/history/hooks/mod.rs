//! What a hook adds to an agent's session. Nothing here waits for a lock or reads an agent's store.

mod log;
mod state;

use anyhow::Result;
use deja_adapters::Relation;
use jiff::Timestamp;
use state::SessionState;

use self::log::{HookLog, LogEntry};
use super::History;
use super::answers::{Audience, quoted};
use crate::archive::Filter;
use crate::config::Config;
use crate::model::{Session, SessionNumber};
use crate::refresh::Silent;

/// The session whose agent has called the hook. The archive may not have it yet.
pub struct Caller {
    pub agent: &'static str,
    pub id: String,
}

/// Text for the caller. It counts as given only once it is [recorded](Self::record), so what misses
/// the deadline comes with the next prompt.
pub struct Addition {
    entry: LogEntry,
    state: SessionState,
    log: HookLog,
}

impl Caller {
    /// The next addition will have the brief again, and the session's own work.
    pub fn note_compaction(&self, config: &Config) -> Result<()> {
        let Some(mut state) = SessionState::lock(config, self)? else { return Ok(()) };
        // The summary may have lost the brief too.
        (state.given.awaits_hand_back, state.given.has_brief) = (true, false);
        state.save()
    }
}

impl Addition {
    pub fn text(&self) -> &str {
        &self.entry.text
    }

    pub fn record(self) -> Result<()> {
        self.state.save()?;
        self.log.append(&self.entry)
    }
}

impl History {
    /// Whatever the caller is due: the brief once, its own work after a compaction, and the sessions
    /// that bear on the prompt and that it has not been given.
    pub fn addition(&self, caller: &Caller, prompt: Option<&str>) -> Result<Option<Addition>> {
        let Some(mut state) = SessionState::lock(&self.config, caller)? else { return Ok(None) };
        // Before any text is read: a forget that comes in between must outdate this log.
        let log = HookLog::new(&self.config, &self.archive)?;
        let own = self.archived(caller)?;
        let (given, mut parts, project) = (&mut state.given, Vec::new(), self.current_project());
        let audience = Audience {
            folder: self.environment().current_dir.clone(),
            callers: self.conversation_of(own.as_ref())?,
            told: given.hits.iter().copied().map(SessionNumber).collect(),
        };
        if !std::mem::replace(&mut given.has_brief, true) {
            parts.push(self.brief(&project, &audience, &Silent)?.markdown);
        }
        if let Some(own) = &own
            && std::mem::take(&mut given.awaits_hand_back)
        {
            parts.extend(self.hand_back(own)?);
        }
        if let Some(prompt) = prompt {
            let here = Filter { here: Some(project), ..Filter::default() };
            let hits = self.recall(prompt, here, &audience, &Silent)?;
            given.hits.extend(hits.iter().map(|hit| hit.session.number.0));
            parts.push(self.recall_text(&hits));
        }
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() {
            return state.save().map(|()| None);
        }
        let entry = LogEntry {
            time: Timestamp::now(),
            harness: caller.agent.to_owned(),
            session: caller.id.clone(),
            text: quoted(&Vec::from_iter(parts.iter().map(|it| it.trim_end())).join("\n\n")),
        };
        Ok(Some(Addition { entry, state, log }))
    }

    /// What hooks have added lately, the latest first.
    pub fn hook_log(&self) -> Result<Vec<LogEntry>> {
        HookLog::new(&self.config, &self.archive)?.read()
    }

    fn archived(&self, caller: &Caller) -> Result<Option<Session>> {
        let mut sessions = self.archive.sessions_with_id(&caller.id, "")?.into_iter();
        Ok(sessions.find(|it| it.agent == caller.agent && it.id() == caller.id && !it.excluded))
    }

    /// The session with its copies, the one that it carries on, and the subagents of all these.
    fn conversation_of(&self, session: Option<&Session>) -> Result<Vec<SessionNumber>> {
        let Some(session) = session else { return Ok(Vec::new()) };
        let mut sessions = self.copies(session)?;
        if let Some(parent) = &session.parent
            && session.relation != Some(Relation::Subagent)
        {
            sessions.extend(self.archive.session_of(&session.agent, parent)?);
        }
        sessions.push(session.clone());
        Ok(self.archive.with_subagents(sessions)?.iter().map(|it| it.number).collect())
    }
}
