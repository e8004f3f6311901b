//! `sessions/<pid>.json` names the session of each running Claude Code, and outlives one that was killed.

use std::path::Path;

use deja_platform::process::Process;
use serde::Deserialize;

use crate::formats::json::{self, Integer, Text};
use crate::{Holder, Scan};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Running<'a> {
    pid: Integer,
    session_id: Text<'a>,
    proc_start: Integer,
}

pub(super) fn holders(folder: &Path) -> Vec<Holder> {
    // The `.key` files beside them are secrets.
    let files =
        Scan::walk(folder, 1, |path| path.extension().is_some_and(|it| it == "json")).sources;
    let holder = |path: &Path| {
        let bytes = json::read_file(path).ok()??;
        let running: Running = serde_json::from_slice(&bytes).ok()?;
        // Only on Linux is it known to be in the same unit as deja's.
        let start = running.proc_start.get().filter(|_| cfg!(target_os = "linux"));
        Holder::if_alive(Process { pid: running.pid.get()?, start }, &running.session_id)
    };
    files.iter().filter_map(|file| holder(&file.path)).collect()
}
