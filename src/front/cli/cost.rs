//! `deja stats cost`.

use std::io::Write;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::filters::Filters;
use super::report;
use crate::archive::Filter;
use crate::common::wording::counted;
use crate::history::History;
use crate::history::cost::{CostReport, Key};
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::{cost, json, terminal};

const USUAL_SESSIONS: usize = 20;
const UNPRICED_NAMED: usize = 5;

/// Show tokens and what they cost, by day, model, project or session
///
/// Costs are API list prices in US dollars as of each request's date, and not what a subscription
/// bills. --since, --until and --model choose single requests. A session includes its subagents, and
/// what was copied between sessions counts once. --limit, --offset and --all choose rows: the latest
/// if the first key is a time, and otherwise the most expensive.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja stats cost --since 30d
  deja stats cost --by month,model
  deja stats cost --by session --here
  deja stats cost --by week,project --csv")]
pub(super) struct Arguments {
    /// What to group by. With several keys, each combination gets a row
    #[arg(long, value_name = "KEY", value_delimiter = ',', default_value = "day")]
    #[arg(value_parser = PossibleValuesParser::new(Key::VARIANTS).try_map(|name| name.parse::<Key>()))]
    by: Vec<Key>,
    /// Print the rows as CSV
    #[arg(long)]
    csv: bool,
}

pub(super) fn run(
    history: &History,
    Arguments { by, csv }: Arguments,
    json: bool,
    filters: &Filters,
) -> Result<()> {
    if csv && json {
        bail!("give either --csv or --json");
    }
    let is_repeat = |index: usize| by[..index].contains(&by[index]);
    let keys = Vec::from_iter((0..by.len()).filter(|&it| !is_repeat(it)).map(|it| by[it]));
    let filter = filters.after_refresh(history)?;
    let usual_rows =
        if keys == [Key::Session] && !csv && !json { USUAL_SESSIONS } else { usize::MAX };
    let report = history.cost(&filter, &keys, filters.page(usual_rows))?;

    let is_empty = report.rows.is_empty() && report.left_out.0 == 0;
    if json {
        json::print(&cost::json::document(&report))?;
    } else {
        let mut out = terminal::stdout();
        if csv {
            cost::csv::write(&mut out, &report)?;
        } else if !is_empty {
            cost::table::write(&mut out, history, &report, terminal::width())?;
        }
        out.flush()?;
        explain_gaps(history, &report);
    }
    if is_empty { explain_emptiness(history, &filter) } else { Ok(()) }
}

fn explain_gaps(history: &History, report: &CostReport) {
    if let (count @ 1.., _) = report.left_out {
        notice::note(format_args!("--all lists {}", counted(count, "more row")));
    }
    if !report.unpriced.is_empty() {
        let named = Vec::from_iter(report.unpriced.iter().take(UNPRICED_NAMED).cloned()).join(", ");
        let more = match report.unpriced.len().saturating_sub(UNPRICED_NAMED) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        notice::note(format_args!("unpriced, and so left out of the cost: {named}{more}"));
        let settings = history.config().settings_file.display();
        notice::hint(format_args!("to give a model a price, add `[[prices]]` to {settings}"));
    }
}

fn explain_emptiness(history: &History, filter: &Filter) -> Result<()> {
    match history.count(filter)? {
        0 => report::emptiness(history.explain_emptiness(None, &Bar::new())?),
        sessions => notice::note(format_args!(
            "found no recorded tokens in {}",
            counted(sessions, "session")
        )),
    }
    Ok(())
}
