//! Sends long output through the user's pager.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anstream::AutoStream;
use anyhow::Result;
use deja_platform::permissions;

use crate::config::Config;

/// The row of the screen in which a match is put, so that what leads up to it shows too.
const MATCH_ROW: usize = 6;
const PROMPT_WITH_MATCHES: &str = "n next match, N previous, q quit";

/// Where a pager that is able to starts.
#[derive(Clone, Copy, Default)]
pub struct Opening {
    pub skipped_lines: usize,
    /// What `n` searches for. The text must hold it.
    pub pattern: Option<&'static str>,
}

impl Opening {
    fn less_arguments(self) -> Vec<String> {
        let go_to_line = format!("{}g", self.skipped_lines + 1);
        match self.pattern {
            Some(pattern) => vec![
                format!("-j{MATCH_ROW}"),
                format!("-Ps{PROMPT_WITH_MATCHES}"),
                format!("+/{pattern}\n{go_to_line}"),
            ],
            None if self.skipped_lines > 0 => vec![format!("+{go_to_line}")],
            None => Vec::new(),
        }
    }
}

pub struct Pager {
    /// Windows finds a `.cmd` or `.com` file only by its whole name.
    program: PathBuf,
    argv: Vec<String>,
    /// Its `less` takes few of the options of the real one, and refuses to start with any other.
    is_busybox: bool,
    quits_if_short: bool,
}

impl Pager {
    /// `DEJA_PAGER`, `PAGER` or `less`, if output goes to a terminal that can show it.
    pub fn find(config: &Config) -> Option<Self> {
        let variable = |name| config.environment.variable(name).and_then(|value| value.to_str());
        if !io::stdout().is_terminal() || variable("TERM") == Some("dumb") {
            return None;
        }
        let argv = shlex::split(variable("DEJA_PAGER").or(variable("PAGER")).unwrap_or("less"))?;
        let program = config.find_program(argv.first()?).next()?;
        let is_busybox = program.canonicalize().is_ok_and(|it| it.ends_with("busybox"));
        Some(Self { program, argv, is_busybox, quits_if_short: true })
    }

    /// For a caller that takes the screen back as soon as the pager ends.
    pub fn staying_open(self) -> Self {
        Self { quits_if_short: false, ..self }
    }

    pub fn can_open_at_line(&self) -> bool {
        self.is_less() && !self.is_busybox
    }

    fn is_less(&self) -> bool {
        ["less", "less.exe"].iter().any(|name| Path::new(&self.argv[0]).ends_with(name))
    }

    /// Shows what `write` writes, after `skipped_lines` if the pager can, and waits for the user.
    pub fn show(
        self,
        skipped_lines: usize,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        self.show_at(Opening { skipped_lines, pattern: None }, write)
    }

    pub fn show_at(
        self,
        opening: Opening,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let mut command = Command::new(&self.program);
        command.args(&self.argv[1..]).stdin(Stdio::piped());
        if self.is_less() {
            // Colour, and no paging of what fits on the screen.
            command.arg(if self.quits_if_short { "-RF" } else { "-R" });
            // Without a locale, as in a container, it would show every other byte in hex.
            command.env("LESSCHARSET", "utf-8");
        }
        if self.can_open_at_line() {
            command.args(opening.less_arguments());
        }
        let mut pager = permissions::with_users_umask(|| command.spawn())?;
        let pipe: Box<dyn Write> = Box::new(pager.stdin.take().expect("stdin is piped"));
        let mut out = BufWriter::new(AutoStream::new(pipe, AutoStream::choice(&io::stdout())));
        let written = write(&mut out).and_then(|()| Ok(out.flush()?));
        drop(out);
        pager.wait()?;
        // The user may quit before the end.
        written.or_else(|error| if super::is_closed_pipe(&error) { Ok(()) } else { Err(error) })
    }
}
