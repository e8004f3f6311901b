//! A year of days, each shaded by its number of messages.

use std::collections::BTreeMap;

use askama::Template;
use jiff::ToSpan;
use jiff::civil::Date;

use crate::common::wording::counted;
use crate::front::web::view::{Key, View};
use crate::history::cost;

const WEEKS: i32 = 53;
const SHADES: usize = 4;

#[derive(Template)]
#[template(path = "front/web/pages/heat_map.html")]
pub(super) struct HeatMap {
    weeks: Vec<Week>,
    summary: String,
    /// The nearest active days outside the year.
    earlier: Option<View>,
    later: Option<View>,
}

struct Week {
    /// Of a month that starts in it.
    heading: String,
    /// From Monday. `None` for a day without messages.
    days: Vec<Option<Cell>>,
}

struct Cell {
    /// From 1. About as many days have each.
    shade: usize,
    caption: String,
    view: View,
    is_chosen: bool,
}

impl HeatMap {
    /// Years are counted back from the last active day, so that the map stands still while days on it are chosen.
    pub fn new(messages: &BTreeMap<Date, u64>, chosen: Date, view: &View) -> Self {
        let latest = messages.keys().next_back().map_or(chosen, |&last| last.max(chosen));
        let next_monday = cost::Key::Week.start_of(latest).saturating_add(1.week());
        let start =
            next_monday.series(-WEEKS.weeks()).find(|&start| start <= chosen).unwrap_or(chosen);
        let end = start.saturating_add(WEEKS.weeks());

        let mut counts = Vec::from_iter(messages.range(start..end).map(|(_, &count)| count));
        counts.sort_unstable();
        let cell = |date: Date| {
            let count = *messages.get(&date)?;
            Some(Cell {
                shade: (SHADES * counts.partition_point(|&other| other <= count))
                    .div_ceil(counts.len()),
                caption: format!(
                    "{}: {}",
                    date.strftime("%a, %b %-d, %Y"),
                    counted(count, "message")
                ),
                view: view.with(Key::Day, date),
                is_chosen: date == chosen,
            })
        };
        let week = |monday: Date| {
            let days = || monday.series(1.day()).take(7);
            let first = days().find(|day| day.day() == 1);
            let heading =
                first.map(|it| it.strftime(if it.month() == 1 { "%Y" } else { "%b" }).to_string());
            Week { heading: heading.unwrap_or_default(), days: days().map(cell).collect() }
        };
        Self {
            weeks: start.series(1.week()).take(WEEKS as usize).map(week).collect(),
            summary: counted(counts.len(), "active day"),
            earlier: messages.range(..start).next_back().map(|(day, _)| view.with(Key::Day, day)),
            later: messages.range(end..).next().map(|(day, _)| view.with(Key::Day, day)),
        }
    }
}
