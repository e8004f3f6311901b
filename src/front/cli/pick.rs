//! `deja` on a terminal: the picker, and what follows a choice.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use anyhow::{Result, bail};

use super::{read, resume, welcome};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::front::picker::{Choice, Picker};
use crate::history::{History, ResumeOptions};
use crate::launch;
use crate::render::terminal::progress::Bar;

/// Whether a bare `deja` opens the picker.
pub(super) fn is_wanted(history: &History) -> bool {
    let variable = |name| history.environment().variable(name).unwrap_or_default();
    is_possible()
        && stdout().is_terminal()
        && variable("TERM") != "dumb"
        && variable("DEJA_TUI") != "0"
}

/// It draws on standard error, so that standard output can be a pipe.
fn is_possible() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

pub(super) fn run(history: History, text: &str, filter: Filter, prints_id: bool) -> Result<()> {
    if !is_possible() {
        bail!(
            Advice::new("the picker needs a terminal")
                .hint("in a script, use `deja search --json` or `deja list --json`")
        );
    }
    history.enforce_policy(&Bar::new())?;
    let mut picker = Picker::new(&history, text, filter, prints_id)?;
    loop {
        match picker.run()? {
            Choice::Quit if prints_id => bail!("nothing was chosen"),
            Choice::Quit => return Ok(()),
            Choice::Print(sessions) => {
                return sessions.iter().try_for_each(|session| {
                    Ok(writeln!(stdout(), "{}", history.whole_id(session)?)?)
                });
            }
            Choice::Read { session, at, highlighter } => {
                if !read::open(&history, &session, at, highlighter)? {
                    return Ok(());
                }
            }
            Choice::Resume(plan) => {
                drop(picker);
                welcome::offer(history.config());
                return resume::exec(history, *plan);
            }
            Choice::Handoff(handoff) => {
                drop(picker);
                welcome::offer(history.config());
                return launch::hand_off(history, &handoff);
            }
            Choice::Tmux(session) => {
                return resume::in_tmux(&history, session, &ResumeOptions::default());
            }
        }
    }
}
