//! Sessions out, in, and between machines.

use std::fmt;
use std::io::{BufRead, Read, Write};

use anyhow::Result;

use super::History;
use crate::archive::{Record, Session};
use crate::exchange::{self, Host, Hub, Imported, Local, Outgoing, Synced};
use crate::refresh::Progress;

/// Something to sync with.
pub enum Destination {
    Hub(Hub),
    Host { host: Host, pushes: bool },
}

impl History {
    /// The sessions, each followed by its subagents.
    pub fn with_subagents(&self, sessions: Vec<Session>) -> Result<Vec<Session>> {
        Ok(self.families(sessions)?.into_iter().filter(|it| !it.excluded).collect())
    }

    /// `None` if the session has been forgotten meanwhile.
    pub fn record(&self, session: &Session) -> Result<Option<Record>> {
        self.archive.record(session, &self.redactor()?)
    }

    /// Adds to `imported`, which so tells what was stored before an error too.
    pub fn import(
        &self,
        imported: &mut Imported,
        input: &mut dyn Read,
        progress: &dyn Progress,
    ) -> Result<()> {
        exchange::import(self.local(progress), input, imported)
    }

    /// The hub and the hosts that the user has set.
    pub fn destinations(&self) -> Result<Vec<Destination>> {
        let mut destinations = Vec::from_iter(Hub::of(&self.config)?.map(Destination::Hub));
        for name in &self.config.settings.hosts {
            destinations.push(Destination::Host { host: Host::new(name)?, pushes: true });
        }
        Ok(destinations)
    }

    pub fn sync(&self, destination: &Destination, progress: &dyn Progress) -> Result<Synced> {
        self.enforce_policy(progress)?;
        match destination {
            Destination::Hub(hub) => hub.sync(self.local(progress)),
            Destination::Host { host, pushes } => host.sync(self.local(progress), *pushes),
        }
    }

    /// What [`sync`](Self::sync) would send.
    pub fn outgoing(&self, destination: &Destination, progress: &dyn Progress) -> Result<Outgoing> {
        match destination {
            Destination::Hub(hub) => hub.outgoing(self.local(progress)),
            Destination::Host { host, pushes: true } => host.outgoing(self.local(progress)),
            Destination::Host { pushes: false, .. } => Ok(Outgoing::default()),
        }
    }

    /// Takes the other part in another machine's `deja sync ssh`.
    pub fn answer_sync(
        &self,
        from: &mut dyn BufRead,
        to: &mut dyn Write,
        progress: &dyn Progress,
    ) -> Result<()> {
        exchange::answer(self.local(progress), from, to)
    }

    /// Whether a forget here would reach other machines.
    pub(super) fn has_peers(&self) -> Result<bool> {
        Ok(self.config.has_peers() || self.archive.has_peers()?)
    }

    fn local<'a>(&'a self, progress: &'a dyn Progress) -> Local<'a> {
        Local { config: &self.config, archive: &self.archive, progress }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hub(hub) => out.write_str(&hub.name()),
            Self::Host { host, .. } => host.fmt(out),
        }
    }
}
