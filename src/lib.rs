//! One redacted archive and search index for the history of every coding agent on a machine.
//!
//! Data flows through the modules in this order, and each knows only those before it:
//! `deja_adapters`, `redact`, `archive`, `index`, `refresh`, `exchange`, `search`, `history`, then the fronts.
//! `docs/architecture.md` has the map. deja's interface is its command line; [`main`] runs it.

mod advice;
mod archive;
mod cli;
mod config;
mod exchange;
mod export;
mod history;
mod html;
mod index;
mod launch;
mod mcp;
mod picker;
mod redact;
mod refresh;
mod register;
mod repository;
mod search;
mod terminal;
mod watch;
mod web;
mod wording;

pub use cli::main;
