//! The command line: one file for each command, which parses, calls [`History`] and prints.

mod answer;
mod arguments;
mod blame;
mod blame_commit;
mod brief;
mod completion;
mod cost;
mod ctx;
mod delete;
mod doctor;
mod embed;
mod export;
mod filters;
mod fix;
mod forget;
mod handoff;
mod help;
mod hook;
mod hook_log;
mod how;
mod import;
mod index;
mod install;
mod list;
mod log;
mod man_page;
mod matches;
mod mcp;
mod pick;
mod promote;
mod read;
mod recall;
mod remember;
mod rename;
mod report;
mod restore;
mod resume;
mod search;
mod secrets;
mod serve;
mod share;
mod shell;
mod show;
mod sources;
mod stats;
mod statusline;
mod sync;
mod tag;
mod uninstall;
mod watch;
mod welcome;
mod wishes;

use std::cell::OnceCell;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::common::{crash, logging};
use crate::config::Config;
use crate::history::History;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;

/// Search, read and resume the history of every coding agent on this machine
///
/// deja finds each agent's history by itself and never changes it. It keeps its own copy, with
/// secrets masked, so you can still read a session after its agent has deleted it.
#[derive(Parser)]
#[command(
    name = "deja",
    bin_name = "deja",
    version,
    args_conflicts_with_subcommands = true,
    max_term_width = 100
)]
#[command(after_help = "\
Examples:
  deja                         search as you type, and resume a session
  deja \"that migration bug\"    find sessions
  deja show 3f2a9c1e           read one
  deja resume 3f2a --exec      reopen it in its agent")]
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
    Handoff(handoff::Arguments),
    #[command(visible_alias = "view")]
    Serve(serve::Arguments),
    Stats(stats::Arguments),
    Statusline(statusline::Arguments),
    Log(log::Arguments),
    Blame(blame::Arguments),
    Restore(restore::Arguments),
    Fix(fix::Arguments),
    How(how::Arguments),
    Ctx(ctx::Arguments),
    Brief(brief::Arguments),
    Recall(recall::Arguments),
    Secrets(secrets::Arguments),
    Remember(remember::Arguments),
    Promote(promote::Arguments),
    Rename(rename::Arguments),
    Tag(tag::Arguments),
    Forget(forget::Arguments),
    Delete(delete::Arguments),
    Share(share::Arguments),
    Export(export::Arguments),
    Import(import::Arguments),
    Sync(sync::Arguments),
    #[command(alias = "warmup")]
    Index(index::Arguments),
    Embed(embed::Arguments),
    Watch(watch::Arguments),
    Sources(sources::Arguments),
    Doctor(doctor::Arguments),
    Mcp(mcp::Arguments),
    Install(install::Arguments),
    Uninstall(uninstall::Arguments),
    HookLog(hook_log::Arguments),
    #[command(hide = true, name = crate::launch::register::hooks::COMMAND)]
    Hook(hook::Arguments),
    Completion(completion::Arguments),
    Shell(shell::Arguments),
    #[command(hide = true)]
    ManPage(man_page::Arguments),
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    deja_platform::permissions::make_new_files_private();
    deja_platform::fs::let_open_databases_be_moved();
    logging::start();
    crash::record_panics();
    report::exit_code(|| {
        deja_platform::process::act_as_env_if_asked()?;
        if completion::answer_shell()? {
            return Ok(());
        }
        arguments::parse(std::env::args_os().collect())?.map_or(Ok(()), run)
    })
}

fn run(cli: Cli) -> Result<()> {
    let opened = OnceCell::new();
    let outcome = dispatch(cli, |config| {
        let history = History::open(config)?;
        history.notices().iter().for_each(notice::warn);
        welcome::prepare(&history);
        opened.get_or_init(|| (history.losses().clone(), history.config().clone()));
        Ok(history)
    });
    match opened.get() {
        Some((losses, _)) if !losses.is_empty() => notice::warn(losses),
        Some((_, config)) if outcome.is_ok() => welcome::offer(config),
        _ => {}
    }
    outcome
}

fn dispatch(cli: Cli, open: impl Fn(Config) -> Result<History>) -> Result<()> {
    let history = || open(Config::load()?);
    let unhurried = || open(Config::load()?.waiting_for_servers());
    let Some(command) = cli.command else { return search::run_bare(history()?, cli.search) };
    match command {
        Command::Search(arguments) => search::run(history()?, arguments),
        Command::List(arguments) => list::run(&history()?, arguments),
        Command::Last(arguments) => list::run(&history()?, arguments.into()),
        Command::Show(arguments) => show::run(&history()?, arguments),
        Command::Resume(arguments) => resume::run(history()?, arguments),
        Command::Handoff(arguments) => handoff::run(history()?, arguments),
        Command::Serve(arguments) => serve::run(Config::load()?, arguments),
        Command::Stats(arguments) => stats::run(&history()?, arguments),
        Command::Statusline(arguments) => statusline::run(Config::load()?, arguments),
        Command::Log(arguments) => log::run(&history()?, arguments),
        Command::Blame(arguments) => blame::run(&history()?, arguments),
        Command::Restore(arguments) => restore::run(&history()?, arguments),
        Command::Fix(arguments) => fix::run(&history()?, arguments),
        Command::How(arguments) => how::run(&history()?, arguments),
        Command::Ctx(arguments) => ctx::run(&history()?, arguments),
        Command::Brief(arguments) => brief::run(&history()?, arguments),
        Command::Recall(arguments) => recall::run(&history()?, arguments),
        Command::Secrets(arguments) => secrets::run(&history()?, arguments),
        Command::Remember(arguments) => remember::run(&history()?, arguments),
        Command::Promote(arguments) => promote::run(&history()?, arguments),
        Command::Rename(arguments) => rename::run(&history()?, arguments),
        Command::Tag(arguments) => tag::run(&history()?, arguments),
        Command::Forget(arguments) => forget::run(&history()?, arguments),
        Command::Delete(arguments) => delete::run(&history()?, arguments),
        Command::Share(arguments) => share::run(&history()?, arguments),
        Command::Export(arguments) => export::run(&history()?, arguments),
        Command::Import(arguments) => import::run(&history()?, arguments),
        Command::Sync(arguments) => sync::run(&unhurried()?, arguments),
        Command::Index(arguments) => index::run(unhurried()?, arguments),
        Command::Embed(arguments) => embed::run(&history()?, arguments),
        Command::Watch(arguments) => watch::run(&Config::load()?, arguments),
        Command::Sources(arguments) => sources::run(&history()?, arguments),
        Command::Doctor(arguments) => doctor::run(Config::load()?.waiting_for_servers(), arguments),
        Command::Mcp(arguments) => mcp::run(Config::load()?, arguments),
        Command::Install(arguments) => install::run(&Config::load()?, arguments),
        Command::Uninstall(arguments) => uninstall::run(&Config::load()?, arguments),
        Command::HookLog(arguments) => hook_log::run(&history()?, arguments),
        Command::Hook(arguments) => hook::run(&arguments),
        Command::Completion(arguments) => completion::run(arguments),
        Command::Shell(arguments) => shell::run(arguments),
        Command::ManPage(arguments) => man_page::run(arguments),
    }
}

/// Refreshes before an answer, and warns of what the answer may lack. Returns whether it is current.
fn catch_up(history: &History) -> Result<bool> {
    let freshness = history.catch_up(&Bar::new())?;
    report::freshness(&freshness);
    Ok(freshness.staleness.is_none())
}
