//! Sessions out, in, and between machines.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, Read, Write};
use std::path::Path;

use anyhow::Result;

use super::History;
use crate::archive::side_file;
use crate::model::Session;
use crate::refresh::Progress;
use crate::sync;
use crate::sync::{Host, Hub, Imported, Outgoing, Record, Synced};

/// Something to sync with.
pub enum Destination {
    Hub(Hub),
    Host { host: Host, pushes: bool },
}

impl History {
    /// The sessions, each followed by its subagents.
    pub fn with_subagents(&self, sessions: Vec<Session>) -> Result<Vec<Session>> {
        Ok(self.archive.with_subagents(sessions)?.into_iter().filter(|it| !it.excluded).collect())
    }

    /// `None` if the session has been forgotten meanwhile.
    pub fn record(&self, session: &Session) -> Result<Option<Record>> {
        Record::of_session(&self.archive, session, &self.config.redactor()?)
    }

    /// Adds to `imported`, which so tells what was stored before an error too.
    pub fn import(
        &self,
        imported: &mut Imported,
        input: &mut dyn Read,
        progress: &dyn Progress,
    ) -> Result<()> {
        sync::import(self.context(progress), input, imported)
    }

    /// The same for a file. An archive that is in use has its latest changes in another file beside it.
    pub fn import_file(
        &self,
        imported: &mut Imported,
        file: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        match side_file(file, "-wal").exists() {
            true => sync::import_archive_in_use(self.context(progress), file, imported),
            false => self.import(imported, &mut File::open(file)?, progress),
        }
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
        self.require_no_held_pattern()?;
        self.enforce_policy(progress)?;
        match destination {
            Destination::Hub(hub) => hub.sync(self.context(progress)),
            Destination::Host { host, pushes } => host.sync(self.context(progress), *pushes),
        }
    }

    /// What [`sync`](Self::sync) would send.
    pub fn outgoing(&self, destination: &Destination, progress: &dyn Progress) -> Result<Outgoing> {
        self.require_no_held_pattern()?;
        match destination {
            Destination::Hub(hub) => hub.outgoing(self.context(progress)),
            Destination::Host { host, pushes: true } => host.outgoing(self.context(progress)),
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
        self.require_no_held_pattern()?;
        sync::answer(self.context(progress), from, to)
    }

    /// Whether a forget here would reach other machines.
    pub(super) fn has_peers(&self) -> Result<bool> {
        Ok(self.config.has_peers() || self.archive.has_peers()?)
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
