//! On macOS the service is a launchd agent.

use std::path::{Path, PathBuf};

use anyhow::Result;
use deja_adapters::Environment;

use super::{Manager, Variables, run_if_present};
use crate::config::Config;

const LABEL: &str = "deja.watch";
const PROGRAM: &str = "launchctl";

pub struct Launchd;

impl Manager for Launchd {
    fn file(&self, environment: &Environment) -> PathBuf {
        environment.home.join(format!("Library/LaunchAgents/{LABEL}.plist"))
    }

    fn is_present(&self, config: &Config) -> bool {
        config.find_program(PROGRAM).next().is_some()
    }

    fn text(&self, program: &str, variables: &Variables) -> Result<String> {
        Ok(plist(program, variables))
    }

    fn start(&self, config: &Config, file: &Path) -> Result<()> {
        // It fails if the agent was not loaded, which is as good.
        let _ = self.stop(config, file);
        run_if_present(config, PROGRAM, &["load", "-w", &file.to_string_lossy()])?;
        // `load` exits with 0 even when it has failed.
        run_if_present(config, PROGRAM, &["list", LABEL])
    }

    fn stop(&self, config: &Config, file: &Path) -> Result<()> {
        run_if_present(config, PROGRAM, &["unload", &file.to_string_lossy()])
    }
}

fn plist(program: &str, variables: &Variables) -> String {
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
    fn a_path_stays_a_single_value() {
        let variables = Variables::from([("CODEX_HOME".into(), "/a \"b\"/100%<&\nX=1".into())]);
        assert!(
            plist("/deja", &variables).contains("<string>/a \"b\"/100%&lt;&amp;\nX=1</string>")
        );
    }
}
