//! Erasing sessions from deja, and letting them back in. The agents' own copies are never touched.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail};
use deja_adapters::Medium;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{History, Lookup};
use crate::archive::{Filter, Location, Project};
use crate::common::advice::Advice;
use crate::common::fingerprint;
use crate::common::shell::quote;
use crate::model::{Session, SessionNumber, Tombstone};
use crate::refresh::{Problem, Progress};
use crate::sync;

/// Not every agent shows that it is running, so an empty session this new may still be open.
const MAY_BE_OPEN: SignedDuration = SignedDuration::from_hours(24);

/// Which sessions the user has asked to forget: those with these ids, those that pass the filter, or
/// with both, those that do both.
#[derive(Default)]
pub struct ForgetSelection<'a> {
    pub ids: &'a [String],
    /// Its agent also tells apart sessions that have the same id.
    pub filter: Filter,
    /// Whether the filter takes excluded sessions too. A front that cannot show them must not erase them.
    pub with_excluded: bool,
}

impl ForgetSelection<'_> {
    /// Whether it can take sessions that the user has not named.
    pub fn is_bulk(&self) -> bool {
        Filter { agents: Vec::new(), ..self.filter.clone() } != Filter::default()
    }
}

/// What a forget would erase.
pub struct ForgetPlan {
    /// With their subagents.
    pub sessions: Vec<Session>,
    pub messages: u64,
    /// How many of them no agent holds any more, so that they could not be brought back.
    pub only_copies: usize,
    /// Their forks, continuations and notes, which stay.
    pub kept: Vec<Session>,
    /// Whether there is a hub or another machine on which they will be erased too.
    pub travels: bool,
}

impl ForgetPlan {
    /// Stands for exactly these sessions as they are now, and for how far the forget reaches.
    pub fn seal(&self) -> u64 {
        let sessions = BTreeSet::from_iter(self.sessions.iter().map(|it| (it.number, it.length)));
        fingerprint(&(sessions, self.travels))
    }

    /// The sessions that can be spared one by one. A subagent goes if its parent does.
    pub fn roots(&self) -> impl Iterator<Item = &Session> {
        let going: HashSet<_> = self.sessions.iter().map(|it| (&it.agent, &it.key)).collect();
        self.sessions
            .iter()
            .filter(move |it| it.spawner().is_none_or(|key| !going.contains(&(&it.agent, key))))
    }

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
    /// Refreshes first, and fails if that does: a session in use must not pass for an old or empty one.
    /// Also returns what could not be read.
    pub fn select_to_forget(
        &self,
        selection: &ForgetSelection,
        progress: &dyn Progress,
    ) -> Result<(Vec<Session>, Vec<Problem>)> {
        let ForgetSelection { ids, filter, with_excluded } = selection;
        let problems = self.refresh(progress)?.problems;
        let find = |id: &String| self.find(id, filter.only_agent(), Lookup::ToForget);
        let mut named = ids.iter().map(find).collect::<Result<Vec<_>>>()?;
        if !selection.is_bulk() {
            return Ok((named, problems));
        }
        let passing = self.forgettable(filter, *with_excluded)?;
        named.retain(|session| passing.iter().any(|other| other.number == session.number));
        Ok((if ids.is_empty() { passing } else { named }, problems))
    }

    /// The sessions that a forget with this filter would take now.
    pub fn forgettable(&self, filter: &Filter, with_excluded: bool) -> Result<Vec<Session>> {
        let mut passing = self.passing_exactly(filter)?;
        passing.retain(|session| with_excluded || !session.excluded);
        if filter.idle_since.is_none() && !filter.only_empty {
            return Ok(passing);
        }
        // Someone who clears out old or empty sessions means none that is in use, whose next words would be lost.
        let (live, now) = (self.live_sessions()?, Timestamp::now());
        let in_use_since = filter.idle_since.unwrap_or(now - MAY_BE_OPEN);
        let is_in_use =
            |it: &Session| live.contains_key(&it.number) || it.updated >= Some(in_use_since);
        let (mut verdicts, mut chosen) = (HashMap::new(), Vec::new());
        for session in passing {
            let root = self.root_of(&session)?;
            let is_spared = match verdicts.entry(root.number) {
                Entry::Occupied(verdict) => *verdict.get(),
                Entry::Vacant(verdict) => {
                    *verdict.insert(self.archive.with_subagents(vec![root])?.iter().any(is_in_use))
                }
            };
            if !(is_spared
                || (filter.only_empty && self.plan_forget(vec![session.clone()])?.messages > 0))
            {
                chosen.push(session);
            }
        }
        Ok(chosen)
    }

    /// The session that started this subagent, or its subagents. Any other session is its own root.
    fn root_of(&self, session: &Session) -> Result<Session> {
        let (mut root, mut seen) = (session.clone(), HashSet::new());
        while let Some(spawner) = root.spawner().filter(|_| seen.insert(root.number))
            && let Some(parent) = self.archive.any_session_of(&root.agent, spawner)?
        {
            root = parent;
        }
        Ok(root)
    }

