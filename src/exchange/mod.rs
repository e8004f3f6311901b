//! Sessions from elsewhere: out of a file, from a hub, or from another machine over SSH.
//!
//! All three carry the same [`Record`]s, and everything that arrives is redacted again. The writer's
//! lock is held only to store a batch that is already here, so no search waits for the network.
//!
//! The [`outbox`] finds the part of a session that a peer lacks, and the [`link`] packs it as a record
//! into a batch. The [`hub`] or a [`conversation`] over [`ssh`] carries the batch. At the other end each
//! record becomes an `Arrival`, which the archive joins with what it has. Both ends then note what the
//! other holds, so that it is not sent again.

mod conversation;
mod hub;
mod import;
mod link;
mod outbox;
mod ssh;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use conversation::answer;
pub use hub::Hub;
pub use import::{Imported, JSON_OPENING, import, is_part_of_export};
pub use link::Synced;
pub use outbox::Outgoing;
pub use ssh::Host;

use crate::advice::Advice;
use crate::archive::{Archive, FORMAT_VERSION, Patience, Record, Verdict, Writer};
use crate::config::Config;
use crate::redact::Redactor;
use crate::refresh::{self, Outcome, Progress};

/// About how much text is moved and stored in one go.
const BATCH_BYTES: usize = 4 << 20;
/// The largest session, as JSON. One is held in memory at a time.
const LONGEST_RECORD: usize = 512 << 20;

/// What every exchange works with.
#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub config: &'a Config,
    pub archive: &'a Archive,
    pub progress: &'a dyn Progress,
}

impl Local<'_> {
    fn redactor(&self) -> Result<Redactor> {
        Ok(Redactor::new(&self.config.settings.redact_patterns)?)
    }

    fn refresh(&self) -> Result<Outcome> {
        refresh::refresh(self.config, self.archive, Patience::Unlimited, self.progress)?.complete()
    }

    /// Makes a change in one transaction.
    fn write<T>(&self, change: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        let writer = self.archive.writer(Patience::Unlimited, || self.progress.waiting())?;
        let writer = writer.context("another deja is writing")?;
        refresh::apply_policy(self.config, &writer)?;
        let changed = change(&writer)?;
        writer.commit()?;
        Ok(changed)
    }

    /// Runs `work`, and then has the index follow whatever it stored, even if it failed.
    fn settling<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let before = self.archive.position()?;
        let done = work();
        if self.archive.position()? != before {
            self.write(|writer| refresh::settle(self.config, writer, self.progress))?;
        }
        done
    }
}

/// How much went one way.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Traffic {
    pub sessions: usize,
    pub messages: usize,
    pub forgets: usize,
    pub unforgets: usize,
}

impl Traffic {
    fn count_verdict(&mut self, verdict: &Verdict) {
        *if verdict.forgets() { &mut self.forgets } else { &mut self.unforgets } += 1;
    }
}

/// Nothing can be assumed of a newer format, so it stops the whole exchange.
fn refuse_newer(what: &str, version: u32) -> Result<(), Advice> {
    match version <= FORMAT_VERSION {
        true => Ok(()),
        false => Err(Advice::new(format!(
            "{what} has format {version}, which is newer than the {FORMAT_VERSION} that this deja reads"
        ))
        .hint("upgrade deja on this machine")),
    }
}

/// The outer error is a newer format; the inner one costs only this record.
fn parse_record(json: &str) -> Result<serde_json::Result<Record>, Advice> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u32,
    }
    let record = serde_json::from_str::<Record>(json);
    let version = match &record {
        Ok(record) => record.format_version,
        Err(_) => serde_json::from_str(json).map_or(0, |it: Version| it.format_version),
    };
    refuse_newer("a session", version).map(|()| record)
}

/// Why a record could not be parsed. The parser may quote it, and it is not yet redacted.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    match message.rsplit_once(", expected ") {
        _ if error.is_eof() || message.starts_with("control character") => "it is cut short".into(),
        _ if !error.is_data() => "it is not valid JSON".into(),
        Some((_, "u8" | "u32" | "u64" | "i32" | "i64")) => "a value is not a whole number".into(),
        Some((_, expected)) => format!("a value is not {expected}"),
        None if message.contains('"') => "a value cannot be read".into(),
        None => message.into(),
    }
}
