//! What was done on a day, by project, under a calendar to choose the day from.

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use deja_adapters::Kind;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::heat_map::HeatMap;
use super::navigation::{Navigation, Sidebar};
use super::{Answer, Frame, Notice, percent, render, session};
use crate::archive::Filter;
use crate::common::wording::counted;
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::{Key, LIST, View};
use crate::front::web::with_history;
use crate::history::History;
use crate::history::answers::{Day, Entry, JournalQuery};
use crate::history::stats::Summary;
use crate::refresh::Silent;
use crate::render::html::Source;
use crate::render::journal::{self, clock_times, duration, later_prompt};
use crate::search::when::{self, Period};

/// In percent of the day, so that a single message still shows.
const SHORTEST_BAR: f64 = 0.4;
/// Sessions that record no times can all fall on the day on which their files were copied.
const MOST_SESSIONS: usize = 200;

#[derive(Template)]
#[template(path = "front/web/pages/journal.html")]
struct Page {
    frame: Frame,
    sidebar: Sidebar,
    sheet: Result<Sheet, Notice>,
}

struct Sheet {
    heat_map: HeatMap,
    date: Date,
    /// From its midnight to the next.
    period: Period,
    zone: TimeZone,
    /// `None` if no session was active.
    day: Option<Day>,
    /// If the day has more sessions than are shown, their number and their list.
    overflow: Option<(usize, View)>,
    /// The nearest active days.
    previous: Option<View>,
    next: Option<View>,
}

pub(in crate::front::web) async fn show(refresh_state: RefreshState, view: View) -> Answer {
    with_history(move |history| {
        let view = view.keeping(&[Key::Day]);
        let frame = Frame::of_view("Journal", &view, refresh_state, history)?;
        let filter = view.filter(history.environment())?;
        let (navigation, summaries) = Navigation::with_summaries(history, &view, &filter)?;
        let sheet = match Sheet::new(history, &view, &filter, summaries)? {
            Some(sheet) => Ok(sheet),
            None => Err(Notice::of_emptiness(history, &frame, None)?),
        };
        render(&Page { sidebar: navigation.sidebar, frame, sheet })
    })
    .await
}

impl Sheet {
    /// Of the day that is chosen, or else of the last active one.
    fn new(
        history: &History,
        view: &View,
        filter: &Filter,
        mut summaries: Vec<Summary>,
    ) -> Result<Option<Self>> {
        // As in the journal itself, scheduled jobs count only if they are asked for.
        summaries.retain(|it| it.kind != Kind::Automation || !filter.kinds.is_empty());
        let calendar = history.calendar_of(&summaries, filter)?;
        let messages =
            BTreeMap::from_iter(calendar.allowed_days().map(|it| (it.date, it.messages)));

        let zone = history.time_zone();
        let chosen = view.get(Key::Day).map(|text| when::period(text, history.environment()));
        let chosen = chosen.transpose()?.map(|period| zone.to_datetime(period.start).date());
        let Some(date) = chosen.or(messages.keys().next_back().copied()) else { return Ok(None) };

        let text = date.to_string();
        let query = JournalQuery {
            when: Some(&text),
            filter: filter.clone(),
            everything: false,
            page: 0..MOST_SESSIONS,
        };
        let mut journal = history.journal(&query, &Silent)?;
        let whole_day = || view.on(LIST).with(Key::Since, date).with(Key::Until, date);
        let on = |(day, _): (&Date, _)| view.with(Key::Day, day);
        Ok(Some(Self {
            heat_map: HeatMap::new(&messages, date, view),
            period: when::period(&text, history.environment())?,
            day: journal.days.pop(),
            overflow: (journal.total > MOST_SESSIONS).then(|| (journal.total, whole_day())),
            previous: messages.range(..date).next_back().map(on),
            next: messages.range(date..).find(|(day, _)| **day > date).map(on),
            date,
            zone,
        }))
    }

    /// Where each stretch of work starts and how long it is, in percent of the day.
    fn bars(&self, entry: &Entry) -> Vec<(f64, f64)> {
        let seconds =
            |time: Timestamp| time.duration_since(self.period.start).as_secs().unsigned_abs();
        let place = |time| percent(seconds(time), seconds(self.period.end));
        let bar =
            |it: &Period| (place(it.start), (place(it.end) - place(it.start)).max(SHORTEST_BAR));
        entry.periods().iter().map(bar).collect()
    }
}

/// At its first message of the day.
fn address_of(entry: &Entry) -> String {
    let at = entry.at.filter(|_| entry.continued).map(|at| format!("?at={at}"));
    session::address(&entry.session) + &at.unwrap_or_default()
}
