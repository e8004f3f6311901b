//! The real binary in a scratch home, with a module for each feature.

mod claude;
mod codex;
mod deleted;
mod forget;
mod hermes;
mod ids;
mod output;
mod reading;
mod redaction;
mod resume;
mod show;
mod support;
