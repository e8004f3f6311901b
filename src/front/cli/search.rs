//! `deja search`, and `deja WORDS`.

use std::io::Write;

use anyhow::{Result, bail};

use super::filters::Filters;
use super::{list, matches, pick, report, wishes};
use crate::common::advice::Advice;
use crate::common::shell::quote;
use crate::common::wording::counted;
use crate::history::History;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::terminal::sessions::Printer;
use crate::render::{json, terminal};
use crate::search::{Order, Query, Results, Tier};

/// For the notes below the hits, and a shell's prompt of two lines.
const ROWS_AFTER_HITS: usize = 4;

/// Find sessions by what was said or done in them
///
/// Prompts, replies, commands, their output and edits are all searched. Word forms, parts of
/// identifiers and small typos are found too, and a plain sentence works.
#[derive(clap::Args, Default)]
#[command(after_help = "\
Examples:
  deja search connection pool
  deja search \"hermes session about the migration last week\"
  deja search '\"exact phrase\" -unwanted agent:codex since:2w'
  deja search --re 'E0[0-9]{3}' --role tool --here")]
pub(super) struct Arguments {
    /// What to look for: words, "a phrase", -unwanted, and filters such as agent:codex
    words: Vec<String>,
    /// Open the picker, starting with these words
    #[arg(long, short, conflicts_with_all = ["json", "re"])]
    interactive: bool,
    /// Open the picker, and print the id of the session that is chosen
    #[arg(long, conflicts_with_all = ["json", "re"])]
    print: bool,
    /// Take the words as a regular expression
    #[arg(long)]
    re: bool,
    /// The order of the results
    #[arg(long, value_enum, default_value_t, hide_default_value = true)]
    sort: Sort,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// For deja-vu's scripts: the same as `deja index --rebuild` first
    #[arg(long, hide = true)]
    rebuild: bool,
    /// Search by words alone, even after `deja embed`
    #[arg(long)]
    no_embed: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Sort {
    #[default]
    Relevance,
    Date,
}

impl From<Sort> for Order {
    fn from(sort: Sort) -> Self {
        match sort {
            Sort::Relevance => Self::Relevance,
            Sort::Date => Self::Date,
        }
    }
}

impl From<Arguments> for list::Arguments {
    fn from(Arguments { json, filters, .. }: Arguments) -> Self {
        Self { is_by_time: false, json, filters }
    }
}

/// With no command and no words: the picker on a terminal, and otherwise a list.
pub(super) fn run_bare(history: History, mut arguments: Arguments) -> Result<()> {
    if arguments.words.is_empty() && !arguments.interactive && !arguments.print {
        if arguments.json || !pick::is_wanted(&history) {
            return list::run(&history, arguments.into());
        }
        arguments.interactive = true;
    }
    let wish = wishes::find(&arguments.words);
    let first = arguments.words.first().cloned().unwrap_or_default();
    let is_found = search(history, arguments)?;
    let hint = wish.map(str::to_owned).or_else(|| wishes::mistyped_command(&first, is_found));
    hint.into_iter().for_each(notice::hint);
    Ok(())
}

pub(super) fn run(history: History, arguments: Arguments) -> Result<()> {
    search(history, arguments).map(drop)
}

/// Returns whether some session has every word as it was typed. In the picker, the user has seen that.
fn search(history: History, arguments: Arguments) -> Result<bool> {
    // The space is the one that kept a leading dash from looking like a flag.
    let words = arguments
        .words
        .iter()
        .map(|word| word.strip_prefix(" -").map_or(&word[..], |_| &word[1..]));
    let text = words.collect::<Vec<_>>().join(" ");
    let mut filter = arguments.filters.parse(&history)?;
    if arguments.interactive || arguments.print {
        arguments.filters.find_session(&history, &mut filter)?;
        return pick::run(history, &text, filter, arguments.print).map(|()| true);
    }
    let history = &history;
    let mut query = match arguments.re {
        true => Query::regex(&text, filter)?,
        false => Query::parse(&text, filter, history.environment())?,
    };
    if text.trim().is_empty() {
        bail!(
            Advice::new("there is nothing to search for")
                .hint("give some words, or run `deja list`")
        );
    }
    let page = arguments.filters.page(Query::DEFAULT_LIMIT);
    (query.offset, query.limit, query.order) = (page.start, page.len(), arguments.sort.into());
    query.with_repeats |= arguments.filters.all;
    query.with_meaning = !arguments.no_embed;

    if arguments.rebuild {
        history.rebuild(&Bar::new())?;
    }
    let (freshness, results) = if arguments.filters.names_session() {
        let freshness = history.catch_up(&Bar::new())?;
        arguments.filters.find_session(history, &mut query.filter)?;
        (freshness, history.search(&query, &Bar::new())?)
    } else {
        history.catch_up_and_search(&query, &Bar::new())?
    };
    report::freshness(&freshness);
    if let Some(error) = &results.meaning_failure {
        notice::warn(format_args!("searched by words alone: {error}; `deja embed` repairs this"));
    }
    query.remark_on_exclusion().into_iter().for_each(notice::note);
    if results.total == 0 && freshness.staleness.is_some() {
        notice::note("nothing found in what is indexed so far");
    } else if results.total == 0 {
        report::emptiness(history.explain_emptiness(Some(&query), &Bar::new())?);
    }
    if arguments.filters.names_session() {
        matches::print(history, &query, &results, arguments.filters.all, arguments.json)?;
    } else if arguments.json {
        json::print(&results)?;
    } else {
        let rows = terminal::height().filter(|_| !arguments.filters.has_limit());
        let rows = rows.map(|rows| rows.saturating_sub(super::welcome::rows(history)));
        print(history, &query, &results, rows)?;
    }
    Ok(results.total > 0 && results.tier == Tier::Exact)
}

/// With `rows`, only the hits that fit in so many, so that the best does not scroll away.
fn print(history: &History, query: &Query, results: &Results, rows: Option<usize>) -> Result<()> {
    for correction in &results.corrections {
        notice::note(format_args!(
            "also searched for `{}` in place of `{}`",
            correction.corrected, correction.typed
        ));
    }
    if results.tier == Tier::Relevance {
        notice::note("no session has every word; these are the nearest");
    }
    let (printer, mut out) = (Printer::new(history), terminal::stdout());
    let mut rows_left = rows.map_or(usize::MAX, |rows| rows.saturating_sub(ROWS_AFTER_HITS));
    let mut shown = query.offset;
    for hit in &results.hits {
        let mut text = Vec::new();
        printer.hit(&mut text, hit)?;
        let text = String::from_utf8(text)? + "\n";
        let rows = terminal::rows_filled(&text);
        if rows > rows_left && shown > query.offset {
            break;
        }
        write!(out, "{text}")?;
        (rows_left, shown) = (rows_left.saturating_sub(rows), shown + 1);
    }
    out.flush()?;

    if results.repeats > 0 {
        notice::note(format_args!(
            "left out {} of the same jobs; --all shows them",
            counted(results.repeats, "more run")
        ));
    }
    if shown < results.length {
        let about = if results.is_estimate { "about " } else { "" };
        let sessions = format!("{about}{}", counted(results.total, "session"));
        notice::note(match results.length + results.repeats > results.total {
            true => format!("{sessions} with every word; --offset {shown} shows the next hits"),
            false => format!("{sessions} in all; --offset {shown} shows the next"),
        });
    }
    match results.hits.first() {
        Some(first) => {
            let id = quote(&printer.id(&first.session)?);
            notice::note(format_args!("read the first with `deja show {id} --at {}`", first.at));
        }
        None if results.total > 0 => notice::note(format_args!(
            "--offset is past the last of {}",
            counted(results.total, "session")
        )),
        None => {}
    }
    Ok(())
}
