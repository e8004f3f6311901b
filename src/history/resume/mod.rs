//! Works out the command that reopens a session in its agent, or that deletes it there.

mod arguments;
mod folder;
mod remote;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use deja_adapters::{Agent, Deletion, Flags, Medium, Relation, Target, hcom};
use serde::Serialize;

use super::History;
use crate::archive::Location;
use crate::common::advice::Advice;
use crate::common::shell::{Shell, quote};
use crate::config::Config;
use crate::model::Session;

/// How the user wants a session resumed.
#[derive(Default)]
pub struct ResumeOptions {
    /// For the agent.
    pub arguments: Vec<String>,
    /// Inherit no arguments.
    pub fresh: bool,
    pub fork: bool,
    /// Even though a running program has it open.
    pub force: bool,
    pub cwd: Option<PathBuf>,
    /// The plan is only shown, and must be quick: the last refresh's word that the agent has the session is taken.
    pub is_preview: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
pub struct ResumePlan {
    pub session: Session,
    pub argv: Vec<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<&'static str, String>,
    /// All of the above, for a shell.
    pub command: String,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip)]
    missing_folder: Option<Advice>,
    /// What the next resume inherits.
    #[serde(skip)]
    lasting_arguments: Vec<String>,
    #[serde(skip)]
    has_new_arguments: bool,
    #[serde(skip)]
    is_fork: bool,
}

impl ResumePlan {
    /// The program and the folder, if both are there.
    pub fn runnable(&self, config: &Config) -> Result<(PathBuf, &str), Advice> {
        self.missing_folder.clone().map_or(Ok(()), Err)?;
        Ok((config.require_program(&self.argv[0])?, self.cwd.as_deref().unwrap_or(".")))
    }

    /// A command that is only printed may be run elsewhere, or later.
    pub fn with_obstacles_as_warnings(mut self, config: &Config) -> Self {
        for obstacle in self
            .missing_folder
            .clone()
            .into_iter()
            .chain(config.require_program(&self.argv[0]).err())
        {
            self.warnings.push(
                obstacle
                    .hints
                    .iter()
                    .fold(obstacle.to_string(), |text, hint| format!("{text}; {hint}")),
            );
        }
        self
    }
}

impl History {
    /// The shell that the user pastes commands into.
    pub(super) fn shell(&self) -> Shell {
        Shell::of(self.config.environment.platform)
    }

    /// Asks the agent's store, not the archive, whether the session is still there.
    pub fn plan_resume(&self, session: Session, options: &ResumeOptions) -> Result<ResumePlan> {
        if session.is_note() {
            let advice =
                Advice::new(format!("{} is a note, so there is nothing to resume", session.id()));
            bail!(match session.promoted_from() {
                Some(source) => advice.hint(format!(
                    "resume the session that it came from with `deja resume {}`",
                    quote(&source.to_string())
                )),
                None => advice,
            });
        }
        let mut warnings = Vec::new();
        let session = self.resumable(session, &mut warnings)?;
        let agent = agent_of(&session)?;
        if let Some(machine) = self.holder_elsewhere(&session)?
            && self.archive.is_peer(&machine)?
        {
            return self.plan_remote_resume(session, machine, options, warnings);
        }
        let location = self.live_location(agent, &session, options, &mut warnings)?;
        let launch = agent.adapter.resume(target(&session, &location), &self.config.environment);
        // No agent's own ids start with a dash, and the agent would take one for a flag.
        let Some(mut launch) = launch.filter(|_| !session.id().starts_with('-')) else {
            bail!(self.refusal(
                &session,
                format!("{} has no command that reopens this session", agent.name)
            )?);
        };
        if options.fork && !Flags::of(agent.id).fork(&mut launch) {
            bail!(
                Advice::new(format!("{} has no command that forks a session", agent.name))
                    .hint("resume it without --fork")
            );
        } else if !options.fork && !options.force {
            self.refuse_if_live(&session)?;
        }

        let known_to_hcom = hcom::read(&self.config.environment).unwrap_or_default();
        let named = known_to_hcom
            .iter()
            .rfind(|it| it.agent == session.agent && it.session.as_deref() == Some(session.id()));
        let lasting_arguments =
            self.add_arguments(&mut launch, &session, named, options, &mut warnings)?;
        let notes = named.map(|it| {
            format!(
                "`hcom r {}` also restores its name and its messages in hcom",
                quote(&it.full_name())
            )
        });
        let children = self.archive.children(&session)?;
        if let Some(next) = children.iter().find(|it| {
            it.relation == Some(Relation::Continuation) && agent.adapter.resumes_continuation()
        }) {
            warnings.push(format!(
                "it was compacted into {}: {} opens its newest continuation",
                next.id(),
                agent.name
            ));
        }
        let (cwd, missing_folder) = self.folder(&session, options)?;
        Ok(ResumePlan {
            command: self.shell().command_line(&launch, cwd.as_deref()),
            session,
            argv: launch.argv,
            cwd,
            env: launch.env.into_iter().collect(),
            warnings,
            notes: notes.into_iter().collect(),
            missing_folder,
            lasting_arguments,
            has_new_arguments: options.fresh || !options.arguments.is_empty(),
            is_fork: options.fork,
        })
    }

