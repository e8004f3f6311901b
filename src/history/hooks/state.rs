//! What hooks have given each session, in a small file for each. It holds no text.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::common::files::{FileLock, LockTimeout, create_folder};
use crate::common::fingerprint;
use crate::config::Config;

/// How long after a session's last prompt its file is kept.
const KEPT_FOR: Duration = Duration::from_hours(90 * 24);
/// Only one new session in this many removes old files, since that means a look at each.
const SESSIONS_PER_SWEEP: u64 = 32;

pub(super) struct SessionState {
    pub given: Given,
    file: PathBuf,
    _lock: FileLock,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Given {
    pub has_brief: bool,
    pub awaits_hand_back: bool,
    /// The numbers of the sessions that were recalled.
    pub hits: Vec<u32>,
}

impl SessionState {
    /// `None` while another hook answers the same session, as when one is installed twice.
    pub fn lock(config: &Config, caller: &Caller) -> Result<Option<Self>> {
        let folder = config.hooks_folder().join("sessions");
        let name = fingerprint(&(caller.agent, &caller.id));
        let file = folder.join(format!("{name:016x}.json"));
        create_folder(&folder)?;
        if name.is_multiple_of(SESSIONS_PER_SWEEP) && !file.exists() {
            sweep(&folder);
        }
        let at_once = LockTimeout::After(Duration::ZERO);
        let Some(lock) = FileLock::acquire(&file, at_once, || ())? else { return Ok(None) };
        let given = serde_json::from_slice(&fs::read(&file)?).unwrap_or_default();
        Ok(Some(Self { given, file, _lock: lock }))
    }

    pub fn save(&self) -> Result<()> {
        Ok(fs::write(&self.file, serde_json::to_vec(&self.given)?)?)
    }
}

fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|it| it.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            // Another hook may have removed it.
            let _ = fs::remove_file(entry.path());
        }
    }
}
