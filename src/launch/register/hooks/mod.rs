//! Sets up the hooks through which an agent is given deja's memory, and takes them out again.

mod agents;
mod json_text;
mod settings;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use agents::{Form, Plugin, SETTINGS_EVENTS, SETUPS, Setup};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::{Client, Direction, State, command_line, own_command, own_program};
use crate::common::files::{self, create_folder};
use crate::common::fingerprint;
use crate::config::Config;

/// The command that a hook runs, and by which deja knows its own hooks.
pub const COMMAND: &str = "hook-memory";

/// One agent's hooks.
pub struct Hooks {
    client: &'static Client,
    setup: &'static Setup,
    /// The settings file, or the plugin.
    path: PathBuf,
}

/// What it takes to add or remove them, and how far that has got.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct HookPlan {
    pub state: State,
    pub path: String,
    /// What is added, removed or run, a line each.
    pub changes: Vec<String>,
    pub next_step: Option<&'static str>,
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct InstalledHooks {
    pub harness: &'static str,
    pub path: String,
    pub runs_this_deja: bool,
}

impl Hooks {
    /// `None` for an agent that deja has no hooks for.
    pub fn of(client: &'static Client, config: &Config) -> Option<Self> {
        let setup = SETUPS.iter().find(|setup| setup.agent == client.id)?;
        Some(Self { client, setup, path: client.settings_folder(config).join(setup.path) })
    }

    pub fn installed(config: &Config) -> Vec<InstalledHooks> {
        let program = own_program(config).unwrap_or_default();
        let describe = |hooks: Self| {
            let text = hooks.installed_text()?;
            // A shell runs some hooks, and a plugin runs the others.
            let argv = std::slice::from_ref(&program);
            let line = agents::hook_line(hooks.client.id, argv, config.environment.platform);
            let spellings = [json!(line), json!(program)].map(|it| it.to_string());
            Some(InstalledHooks {
                harness: hooks.client.id,
                path: hooks.path.to_string_lossy().into_owned(),
                runs_this_deja: spellings.iter().any(|it| text.contains(&it[1..it.len() - 1])),
            })
        };
        Client::all().filter_map(|client| Self::of(client, config)).filter_map(describe).collect()
    }

    pub fn are_installed(&self) -> bool {
        self.installed_text().is_some()
    }

    pub fn plan(&self, direction: Direction, config: &Config) -> Result<HookPlan> {
        let argv = own_command(config, &[COMMAND, self.client.id])?;
        let is_install = direction == Direction::Install;
        let changes = match &self.setup.form {
            Form::Settings if is_install => {
                let entry = agents::settings_entry(self.client.id, &argv);
                Vec::from(SETTINGS_EVENTS.map(|event| format!("+ hooks.{event}: {entry}")))
            }
            Form::Settings => vec![format!("- the hooks that run `deja {COMMAND}`")],
            Form::Plugin(plugin) => {
                let own = match is_install {
                    true => format!("+ a plugin that runs {}", command_line(&argv)),
                    false => "- the plugin".to_owned(),
                };
                let switch = self.switch(plugin, direction);
                [own]
                    .into_iter()
                    .chain(switch.map(|it| format!("$ {}", command_line(&it))))
                    .collect()
            }
        };
        Ok(HookPlan {
            state: State::Planned,
            path: self.path.to_string_lossy().into_owned(),
            changes,
            next_step: self.setup.next_step.filter(|_| is_install),
            problem: None,
        })
    }

    pub fn carry_out(&self, plan: &mut HookPlan, direction: Direction, config: &Config) {
        let done = own_command(config, &[COMMAND, self.client.id]).and_then(|argv| {
            match (&self.setup.form, direction) {
                (Form::Settings, Direction::Install) => self.add_to_settings(&argv, config),
                (Form::Settings, Direction::Uninstall) => self.remove_from_settings(config),
                (Form::Plugin(plugin), Direction::Install) => {
                    self.add_plugin(plugin, &argv, config)
                }
                (Form::Plugin(plugin), Direction::Uninstall) => self.remove_plugin(plugin, config),
            }
        });
        match done {
            Ok(()) => plan.state = State::Done,
            Err(error) => (plan.state, plan.problem) = (State::Failed, Some(format!("{error:#}"))),
        }
    }

