//! What hooks have added lately, for the user to see.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::archive::Archive;
use crate::common::files::create_folder;
use crate::config::Config;
use crate::history::excerpts::Excerpts;
/// A log that has grown past this many bytes loses its older half.
const LONGEST_LOG: u64 = 256 << 10;

pub(super) struct HookLog {
    file: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct LogEntry {
    pub time: Timestamp,
    pub harness: String,
    /// The id of the session that was given the text.
    pub session: String,
    pub text: String,
}

impl HookLog {
    pub fn new(config: &Config, archive: &Archive) -> Result<Self> {
        Ok(Self { file: Excerpts::folder(config, archive)?.join("hooks.jsonl") })
    }

    pub fn append(&self, entry: &LogEntry) -> Result<()> {
        self.file.parent().map(create_folder).transpose()?;
        let mut file = File::options().append(true).create(true).open(&self.file)?;
        file.write_all((serde_json::to_string(entry)? + "\n").as_bytes())?;
        if file.metadata()?.len() > LONGEST_LOG {
            let lines = fs::read(&self.file)?;
            fs::write(&self.file, &lines[lines.len() / 2..])?;
        }
        Ok(())
    }

    /// The latest first. A line that was cut is passed over.
    pub fn read(&self) -> Result<Vec<LogEntry>> {
        let bytes = match fs::read(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        let lines = bytes.rsplit(|&byte| byte == b'\n');
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }
}
