//! The real binary in a scratch home, with a module for each feature.
//!
//! A test is for Unix only if it needs a terminal, a browser, a PostgreSQL or SSH server, permission
//! bits, symbolic links or a POSIX shell.
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "the tests for Unix use the rest"))]

mod accidents;
mod agents;
mod answers;
mod claude;
mod codex;
mod completion;
mod concurrency;
mod conformance;
mod cost;
mod deja_vu;
mod deleted;
mod doctor;
mod faults;
mod fidelity;
mod filters;
mod finding;
mod first_run;
mod forget;
mod hermes;
#[cfg(unix)]
mod hermes_postgres;
mod ids;
mod incremental;
#[cfg(unix)]
mod installer;
#[cfg(unix)]
mod installer_powershell;
mod launch;
mod layers;
mod logging;
mod manual;
mod mcp;
mod meaning;
mod memory;
mod model;
mod output;
#[cfg(unix)]
mod packages;
mod phrases;
#[cfg(unix)]
mod picker;
mod ranking;
mod reading;
mod redaction;
mod register;
mod resume;
mod settings;
mod share;
mod show;
mod show_words;
mod stats;
mod statusline;
mod support;
#[cfg(unix)]
mod sync;
mod transfer;
mod watch;
mod web;
#[cfg(windows)]
mod windows;
mod windows_paths;
#[cfg(target_os = "linux")]
mod wsl;
