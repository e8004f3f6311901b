//! The real binary in a scratch home, with a module for each feature.

mod claude;
mod codex;
mod concurrency;
mod deja_vu;
mod deleted;
mod doctor;
mod faults;
mod finding;
mod forget;
mod hermes;
mod hermes_postgres;
mod ids;
mod incremental;
mod launch;
mod model;
mod output;
mod picker;
mod ranking;
mod reading;
mod redaction;
mod resume;
mod settings;
mod show;
mod support;
mod watch;
