//! Reads the history of coding agents into one session model, without writing to their stores.
//!
//! An [`Adapter`] names an agent's [`Store`]s, lists the [`Source`]s in each, and reads one source
//! into a [`Reading`]. This crate knows nothing of redaction, storage or terminals. It is internal
//! to deja: its API follows deja's needs and is not stable.

mod adapter;
mod agents;
mod environment;
mod error;
pub mod exports;
mod flags;
mod formats;
pub mod hcom;
mod key;
mod layout;
mod model;
mod note;
mod protected;
mod reading;
mod scan;
mod source;
mod structure;
mod usage;

pub use adapter::{
    Adapter, Agent, Deletion, Evidence, Holder, Launch, Medium, Purge, SHARED_READERS_VERSION,
    Store, Target,
};
pub use agents::{AGENTS, agent};
pub use environment::{Environment, HermesServer, Platform};
pub use error::ReadError;
pub use flags::{Argument, Flags};
pub use formats::paths::with_native_separators;
pub use formats::replay::{Replayed, replay, writes_whole_file};
pub use formats::sqlite::DATABASE_COPY_PREFIX;
pub use key::SessionKey;
use key::{dated_id, own_id};
pub use model::{
    Details, FileStates, Kind, Message, Outcome, Parent, Relation, Role, Status, Title, TitleRank,
};
pub use note::{NOTES_AGENT, NoteState};
pub use protected::ProtectedStore;
pub use reading::{Earlier, Label, Labelled, Part, Reading, Report, Skipped};
pub use scan::{Scan, Unlisted};
pub use source::Source;
pub use structure::{Shape, Structure};
pub use usage::{Request, Tokens, Usage};
