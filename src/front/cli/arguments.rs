//! Parses the command line, where any words that are no command are a search.

use std::ffi::OsString;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use super::{Cli, help, search, wishes};
use crate::common::advice::Advice;
use crate::common::shell::quote;
use crate::deja_vu::commands as deja_vu;
use crate::launch::register::hooks;

/// clap's quick test for a command's name does not know them.
const ALIASES: [&str; 2] = ["view", "warmup"];

/// Returns `None` if there is nothing more to do, as after `--help`.
pub(super) fn parse(mut arguments: Vec<OsString>) -> Result<Option<Cli>> {
    let first = arguments.get(1).and_then(|word| word.to_str()).unwrap_or_default().to_owned();
    let is_command = super::Command::has_subcommand(&first) || ALIASES.contains(&first.as_str());
    if first == hooks::COMMAND {
        // A hook succeeds even with flags that only a later deja knows.
        return Ok(Cli::try_parse_from(&arguments).ok());
    } else if !is_command && deja_vu::is_hook(&first) {
        return Ok(None);
    } else if first == "version" && arguments.len() == 2 {
        arguments[1] = "--version".into();
    } else if !is_command {
        deja_vu::refuse_missing(&first)?;
    }
    if !is_command || first == "search" {
        let flags = arguments.iter_mut().skip(1).take_while(|word| *word != "--");
        flags
            .filter(|word| is_dashed_text(word))
            .for_each(|word| *word = format!(" {}", word.display()).into());
        if let Some(cli) = parse_search(&first, &arguments) {
            return Ok(Some(cli));
        }
    }
    let is_about_deja = if first == "help" { arguments.len() == 2 } else { !is_command };
    let error = match Cli::try_parse_from(&arguments) {
        Ok(cli) => return Ok(Some(cli)),
        Err(error) if error.kind() == ErrorKind::DisplayHelp && is_about_deja => {
            return help::print(arguments.iter().any(|word| word == "-h")).map(|()| None);
        }
        Err(error) if !error.use_stderr() => return Ok(error.print().map(|()| None)?),
        Err(error) => error,
    };

    let rendered = error.render().to_string();
    let problem = rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let mut advice = Advice::new(problem.split_whitespace().collect::<Vec<_>>().join(" "));
    if let Some(similar) = error.get(ContextKind::SuggestedArg) {
        advice = advice.hint(format!("did you mean `{similar}`?"));
    }
    if let Some(hint) = wishes::mistyped_command(&first, false).filter(|_| !is_command) {
        advice = advice.hint(hint);
    }
    let words: Vec<String> =
        arguments.iter().skip(1).map(|word| quote(&word.to_string_lossy())).collect();
    let has_flags = words.iter().any(|word| word.starts_with('-'));
    if is_command && !has_flags && words.len() > 1 {
        advice = advice
            .hint(format!("to search for these words, run `deja search {}`", words.join(" ")));
    } else if let (ErrorKind::UnknownArgument, Some(flag)) =
        (error.kind(), error.get(ContextKind::InvalidArg))
        && (!is_command || first == "search")
    {
        advice = advice
            .hint(format!("to search for it, run `deja search -- {}`", quote(&flag.to_string())));
    }
    let command = Cli::command().find_subcommand(&first).map(|it| format!("{} ", it.get_name()));
    Err(advice.hint(format!("see `deja {}--help`", command.unwrap_or_default())).into())
}

/// Describing every command to clap takes a tenth of a search's time, so a search is first parsed alone. Help
/// and errors are left to the whole parser.
fn parse_search(first: &str, arguments: &[OsString]) -> Option<Cli> {
    #[derive(Parser)]
    struct Alone {
        #[command(flatten)]
        search: search::Arguments,
    }
    let parse = |arguments| Alone::try_parse_from(arguments).ok().map(|it| it.search);
    match first {
        "help" => None,
        "search" => {
            let command = Some(super::Command::Search(parse(&arguments[1..])?));
            Some(Cli { command, search: search::Arguments::default() })
        }
        _ => Some(Cli { command: None, search: parse(arguments)? }),
    }
}

/// `-docker` and `--force is not a flag` are part of a query. A leading space tells clap so.
fn is_dashed_text(word: &OsString) -> bool {
    let word = word.to_string_lossy();
    let name = word.split('=').next().unwrap_or_default();
    match name.strip_prefix("--") {
        Some(name) => {
            name.contains(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-')
        }
        None => name.starts_with('-') && name.len() > 2 && !is_short_limit(name),
    }
}

/// `-n5`.
fn is_short_limit(word: &str) -> bool {
    word.strip_prefix("-n").is_some_and(|count| count.parse::<usize>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_and_alias_of_a_command_is_no_search() {
        for command in Cli::command().get_subcommands() {
            for name in command.get_all_aliases().chain([command.get_name()]) {
                // One that lacks its arguments is an error, and so no search either.
                let parsed = parse(vec!["deja".into(), name.into()]).ok().flatten();
                assert!(parsed.is_none_or(|cli| cli.command.is_some()), "{name}");
            }
        }
    }
}
