//! On Windows the service is a batch file in the user's Startup folder. Unlike a scheduled task, it can
//! set variables. It runs `deja watch --detach`, so that no console window stays open.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use deja_adapters::Environment;
use deja_platform::process::spawn_detached;

use super::{Manager, Variables};
use crate::common::advice::Advice;
use crate::config::Config;
use crate::front::watch::detached;

pub struct StartupFolder;

impl Manager for StartupFolder {
    fn file(&self, environment: &Environment) -> PathBuf {
        let roaming = environment.named_folder("APPDATA", r"AppData\Roaming");
        roaming.join(r"Microsoft\Windows\Start Menu\Programs\Startup\deja-watch.cmd")
    }

    fn is_present(&self, _: &Config) -> bool {
        true
    }

    fn text(&self, program: &str, variables: &Variables) -> Result<String> {
        // 65001 has the rest of the file read as UTF-8.
        let mut lines = Vec::from(
            ["@echo off", "chcp 65001 >nul", "setlocal DisableDelayedExpansion"].map(String::from),
        );
        for (name, value) in variables {
            lines.push(format!("set {}", quoted(&format!("{name}={value}"))?));
        }
        lines.push(format!("{} watch --detach\r\n", quoted(program)?));
        Ok(lines.join("\r\n"))
    }

    fn start(&self, config: &Config, file: &Path) -> Result<()> {
        detached::stop(config)?;
        let mut script = Command::new(file);
        script.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a console of its own, since it changes the code page.
        if !spawn_detached(&mut script)?.wait()?.success() {
            bail!(Advice::new("the watcher did not start").hint("run `deja watch` to see why"));
        }
        Ok(())
    }

    fn stop(&self, config: &Config, _: &Path) -> Result<()> {
        detached::stop(config)
    }
}

/// Between quotes, only `%` is special to `cmd.exe`.
fn quoted(text: &str) -> Result<String> {
    ensure!(!text.contains(['"', '\r', '\n']), "a batch file cannot hold {text:?}");
    Ok(format!("\"{}\"", text.replace('%', "%%")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_a_single_value() {
        let text = |value: &str| {
            StartupFolder
                .text(r"C:\my apps\deja.exe", &[("CODEX_HOME".into(), value.into())].into())
        };
        assert!(text(r"C:\a & b\100%").unwrap().ends_with(
            "set \"CODEX_HOME=C:\\a & b\\100%%\"\r\n\"C:\\my apps\\deja.exe\" watch --detach\r\n"
        ));
        assert!(text("a\" & b").is_err());
        assert!(text("a\nb").is_err());
    }
}
