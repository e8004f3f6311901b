//! Reaches the deja on another machine through the user's own `ssh`.

use std::io::{BufRead, BufReader, IsTerminal, stderr};
use std::process::{Command, Stdio};
use std::{fmt, thread};

use anyhow::{Context as _, Result};
use deja_platform::permissions;

use super::link::Synced;
use super::outbox::{self, Outgoing};
use super::protocol::{Connection, HungUp};
use crate::common::advice::Advice;
use crate::refresh::Context;

/// How deja is run there. A shell that `ssh` starts often lacks the user's own folders on its PATH.
const DEJA: &str = r#"env PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin" deja"#;
const COMMAND_NOT_FOUND: i32 = 127;

/// A name that `ssh` cannot take for an option, nor a shell in its `ProxyCommand` for anything.
pub struct Host(String);

impl Host {
    pub fn new(name: &str) -> Result<Self, Advice> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_.@:/+".contains(letter);
        let is_option = |part: &str| part.is_empty() || part.starts_with('-');
        let address = name.strip_prefix("ssh://").unwrap_or(name);
        if !name.chars().all(is_plain) || address.split('@').any(is_option) {
            return Err(Advice::new(format!("`{name}` is not a host name"))
                .hint("give HOST, USER@HOST or a name from your ssh config"));
        }
        Ok(Self(name.to_owned()))
    }

    /// The words that run deja there on a terminal. `arguments` is for the shell at that end.
    pub fn interactive_command(&self, arguments: &str) -> Vec<String> {
        vec!["ssh".into(), "-t".into(), self.0.clone(), format!("{DEJA} {arguments}")]
    }

    /// Pulls, and then if `pushes` sends.
    pub fn sync(&self, context: Context, pushes: bool) -> Result<Synced> {
        self.call(context, |connection| {
            let machine = connection.greet()?;
            let synced = connection.lead(&machine, pushes)?;
            context.write(|writer| writer.set_host(&machine, &self.0))?;
            Ok(synced)
        })
    }

    /// Changes nothing, on either side.
    pub fn outgoing(&self, context: Context) -> Result<Outgoing> {
        self.call(context, |connection| {
            outbox::outgoing(
                context,
                context.archive.peer(&connection.greet()?)?.unwrap_or_default(),
            )
        })
    }

    fn call<T>(
        &self,
        context: Context,
        talk: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let mut ssh = Command::new(context.config.require_program("ssh")?);
        if !stderr().is_terminal() || !context.config.environment.waits_for_servers {
            // Nobody is there to answer a question, or to give up.
            ssh.args(["-oBatchMode=yes", "-oConnectTimeout=15", "-oServerAliveInterval=20"]);
        }
        ssh.args(["-T", "-C", "--", &self.0]).arg(format!("{DEJA} sync answer"));
        ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut ssh = permissions::with_users_umask(|| ssh.spawn()).context("cannot start ssh")?;
        let pipes = ssh.stdin.take().zip(ssh.stdout.take()).zip(ssh.stderr.take());
        let ((mut to, from), remarks) = pipes.expect("all three are piped");

        let progress = context.progress;
        let (talked, last_remark) = thread::scope(|scope| {
            let listener = scope.spawn(|| {
                let lines = BufReader::new(remarks).split(b'\n').map_while(Result::ok);
                let lines = lines.map(|line| String::from_utf8_lossy(&line).trim().to_owned());
                let lines = lines.inspect(|line| progress.remark(&format!("{self}: {line}")));
                lines.filter(|line| !line.starts_with("hint:")).last()
            });
            let talked = talk(&mut Connection::new(context, &mut BufReader::new(from), &mut to));
            // Which ends the deja at the other end, and so `ssh`.
            drop(to);
            (talked, listener.join().ok().flatten())
        });
        let status = ssh.wait()?;
        talked.map_err(|error| match status.code() {
            _ if !error.is::<HungUp>() => error,
            Some(COMMAND_NOT_FOUND) => Advice::new("it has no deja on its PATH")
                .hint(
                    "install deja there, in ~/.local/bin or a folder that a non-interactive shell \
                     searches",
                )
                .into(),
            _ => Advice::new(last_remark.unwrap_or_else(|| error.to_string()))
                .hint(format!(
                    "check that `ssh {self} true` works, and that its deja has `deja sync`"
                ))
                .into(),
        })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}
