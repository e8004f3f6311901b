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
mod layout;
mod model;
mod process;
mod reading;
mod scan;

pub use adapter::{Adapter, Agent, Deletion, Evidence, Launch, Purge, Store, Target, is_server};
pub use agents::{AGENTS, agent};
pub use environment::{Environment, HermesServer, Platform};
pub use error::ReadError;
pub use flags::{Argument, Flags};
pub use formats::postgres::{Dsn, describe as describe_postgres_error};
pub use formats::sqlite::DATABASE_COPY_PREFIX;
pub use model::{
    DATE_SEPARATOR, Details, Kind, Message, Parent, Relation, Role, Title, TitleRank, Tokens,
    dated_id, own_id,
};
pub use process::{Holder, Process};
pub use reading::{Earlier, Label, Labelled, Part, Reading, Report, Skipped};
pub use scan::{Scan, Source, Unlisted};