    fn refuse_if_live(&self, session: &Session) -> Result<()> {
        let Some(process) = self.live_sessions()?.remove(&session.number) else { return Ok(()) };
        let place = [
            process.map(|process| format!(" as process {}", process.pid)),
            process
                .and_then(|process| process.terminal())
                .map(|terminal| format!(" on {terminal}")),
            session.cwd.as_ref().map(|cwd| format!(" in {cwd}")),
        ];
        let place: String = place.into_iter().flatten().collect();
        bail!(
            Advice::new(format!("session {} is already running{place}", session.id()))
                .hint("go there, or add --fork to continue in a copy, or --force to open it twice")
        )
    }

    /// Why deja will not delete the session, and the two things that the user may have meant.
    pub fn refuse_deletion(&self, session: &Session) -> Result<Advice> {
        let agent = agent_of(session)?;
        if session.is_note() {
            let id = quote(&self.whole_id(session)?);
            return Ok(Advice::new(format!("{id} is a note"))
                .hint(format!("to erase it, run `deja forget {id}`")));
        }
        let mut advice = Advice::new(format!("deja never changes {}'s history", agent.name));
        let locations = self.archive.locations(session)?;
        let mut live = locations.iter().filter(|location| !location.backup).peekable();
        if let Some(machine) = self.holder_elsewhere(session)? {
            advice =
                advice.hint(format!("the session is on {}: run this command there", machine.name));
        } else if live.peek().is_none() {
            advice = advice.hint(format!("{} no longer has this session", agent.name));
        }
        let shell = self.shell();
        for location in live {
            let source = quote(&location.source.to_string_lossy());
            let way = match agent
                .adapter
                .deletion(target(session, location), &self.config.environment)
            {
                Deletion::Command(launch) => format!("run `{}`", shell.command_line(&launch, None)),
                Deletion::RemoveSource => format!("run `{}`", shell.remove_file(&location.source)),
                Deletion::RemoveFolder => format!(
                    "run `{}`",
                    shell.remove_folder(location.source.parent().unwrap_or(&location.source))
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

    /// A subagent cannot be resumed, so this returns the session that started it.
    pub fn resumable(&self, mut session: Session, warnings: &mut Vec<String>) -> Result<Session> {
        let mut seen = vec![session.number];
        while let Some(id) = session.spawner() {
            let Some(parent) = self
                .archive
                .session_of(&session.agent, id)?
                .filter(|it| !seen.contains(&it.number))
            else {
                bail!(self.refusal(
                    &session,
                    format!("{} is a subagent whose parent is gone", session.id())
                )?);
            };
            warnings.push(format!(
                "{} is a subagent; this resumes its parent, {}",
                session.id(),
                parent.id()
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
        options: &ResumeOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Location> {
        let (backups, live): (Vec<_>, Vec<_>) =
            self.archive.locations(session)?.into_iter().partition(|it| it.backup);
        let (was_live, mut unsure) = (!live.is_empty(), None);
        for location in live
            .into_iter()
            .filter(|it| it.medium == Medium::Server || it.source.try_exists().unwrap_or(true))
        {
            if options.is_preview {
                return Ok(location);
            }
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
                session.id(),
                backup.source.display(),
                agent.name
            ),
            None if !was_live && !session.deleted => format!(
                "session {} was imported, and {} on this machine does not have it",
                session.id(),
                agent.name
            ),
            _ => format!(
                "session {} was deleted in {}, so it cannot be resumed",
                session.id(),
                agent.name
            ),
        };
        let mut refusal = self.refusal(session, problem)?;
        if matches!(agent.id, "claude" | "codex") {
            let id = quote(&self.whole_id(session)?);
            refusal = refusal.hint(format!(
                "or write a transcript that {} can resume with `deja export {id} --format {} -o \
                 FILE`",
                agent.name, agent.id
            ));
        }
        Err(refusal.into())
    }

    fn refusal(&self, session: &Session, problem: String) -> Result<Advice> {
        let id = quote(&self.whole_id(session)?);
        Ok(Advice::new(problem).hint(format!("read deja's copy with `deja show {id}`")).hint(
            format!("or continue from a digest of it with `deja handoff {id} --to claude --exec`"),
        ))
    }
}

fn agent_of(session: &Session) -> Result<&'static Agent, Advice> {
    deja_adapters::agent(&session.agent).ok_or_else(|| {
        Advice::new(format!("this deja does not know the agent `{}`", session.agent))
    })
}

fn target<'a>(session: &'a Session, location: &'a Location) -> Target<'a> {
    Target {
        id: session.id(),
        store: &location.store,
        source: &location.source,
        medium: location.medium,
    }
}
