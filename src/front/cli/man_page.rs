//! `deja man-page`, which `scripts/package` runs: all of `--help` as one page.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::Cli;
use super::filters::Filters;

type Section = fn(&Man, &mut dyn Write) -> io::Result<()>;

/// Print the man page
#[derive(clap::Args)]
pub(super) struct Arguments {}

pub(super) fn run(_: Arguments) -> Result<()> {
    let mut deja = Cli::command().disable_help_subcommand(true);
    deja.build();
    let (page, out) = (Man::new(deja.clone()), &mut io::stdout().lock());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    write_examples(&deja, out)?;
    page.render_options_section(out)?;
    Roff::new().control("SH", ["COMMANDS"]).to_writer(out)?;
    Ok(write_subcommands(&deja, out)?)
}

fn write_subcommands(parent: &Command, out: &mut dyn Write) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        Roff::new().control("SS", command.get_bin_name()).to_writer(out)?;
        let page = Man::new(command.clone());
        write_without_headings(&page, Man::render_synopsis_section, out)?;
        write_without_headings(&page, Man::render_description_section, out)?;
        let page = Man::new(without_shared_options(command.clone()));
        write_without_headings(&page, Man::render_options_section, out)?;
        write_examples(command, out)?;
        write_subcommands(command, out)?;
    }
    Ok(())
}

/// `--help` and the filters are described once, at the top of the page.
fn without_shared_options(command: Command) -> Command {
    let filters = Filters::augment_args(Command::new("filters"));
    command.mut_args(|option| {
        let is_filter = filters
            .get_arguments()
            .any(|it| it.get_id() == option.get_id() && it.get_help() == option.get_help());
        if is_filter || option.get_id() == "help" { option.hide(true) } else { option }
    })
}

/// clap_mangen writes a page for each command, whose sections are paragraphs here.
fn write_without_headings(page: &Man, section: Section, out: &mut dyn Write) -> io::Result<()> {
    let mut text = Vec::new();
    section(page, &mut text)?;
    String::from_utf8_lossy(&text).lines().try_for_each(|line| {
        writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })
    })
}

/// Unfilled, so that each stays on its own line.
fn write_examples(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    let Some(examples) = command.get_after_help() else { return Ok(()) };
    let mut roff = Roff::new();
    roff.control("PP", []).control("nf", []).text([roman(examples.to_string())]).control("fi", []);
    roff.to_writer(out)
}
