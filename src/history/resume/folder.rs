//! The folder to resume in. An agent is never started elsewhere unless the user says so.

use std::path::Path;

use anyhow::{Result, bail};

use super::ResumeOptions;
use crate::archive::{Filter, Project};
use crate::common::advice::Advice;
use crate::common::paths::is_absolute;
use crate::common::shell::quote;
use crate::history::History;
use crate::model::Session;

impl History {
    /// The folder, and why the agent cannot be started in it, if it cannot.
    pub(in crate::history) fn folder(
        &self,
        session: &Session,
        options: &ResumeOptions,
    ) -> Result<(Option<String>, Option<Advice>)> {
        if let Some(chosen) = &options.cwd {
            let folder = self.config.environment.resolve(chosen);
            if !folder.is_dir() {
                bail!(Advice::new(format!(
                    "--cwd names {}, which is not a folder",
                    folder.display()
                )));
            }
            return Ok((Some(folder.to_string_lossy().into_owned()), None));
        }
        // On Windows, a folder from WSL has a root but is not absolute.
        let cwd = session.cwd.clone().filter(|cwd| Path::new(cwd).has_root());
        let problem = match &cwd {
            Some(cwd) if Path::new(cwd).is_dir() => return Ok((Some(cwd.clone()), None)),
            Some(cwd) => format!("its folder, {cwd}, is gone"),
            None => match session.cwd.as_ref().filter(|cwd| is_absolute(cwd)) {
                Some(cwd) => format!("its folder, {cwd}, is on another system"),
                None => "its folder is not known".to_owned(),
            },
        };
        let successor = if options.is_preview { None } else { self.successor(session)? };
        let way_on = match successor {
            Some(folder) => format!("the project is at {folder}: add `--cwd {}`", quote(&folder)),
            None => "say where to start the agent with --cwd FOLDER".to_owned(),
        };
        Ok((cwd, Some(Advice::new(problem).hint(way_on))))
    }

    /// The main checkout of a worktree, or where newer sessions of the same project ran.
    fn successor(&self, session: &Session) -> Result<Option<String>> {
        let exists =
            |folder: &String| Path::new(folder).is_absolute() && Path::new(folder).is_dir();
        let main_checkout = session.repository.clone().filter(exists);
        let Some(project) = session.project.clone().filter(|_| main_checkout.is_none()) else {
            return Ok(main_checkout);
        };
        let filter = Filter { projects: vec![Project::Named(project)], ..Filter::default() };
        let others = self.list(&filter, true, 0..200)?.sessions;
        Ok(others.into_iter().find_map(|other| other.repository.or(other.cwd).filter(exists)))
    }
}
