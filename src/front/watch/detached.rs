//! A watcher in the background, for a system that has no service manager to start and stop it.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use deja_platform::process::{Process, spawn_detached};

use crate::common::files;
use crate::config::Config;

/// It holds the watcher's pid and start time.
fn pid_file(config: &Config) -> PathBuf {
    config.watch_lock().with_extension("pid")
}

/// Does nothing if a watcher is running.
pub fn start(config: &Config) -> Result<()> {
    if super::is_running(config) {
        return Ok(());
    }
    files::create_folder(&config.data_folder)?;
    let mut command = Command::new(env::current_exe()?);
    // Windows cannot remove a folder that a process is in.
    command.arg("watch").current_dir(&config.environment.home);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut watcher = spawn_detached(&mut command).context("cannot start the watcher")?;
    let Process { pid, start } = Process::with_pid(watcher.id());
    let written =
        files::replace(&pid_file(config), |out| Ok(serde_json::to_writer(out, &(pid, start))?));
    // Without the file, nothing could stop it later.
    written.inspect_err(|_| _ = watcher.kill())
}

/// Stops the watcher that [`start`] started, if it still runs.
pub fn stop(config: &Config) -> Result<()> {
    let file = pid_file(config);
    let Some(text) = files::read_if_present(&file)? else { return Ok(()) };
    if let Ok((pid, start)) = serde_json::from_str(&text) {
        Process { pid, start }.kill().context("cannot stop the watcher")?;
    }
    fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))
}
