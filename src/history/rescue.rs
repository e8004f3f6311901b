//! Makes a new archive from what can be read of a damaged one, from the backup, and from the agents' stores.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use jiff::Timestamp;
use serde::Serialize;

use super::History;
use crate::archive::{self, Archive, Filter, side_file};
use crate::common::files::{FileLock, LockTimeout};
use crate::config::Config;
use crate::refresh::Progress;
use crate::sync::{ArchiveFile, Imported};

const DAMAGED_PREFIX: &str = "damaged-";

#[derive(Serialize)]
pub struct Rescue {
    /// Where the damaged file is now.
    pub kept: String,
    pub sessions: usize,
    /// The sessions that lack messages which no store and no backup had.
    pub incomplete: Vec<String>,
    /// Why nothing at all could be read of the damaged file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
}

impl Rescue {
    pub fn run(config: Config, progress: &dyn Progress) -> Result<Self> {
        let file = config.archive_file();
        match Archive::open(&file).and_then(|archive| archive.damage()) {
            Ok(None) => bail!("the archive is sound, so there is nothing to rescue"),
            Err(error) if !archive::is_damage(&error) => return Err(error),
            _ => {}
        }
        let kept = set_aside(&file, progress)?;
        let opened =
            ArchiveFile::open(&config, &kept).and_then(ArchiveFile::with_readable_sessions);
        let (damaged, unreadable) = match opened {
            Ok(damaged) => (Some(damaged), None),
            Err(error) if archive::is_damage(&error) => {
                (None, Some(error.root_cause().to_string()))
            }
            Err(error) => return Err(error.context(format!("cannot read {}", kept.display()))),
        };

        let mut history = History::new(config, Archive::open(&file)?);
        damaged.iter().try_for_each(|it| it.hand_down_rules(history.context(progress)))?;
        // The whole copies come first, so that the damaged file's have only to add to them.
        history.make_ready(progress)?;
        damaged.iter().try_for_each(|it| {
            it.hand_down_sessions(history.context(progress), &mut Imported::default())
        })?;
        history.refresh(progress)?;
        let incomplete = damaged
            .map(|it| it.sessions_longer_than_in(&history.archive))
            .transpose()?
            .unwrap_or_default();
        let sessions = history.count(&Filter::default())?;
        Ok(Self { kept: kept.display().to_string(), sessions, incomplete, unreadable })
    }
}

fn set_aside(file: &Path, progress: &dyn Progress) -> Result<PathBuf> {
    let _lock =
        FileLock::acquire(&file.with_extension("lock"), LockTimeout::Never, || progress.waiting())?;
    let time = Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f");
    let kept = file.with_file_name(format!("{DAMAGED_PREFIX}{time}.sqlite"));
    for ending in ["-wal", "-shm", ""] {
        let (from, to) = (side_file(file, ending), side_file(&kept, ending));
        if from.exists() {
            deja_platform::fs::rename(&from, &to)
                .with_context(|| format!("cannot move {}", from.display()))?;
        }
    }
    Ok(kept)
}

/// The files that earlier rescues have kept.
pub(super) fn kept_files(config: &Config) -> Vec<PathBuf> {
    let entries = fs::read_dir(&config.data_folder).into_iter().flatten().flatten();
    let is_kept = |name: &str| name.starts_with(DAMAGED_PREFIX) && name.ends_with(".sqlite");
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_kept))
        .map(|entry| entry.path())
        .collect()
}
