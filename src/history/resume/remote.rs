//! Resumes another machine's session where it lives.
//!
//! The deja there does the work: it alone knows the store, the folder and the inherited arguments. So
//! nothing that came from another machine is ever part of a command but the session's id.

use anyhow::{Result, bail};
use deja_adapters::Launch;

use super::{ResumeOptions, ResumePlan};
use crate::common::shell::Shell;
use crate::history::History;
use crate::model::{Machine, Session};
use crate::sync::Host;

impl History {
    /// The other machine whose agent holds the session, unless one here does.
    pub(super) fn holder_elsewhere(&self, session: &Session) -> Result<Option<Machine>> {
        if session.deleted || self.archive.is_held_live(session.number)? {
            return Ok(None);
        }
        // One of the same name is most likely this machine, before its archive was restored.
        let machine = &session.machine;
        let is_other =
            self.archive.host_of(machine)?.is_some() || machine.name != self.config.machine();
        Ok(is_other.then(|| machine.clone()))
    }

    pub(super) fn plan_remote_resume(
        &self,
        session: Session,
        machine: Machine,
        options: &ResumeOptions,
        warnings: Vec<String>,
    ) -> Result<ResumePlan> {
        // A name comes from elsewhere, and does not get to choose a user or a port.
        let name = Some(machine.name.clone()).filter(|name| !name.contains(['@', ':', '/']));
        let Some(host) =
            self.archive.host_of(&machine)?.or(name).and_then(|host| Host::new(&host).ok())
        else {
            let problem = format!("the session is on `{}`, which is not a host name", machine.name);
            bail!(
                self.refusal(&session, problem)?
                    .hint("or run `deja sync ssh HOST` once, so that deja learns its host name")
            );
        };
        let ResumeOptions { arguments, fresh, fork, force, cwd, is_preview: _ } = options;
        let mut words = vec!["resume".to_owned(), "--tmux".to_owned(), session.to_string()];
        let flags = [(fresh, "--fresh"), (fork, "--fork"), (force, "--force")];
        words.extend(flags.into_iter().filter(|(is_set, _)| **is_set).map(|(_, flag)| flag.into()));
        words.extend(cwd.iter().map(|folder| format!("--cwd={}", folder.display())));
        words.extend(
            arguments.first().map(|_| "--".to_owned()).into_iter().chain(arguments.iter().cloned()),
        );

        // These words are for the shell at the far end, and the whole line is for the one here.
        let quoted: Vec<String> = words.iter().map(|word| Shell::Posix.quote(word)).collect();
        let launch = Launch { argv: host.interactive_command(&quoted.join(" ")), env: Vec::new() };
        Ok(ResumePlan {
            command: self.shell().command_line(&launch, None),
            notes: vec![format!("it is on {}, and opens in tmux there", session.machine.name)],
            session,
            argv: launch.argv,
            warnings,
            ..ResumePlan::default()
        })
    }
}
