//! The command line: one file for each command, which parses, calls [`History`] and prints.

mod arguments;
mod deja_vu;
mod delete;
mod doctor;
mod filters;
mod forget;
mod index;
mod list;
mod pick;
mod rename;
mod report;
mod resume;
mod search;
mod show;
mod sources;
mod tag;
mod watch;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::archive::Patience;
use crate::config::{Config, private};
use crate::history::History;
use crate::terminal::progress::Bar;

/// Long enough for another process to take in a few messages.
const PATIENCE: Patience = Patience::For(Duration::from_secs(1));

/// Search, read and resume the history of every coding agent on this machine
///
/// deja finds the agents' stores by itself, only ever reads them, and keeps a redacted copy, so a
/// session stays readable after its agent has deleted it.
#[derive(Parser)]
#[command(name = "deja", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
#[command(after_help = "\
Examples:
  deja                         pick a session, and resume it
  deja \"that migration bug\"    find sessions
  deja show 3f2a9c1e           read one
  deja resume 3f2a9c1e         print the command that reopens it")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    search: search::Arguments,
}

#[derive(Subcommand)]
enum Command {
    Search(search::Arguments),
    List(list::Arguments),
    Last(list::LastArguments),
    Show(show::Arguments),
    Resume(resume::Arguments),
    Rename(rename::Arguments),
    Tag(tag::Arguments),
    Forget(forget::Arguments),
    Delete(delete::Arguments),
    #[command(alias = "warmup")]
    Index(index::Arguments),
    Watch(watch::Arguments),
    Sources(sources::Arguments),
    Doctor(doctor::Arguments),
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    private::begin();
    report::silence_panics();
    report::exit_code(|| match arguments::parse(std::env::args_os().collect())? {
        Some(cli) => run(cli),
        None => Ok(()),
    })
}

fn run(cli: Cli) -> Result<()> {
    let history = || History::open(Config::load()?);
    match cli.command {
        None => search::run_bare(history()?, cli.search),
        Some(Command::Search(arguments)) => search::run(history()?, arguments),
        Some(Command::Rename(arguments)) => rename::run(&history()?, arguments),
        Some(Command::Tag(arguments)) => tag::run(&history()?, arguments),
        Some(Command::List(arguments)) => list::run(&history()?, arguments),
        Some(Command::Last(arguments)) => list::run(&history()?, arguments.into()),
        Some(Command::Show(arguments)) => show::run(&history()?, arguments),
        Some(Command::Resume(arguments)) => resume::run(history()?, arguments),
        Some(Command::Forget(arguments)) => forget::run(&history()?, arguments),
        Some(Command::Delete(arguments)) => delete::run(&history()?, arguments),
        Some(Command::Index(arguments)) => {
            index::run(&History::open(Config::load()?.patient())?, arguments)
        }
        Some(Command::Watch(arguments)) => watch::run(&Config::load()?, arguments),
        Some(Command::Sources(arguments)) => sources::run(&history()?, arguments),
        Some(Command::Doctor(arguments)) => doctor::run(Config::load()?.patient(), arguments),
    }
}

/// Takes in what is new before an answer. If that cannot be done, the answer is still given.
/// Returns whether all of it was taken in.
fn catch_up(history: &History) -> Result<bool> {
    let outcome = history.refresh(PATIENCE, &Bar::new());
    report::refresh(outcome)
}
