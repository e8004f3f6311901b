//! The programs that people and agents use. Each asks [`History`](crate::history::History) and presents
//! the answer. The command line starts the others, and apart from that none knows of another.

pub mod cli;
mod mcp;
mod picker;
mod watch;
mod web;
