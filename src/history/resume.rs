//! Works out the command that reopens a session in its agent, or that deletes it there.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use deja_adapters::{Agent, Deletion, Relation, Target, is_server};
use serde::Serialize;

use super::shell::command_line;
use super::{History, quote};
use crate::advice::Advice;
use crate::archive::{Location, Session};

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Resumption {
    pub session: Session,
    pub argv: Vec<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<&'static str, String>,
    /// All of the above, for a shell.
    pub command: String,
    pub warnings: Vec<String>,
}

impl History {
    /// Asks the agent's store, not the archive, whether the session is still there.
    pub fn plan_resume(&self, session: Session) -> Result<Resumption> {
        let mut warnings = Vec::new();
        let session = self.resumable(session, &mut warnings)?;
        let agent = agent_of(&session)?;
        let location = self.live_location(agent, &session, &mut warnings)?;
        let launch = agent.adapter.resume(target(&session, &location), &self.config.environment);
        // No agent's own ids start with a dash, and the agent would take one for a flag.
        let Some(launch) = launch.filter(|_| !session.id.starts_with('-')) else {
            bail!(self.refusal(&session, format!("{} cannot reopen this session", agent.name))?);
        };

        let cwd = session.cwd.clone().filter(|cwd| Path::new(cwd).is_absolute());
        match &cwd {
            Some(cwd) if !Path::new(cwd).is_dir() => {
                warnings.push(format!("its folder, {cwd}, is gone"))
            }
            Some(_) => {}
            None => warnings.push("its folder is not known".to_owned()),
        }
        if self.config.find_program(&launch.argv[0]).next().is_none() {
            warnings.push(format!("`{}` is not on your PATH", launch.argv[0]));
        }
        let children = self.archive.children(&session)?;
        if let Some(next) = children.iter().find(|it| it.relation == Some(Relation::Continuation)) {
            warnings.push(format!(
                "it was compacted into {}: {} opens its newest continuation",
                next.id, agent.name
            ));
        }
        let command = command_line(&launch, cwd.as_deref());
        Ok(Resumption {
            session,
            argv: launch.argv,
            cwd,
            env: launch.env.into_iter().collect(),
            command,
            warnings,
        })
    }

    /// Why deja will not delete the session, and the two things that the user may have meant.
    pub fn refuse_deletion(&self, session: &Session) -> Result<Advice> {
        let agent = agent_of(session)?;
        let mut advice = Advice::new(format!("deja never changes {}'s history", agent.name));
        let locations = self.archive.locations(session)?;
        let mut live = locations.iter().filter(|location| !location.backup).peekable();
        if live.peek().is_none() {
            advice = advice.hint(format!("{} no longer has this session", agent.name));
        }
        for location in live {
            let source = quote(&location.source.to_string_lossy());
            let way = match agent
                .adapter
                .deletion(target(session, location), &self.config.environment)
            {
                Deletion::Command(launch) => format!("run `{}`", command_line(&launch, None)),
                Deletion::RemoveSource => format!("run `rm {source}`"),
                Deletion::RemoveFolder => format!(
                    "run `rm -r {}`",
                    quote(&location.source.parent().unwrap_or(&location.source).to_string_lossy())
                ),
                Deletion::InAgent => "use its own list of sessions".to_owned(),
                Deletion::EditSource => format!("remove its entries from {source}"),
            };
            advice = advice.hint(format!("to delete it in {}, {way}", agent.name));
        }
        Ok(advice.hint(format!(
            "to erase deja's copy, run `deja forget {}`",
            quote(&self.whole_id(session)?)
        )))
    }

    /// A subagent has no life of its own, so it gives way to the session that started it.
    fn resumable(&self, mut session: Session, warnings: &mut Vec<String>) -> Result<Session> {
        let mut seen = vec![session.number];
        while let Some(id) = session.spawner() {
            let Some(parent) = self
                .archive
                .session_of(&session.agent, id)?
                .filter(|it| !seen.contains(&it.number))
            else {
                bail!(self.refusal(
                    &session,
                    format!("{} is a subagent whose parent is gone", session.id)
                )?);
            };
            warnings.push(format!(
                "{} is a subagent; this resumes its parent, {}",
                session.id, parent.id
            ));
            seen.push(parent.number);
            session = parent;
        }
        Ok(session)
    }

    fn live_location(
        &self,
        agent: &Agent,
        session: &Session,
        warnings: &mut Vec<String>,
    ) -> Result<Location> {
        let (backups, live): (Vec<_>, Vec<_>) =
            self.archive.locations(session)?.into_iter().partition(|it| it.backup);
        let (was_live, mut unsure) = (!live.is_empty(), None);
        for location in live
            .into_iter()
            .filter(|it| is_server(&it.source) || it.source.try_exists().unwrap_or(true))
        {
            match agent.adapter.holds(target(session, &location), &self.config.environment) {
                Ok(true) => return Ok(location),
                Ok(false) => {}
                Err(error) => unsure = unsure.or(Some((location, error))),
            }
        }
        if let Some((location, error)) = unsure {
            warnings.push(format!(
                "cannot check that {} still holds it: {error}",
                location.source.display()
            ));
            return Ok(location);
        }
        let problem = match backups.first() {
            Some(backup) if !was_live => format!(
                "session {} is only in a backup, {}, where {} does not look",
                session.id,
                backup.source.display(),
                agent.name
            ),
            _ => format!(
                "session {} was deleted in {}, so it cannot be resumed",
                session.id, agent.name
            ),
        };
        Err(self.refusal(session, problem)?.into())
    }

    fn refusal(&self, session: &Session, problem: String) -> Result<Advice> {
        Ok(Advice::new(problem)
            .hint(format!("read deja's copy with `deja show {}`", quote(&self.whole_id(session)?))))
    }
}

fn agent_of(session: &Session) -> Result<&'static Agent, Advice> {
    deja_adapters::agent(&session.agent).ok_or_else(|| {
        Advice::new(format!("this deja does not know the agent `{}`", session.agent))
    })
}

fn target<'a>(session: &'a Session, location: &'a Location) -> Target<'a> {
    Target { id: &session.id, store: &location.store, source: &location.source }
}
