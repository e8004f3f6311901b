//! On Linux the service is a systemd user unit.

use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::Environment;

use super::{Manager, Variables, run_if_present};
use crate::config::Config;

const UNIT: &str = "deja-watch.service";
const PROGRAM: &str = "systemctl";

pub struct Systemd;

impl Manager for Systemd {
    fn file(&self, environment: &Environment) -> PathBuf {
        environment.xdg_folder("XDG_CONFIG_HOME", ".config").join("systemd/user").join(UNIT)
    }

    fn is_present(&self, config: &Config) -> bool {
        config.find_program(PROGRAM).next().is_some()
    }

    fn text(&self, program: &str, variables: &Variables) -> Result<String> {
        Ok(unit(program, variables))
    }

    fn start(&self, config: &Config, _: &Path) -> Result<()> {
        run_if_present(config, PROGRAM, &["--user", "daemon-reload"])?;
        run_if_present(config, PROGRAM, &["--user", "enable", UNIT])?;
        run_if_present(config, PROGRAM, &["--user", "restart", UNIT])
    }

    fn stop(&self, config: &Config, _: &Path) -> Result<()> {
        run_if_present(config, PROGRAM, &["--user", "disable", "--now", UNIT])
    }
}

fn unit(program: &str, variables: &Variables) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_a_single_value() {
        let variables = Variables::from([("CODEX_HOME".into(), "/a \"b\"/100%<&\nX=1".into())]);
        assert!(unit("/my apps/deja", &variables).contains(
            "ExecStart=\"/my apps/deja\" watch\nEnvironment=\"CODEX_HOME=/a \
             \\\"b\\\"/100%%<&\\nX=1\"\n"
        ));
    }
}
