//! Money over time, as columns that are stacked by model, agent or project.

use std::ops::RangeInclusive;

use askama::Template;
use foldhash::HashMap;
use jiff::civil::Date;
use jiff::{Span, ToSpan};

use crate::front::web::view::View;
use crate::history::cost::{Key, Label, Row, Spend};
use crate::render::cost::money;

pub(super) const MOST_COLUMNS: usize = 120;
const MOST_TICKS: usize = 5;

/// One colour of the chart.
pub(super) struct Series {
    /// `None` for all that have no colour of their own.
    pub label: Option<Label>,
    pub name: String,
    pub hue: usize,
    pub spend: Spend,
    /// Its sessions. `None` if no filter chooses just those.
    pub view: Option<View>,
}

/// Lengths are in percent of the chart.
#[derive(Template)]
#[template(path = "front/web/pages/stacked_chart.html")]
pub(super) struct StackedChart {
    columns: Vec<Column>,
    width: f64,
    tick_spacing: usize,
    pub summary: String,
}

struct Column {
    left: f64,
    name: String,
    spend: Spend,
    view: View,
    segments: Vec<Segment>,
}

struct Segment {
    bottom: f64,
    height: f64,
    hue: usize,
    caption: String,
    view: Option<View>,
}

impl StackedChart {
    /// `rows` are grouped by `step` and then by what the series are. `narrowed` limits a view to some days.
    pub fn new(
        rows: &[Row],
        step: Key,
        days: &RangeInclusive<Date>,
        (series, whole): (&[Series], &View),
        narrowed: impl Fn(&View, RangeInclusive<Date>) -> View,
    ) -> Self {
        let sums = sums(rows, series);
        let [first, last] = [*days.start(), *days.end()].map(|day| step.start_of(day));
        let starts = last.series(-length_of(step)).take_while(|start| *start >= first);
        let starts = Vec::from_iter(starts.take(MOST_COLUMNS));
        let spends =
            |start: Date| sums.get(&Label::of_period(step, start)).map_or(&[][..], Vec::as_slice);
        let total = |start: Date| spends(start).iter().copied().sum::<Spend>();
        let peak = starts.iter().copied().max_by_key(|&start| total(start).rank()).unwrap_or(last);
        let (scale, width) =
            (100.0 / dollars(&total(peak)).max(f64::EPSILON), 100.0 / starts.len() as f64);

        let column = |(number, &start): (usize, &Date)| {
            let period = start..=start.saturating_add(length_of(step)).saturating_sub(1.day());
            let (name, mut bottom) = (name_of(step, start), 0.0);
            let segment = |(series, spend): (&Series, &Spend)| {
                let height = scale * dollars(spend);
                bottom += height;
                Segment {
                    bottom: bottom - height,
                    height,
                    hue: series.hue,
                    caption: format!("{name}, {}: {}", series.name, money(spend)),
                    view: series.view.as_ref().map(|view| narrowed(view, period.clone())),
                }
            };
            let priced = series.iter().zip(spends(start)).filter(|(_, spend)| dollars(spend) > 0.0);
            Column {
                segments: priced.map(segment).collect(),
                left: width * (number as f64 + 0.1),
                spend: total(start),
                view: narrowed(whole, period),
                name,
            }
        };
        let cut = match starts.last() == Some(&first) {
            true => String::new(),
            false => format!("the last {MOST_COLUMNS} {}s; ", step.name()),
        };
        Self {
            columns: starts.iter().rev().enumerate().map(column).collect(),
            width: width * 0.8,
            tick_spacing: starts.len().div_ceil(MOST_TICKS),
            summary: format!("{cut}peak of {}, {}", money(&total(peak)), name_of(step, peak)),
        }
    }
}

/// By period, what each series spent.
fn sums(rows: &[Row], series: &[Series]) -> HashMap<Label, Vec<Spend>> {
    let mut sums = HashMap::<Label, Vec<Spend>>::default();
    for Row { labels, spend } in rows {
        let label = Some(labels[1].folded());
        let index = series.iter().position(|it| it.label == label).unwrap_or(series.len() - 1);
        sums.entry(labels[0].clone()).or_insert_with(|| vec![Spend::default(); series.len()])
            [index] += *spend;
    }
    sums
}

fn dollars(spend: &Spend) -> f64 {
    spend.dollars().unwrap_or_default()
}

fn length_of(step: Key) -> Span {
    match step {
        Key::Week => 1.week(),
        Key::Month => 1.month(),
        _ => 1.day(),
    }
}

fn name_of(step: Key, start: Date) -> String {
    let format = match step {
        Key::Week => "week of %b %-d, %Y",
        Key::Month => "%b %Y",
        _ => "%b %-d, %Y",
    };
    start.strftime(format).to_string()
}
