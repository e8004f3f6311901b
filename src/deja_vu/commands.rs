//! deja-vu's commands that deja lacks. Its hooks and its users' fingers will go on calling them.

use crate::common::advice::Advice;

const MISSING_COMMANDS: &str = "aider audit bench check files friction goose origin recap repo
    review rules status tests trail update warmup-status wip";

/// A hook must succeed at once and say nothing: an agent blocks on its failure, and shows its output
/// to the model.
pub fn is_hook(command: &str) -> bool {
    command.starts_with("hook-") && !command.contains(char::is_whitespace)
}

/// Taking such a command for a search would answer a question that nobody asked.
pub fn refuse_missing(command: &str) -> Result<(), Advice> {
    if !MISSING_COMMANDS.split_whitespace().any(|missing| missing == command) {
        return Ok(());
    }
    Err(Advice::new(format!("`{command}` is a command of deja-vu that this deja does not have"))
        .hint(format!("to search for the word, run `deja search {command}`"))
        .hint("`deja --help` lists the commands"))
}