    /// The archive may not know yet that a file is gone, as when its whole store has moved.
    fn is_only_copy(&self, session: &Session) -> Result<bool> {
        let locations = self.archive.locations(session)?;
        let is_gone = |it: &Location| it.medium == Medium::Disk && !it.source.exists();
        Ok(self.archive.is_only_copy(session.number)?
            || (!locations.is_empty() && locations.iter().all(is_gone)))
    }

    /// Fails if the plan, which the user has taken time to confirm, would now erase more than it showed.
    pub fn require_unchanged(&self, plan: &ForgetPlan, progress: &dyn Progress) -> Result<()> {
        self.refresh(progress)?;
        let current = |it: &Session| self.archive.any_session_of(&it.agent, &it.key).transpose();
        let now =
            self.plan_forget(plan.sessions.iter().filter_map(current).collect::<Result<_>>()?)?;
        if (ForgetPlan { travels: plan.travels, ..now }).seal() != plan.seal() {
            bail!(
                Advice::new(
                    "nothing was forgotten, because a session has changed since you were asked"
                )
                .hint("run the command again")
            );
        }
        Ok(())
    }

    /// Part of a project's name is enough to search by, but not to erase by.
    fn passing_exactly(&self, filter: &Filter) -> Result<Vec<Session>> {
        let sessions = self.archive.sessions_to_forget(filter)?;
        for project in &filter.projects {
            if let Project::Named(name) = project
                && !name.contains(['/', '\\'])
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

    pub fn plan_forget(&self, chosen: Vec<Session>) -> Result<ForgetPlan> {
        // A subagent that comes after its parent is forgotten, and let back in, as part of it.
        let (sessions, mut kept) = (self.archive.with_subagents(chosen)?, Vec::new());
        let going: HashSet<_> = sessions.iter().map(|session| session.number).collect();
        for session in &sessions {
            let related =
                [self.archive.children(session)?, self.archive.notes_promoted_from(session)?];
            kept.extend(related.into_iter().flatten().filter(|it| !going.contains(&it.number)));
        }
        Ok(ForgetPlan {
            messages: sessions.iter().map(|session| u64::from(session.message_count)).sum(),
            only_copies: sessions
                .iter()
                .map(|it| self.is_only_copy(it).map(usize::from))
                .sum::<Result<_>>()?,
            sessions,
            kept,
            travels: self.has_peers()?,
        })
    }

    /// What is left of the plan if these of its [roots](ForgetPlan::roots) stay, and their subagents with them.
    pub fn sparing(
        &self,
        plan: ForgetPlan,
        spared: &BTreeSet<SessionNumber>,
    ) -> Result<ForgetPlan> {
        if spared.is_empty() {
            return Ok(plan);
        }
        self.plan_forget(plan.roots().filter(|it| !spared.contains(&it.number)).cloned().collect())
    }

    /// Returns whether the bytes are gone too. If another process is still reading them, the next
    /// refresh sees to it.
    pub fn forget(&self, plan: &ForgetPlan, progress: &dyn Progress) -> Result<bool> {
        let context = self.context(progress);
        let writer = context.writer()?;
        for session in &plan.sessions {
            if plan.travels {
                sync::forget_everywhere(&writer, session)
            } else {
                writer.forget(session)
            }?;
        }
        writer.commit()?;
        context
            .settle(&writer)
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
        let context = self.context(progress);
        let writer = context.writer()?;
        let tombstones = self.tombstone_family(id, agent)?;
        if !dry_run {
            sync::unforget_everywhere(&writer, tombstones[0].clone())?;
            context.refresh_with(&writer)?.require_current()?;
        }
        let mut restored = 0;
        for Tombstone { agent, key, .. } in &tombstones {
            let is_it =
                |it: &Session| it.agent == *agent && (it.key == *key || it.id() == key.as_stored());
            restored += usize::from(match dry_run {
                true => self.archive.is_held(agent, key)?,
                false => self.archive.sessions_with_id(key.as_stored(), "")?.iter().any(is_it),
            });
        }
        Ok(Restored { tombstones, restored, travels: self.has_peers()? })
    }

    /// The named tombstone, and those of the subagents that were forgotten with it.
    fn tombstone_family(&self, id: &str, agent: Option<&str>) -> Result<Vec<Tombstone>> {
        let family = self.tombstones_named(id, agent, true)?;
        let listed = "`deja forget --list` shows what was forgotten";
        match &family[..] {
            [] => bail!(Advice::new(format!("no forgotten session is called `{id}`")).hint(listed)),
            [Tombstone { agent, parent: Some(parent), .. }] => bail!(
                Advice::new(format!(
                    "`{id}` was forgotten with another session, as its subagent or copy"
                ))
                .hint(format!(
                    "run `deja forget --unforget {}`",
                    quote(&format!("{agent}:{parent}"))
                ))
            ),
            [_] => {}
            many => bail!(
                Advice::new(format!("`{id}` could be any of {} forgotten sessions", many.len()))
                    .hint(listed)
            ),
        }
        self.archive.tombstone_family(&family[0])
    }
}
