//! Spending over time, and the sessions that it went to.

use std::ops::RangeInclusive;

use anyhow::Result;
use askama::Template;
use jiff::Timestamp;
use jiff::civil::Date;

use super::navigation::{Navigation, Sidebar};
use super::rows::Rows;
use super::stacked_chart::{MOST_COLUMNS, Series, StackedChart};
use super::{Answer, Frame, Link, Notice, Pager, render};
use crate::archive::Filter;
use crate::common::wording::{counted, grouped, rounded};
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::{Key, View};
use crate::front::web::with_history;
use crate::history::History;
use crate::history::cost::{self, Label, Row, Spend, Tally};
use crate::render::cost::money;
use crate::render::html::Source;

const PAGE_LENGTH: usize = 20;
/// The rest share the colour after these.
const MOST_SERIES: usize = 7;
/// Each of the rest is named in every address that leads to them.
const MOST_NAMES_LINKED: usize = 30;
/// The hue that `reports.css` makes grey.
const REST_HUE: usize = 8;
const STACKINGS: [(&str, cost::Key, Key); 3] = [
    ("Model", cost::Key::Model, Key::Model),
    ("Agent", cost::Key::Agent, Key::Agent),
    ("Project", cost::Key::Project, Key::Project),
];
/// Each with its usual number of days.
const STEPS: [(&str, cost::Key, usize); 3] =
    [("Day", cost::Key::Day, 1), ("Week", cost::Key::Week, 7), ("Month", cost::Key::Month, 30)];

#[derive(Template)]
#[template(path = "front/web/pages/cost.html")]
struct Page {
    frame: Frame,
    sidebar: Sidebar,
    report: Result<Report, Notice>,
}

struct Report {
    total: Spend,
    unpriced: String,
    stackings: [Link; 3],
    steps: [Link; 3],
    /// `None` if nothing has a date.
    chart: Option<StackedChart>,
    series: Vec<Series>,
    session_count: u64,
    sessions: Rows,
    pager: Pager,
}

pub(in crate::front::web) async fn show(refresh_state: RefreshState, view: View) -> Answer {
    with_history(move |history| {
        let view = view.keeping(&[Key::By, Key::Per]);
        let frame = Frame::of_view("Cost", &view, refresh_state, history)?;
        let filter = view.filter(history.environment())?;
        let tally = history.spending(&filter)?;
        let report = if tally.parts().next().is_some() {
            Ok(Report::new(history, &view, &filter, &tally)?)
        } else if history.count(&filter)? == 0 {
            Err(Notice::of_emptiness(history, &frame, None)?)
        } else {
            Err(Notice::new(
                "No tokens were recorded",
                "Not every agent writes down what its requests used.",
            ))
        };
        render(&Page { sidebar: Navigation::new(history, &view, &filter)?.sidebar, frame, report })
    })
    .await
}

impl Report {
    fn new(history: &History, view: &View, filter: &Filter, tally: &Tally) -> Result<Self> {
        let chosen = |key, name: &str| view.has(key, name);
        let (_, by, key) =
            STACKINGS.into_iter().find(|it| chosen(Key::By, it.0)).unwrap_or(STACKINGS[0]);
        let days = tally.days();
        let span =
            days.as_ref().map_or(0, |days| (*days.end() - *days.start()).get_days() as usize);
        let fitting = STEPS.into_iter().find(|it| span / it.2 < MOST_COLUMNS).unwrap_or(STEPS[2]);
        let (_, step, _) = STEPS.into_iter().find(|it| chosen(Key::Per, it.0)).unwrap_or(fitting);

        let whole = history.cost_report(tally, &[by], 0..usize::MAX)?;
        let series = series(&whole.rows, key, view);
        let over_time = history.cost_report(tally, &[step, by], 0..usize::MAX)?.rows;
        let narrowed = |view: &View, days| narrowed(history, view, filter, days);
        let chart =
            days.map(|days| StackedChart::new(&over_time, step, &days, (&series, view), narrowed));

        let dearest_on = |page: usize| {
            let rows = (page - 1) * PAGE_LENGTH..page * PAGE_LENGTH;
            history.cost_report(tally, &[cost::Key::Session], rows)
        };
        let mut dearest = dearest_on(view.page())?;
        let session_count = dearest.rows.len() + dearest.left_out.0;
        let pages = session_count.div_ceil(PAGE_LENGTH);
        let page = view.page().min(pages.max(1));
        if page < view.page() {
            dearest = dearest_on(page)?;
        }
        let listed = dearest.rows.iter().filter_map(|row| match row.labels[0] {
            Label::Session(number) => Some((dearest.sessions.remove(&number)?, money(&row.spend))),
            _ => None,
        });
        let (sessions, costs) = listed.unzip();
        let paged = |page| format!("{}#sessions", view.at_page(page, None));
        Ok(Self {
            total: whole.total,
            unpriced: Vec::from_iter(whole.unpriced).join(", "),
            stackings: STACKINGS
                .map(|(name, it, _)| Link::new(name, view.with(Key::By, it.name()), it == by)),
            steps: STEPS
                .map(|(name, it, _)| Link::new(name, view.with(Key::Per, it.name()), it == step)),
            chart,
            series,
            session_count: session_count as u64,
            sessions: Rows::new(history, sessions)?.with_costs(costs),
            pager: Pager::new(page, pages, paged),
        })
    }
}

/// The dearest rows, and then the rest as one.
fn series(rows: &[Row], key: Key, view: &View) -> Vec<Series> {
    let (own, rest) = rows.split_at(rows.len().min(MOST_SERIES));
    let named = |(number, Row { labels, spend }): (usize, &Row)| {
        let text = labels[0].text();
        let agent = text.filter(|_| key == Key::Agent).map(|id| Source::agent(id));
        Series {
            label: Some(labels[0].folded()),
            name: agent
                .as_ref()
                .map(Source::to_string)
                .or(text.cloned())
                .unwrap_or(format!("No {key}")),
            hue: agent.map_or(number, |agent| agent.hue),
            spend: *spend,
            view: text.map(|name| view.with_exactly(key, [name])),
        }
    };
    let names: Option<Vec<_>> = rest.iter().map(|row| row.labels[0].text()).collect();
    let rest = (!rest.is_empty()).then(|| Series {
        label: None,
        name: counted(rest.len(), &format!("other {key}")),
        hue: REST_HUE,
        spend: rest.iter().map(|row| row.spend).sum(),
        view: names.filter(|it| it.len() <= MOST_NAMES_LINKED).map(|it| view.with_exactly(key, it)),
    });
    own.iter().enumerate().map(named).chain(rest).collect()
}

/// To these days, or to as much of them as the filter lets through.
fn narrowed(history: &History, view: &View, filter: &Filter, days: RangeInclusive<Date>) -> View {
    let zone = history.time_zone();
    let is_cut = |limit: Option<Timestamp>| {
        limit.is_some_and(|limit| days.contains(&zone.to_datetime(limit).date()))
    };
    let mut view = view.without(&[Key::Per]);
    for (key, limit, day) in
        [(Key::Since, filter.since, days.start()), (Key::Until, filter.until, days.end())]
    {
        if !is_cut(limit) {
            view = view.with(key, day);
        }
    }
    view
}
