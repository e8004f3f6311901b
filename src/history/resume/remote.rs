//! Resumes another machine's session where it lives.
//!
//! The deja there does the work: it alone knows the store, the folder and the inherited arguments. So
//! nothing that came from another machine is ever part of a command but the session's id.

use anyhow::Result;
use deja_adapters::Launch;

use super::{Resumption, Wishes};
use crate::archive::Session;
use crate::exchange::Host;
use crate::history::shell::command_line;
use crate::history::{History, quote};

impl History {
    /// `None` unless it is only on another machine that an agent holds the session.
    pub(super) fn host_of(&self, session: &Session) -> Result<Option<Host>> {
        if session.deleted || self.archive.is_held_live(session.number)? {
            return Ok(None);
        }
        let machine = self.archive.machine_of(session)?;
        // One of the same name is most likely this machine, before its archive was restored.
        let name = Some(machine.name).filter(|name| *name != self.config.machine());
        Ok(machine.host.or(name).map(|host| Host::new(&host)).transpose()?)
    }

    pub(super) fn plan_remote_resume(
        &self,
        session: Session,
        host: &Host,
        wishes: &Wishes,
        warnings: Vec<String>,
    ) -> Result<Resumption> {
        let Wishes { arguments, fresh, fork, force, cwd } = wishes;
        let mut words = vec!["resume".to_owned(), "--tmux".to_owned(), session.to_string()];
        let flags = [(fresh, "--fresh"), (fork, "--fork"), (force, "--force")];
        words.extend(flags.into_iter().filter(|(is_set, _)| **is_set).map(|(_, flag)| flag.into()));
        words.extend(cwd.iter().map(|folder| format!("--cwd={}", folder.display())));
        words.extend(
            arguments.first().map(|_| "--".to_owned()).into_iter().chain(arguments.iter().cloned()),
        );

        let quoted: Vec<String> = words.iter().map(|word| quote(word)).collect();
        let launch = Launch { argv: host.interactive_command(&quoted.join(" ")), env: Vec::new() };
        Ok(Resumption {
            command: command_line(&launch, None),
            notes: vec![format!("it is on {}, and opens in tmux there", session.source.instance)],
            session,
            argv: launch.argv,
            warnings,
            ..Resumption::default()
        })
    }
}
