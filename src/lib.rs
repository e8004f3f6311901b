//! One redacted archive and search index for the history of every coding agent on a machine.
//!
//! The modules are listed in the order in which data flows, and each uses only those above it.
//! `docs/architecture.md` has the map and a glossary. deja's interface is its command line, which
//! [`main`] runs.

// What every stage shares.
mod common;

// Text from `deja_adapters` loses its secrets, and becomes sessions and messages.
mod redact;

mod model;

// New messages are matched with the stored ones, and the difference is stored and indexed.
mod merge;

mod archive;

mod index;

// What a model's tokens cost.
mod prices;

// What the user has set, for deja or for deja-vu.
mod deja_vu;

mod config;

// The two ways in: from the agents' stores, and from files and other machines.
mod refresh;

mod sync;

// Vectors, for search by meaning.
mod meaning;

// Questions and changes. `History` is all that a front calls.
mod search;

mod history;

// The ways out: drawing sessions, starting agents, and the programs that people use.
mod render;

mod launch;

mod front;

pub use front::cli::main;
