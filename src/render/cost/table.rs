//! A report on a terminal, with a bar for each row's cost.

use std::io::{self, Write};

use anstyle::Style;
use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::{cents, money};
use crate::common::wording::{grouped, rounded};
use crate::history::History;
use crate::history::cost::{CostReport, Key, Label, Spend};
use crate::render::terminal::chart::bar;
use crate::render::terminal::sessions::Printer;
use crate::render::terminal::style::{FAINT, GOOD, PLAIN, STRONG, paint};
use crate::render::text::{clean, fit};

const GAP: usize = 2;
const NARROWEST_LABEL: usize = 10;
const WIDEST_LABEL: usize = 60;
/// Labels are cut to this before the four counts of tokens are joined into one.
const READABLE_LABEL: usize = 32;
const NARROWEST_BAR: usize = 6;
const WIDEST_BAR: usize = 20;

struct Line {
    labels: Vec<String>,
    /// `None` for the headings.
    spend: Option<Spend>,
    style: Style,
    has_bar: bool,
}

/// Without a `width`, as in a pipe, nothing is cut.
pub fn write(
    out: &mut impl Write,
    history: &History,
    report: &CostReport,
    width: Option<usize>,
) -> Result<()> {
    let lines = lines(history, report)?;
    let columns = Columns::fitting(&lines, report.keys.len(), width);
    let most = report.rows.iter().map(|row| cents(&row.spend)).max().unwrap_or(0);
    for line in &lines {
        columns.write(out, line, most)?;
    }
    Ok(writeln!(
        out,
        "{}",
        paint(FAINT, "At API list prices. A subscription is billed differently.")
    )?)
}

fn lines(history: &History, report: &CostReport) -> Result<Vec<Line>> {
    let printer = Printer::new(history);
    let text = |label: &Label| -> Result<String> {
        Ok(match label {
            Label::Text(text) => clean(text).into_owned(),
            Label::Session(number) if let Some(session) = report.sessions.get(number) => {
                clean(&format!("{}  {}", printer.id(session)?, session.headline())).into_owned()
            }
            _ => "-".to_owned(),
        })
    };
    let sum = |label: String, spend, style| Line {
        labels: vec![label],
        spend: Some(spend),
        style,
        has_bar: false,
    };
    let headings = report.keys.iter().map(|&key| heading(key)).collect();
    let mut lines = vec![Line { labels: headings, spend: None, style: FAINT, has_bar: false }];
    let mut above: &[Label] = &[];
    for row in &report.rows {
        // What a row shares with the one above is not written again.
        let shared = above.iter().zip(&row.labels).take_while(|(one, other)| one == other).count();
        let mut labels = vec![String::new(); shared];
        labels.extend(row.labels[shared..].iter().map(text).collect::<Result<Vec<_>>>()?);
        lines.push(Line { labels, spend: Some(row.spend), style: PLAIN, has_bar: true });
        above = &row.labels;
    }
    if let (count @ 1.., spend) = report.left_out {
        // A limit keeps the latest times, so the rest lies before them.
        let index =
            if report.keys.first().is_some_and(|key| key.is_time()) { 1 } else { lines.len() };
        lines.insert(index, sum(format!("{} more", grouped(count as u64)), spend, FAINT));
    }
    lines.push(sum("Total".to_owned(), report.total, STRONG));
    Ok(lines)
}

fn heading(key: Key) -> String {
    if key == Key::Week { "week of" } else { key.name() }.to_owned()
}

impl Line {
    fn figures(&self, is_detailed: bool) -> Vec<String> {
        let Some(spend) = &self.spend else {
            let headings: &[&str] = match is_detailed {
                true => &["input", "output", "cache write", "cache read", "cost"],
                false => &["tokens", "cost"],
            };
            return headings.iter().map(|&heading| heading.to_owned()).collect();
        };
        let tokens = match is_detailed {
            true => vec![spend.input, spend.output, spend.cache_write, spend.cache_read],
            false => vec![spend.tokens()],
        };
        tokens.into_iter().map(rounded).chain([money(spend)]).collect()
    }
}

/// The width of each column.
struct Columns {
    labels: Vec<usize>,
    /// Whether each kind of token has a column of its own.
    is_detailed: bool,
    figures: Vec<usize>,
    bar: usize,
}

impl Columns {
    fn fitting(lines: &[Line], keys: usize, width: Option<usize>) -> Self {
        let mut columns = Self::new(lines, keys, true);
        let Some(width) = width else { return columns };
        let room = width.saturating_sub(GAP + NARROWEST_BAR);
        if !columns.narrow_labels(room, READABLE_LABEL) {
            columns = Self::new(lines, keys, false);
            columns.narrow_labels(room, NARROWEST_LABEL);
        }
        Self { bar: width.saturating_sub(columns.width() + GAP).min(WIDEST_BAR), ..columns }
    }

    fn new(lines: &[Line], keys: usize, is_detailed: bool) -> Self {
        let (mut labels, mut figures) = (vec![0; keys], Vec::new());
        for line in lines {
            widen(&mut labels, &line.labels);
            widen(&mut figures, &line.figures(is_detailed));
        }
        Self { labels, is_detailed, figures, bar: WIDEST_BAR }
    }

    /// Without the bar.
    fn width(&self) -> usize {
        self.labels.iter().chain(&self.figures).map(|width| width + GAP).sum::<usize>() - GAP
    }

    /// Takes from the widest labels, but not below `least`. Returns whether the columns then fit.
    fn narrow_labels(&mut self, room: usize, least: usize) -> bool {
        self.labels.iter_mut().for_each(|width| *width = WIDEST_LABEL.min(*width));
        while self.width() > room {
            match self.labels.iter_mut().max() {
                Some(widest) if *widest > least => *widest -= 1,
                _ => return false,
            }
        }
        true
    }

    fn write(&self, out: &mut impl Write, line: &Line, most_cents: u64) -> io::Result<()> {
        let label = |(index, &width)| fit(line.labels.get(index).map_or("", String::as_str), width);
        let figures = line.figures(self.is_detailed);
        let figures =
            figures.iter().zip(&self.figures).map(|(text, width)| format!("{text:>width$}"));
        let cells = Vec::from_iter(self.labels.iter().enumerate().map(label).chain(figures));
        let gap = " ".repeat(GAP);
        write!(out, "{}", paint(line.style, cells.join(&gap)))?;
        let cents = line.spend.as_ref().filter(|_| line.has_bar).map_or(0, cents);
        if cents > 0 && self.bar > 0 {
            write!(out, "{gap}{}", paint(GOOD, bar(cents, most_cents, self.bar)))?;
        }
        writeln!(out)
    }
}

fn widen(widths: &mut Vec<usize>, cells: &[String]) {
    widths.resize(widths.len().max(cells.len()), 0);
    widths.iter_mut().zip(cells).for_each(|(width, cell)| *width = cell.width().max(*width));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_terminal_gets_one_count_of_tokens_and_shorter_labels() {
        let labels = vec!["2026-03-02".to_owned(), "数据库".repeat(20)];
        let lines = [Line { labels, spend: Some(Spend::default()), style: PLAIN, has_bar: true }];
        for width in 50..140 {
            let columns = Columns::fitting(&lines, 2, Some(width));
            assert!(columns.bar >= NARROWEST_BAR && columns.width() + GAP + columns.bar <= width);
            assert_eq!(columns.labels[0], "2026-03-02".len());
            assert_eq!(columns.is_detailed, width >= 71, "{width}");
        }
    }
}
