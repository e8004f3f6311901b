//! Works out how another agent is started on a session's digest.

use std::path::PathBuf;

use anyhow::Result;
use deja_adapters::Launch;
use serde::Serialize;

use super::quoted;
use crate::common::advice::Advice;
use crate::config::Config;
use crate::history::{History, ResumeOptions};
use crate::model::Session;
use crate::refresh::Progress;

/// Starts every prompt, so that no prompt can pass for a flag or a slash command.
pub(super) const REQUEST: &str = "Carry on with the work of an earlier session, whose digest follows. Look at the \
    present state of the files first, say where things stand, and then go on from where it stopped. \
    `deja show SESSION --at N` prints the session from message N.";

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Handoff {
    pub session: Session,
    pub prompt: String,
    /// Ends with the prompt. Empty if no agent was named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub argv: Vec<String>,
    pub cwd: Option<String>,
    #[serde(skip)]
    missing_folder: Option<Advice>,
}

impl Handoff {
    /// The program and the folder, if both are there.
    pub fn runnable(&self, config: &Config) -> Result<(PathBuf, &str), Advice> {
        self.missing_folder.clone().map_or(Ok(()), Err)?;
        let name = self.argv.first().ok_or_else(|| Advice::new("no agent is named"))?;
        Ok((config.require_program(name)?, self.cwd.as_deref().unwrap_or_default()))
    }
}

impl History {
    pub fn plan_handoff(
        &self,
        session: Session,
        agent: Option<&str>,
        cwd: Option<PathBuf>,
        budget: usize,
        progress: &dyn Progress,
    ) -> Result<Handoff> {
        // Agents attach the file that `@path` names.
        let digest = self.digest(&session, "", budget, progress)?.replace('@', "\\@");
        let prompt = format!("{REQUEST}\n\n{}", quoted(&digest));
        let launch =
            |agent| Launch::with_first_prompt(agent, &prompt).ok_or_else(|| cannot_start(agent));
        let argv = agent.map(launch).transpose()?.map(|launch| launch.argv).unwrap_or_default();
        let (cwd, missing_folder) =
            self.folder(&session, &ResumeOptions { cwd, ..ResumeOptions::default() })?;
        Ok(Handoff { session, prompt, argv, cwd, missing_folder })
    }
}

fn cannot_start(agent: &str) -> Advice {
    Advice::new(format!("deja does not know how to give {agent} a first prompt"))
        .hint(format!("use one of {}", Vec::from_iter(Launch::promptable_agents()).join(", ")))
        .hint("or leave out --to, and paste what is printed")
}
