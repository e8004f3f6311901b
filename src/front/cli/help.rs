//! `deja -h` and `deja --help`. clap would print forty commands as one list, with the examples last.

use std::io::Write;

use anstyle::Style;
use anyhow::Result;
use clap::{Command, CommandFactory};

use super::Cli;
use crate::render::terminal;
use crate::render::terminal::style::paint;

const HEADING: Style = Style::new().bold().underline();
const NAME: Style = Style::new().bold();
const NAME_COLUMNS: usize = 12;

struct Group {
    heading: &'static str,
    /// Those that a new user needs. `-h` describes them, and only names the others.
    main: &'static [&'static str],
    others: &'static [&'static str],
}

const GROUPS: [Group; 5] = [
    Group {
        heading: "Find, read and resume",
        main: &["search", "list", "show", "resume", "handoff", "serve"],
        others: &["last", "ctx", "share"],
    },
    Group {
        heading: "Ask your history",
        main: &["log", "stats", "blame", "restore", "fix"],
        others: &["how", "secrets", "statusline"],
    },
    Group {
        heading: "Give agents a memory",
        main: &["install", "remember"],
        others: &["promote", "brief", "recall", "mcp", "hook-log", "uninstall"],
    },
    Group {
        heading: "Keep and tidy",
        main: &["watch", "export", "sync", "forget"],
        others: &["import", "tag", "rename", "delete"],
    },
    Group {
        heading: "Set up",
        main: &["sources", "doctor"],
        others: &["embed", "index", "completion", "shell"],
    },
];

/// Without building clap's description of them, which a search has no time for.
pub(super) fn command_names() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().flat_map(|group| group.main.iter().chain(group.others).copied())
}

/// The short form fits two screens of 80 by 24.
pub(super) fn print(is_short: bool) -> Result<()> {
    let (deja, mut out) = (Cli::command(), terminal::stdout());
    let about = if is_short { deja.get_about() } else { deja.get_long_about() };
    writeln!(out, "{}\n", textwrap::fill(&about.unwrap_or_default().to_string(), 80))?;
    let examples = deja.get_after_help().unwrap_or_default().to_string();
    let (heading, examples) = examples.split_once('\n').unwrap_or_default();
    writeln!(out, "{}\n{examples}\n", paint(HEADING, heading))?;
    writeln!(
        out,
        "{} deja [OPTIONS] [WORDS]...  or  deja COMMAND [OPTIONS]\n",
        paint(HEADING, "Usage:")
    )?;
    for group in &GROUPS {
        group.write(&deja, is_short, &mut out)?;
    }
    if is_short {
        writeln!(
            out,
            "`deja --help` adds the options and filters. Every command has its own --help."
        )?;
    } else {
        let mut alone = deja.mut_subcommands(|it| it.hide(true)).disable_help_subcommand(true);
        alone = alone.help_template("{all-args}");
        write!(out, "{}", alone.render_help().ansi())?;
    }
    Ok(out.flush()?)
}

impl Group {
    fn write(&self, deja: &Command, is_short: bool, out: &mut impl Write) -> Result<()> {
        writeln!(out, "{}", paint(HEADING, format!("{}:", self.heading)))?;
        let described = self.main.iter().chain(if is_short { &[] } else { self.others });
        for command in described.filter_map(|name| deja.find_subcommand(name)) {
            let name = paint(NAME, format!("{:NAME_COLUMNS$}", command.get_name()));
            writeln!(out, "  {name}{}", command.get_about().unwrap_or_default())?;
        }
        if is_short {
            writeln!(out, "  also: {}", self.others.join(", "))?;
        }
        Ok(writeln!(out)?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let deja = Cli::command();
        let visible = deja.get_subcommands().filter(|it| !it.is_hide_set());
        let visible = BTreeSet::from_iter(visible.map(Command::get_name));
        assert_eq!(BTreeSet::from_iter(command_names()), visible);
        assert_eq!(command_names().count(), visible.len());
    }
}
