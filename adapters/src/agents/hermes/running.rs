//! A profile that limits its concurrent sessions lists them in `runtime/active_sessions.json`.

use std::path::Path;

use deja_platform::process::Process;
use serde::Deserialize;

use crate::Holder;
use crate::formats::json::{self, Field, Integer, Text};

/// A list of entries, or an object that holds one.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ActiveSession<'a> {
    session_id: Text<'a>,
    pid: Integer,
    #[serde(alias = "sessions")]
    entries: Field<'a, ActiveSession<'a>>,
}

pub(super) fn holders(database: &Path) -> Vec<Holder> {
    let bytes = json::read_file(&database.with_file_name("runtime/active_sessions.json"))
        .ok()
        .flatten()
        .unwrap_or_default();
    let document: Field<ActiveSession> = serde_json::from_slice(&bytes).unwrap_or_default();
    let entries = document.object().map_or(&document, |wrapper| &wrapper.entries).items();
    let holder = |entry: &ActiveSession| {
        Holder::if_alive(Process { pid: entry.pid.get()?, start: None }, &entry.session_id)
    };
    entries.iter().filter_map(Field::object).filter_map(holder).collect()
}
