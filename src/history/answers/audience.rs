//! What a session may be told of others, when no one has asked.

use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::Kind;

use crate::archive::Project;
use crate::common::paths::{is_same, is_within};
use crate::history::History;
use crate::model::{Session, SessionNumber};
use crate::refresh;
use crate::search::{self, Hit};

/// The session that a brief or a recall is for.
pub struct Audience {
    /// Where it works.
    pub folder: PathBuf,
    /// The session itself, if deja has it. One agent may run within another, which makes two.
    pub callers: Vec<SessionNumber>,
    /// The sessions that it has already been told of.
    pub told: Vec<SessionNumber>,
}

impl Audience {
    pub(super) fn knows(&self, hit: &Hit) -> bool {
        hit.copies.iter().chain([&hit.session]).any(|it| self.told.contains(&it.number))
    }

    fn works_in_project_of(&self, session: &Session) -> bool {
        let root = session.repository.as_ref().or(session.cwd.as_ref());
        root.is_some_and(|root| is_within(&self.folder, Path::new(root)))
    }
}

impl Session {
    pub(super) fn is_merely_beneath(&self, project: &Project) -> bool {
        let root = match project {
            Project::Named(_) => return false,
            Project::Repository { remote, .. } if self.remote.as_ref() == Some(remote) => {
                return false;
            }
            Project::Within(root) | Project::Repository { root, .. } => Path::new(root),
        };
        let own_root = self.repository.as_ref().or(self.cwd.as_ref()).map(Path::new);
        own_root.is_some_and(|own| !is_same(own, root) && is_within(own, root))
    }
}

impl History {
    /// Whoever runs this process, as far as its environment tells.
    pub fn audience(&self) -> Result<Audience> {
        Ok(Audience {
            folder: self.environment().current_dir.clone(),
            callers: search::calling_sessions(&self.archive, self.environment())?,
            told: Vec::new(),
        })
    }

    pub(super) fn may_hear_of(&self, audience: &Audience, session: &Session) -> Result<bool> {
        let is_private = !audience.works_in_project_of(session)
            && refresh::is_private(&self.archive, &self.config, session)?;
        Ok(!is_private && !self.is_own_work(audience, session)?)
    }

    /// Whether it is a caller, a copy of one, or a subagent of one.
    fn is_own_work(&self, audience: &Audience, session: &Session) -> Result<bool> {
        let mut relatives = self.archive.copies_of(session)?;
        if let Some(parent) = session.parent.as_ref().filter(|_| session.kind == Kind::Subagent) {
            relatives.extend(self.archive.session_of(&session.agent, parent)?);
        }
        Ok(relatives.iter().chain([session]).any(|it| audience.callers.contains(&it.number)))
    }
}