    /// The text of the file that names the command, if there is one.
    fn installed_text(&self) -> Option<String> {
        let file = match &self.setup.form {
            Form::Settings => self.path.clone(),
            Form::Plugin(plugin) => (plugin.files)(&self.path, &[]).pop()?.0,
        };
        let calls = [format!(" {COMMAND} "), format!("\"{COMMAND}\"")];
        fs::read_to_string(file).ok().filter(|text| calls.iter().any(|call| text.contains(call)))
    }

    fn add_to_settings(&self, argv: &[String], config: &Config) -> Result<()> {
        let entry = agents::settings_entry(self.client.id, argv);
        let mut text = read(&self.path)?;
        // Codex trusts a hook by its place in the list, so one that is right must not move.
        if text.as_ref().is_some_and(|text| settings::has(text, &entry)) {
            return Ok(());
        }
        if let Some(outdated) = self.installed_text() {
            text = settings::remove(&outdated, &self.receipt(config)).context(self.unedited())?;
        }
        let (text, receipt) = settings::add(text.as_deref(), &entry).context(self.unedited())?;
        write(&self.receipt_file(config), &serde_json::to_string(&receipt)?)?;
        write(&self.path, &text)
    }

    fn remove_from_settings(&self, config: &Config) -> Result<()> {
        let text = read(&self.path)?.unwrap_or_default();
        match settings::remove(&text, &self.receipt(config)).context(self.unedited())? {
            Some(text) => write(&self.path, &text)?,
            None => fs::remove_file(&self.path)?,
        }
        // It is missing if the hooks were added by hand.
        let _ = fs::remove_file(self.receipt_file(config));
        Ok(())
    }

    fn add_plugin(&self, plugin: &Plugin, argv: &[String], config: &Config) -> Result<()> {
        for (file, text) in (plugin.files)(&self.path, argv) {
            write(&file, &text)?;
        }
        let enable = self.switch(plugin, Direction::Install);
        enable.map_or(Ok(()), |argv| self.client.run(&argv, config))
    }

    fn remove_plugin(&self, plugin: &Plugin, config: &Config) -> Result<()> {
        // The agent can only disable a plugin that is there. If it fails, the plugin must still go.
        let disable =
            self.switch(plugin, Direction::Uninstall).filter(|_| self.client.is_on_path(config));
        let disabled = disable.map_or(Ok(()), |argv| self.client.run(&argv, config));
        let _ = fs::remove_dir_all(self.path.join("__pycache__"));
        for (file, _) in (plugin.files)(&self.path, &[]) {
            if file.exists() {
                fs::remove_file(&file)
                    .with_context(|| format!("cannot remove {}", file.display()))?;
            }
            // A folder stays if the user has put a file of their own in it.
            let folders = file.ancestors().skip(1).take_while(|it| it.starts_with(&self.path));
            folders.for_each(|folder| _ = fs::remove_dir(folder));
        }
        disabled
    }

    /// The agent's own command that enables or disables the plugin.
    fn switch(&self, plugin: &Plugin, direction: Direction) -> Option<Vec<String>> {
        let arguments =
            if direction == Direction::Install { plugin.enable } else { plugin.disable }?;
        Some(
            [self.client.program].into_iter().chain(arguments.split(' ')).map(Into::into).collect(),
        )
    }

    /// Without one, removing the hooks leaves empty lists behind.
    fn receipt(&self, config: &Config) -> settings::Receipt {
        let bytes = fs::read(self.receipt_file(config)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn receipt_file(&self, config: &Config) -> PathBuf {
        config.data_folder.join(format!("hook-receipts/{:016x}.json", fingerprint(&self.path)))
    }

    fn unedited(&self) -> String {
        format!("deja cannot edit {}, and has left it as it is", self.path.display())
    }
}

/// With its byte order mark, which must stay.
fn read(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// A running agent never sees half of it. The file keeps its permissions, and a link to it stays a link.
fn write(file: &Path, text: &str) -> Result<()> {
    let permissions = fs::metadata(file).map(|it| it.permissions()).ok();
    ensure!(
        permissions.as_ref().is_none_or(|it| !it.readonly()),
        "{} is read-only",
        file.display()
    );
    ensure!(file.exists() || !file.is_symlink(), "{} is a link to a missing file", file.display());
    file.parent().map(create_folder).transpose()?;
    files::replace(file, |out| Ok(out.write_all(text.as_bytes())?))
        .with_context(|| format!("cannot write to {}", file.display()))?;
    Ok(permissions.map_or(Ok(()), |permissions| fs::set_permissions(file, permissions))?)
}
