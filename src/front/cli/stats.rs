//! `deja stats`.

use std::io::{self, Write};
use std::ops::Range;

use anstyle::Style;
use anyhow::Result;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::filters::Filters;
use super::{cost, report};
use crate::common::wording::{counted, grouped, rounded};
use crate::history::History;
use crate::history::stats::{Calendar, Day, Share, Stats, Totals};
use crate::render::terminal::chart::{bar, sparkline};
use crate::render::terminal::progress::Bar;
use crate::render::terminal::sessions::Printer;
use crate::render::terminal::style::{AGENT, FAINT, GOOD, PROJECT, STRONG, USER, WARNING, paint};
use crate::render::text::{clean, cut, fit};
use crate::render::{json, terminal};

const USUAL_ROWS: usize = 5;
const USUAL_DAYS: usize = 60;
const USUAL_WIDTH: usize = 80;
const LABEL_COLUMNS: usize = 10;
const FIGURE_COLUMNS: usize = 10;
const WIDEST_NAME: usize = 28;
const WIDEST_BAR: usize = 20;

/// Count sessions and tokens; `stats cost` shows what they cost
///
/// Subagents and deleted sessions count too, and what was copied between sessions counts once.
/// Tokens count for the day and the model of each request. All messages of a session that passes
/// the filters count, or with --role only those. Here --limit, --offset and --all choose how many projects
/// and models are listed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja stats
  deja stats --here --since 30d
  deja stats --agent hermes --role user --json
  deja stats cost --by model")]
// So that the flags may come before or after `cost`.
#[command(mut_args = |flag| flag.global(true), disable_help_subcommand = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    report: Option<Report>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Subcommand)]
enum Report {
    Cost(cost::Arguments),
}

pub(super) fn run(history: &History, Arguments { report, json, filters }: Arguments) -> Result<()> {
    if let Some(Report::Cost(arguments)) = report {
        return cost::run(history, arguments, json, &filters);
    }
    let filter = filters.after_refresh(history)?;
    let (stats, rows) = (history.stats(&filter)?, filters.page(USUAL_ROWS));
    let is_empty = stats.totals.all.sessions == 0;
    if is_empty {
        report::emptiness(history.explain_emptiness(None, &Bar::new())?);
    }
    if json {
        json::print(&document(&stats, &rows))
    } else if is_empty {
        Ok(())
    } else {
        print(history, &stats, &rows)
    }
}

fn within<'a>(shares: &'a [Share], rows: &Range<usize>) -> &'a [Share] {
    &shares[rows.start.min(shares.len())..rows.end.min(shares.len())]
}

fn document(stats: &Stats, rows: &Range<usize>) -> Value {
    let Stats { totals, calendar, .. } = stats;
    let listed = |key: &str, shares: &[Share]| {
        Value::from_iter(shares.iter().map(|share| {
            let mut row = json!(share.usage);
            row[key] = json!(share.name);
            row
        }))
    };
    let months = calendar.months();
    let month =
        |it: &Day| json!({"month": it.date.strftime("%Y-%m").to_string(), "messages": it.messages});
    let day = |it: Day| match calendar.tokens_on(it.date) {
        Some(tokens) => json!({"date": it.date, "messages": it.messages, "tokens": tokens}),
        None => json!(it),
    };
    let range = calendar.active_days().next().zip(calendar.active_days().next_back());
    // Where there is nothing to name, deja-vu gives these objects all the same.
    let nothing = || json!({"messages": 0});
    let longest = stats.longest.as_ref().map_or_else(nothing, |(session, messages)| {
        let mut longest = json!(session);
        longest["messages"] = json!(messages);
        longest
    });
    let mut document = json!({
        "total_sessions": totals.all.sessions,
        "active_sessions": totals.active,
        "archived_sessions": totals.archived,
        "preserved_sessions": totals.deleted,
        "total_messages": totals.all.messages,
        "total_tool_calls": totals.tool_calls,
        "total_sources": totals.sources,
        "kinds": {"chat": totals.chats, "automation": totals.automations, "subagent": totals.subagents},
        "harnesses": listed("harness", &stats.agents),
        "channels": listed("channel", &stats.channels),
        "top_projects": listed("project", within(&stats.projects, rows)),
        "top_models": listed("model", within(&stats.models, rows)),
        "daily": Value::from_iter(calendar.active_days().map(day)),
        "monthly": Value::from_iter(months.iter().map(month)),
        "sparkline": line(&months),
        "date_range": range.map_or(json!({}), |(first, last)| json!({"start": first.date, "end": last.date})),
        "longest_session": longest,
        "busiest_day": calendar.busiest_day().map_or_else(nothing, |day| json!(day)),
        // deja-vu counts here how often agents asked it. deja keeps no such log.
        "recall": {},
    });
    if let Some(tokens) = totals.all.tokens {
        document["tokens"] = json!(tokens);
    }
    document
}

