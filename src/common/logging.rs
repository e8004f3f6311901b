//! `DEJA_LOG=debug`: what deja reads, decides and spends its time on, on standard error.
//!
//! A log line may hold paths, ids, counts and times. It must never hold a transcript's text, a query
//! or a connection string.

use std::io::Write;
use std::time::Instant;

use log::LevelFilter;

use super::shell::is_unprintable;

const VARIABLE: &str = "DEJA_LOG";

/// The variable takes a level, not a list of modules. Other crates stay silent whatever it says,
/// because the PostgreSQL client logs the sessions that it sends.
pub fn start() {
    let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else { return };
    let level = value.to_string_lossy().trim().parse().unwrap_or(LevelFilter::Debug);
    let start = Instant::now();
    env_logger::Builder::new()
        .filter_module("deja", level)
        .format(move |out, record| {
            let stage = record.target().split("::").nth(1).unwrap_or_default();
            // Paths and ids come from strangers' files.
            let line = record.args().to_string().replace(is_unprintable, "\u{fffd}");
            writeln!(out, "[{:8.3}s {stage}] {line}", start.elapsed().as_secs_f32())
        })
        .init();
}

/// Logs how long a stage took, when it is dropped.
#[must_use]
pub struct Timer {
    stage: &'static str,
    start: Instant,
}

impl Timer {
    pub fn start(stage: &'static str) -> Self {
        Self { stage, start: Instant::now() }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        log::debug!(target: "deja::time", "{} took {:.1?}", self.stage, self.start.elapsed());
    }
}
