//! Registers the MCP server with agents, through their own commands, and sets up their hooks.

mod clients;
pub mod hooks;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use clients::CLIENTS;
pub use clients::Client;
use deja_platform::permissions;
use deja_platform::process::env_command;
use hooks::{HookPlan, Hooks};
use serde::Serialize;

use super::own_program::own_program;
use super::variables::variables;
use crate::common::advice::Advice;
use crate::common::shell::Shell;
use crate::config::Config;
use crate::launch::program_path;

/// How Claude Code says that there was nothing to remove.
const NO_SUCH_SERVER: &str = "MCP server named";

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Install,
    Uninstall,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Planned,
    Done,
    /// The user must edit the file.
    Manual,
    Failed,
}

/// What it takes for one agent, and how far that has got.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Plan {
    pub harness: &'static str,
    pub state: State,
    commands: Vec<Vec<String>>,
    /// Where the agent keeps its servers, and what belongs there.
    pub file: String,
    pub snippet: Option<String>,
    pub problem: Option<String>,
    pub hooks: Option<HookPlan>,
    #[serde(skip)]
    client: &'static Client,
}

impl Client {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        CLIENTS.iter()
    }

    pub fn ids() -> impl Iterator<Item = &'static str> {
        Self::all().map(|client| client.id)
    }

    pub fn named(name: &str) -> Result<&'static Self, Advice> {
        let lowercase = name.to_lowercase();
        let id = lowercase.trim_end_matches("-code").trim_end_matches("-cli");
        CLIENTS.iter().find(|client| client.id == id).ok_or_else(|| {
            Advice::new(format!("deja does not know how to register with `{name}`"))
                .hint(format!("use one of {}", ids()))
                .hint("in any other agent, add an MCP server that runs `deja mcp`")
        })
    }

    /// Those whose program is on `PATH`, whose settings are there to be edited, or that have deja's hooks.
    pub fn present(config: &Config) -> Result<Vec<&'static Self>, Advice> {
        let is_present = |client: &&'static Self| {
            let has_folder =
                || (client.settings_file)(&config.environment).parent().is_some_and(Path::is_dir);
            client.is_on_path(config)
                || (client.add.is_none() && has_folder())
                || Hooks::of(client, config).is_some_and(|hooks| hooks.are_installed())
        };
        Some(Vec::from_iter(CLIENTS.iter().filter(is_present)))
            .filter(|it| !it.is_empty())
            .ok_or_else(|| {
                Advice::new(format!("none of {} is on your PATH", ids()))
                    .hint("name one to see what belongs in its settings")
            })
    }

    pub fn plan(&'static self, direction: Direction, config: &Config) -> Result<Plan> {
        let (program, arguments) =
            own_command(config, &["mcp"]).map(|mut argv| (argv.remove(0), argv))?;
        let is_install = direction == Direction::Install;
        let remove = self.remove.filter(|_| !is_install || self.must_remove_first);
        let fill = |word| match word {
            "{program}" => vec![program.clone()],
            "{arguments}" => arguments.clone(),
            word => vec![word.to_owned()],
        };
        let command = |template: &'static str| {
            [self.program].into_iter().chain(template.split(' ')).flat_map(fill).collect()
        };
        let templates = remove.into_iter().chain(self.add.filter(|_| is_install));
        let commands: Vec<Vec<String>> = templates.map(command).collect();
        let is_missing = !commands.is_empty() && !self.is_on_path(config);
        Ok(Plan {
            harness: self.id,
            state: if commands.is_empty() || is_missing { State::Manual } else { State::Planned },
            commands,
            file: (self.settings_file)(&config.environment).to_string_lossy().into_owned(),
            snippet: is_install.then(|| (self.snippet)(&program, &arguments)),
            problem: is_missing.then(|| format!("`{}` is not on your PATH", self.program)),
            hooks: None,
            client: self,
        })
    }

    /// Leaves in `argv` the command that was run last.
    fn run_in_any_version(&self, argv: &mut Vec<String>, config: &Config) -> Result<()> {
        self.run(argv, config).or_else(|error| {
            let flag = self.newer_flag.ok_or(error)?;
            argv.retain(|word| word != flag);
            self.run(argv, config)
        })
    }

    fn run(&self, argv: &[String], config: &Config) -> Result<()> {
        let mut command = Command::new(program_path(config, &argv[0]));
        command
            .args(&argv[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Away from any project's own settings.
        command.current_dir(&config.environment.home);
        let mut agent = permissions::with_users_umask(|| command.spawn())
            .with_context(|| format!("cannot start {}", argv[0]))?;
        // An agent that asks nothing may have ended already.
        let _ = agent.stdin.take().map(|mut answers| answers.write_all(self.consent.as_bytes()));
        let output = agent.wait_with_output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let said = anstream::adapter::strip_str(&said).to_string();
        let has_worked = match &argv[2][..] {
            "add" => output.status.success() && said.contains(self.says_when_added),
            _ => output.status.success() || said.contains(NO_SUCH_SERVER),
        };
        if has_worked {
            return Ok(());
        }
        bail!(
            "`{}` failed: {}",
            command_line(argv),
            Vec::from_iter(said.split_whitespace()).join(" ")
        )
    }

    fn settings_folder(&self, config: &Config) -> PathBuf {
        let file = (self.settings_file)(&config.environment);
        let named = self.settings_folder.map(|folder| folder(&config.environment));
        named.unwrap_or_else(|| file.parent().unwrap_or(&file).to_owned())
    }

    fn is_on_path(&self, config: &Config) -> bool {
        config.find_program(self.program).next().is_some()
    }
}

impl Plan {
    pub fn name(&self) -> &'static str {
        deja_adapters::agent(self.harness).map_or(self.harness, |agent| agent.name)
    }

    pub fn has_failed(&self) -> bool {
        self.state == State::Failed || self.hooks.iter().any(|it| it.state == State::Failed)
    }

    pub fn command_lines(&self) -> impl Iterator<Item = String> {
        self.commands.iter().map(|argv| command_line(argv))
    }

    pub fn carry_out(&mut self, config: &Config) {
        if self.state != State::Planned {
            return;
        }
        match self
            .commands
            .iter_mut()
            .try_for_each(|argv| self.client.run_in_any_version(argv, config))
        {
            Ok(()) => self.state = State::Done,
            Err(error) => (self.state, self.problem) = (State::Failed, Some(format!("{error:#}"))),
        }
    }
}

/// The command that starts deja with these arguments, as it is set up now.
fn own_command(config: &Config, arguments: &[&str]) -> Result<Vec<String>> {
    // Some agents start it with a bare environment: it would keep a second archive, or miss an exclusion.
    let variables = variables(&config.environment);
    let program = own_program(config)?;
    let mut argv = if variables.is_empty() { Vec::new() } else { env_command(&program) };
    argv.extend(variables.iter().map(|(name, value)| format!("{name}={value}")));
    argv.push(program);
    argv.extend(arguments.iter().map(|&word| word.to_owned()));
    Ok(argv)
}

fn command_line(argv: &[String]) -> String {
    Shell::LOCAL.words(argv)
}

fn ids() -> String {
    Vec::from_iter(Client::ids()).join(", ")
}
