//! `deja completion`, and the answers that its scripts ask for at each Tab.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use clap::{Arg, Command, CommandFactory, ValueEnum, ValueHint};
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};
use clap_complete::{ArgValueCandidates, ArgValueCompleter, CompleteEnv, CompletionCandidate};
use deja_adapters::{AGENTS, Kind, Launch, Role};
use strum::VariantArray;

use super::Cli;
use crate::archive::Field;
use crate::config::Config;
use crate::history::History;
use crate::launch::register::Client;
use crate::render::text::cut;

/// The scripts set this. clap's usual name, `COMPLETE`, could be meant for another program.
const VARIABLE: &str = "DEJA_COMPLETE";
const SESSIONS_OFFERED: usize = 30;
const WIDEST_TITLE: usize = 60;

const BASH_WHOLE_WORDS: &str = include_str!("completion.bash");
/// Loaded from `fpath`, the script runs at the first Tab, and has to answer that one too.
const ZSH_FIRST_TAB: &str = "if [[ $funcstack[1] == _deja ]]; then $_comps[deja] \"$@\"; fi\n";

/// Print the shell script for Tab completion
///
/// Add the line for your shell to ~/.bashrc, to ~/.zshrc after compinit, or to
/// ~/.config/fish/config.fish.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  eval \"$(deja completion bash)\"
  source <(deja completion zsh)
  deja completion fish | source")]
pub(super) struct Arguments {
    /// The shell to write it for
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub(super) fn run(Arguments { shell }: Arguments) -> Result<()> {
    let script = match shell {
        Shell::Bash => {
            BASH_WHOLE_WORDS.to_owned() + &script(&Bash)?.replace("-F _clap_complete_", "-F _")
        }
        Shell::Zsh => script(&Zsh)? + ZSH_FIRST_TAB,
        Shell::Fish => script(&Fish)?,
    };
    Ok(io::stdout().write_all(script.as_bytes())?)
}

/// It calls the deja on `PATH`, so it can be packaged.
fn script(shell: &dyn EnvCompleter) -> Result<String> {
    let mut script = Vec::new();
    shell.write_registration(VARIABLE, "deja", "deja", "deja", &mut script)?;
    Ok(String::from_utf8(script)?)
}

/// Returns whether a shell had asked for completions, and has its answer.
pub(super) fn answer_shell() -> Result<bool> {
    if std::env::var_os(VARIABLE).is_none() {
        return Ok(false);
    }
    let words: Vec<_> = std::env::args_os().collect();
    let is_new_word = words.last().is_some_and(|word| word.is_empty());
    let completer = CompleteEnv::with_factory(|| {
        let mut deja = Cli::command();
        // This adds `--help`, which is to be hidden like any flag.
        deja.build();
        completing(deja, is_new_word)
    });
    Ok(completer.var(VARIABLE).try_complete(words, std::env::current_dir().ok().as_deref())?)
}

/// Until a dash is typed, flags are hidden: clap then offers them only if it has nothing else.
fn completing(command: Command, is_new_word: bool) -> Command {
    command
        .mut_args(|argument| {
            let is_hidden = argument.is_hide_set() || is_new_word && !argument.is_positional();
            with_values(argument).hide(is_hidden)
        })
        .mut_subcommands(|command| completing(command, is_new_word))
}

/// An argument's name says what it takes, in whichever command.
fn with_values(argument: Arg) -> Arg {
    if !argument.get_possible_values().is_empty() || argument.get_value_hint() != ValueHint::Unknown
    {
        return argument;
    }
    match argument.get_id().as_str() {
        "id" | "ids" | "session" => argument.add(ArgValueCompleter::new(sessions)),
        "agent" => argument.add(ArgValueCandidates::new(|| agents(AGENTS.iter().map(|it| it.id)))),
        "agents" => argument.add(ArgValueCandidates::new(|| agents(Client::ids()))),
        "to" => argument.add(ArgValueCandidates::new(|| agents(Launch::promptable_agents()))),
        "path" => argument.value_hint(ValueHint::AnyPath),
        "kind" => argument.add(ArgValueCandidates::new(|| names(Kind::VARIANTS))),
        "role" => argument.add(ArgValueCandidates::new(|| names(Role::VARIANTS))),
        "tags" | "remove" => argument.add(ArgValueCandidates::new(|| values(Field::Tag))),
        name => match name.parse() {
            Ok(field) => argument.add(ArgValueCandidates::new(move || values(field))),
            Err(_) => argument,
        },
    }
}

/// Like [`sessions`], it keeps quiet about an error.
fn values(field: Field) -> Vec<CompletionCandidate> {
    let history = Config::load().and_then(History::peek).ok().flatten();
    let values = history.and_then(|history| history.values(field).ok()).unwrap_or_default();
    values.into_iter().filter(|value| is_plain(value)).map(CompletionCandidate::new).collect()
}

fn names(values: &[impl Display]) -> Vec<CompletionCandidate> {
    values.iter().map(|value| CompletionCandidate::new(value.to_string())).collect()
}

fn agents(ids: impl Iterator<Item = &'static str>) -> Vec<CompletionCandidate> {
    let agents = ids.filter_map(deja_adapters::agent);
    agents.map(|agent| CompletionCandidate::new(agent.id).help(Some(agent.name.into()))).collect()
}

/// An error would land in the middle of the user's line, and the command itself will report it.
fn sessions(typed: &OsStr) -> Vec<CompletionCandidate> {
    try_sessions(&typed.to_string_lossy()).unwrap_or_default()
}

fn try_sessions(typed: &str) -> Result<Vec<CompletionCandidate>> {
    let Some(history) = History::peek(Config::load()?)? else { return Ok(Vec::new()) };
    let found = history.complete_id(typed, SESSIONS_OFFERED)?;
    let candidates = found.into_iter().filter(|(id, _)| is_plain(id)).map(|(id, session)| {
        let about = format!("{} ({})", cut(session.headline(), WIDEST_TITLE), session.agent);
        CompletionCandidate::new(id).help(Some(about.into()))
    });
    Ok(candidates.collect())
}

/// An id or a name is a stranger's text, and bash puts a candidate on the command line unquoted.
fn is_plain(word: &str) -> bool {
    word.chars().all(|letter| letter.is_alphanumeric() || "-_.:@/+".contains(letter))
}
