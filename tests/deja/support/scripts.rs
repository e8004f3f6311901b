//! Scripts that stand in for agents and other programs: for `sh` on Unix, and `.cmd` files on Windows.

use std::env;
use std::path::{Path, PathBuf};

use super::Home;

/// For a script that is not the same in both languages.
pub const fn sh_or_cmd<'a>(sh: &'a str, cmd: &'a str) -> &'a str {
    if cfg!(windows) { cmd } else { sh }
}

impl Home {
    /// Writes a script that can be run.
    #[cfg(unix)]
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        use std::os::unix::fs::PermissionsExt;
        let path = self.write(relative, format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    #[cfg(windows)]
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        let text = format!("@echo off\n{body}\n").replace('\n', "\r\n");
        self.write(relative.as_ref().with_extension("cmd"), text)
    }

    /// Puts a script on `PATH` in place of an agent.
    pub fn install_agent(&mut self, name: &str, script: &str) {
        self.script(format!("bin/{name}"), script);
        let usual = env::var_os("PATH").unwrap();
        let folders = [self.path("bin")].into_iter().chain(env::split_paths(&usual));
        self.set("PATH", env::join_paths(folders).unwrap());
    }
}
