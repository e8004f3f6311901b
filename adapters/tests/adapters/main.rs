//! Each adapter against its fixtures.

mod claude;
mod codex;
mod hermes;
mod jsonl;
mod sqlite;
mod support;
