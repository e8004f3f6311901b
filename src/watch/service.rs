//! Has the system run `deja watch` whenever the user is logged in: a systemd user unit, or a launchd
//! agent.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use deja_adapters::{AGENTS, Agent, Environment, Platform};

use crate::advice::Advice;
use crate::config::{Config, private};

const UNIT: &str = "deja-watch.service";
const LABEL: &str = "deja.watch";

/// Variables that move deja's files or narrow what it keeps. None can hold a password.
const OWN_PATHS: &str = "DEJA_CONFIG DEJA_DATA_DIR DEJA_CACHE_DIR DEJA_TEMP_DIR DEJA_INDEX_DIR
    DEJA_CONFIG_FILE HCOM_DIR";
const OWN_VALUES: &str = "DEJA_MACHINE DEJA_EXCLUDE_PROJECTS DEJA_EXCLUDE_HARNESSES DEJA_STORES
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME";

pub struct Service<'a> {
    config: &'a Config,
    is_launchd: bool,
    pub file: PathBuf,
}

impl<'a> Service<'a> {
    pub fn new(config: &'a Config) -> Self {
        let environment = &config.environment;
        let is_launchd = environment.platform == Platform::MacOs;
        let file = match is_launchd {
            true => environment.home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
            false => {
                environment.xdg_folder("XDG_CONFIG_HOME", ".config").join("systemd/user").join(UNIT)
            }
        };
        Self { config, is_launchd, file }
    }

    /// The program that manages services, if this machine has it.
    pub fn manager(&self) -> Option<PathBuf> {
        self.config.find_program(if self.is_launchd { "launchctl" } else { "systemctl" }).next()
    }

    pub fn install(&self) -> Result<()> {
        let program = std::env::current_exe()?;
        let (program, variables) = (program.to_string_lossy(), variables(&self.config.environment));
        let text =
            if self.is_launchd { plist(&program, &variables) } else { unit(&program, &variables) };
        private::create_folder(self.file.parent().unwrap_or(Path::new("")))?;
        fs::write(&self.file, text)
            .with_context(|| format!("cannot write {}", self.file.display()))?;

        let file = self.file.to_string_lossy();
        if self.is_launchd {
            // It fails if the agent was not loaded, which is as good.
            let _ = self.manage(&["unload", &file]);
            self.manage(&["load", "-w", &file])
        } else {
            self.manage(&["--user", "daemon-reload"])?;
            self.manage(&["--user", "enable", UNIT])?;
            self.manage(&["--user", "restart", UNIT])
        }
    }

    /// Returns whether it was installed.
    pub fn uninstall(&self) -> Result<bool> {
        if !self.file.exists() {
            return Ok(false);
        }
        let stopped = match self.is_launchd {
            true => self.manage(&["unload", &self.file.to_string_lossy()]),
            false => self.manage(&["--user", "disable", "--now", UNIT]),
        };
        fs::remove_file(&self.file)
            .with_context(|| format!("cannot remove {}", self.file.display()))?;
        stopped.map(|()| true)
    }

    fn manage(&self, arguments: &[&str]) -> Result<()> {
        let Some(manager) = self.manager() else { return Ok(()) };
        let output = Command::new(&manager).args(arguments).output()?;
        if !output.status.success() {
            let cause = String::from_utf8_lossy(&output.stderr);
            let command = format!("{} {}", manager.display(), arguments.join(" "));
            let hint =
                "without a service manager, run `deja watch` in tmux, or `deja index` from cron";
            bail!(Advice::new(format!("`{command}` failed: {}", cause.trim())).hint(hint));
        }
        Ok(())
    }
}

/// The variables that matter to a deja that is started without this shell's: a service, or an
/// agent's MCP server. Nor does it start in this folder, so paths are made absolute.
pub fn variables(environment: &Environment) -> BTreeMap<String, String> {
    let paths = |name: &str, is_wanted: fn(&PathBuf) -> bool| {
        let listed = std::env::split_paths(environment.variable(name)?);
        let listed = listed.filter(|path| !path.as_os_str().is_empty());
        std::env::join_paths(listed.map(|it| environment.resolve(&it)).filter(is_wanted)).ok()
    };
    let mut variables = BTreeMap::new();
    let mut add = |name: &str, value: Option<OsString>| {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            variables.insert(name.to_owned(), value.to_string_lossy().into_owned());
        }
    };
    for name in AGENTS.iter().flat_map(Agent::variables) {
        // Only paths that exist, so that a connection string is never written down.
        add(&name, paths(&name, |path| path.exists()));
    }
    add("DEJA_PROJECT_ROOTS", paths("DEJA_PROJECT_ROOTS", |_| true));
    for name in OWN_PATHS.split_whitespace() {
        add(name, environment.path_variable(name).map(OsString::from));
    }
    for name in OWN_VALUES.split_whitespace() {
        add(name, environment.variable(name).map(OsString::from));
    }
    variables
}

fn unit(program: &str, variables: &BTreeMap<String, String>) -> String {
    let quoted = |text: &str| {
        let escaped =
            text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%");
        format!("\"{escaped}\"")
    };
    let line = |(name, value): (&String, &String)| {
        format!("Environment={}\n", quoted(&format!("{name}={value}")))
    };
    format!(
        "[Unit]\nDescription=Archive coding agents' sessions as they are written\n\n\
         [Service]\nExecStart={} watch\n{}Restart=on-failure\nRestartSec=30\nNice=10\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(program),
        variables.iter().map(line).collect::<String>(),
    )
}

fn plist(program: &str, variables: &BTreeMap<String, String>) -> String {
    let string = |text: &str| {
        format!(
            "<string>{}</string>",
            text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        )
    };
    let entry = |(name, value): (&String, &String)| format!("<key>{name}</key>{}", string(value));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{}<string>watch</string></array>
  <key>EnvironmentVariables</key><dict>{}</dict>
  <key>KeepAlive</key><true/>
  <key>ProcessType</key><string>Background</string>
</dict></plist>
"#,
        string(program),
        variables.iter().map(entry).collect::<String>(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_single_values_in_both_formats() {
        let variables =
            BTreeMap::from([("CODEX_HOME".to_owned(), "/a \"b\"/100%<&\nX=1".to_owned())]);
        assert!(unit("/my apps/deja", &variables).contains(
            "ExecStart=\"/my apps/deja\" watch\nEnvironment=\"CODEX_HOME=/a \\\"b\\\"/100%%<&\\nX=1\"\n"
        ));
        assert!(
            plist("/deja", &variables).contains("<string>/a \"b\"/100%&lt;&amp;\nX=1</string>")
        );
    }
}
