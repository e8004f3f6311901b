//! `deja shell`.

use std::io::{self, Write};

use anyhow::Result;

use super::completion::Shell;

/// Print the script that makes Ctrl-G open the picker
///
/// What you have typed on the line becomes the query. Add the line for your shell to ~/.bashrc,
/// ~/.zshrc or ~/.config/fish/config.fish.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  eval \"$(deja shell bash)\"
  source <(deja shell zsh)
  deja shell fish | source")]
pub(super) struct Arguments {
    /// The shell to write it for
    #[arg(ignore_case = true)]
    shell: Shell,
}

/// Each script turns the line into a `deja -i` command and runs that. An agent that is resumed is
/// then an ordinary job of the shell, which it would not be inside a key's handler.
pub(super) fn run(Arguments { shell }: Arguments) -> Result<()> {
    let script = match shell {
        Shell::Bash => include_str!("shell/key.bash"),
        Shell::Zsh => include_str!("shell/key.zsh"),
        Shell::Fish => include_str!("shell/key.fish"),
    };
    Ok(io::stdout().write_all(script.as_bytes())?)
}