fn print(history: &History, stats: &Stats, rows: &Range<usize>) -> Result<()> {
    let (mut out, width) = (terminal::stdout(), terminal::width().unwrap_or(USUAL_WIDTH));
    print_totals(&mut out, &stats.totals)?;
    if let Some((session, messages)) = &stats.longest {
        let id = Printer::new(history).id(session)?;
        let facts = format!("{} · {}", counted(*messages, "message"), clean(&id));
        let room = width.saturating_sub(LABEL_COLUMNS + facts.width() + 2).max(WIDEST_NAME);
        fact(&mut out, "Longest", &cut(session.headline(), room), &facts)?;
    }
    print_calendar(&mut out, &stats.calendar, width)?;

    let tables = [
        ("Agent", AGENT, &stats.agents, &stats.agents[..]),
        ("Channel", USER, &stats.channels, &stats.channels[..]),
        ("Project", PROJECT, &stats.projects, within(&stats.projects, rows)),
        ("Model", WARNING, &stats.models, within(&stats.models, rows)),
    ];
    let names = tables.iter().flat_map(|(.., shown)| *shown).map(|share| share.name.width());
    let columns = Columns::new(names.max().unwrap_or(0), stats.totals.all.tokens.is_some(), width);
    for (heading, style, all, shown) in tables {
        columns.table(&mut out, heading, style, shown)?;
        if all.len() > shown.len() {
            let more = format!("and {} more; --all lists them", all.len() - shown.len());
            writeln!(out, "{}", paint(FAINT, more))?;
        }
    }
    Ok(out.flush()?)
}

fn fact(out: &mut impl Write, label: &str, figure: &str, detail: &str) -> io::Result<()> {
    let label = fit(label, LABEL_COLUMNS);
    writeln!(out, "{label}{}  {}", paint(STRONG, figure), paint(FAINT, detail))
}

fn print_totals(out: &mut impl Write, totals: &Totals) -> io::Result<()> {
    let [active, archived, deleted] = [totals.active, totals.archived, totals.deleted].map(grouped);
    let states = format!("{active} active in store · {archived} hidden · {deleted} deleted");
    fact(out, "Sessions", &grouped(totals.all.sessions), &states)?;
    let channels = format!("{} over all agents", counted(totals.sources, "channel"));
    let detail = [counted(totals.tool_calls, "tool call"), channels];
    fact(out, "Messages", &grouped(totals.all.messages), &detail.join(" · "))?;
    if let (Some(total), Some(tokens)) = (totals.all.total_tokens(), totals.all.tokens) {
        let [input, output, cached] = [tokens.input, tokens.output, tokens.cached].map(rounded);
        let parts = format!("{input} in · {output} out · {cached} cached, where recorded");
        fact(out, "Tokens", &rounded(total), &parts)?;
    }
    Ok(())
}

fn print_calendar(out: &mut impl Write, calendar: &Calendar, width: usize) -> io::Result<()> {
    let Some(busiest) = calendar.busiest_day() else { return Ok(()) };
    fact(out, "Busiest", &busiest.date.to_string(), &counted(busiest.messages, "message"))?;
    let room = width.saturating_sub(LABEL_COLUMNS);
    let charts = [
        ("By day", calendar.recent_days(USUAL_DAYS.min(room), room), "%Y-%m-%d"),
        ("By month", calendar.months(), "%Y-%m"),
    ];
    for (label, days, format) in charts {
        if let [first, .., last] = days[..] {
            let span = format!("{} to {}", first.date.strftime(format), last.date.strftime(format));
            writeln!(out, "\n{label:LABEL_COLUMNS$}{}", paint(GOOD, line(&days)))?;
            writeln!(out, "{:LABEL_COLUMNS$}{}", "", paint(FAINT, span))?;
        }
    }
    Ok(())
}

fn line(days: &[Day]) -> String {
    sparkline(days.iter().map(|day| day.messages))
}

/// The widths that all tables share. On a narrow terminal the bars give way first, then the names.
struct Columns {
    name: usize,
    figures: usize,
    bar: usize,
}

impl Columns {
    fn new(widest_name: usize, has_tokens: bool, width: usize) -> Self {
        let figures = 2 + usize::from(has_tokens);
        let room = width.saturating_sub(figures * FIGURE_COLUMNS);
        let name = widest_name.min(WIDEST_NAME).min(room).max(LABEL_COLUMNS);
        Self { name, figures, bar: room.saturating_sub(name + 2).min(WIDEST_BAR) }
    }

    fn table(
        &self,
        out: &mut impl Write,
        heading: &str,
        style: Style,
        shares: &[Share],
    ) -> io::Result<()> {
        let Some(most) = shares.first().map(|share| share.usage.sessions) else { return Ok(()) };
        let headings = self.figures(["sessions", "messages", "tokens"].map(str::to_owned));
        writeln!(out, "\n{}{}", paint(STRONG, fit(heading, self.name)), paint(FAINT, headings))?;
        for Share { name, usage } in shares {
            let tokens = usage.total_tokens().map_or("-".to_owned(), rounded);
            let figures = self.figures([grouped(usage.sessions), grouped(usage.messages), tokens]);
            write!(out, "{}{figures}", fit(name, self.name))?;
            if self.bar > 0 {
                write!(out, "  {}", paint(style, bar(usage.sessions, most, self.bar)))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn figures(&self, cells: [String; 3]) -> String {
        cells[..self.figures].iter().map(|cell| format!("{cell:>FIGURE_COLUMNS$}")).collect()
    }
}
