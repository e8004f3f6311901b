//! Reads the history of coding agents into one session model, without writing to their stores.
//!
//! An [`Adapter`] names an agent's [`Store`]s, lists the [`Source`]s in each, and reads one source
//! into a [`Reading`]. This crate knows nothing of redaction, storage or terminals. It is internal
//! to deja: its API follows deja's needs and is not stable.

mod adapter;
mod agents;
mod environment;
mod error;
mod formats;
mod model;
mod reading;
mod scan;

pub use adapter::{Adapter, Agent, Deletion, Launch, Store, Target};
pub use agents::{AGENTS, agent};
pub use environment::{Environment, Platform};
pub use error::ReadError;
pub use model::{Details, Kind, Message, Parent, Relation, Role, Title, TitleRank, Tokens};
pub use reading::{Earlier, Label, Labelled, Part, Reading, Report, Skipped};
pub use scan::{Scan, Source, Unlisted};
