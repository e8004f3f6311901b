//! Has the system run `deja watch` whenever the user is logged in: a systemd user unit, or a launchd
//! agent.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use deja_adapters::Platform;

use crate::common::advice::Advice;
use crate::common::files;
use crate::config::Config;
use crate::launch::variables::variables;

const UNIT: &str = "deja-watch.service";
const LABEL: &str = "deja.watch";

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

    /// With those for PostgreSQL: without `PGSSLMODE`, the service would sync in plain text to a
    /// server that this shell refuses.
    fn variables(&self) -> BTreeMap<String, String> {
        let environment = &self.config.environment;
        let of_postgres = deja_postgres::public_variables().filter_map(|name| {
            Some((name.to_owned(), environment.variable(name)?.to_string_lossy().into_owned()))
        });
        variables(environment).into_iter().chain(of_postgres).collect()
    }

    pub fn install(&self) -> Result<()> {
        let program = std::env::current_exe()?;
        let (program, variables) = (program.to_string_lossy(), self.variables());
        let text =
            if self.is_launchd { plist(&program, &variables) } else { unit(&program, &variables) };
        files::create_folder(self.file.parent().unwrap_or(Path::new("")))?;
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
