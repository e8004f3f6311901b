//! Has the system run `deja watch` whenever the user is logged in.

mod launchd;
mod startup_folder;
mod systemd;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use deja_adapters::{Environment, Platform};

use crate::common::advice::Advice;
use crate::common::files;
use crate::config::Config;
use crate::launch::own_program::{own_program, require_installed};
use crate::launch::variables::variables;

type Variables = BTreeMap<String, String>;

/// One system's way to start a program at login, from a file that describes it.
trait Manager {
    fn file(&self, environment: &Environment) -> PathBuf;
    fn is_present(&self, config: &Config) -> bool;
    /// What the file holds.
    fn text(&self, program: &str, variables: &Variables) -> Result<String>;
    /// Starts it now and at every login. One that already runs is restarted.
    fn start(&self, config: &Config, file: &Path) -> Result<()>;
    fn stop(&self, config: &Config, file: &Path) -> Result<()>;
}

pub struct Service<'a> {
    config: &'a Config,
    manager: &'static dyn Manager,
    pub file: PathBuf,
}

impl<'a> Service<'a> {
    pub fn new(config: &'a Config) -> Self {
        let manager: &dyn Manager = match config.environment.platform {
            Platform::Linux => &systemd::Systemd,
            Platform::MacOs => &launchd::Launchd,
            Platform::Windows => &startup_folder::StartupFolder,
        };
        Self { config, manager, file: manager.file(&config.environment) }
    }

    /// Without a service manager, [`install`](Self::install) only writes the file.
    pub fn has_manager(&self) -> bool {
        self.manager.is_present(self.config)
    }

    /// With those for PostgreSQL: without `PGSSLMODE`, the service would sync in plain text to a
    /// server that this shell refuses.
    fn variables(&self) -> Variables {
        let environment = &self.config.environment;
        let of_postgres = deja_postgres::public_variables().filter_map(|name| {
            Some((name.to_owned(), environment.variable(name)?.to_string_lossy().into_owned()))
        });
        variables(environment).into_iter().chain(of_postgres).collect()
    }

    /// If it fails, it puts back what was there before: an earlier installation, or nothing.
    pub fn install(&self) -> Result<()> {
        require_installed()?;
        let text = self.manager.text(&own_program(self.config)?, &self.variables())?;
        let earlier = files::read_if_present(&self.file)?;
        let new_folders =
            Vec::from_iter(self.file.ancestors().skip(1).take_while(|it| !it.exists()));
        self.write_and_start(&text).inspect_err(|_| match &earlier {
            // The first error is the one to report.
            Some(earlier) => _ = self.write_and_start(earlier),
            None => {
                let _ = self.uninstall();
                new_folders.iter().for_each(|folder| _ = fs::remove_dir(folder));
            }
        })
    }

    /// Returns whether it was installed.
    pub fn uninstall(&self) -> Result<bool> {
        if !self.file.exists() {
            return Ok(false);
        }
        let stopped = self.manager.stop(self.config, &self.file);
        fs::remove_file(&self.file)
            .with_context(|| format!("cannot remove {}", self.file.display()))?;
        stopped.map(|()| true)
    }

    fn write_and_start(&self, text: &str) -> Result<()> {
        files::create_folder(self.file.parent().unwrap_or(Path::new("")))?;
        fs::write(&self.file, text)
            .with_context(|| format!("cannot write {}", self.file.display()))?;
        self.manager.start(self.config, &self.file)
    }
}

fn run_if_present(config: &Config, manager: &str, arguments: &[&str]) -> Result<()> {
    let Some(manager) = config.find_program(manager).next() else { return Ok(()) };
    let output = Command::new(&manager).args(arguments).output()?;
    if !output.status.success() {
        let cause = String::from_utf8_lossy(&output.stderr);
        let command = format!("{} {}", manager.display(), arguments.join(" "));
        let hint = "without a service manager, run `deja watch` in tmux, or `deja index` from cron";
        bail!(Advice::new(format!("`{command}` failed: {}", cause.trim())).hint(hint));
    }
    Ok(())
}
