//! Scripts that stand in for agents and other programs: for `sh` on Unix, and `.cmd` files on Windows.

use std::env;
use std::path::{Path, PathBuf};

use super::Home;

/// For a script that is not the same in both languages.
pub const fn sh_or_cmd<'a>(sh: &'a str, cmd: &'a str) -> &'a str {
    if cfg!(windows) { cmd } else { sh }
}

/// Copies a program, in a process of its own. If this process wrote the copy, another test's new child
/// could inherit the open file, and running it would fail with "Text file busy".
#[cfg(unix)]
pub fn install_program(from: &Path, to: &Path) {
    std::fs::create_dir_all(to.parent().unwrap()).unwrap();
    assert!(std::process::Command::new("install").args([from, to]).status().unwrap().success());
}

impl Home {
    /// Writes a script that can be run.
    #[cfg(unix)]
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        let (text, path) = (tempfile::NamedTempFile::new().unwrap(), self.path(relative));
        std::fs::write(&text, format!("#!/bin/sh\n{body}\n")).unwrap();
        install_program(text.path(), &path);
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
