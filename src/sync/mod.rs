//! Sessions from elsewhere: out of a file, from a hub, or from another machine over SSH.
//!
//! All three carry the same [`Record`]s, and everything that arrives is redacted again. The writer's
//! lock is held only to store a batch that is already here, so no search waits for the network.
//!
//! The [`outbox`] finds each session's [`delta`], the part that a peer lacks, and the [`link`] packs
//! those into batches. The [`hub`], or the [`protocol`] over [`ssh`], carries a batch. At the other end
//! each record is [`checked`], and [`receive`] joins it with what is stored. Both ends then note what
//! the other has, so that it is not sent again.

mod archive_file;
mod backup;
mod checked;
mod delta;
mod details;
mod forget;
mod hub;
mod import;
mod link;
mod outbox;
mod protocol;
mod receive;
mod record;
mod refusal;
mod ssh;

use anyhow::Result;
pub use archive_file::ArchiveFile;
pub use backup::Backup;
pub use forget::{forget_everywhere, unforget_everywhere};
pub use hub::Hub;
pub use import::{Imported, JSON_OPENING, import, import_archive_in_use, is_part_of_export};
pub use link::Synced;
pub use outbox::Outgoing;
pub use protocol::answer;
use record::FORMAT_VERSION;
pub use record::Record;
pub use refusal::is_empty_export;
use serde::{Deserialize, Serialize};
pub use ssh::Host;

use crate::common::advice::Advice;
use crate::model::ForgetEvent;

/// About how much text is moved and stored in one go.
const BATCH_BYTES: usize = 4 << 20;
/// The largest session, as JSON. One is held in memory at a time.
const LONGEST_RECORD: usize = 512 << 20;

/// How much went one way.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Traffic {
    pub sessions: usize,
    pub messages: usize,
    pub forgets: usize,
    pub unforgets: usize,
}

impl Traffic {
    fn count_event(&mut self, event: &ForgetEvent) {
        *if event.forgotten.is_on { &mut self.forgets } else { &mut self.unforgets } += 1;
    }
}

/// Nothing can be assumed of a newer format, so it stops the whole sync or import.
fn refuse_newer(what: &str, version: u32) -> Result<(), Advice> {
    match version <= FORMAT_VERSION {
        true => Ok(()),
        false => Err(Advice::new(format!(
            "{what} has format {version}, which is newer than the {FORMAT_VERSION} that this deja \
             reads"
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
        _ if !error.is_data() => "it is damaged, or not JSON".into(),
        Some((_, "u8" | "u32" | "u64" | "i32" | "i64")) => "a value is not a whole number".into(),
        Some((_, "a string")) => "a value is not text".into(),
        Some((_, "a sequence")) => "a value is not a list".into(),
        Some((_, "a boolean")) => "a value is not true or false".into(),
        Some(_) => "a value is not of the kind that belongs there".into(),
        None if message.contains('"') => "a value cannot be read".into(),
        None => {
            message.replace("missing field", "it has no").replace("duplicate field", "it repeats")
        }
    }
}
