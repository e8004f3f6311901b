//! Each adapter against its fixtures.

mod agents;
mod claude;
mod codex;
mod editors;
mod hermes;
mod jsonl;
mod large_databases;
mod locations;
mod manual;
mod mutations;
mod snapshots;
mod sqlite;
mod support;
