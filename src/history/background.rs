//! A refresh in a process of its own, for a command that runs often and must never wait.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::History;
use crate::common::files::{FileLock, LockTimeout, create_folder};
use crate::config::Config;
use crate::refresh::Silent;

const INTERVAL: Duration = Duration::from_secs(10);

pub struct BackgroundRefresh {
    /// Locked while one runs, and modified when one is claimed.
    file: PathBuf,
}

impl BackgroundRefresh {
    pub fn new(config: &Config) -> Self {
        Self { file: config.data_folder.join("refresh.lock") }
    }

    /// Whether one is due. If so, the caller is to start it, and the next is due after the interval.
    pub fn claim(&self) -> Result<bool> {
        let claimed = self.file.metadata().and_then(|it| it.modified());
        if claimed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < INTERVAL)) {
            return Ok(false);
        }
        self.file.parent().map(create_folder).transpose()?;
        File::options()
            .append(true)
            .create(true)
            .open(&self.file)?
            .set_modified(SystemTime::now())?;
        Ok(true)
    }

    /// Does nothing while an earlier one still runs, so that they cannot pile up.
    pub fn run(&self, config: Config) -> Result<()> {
        self.file.parent().map(create_folder).transpose()?;
        let at_once = LockTimeout::After(Duration::ZERO);
        let Some(_lock) = FileLock::acquire(&self.file, at_once, || ())? else { return Ok(()) };
        History::open(config)?.catch_up(&Silent).map(drop)
    }
}
