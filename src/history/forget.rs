//! Erasing sessions from deja, and letting them back in. The agents' own copies are never touched.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::{History, quote};
use crate::advice::Advice;
use crate::archive::{Filter, Project, Session, Tombstone, Writer, printable};
use crate::refresh::{self, Progress};

/// What forgetting some sessions comes to.
pub struct Forgetting {
    /// With their subagents.
    pub sessions: Vec<Session>,
    pub messages: u64,
    /// How many of them no agent holds any more, so that they could not be brought back.
    pub only_copies: usize,
    /// Their forks and continuations, which stay.
    pub kept: Vec<Session>,
    /// Whether there is a hub or another machine on which they will be erased too.
    pub travels: bool,
}

impl Forgetting {
    pub fn on_this_machine_alone(self) -> Self {
        Self { travels: false, ..self }
    }
}

#[derive(Serialize)]
pub struct Restored {
    /// The session and the subagents that went with it.
    pub tombstones: Vec<Tombstone>,
    /// How many of them a store still holds.
    pub restored: usize,
    /// Whether a sync may bring back more.
    pub travels: bool,
}

impl History {
    /// The sessions that pass. Part of a project's name is not enough to erase it by.
    pub fn select_to_forget(&self, filter: &Filter) -> Result<Vec<Session>> {
        let sessions = self.archive.sessions_to_forget(filter)?;
        for project in &filter.projects {
            if let Project::Named(name) = project
                && !name.contains('/')
                && let Some(similar) = sessions
                    .iter()
                    .filter_map(|it| it.project.as_ref())
                    .find(|it| it.to_lowercase() != name.to_lowercase())
            {
                bail!(
                    Advice::new(format!("no project is called `{name}`")).hint(format!(
                        "give its whole name, such as `--project {}`",
                        quote(similar)
                    ))
                );
            }
        }
        Ok(sessions)
    }

    /// The same, without those that someone who tidies up cannot have meant: the hidden, the running,
    /// whose next words would be lost too, and the empty whose subagents have something to say.
    pub fn select_to_tidy(&self, filter: &Filter) -> Result<Vec<Session>> {
        let (live, mut chosen) = (self.live_sessions()?, Vec::new());
        for session in self.select_to_forget(filter)? {
            let is_spared = session.excluded
                || live.contains_key(&session.number)
                || (filter.only_empty && self.plan_forgetting(vec![session.clone()])?.messages > 0);
            if !is_spared {
                chosen.push(session);
            }
        }
        Ok(chosen)
    }

    /// The sessions, each followed by its subagents, excluded ones too.
    pub(super) fn families(&self, mut chosen: Vec<Session>) -> Result<Vec<Session>> {
        chosen.sort_by_key(|session| session.spawner().is_some());
        chosen.reverse();
        let (mut sessions, mut seen) = (Vec::new(), HashSet::new());
        while let Some(session) = chosen.pop() {
            if seen.insert(session.number) {
                let children = self.archive.children(&session)?.into_iter();
                chosen.extend(children.rev().filter(|child| child.spawner().is_some()));
                sessions.push(session);
            }
        }
        Ok(sessions)
    }

    pub fn plan_forgetting(&self, chosen: Vec<Session>) -> Result<Forgetting> {
        // A subagent that comes after its parent is forgotten, and let back in, as part of it.
        let (sessions, mut kept) = (self.families(chosen)?, Vec::new());
        let going: HashSet<_> = sessions.iter().map(|session| session.number).collect();
        for session in &sessions {
            kept.extend(
                self.archive
                    .children(session)?
                    .into_iter()
                    .filter(|it| !going.contains(&it.number)),
            );
        }
        Ok(Forgetting {
            messages: sessions.iter().map(|session| u64::from(session.message_count)).sum(),
            only_copies: sessions.iter().filter(|session| session.deleted).count(),
            sessions,
            kept,
            travels: self.has_peers()?,
        })
    }

    /// Returns whether the bytes are gone too. If another process is still reading them, the next
    /// refresh sees to it.
    pub fn forget(&self, plan: &Forgetting, progress: &dyn Progress) -> Result<bool> {
        let writer = self.writer(progress)?;
        refresh::apply_policy(&self.config, &writer)?;
        let forget = if plan.travels { Writer::forget_everywhere } else { Writer::forget };
        plan.sessions.iter().try_for_each(|session| forget(&writer, session))?;
        writer.commit()?;
        refresh::settle(&self.config, &writer, progress)
            .context("it is forgotten, but a later run must erase the last bytes")?;
        Ok(!writer.needs_scrubbing()?)
    }

    pub fn tombstones(&self) -> Result<Vec<Tombstone>> {
        self.archive.tombstones()
    }

    pub fn unforget(
        &self,
        id: &str,
        agent: Option<&str>,
        dry_run: bool,
        progress: &dyn Progress,
    ) -> Result<Restored> {
        let writer = self.writer(progress)?;
        let tombstones = self.tombstone_family(id, agent)?;
        if !dry_run {
            writer.unforget_everywhere(&tombstones[0])?;
            refresh::refresh_with(&self.config, &writer, progress)?.complete()?;
        }
        let mut restored = 0;
        for Tombstone { agent, key, .. } in &tombstones {
            let is_it = |it: &Session| it.agent == *agent && [&it.key, &it.id].contains(&key);
            restored += usize::from(match dry_run {
                true => self.archive.is_held(agent, key)?,
                false => self.archive.sessions_with_id(key, "")?.iter().any(is_it),
            });
        }
        Ok(Restored { tombstones, restored, travels: self.has_peers()? })
    }

    /// The named tombstone, and those of the subagents that were forgotten with it.
    fn tombstone_family(&self, id: &str, agent: Option<&str>) -> Result<Vec<Tombstone>> {
        let mut family = self.tombstones_named(id, agent, true)?;
        let listed = "`deja forget --list` shows what was forgotten";
        match &family[..] {
            [] => bail!(Advice::new(format!("no forgotten session is called `{id}`")).hint(listed)),
            [Tombstone { agent, parent: Some(parent), .. }] => bail!(
                Advice::new(format!("`{id}` is a subagent that was forgotten with its parent"))
                    .hint(format!(
                        "run `deja forget --unforget {}`",
                        quote(&format!("{agent}:{}", printable(parent)))
                    ))
            ),
            [_] => {}
            many => bail!(
                Advice::new(format!("`{id}` could be any of {} forgotten sessions", many.len()))
                    .hint(listed)
            ),
        }
        self.archive.with_subagents(family.remove(0))
    }
}
