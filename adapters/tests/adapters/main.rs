//! Each adapter against its fixtures.

mod claude;
mod codex;
mod hermes;
mod jsonl;
mod mutations;
mod sqlite;
mod support;
