//! Starts an agent: in deja's place, in tmux, or in another terminal. No shell comes between.

pub mod own_program;
pub mod register;
pub mod variables;

use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use deja_platform::permissions;
use deja_platform::process::{self, Process};

use crate::common::advice::Advice;
use crate::common::shell::quote;
use crate::config::Config;
use crate::history::answers::Handoff;
use crate::history::{History, ResumePlan};
use crate::model::Session;

/// Replaces this process, so it returns only an error.
pub fn exec(history: History, plan: ResumePlan) -> Result<()> {
    let (program, folder) = plan.runnable(history.config())?;
    history.remember_launch(&plan, Some(Process::current()))?;
    let mut agent = Command::new(program);
    agent.envs(&plan.env);
    replace_with(history, agent, &plan.argv, folder)
}

/// Starts another agent on a session's digest. Like [`exec`], it returns only an error.
pub fn hand_off(history: History, handoff: &Handoff) -> Result<()> {
    let (program, folder) = handoff.runnable(history.config())?;
    let mut argv = handoff.argv.clone();
    if process::is_batch_file(&program) {
        let short_prompt = history.prompt_in_one_line(handoff)?;
        argv.iter_mut().for_each(|word| *word = word.replace(&handoff.prompt, &short_prompt));
    }
    replace_with(history, Command::new(program), &argv, folder)
}

fn replace_with(history: History, mut agent: Command, argv: &[String], folder: &str) -> Result<()> {
    // Closes the archive.
    drop(history);
    agent.args(&argv[1..]).env("PWD", folder).current_dir(folder);
    Err(process::replace_with(&mut agent, &argv[0]))
        .with_context(|| format!("cannot start {}", agent.get_program().display()))
}

/// A tmux session named after one of deja's.
pub struct Tmux {
    program: PathBuf,
    pub name: String,
    is_inside: bool,
}

impl Tmux {
    pub fn new(config: &Config, session: &Session) -> Result<Self> {
        let missing = || Advice::new("tmux is not on your PATH").hint("install it, or use --exec");
        Ok(Self {
            program: config.find_program("tmux").next().ok_or_else(missing)?,
            name: window_name(session),
            is_inside: config.environment.variable("TMUX").is_some(),
        })
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.command(["has-session", "-t", &self.target()]).output()?.status.success())
    }

    pub fn start(&self, history: &History, plan: &ResumePlan) -> Result<()> {
        let (program, folder) = plan.runnable(history.config())?;
        // tmux expands `#` in the folder, and takes a final `;` for the end of its own command.
        let inert = |word: String| {
            word.strip_suffix(';').map_or_else(|| word.clone(), |start| format!("{start}\\;"))
        };
        let mut tmux = self.command([
            "new-session",
            "-d",
            "-s",
            &self.name,
            "-c",
            &inert(folder.replace('#', "##")),
            "--",
        ]);
        tmux.args(with_env(plan, &program)?.into_iter().map(inert));
        let output = permissions::with_users_umask(|| tmux.output())?;
        if !output.status.success() {
            bail!("tmux failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        history.remember_launch(plan, None)
    }

    /// Becomes tmux's client, or moves the present one. Returns at once if there is no terminal.
    pub fn attach(&self) -> Result<()> {
        if !stdin().is_terminal() {
            return Ok(());
        }
        let mut tmux = self.command([
            if self.is_inside { "switch-client" } else { "attach-session" },
            "-t",
            &self.target(),
        ]);
        Err(process::replace_with(&mut tmux, "tmux")).context("cannot start tmux")
    }

    /// Without `=`, tmux takes the start of a name too.
    fn target(&self) -> String {
        format!("={}", self.name)
    }

    fn command<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments);
        command
    }
}

/// Runs the `terminal` setting, and does not wait for it.
pub fn in_terminal(history: &History, plan: &ResumePlan) -> Result<()> {
    let unset = || {
        Advice::new(format!(
            "{} has no `terminal` setting that contains {{command}}",
            history.config().settings_file.display()
        ))
        .hint("add one, such as: terminal = \"kitty --directory {cwd} {command}\"")
    };
    let template = history
        .config()
        .settings
        .terminal
        .as_deref()
        .filter(|it| it.contains("{command}"))
        .and_then(shlex::split)
        .ok_or_else(unset)?;
    let (program, folder) = plan.runnable(history.config())?;
    let command = with_env(plan, &program)?;
    let fill = |word: String| match word.as_str() {
        "{command}" => command.clone(),
        "{cwd}" => vec![folder.to_owned()],
        // Within a longer word, which is for a shell to read. In one pass: a value may hold braces.
        _ => {
            let around = |text: &str| match text.split_once('=') {
                Some((flag, "{cwd}")) if flag.starts_with('-') => format!("{flag}={folder}"),
                _ => text
                    .replace("{name}", &window_name(&plan.session))
                    .replace("{cwd}", &quote(folder)),
            };
            vec![word.split("{command}").map(around).collect::<Vec<_>>().join(&plan.command)]
        }
    };
    let argv: Vec<String> = template.into_iter().flat_map(fill).collect();
    let mut terminal = Command::new(program_path(history.config(), &argv[0]));
    terminal
        .args(&argv[1..])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    process::spawn_detached(&mut terminal).with_context(|| format!("cannot start {}", argv[0]))?;
    history.remember_launch(plan, None)
}

/// The command as several words, which a terminal runs without a shell.
fn with_env(plan: &ResumePlan, program: &Path) -> Result<Vec<String>> {
    let variables = plan.env.iter().map(|(name, value)| format!("{name}={value}"));
    let start = process::env_command(&std::env::current_exe()?.to_string_lossy())
        .into_iter()
        .chain(variables)
        .chain([program.to_string_lossy().into_owned()]);
    Ok(start.chain(plan.argv[1..].iter().cloned()).collect())
}

/// By its name alone, Windows finds an `.exe` but not a `.cmd` shim.
fn program_path(config: &Config, name: &str) -> PathBuf {
    config.require_program(name).unwrap_or_else(|_| name.into())
}

fn window_name(session: &Session) -> String {
    format!("{}-{}", session.agent, session.id())
        .replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_', "-")
}
