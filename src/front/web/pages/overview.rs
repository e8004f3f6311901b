//! The first page: activity, use, and the latest sessions.

use askama::Template;

use super::navigation::Navigation;
use super::rows::Rows;
use super::{Answer, Frame, Notice, percent, render};
use crate::common::wording::{counted, grouped, rounded};
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::{Key, LIST, Tab, View};
use crate::front::web::with_history;
use crate::history::stats::{Day, Share, Stats, Usage};
use crate::render::html::Source;

const RECENT_SESSIONS: usize = 6;
const SHARES_SHOWN: usize = 5;
const USUAL_DAYS: usize = 90;
const MOST_DAYS: usize = 366;
const MOST_TICKS: usize = 6;

#[derive(Template)]
#[template(path = "front/web/pages/overview.html")]
struct Page {
    frame: Frame,
    navigation: Navigation,
    /// Why there is nothing to chart.
    notice: Option<Notice>,
    activity: Option<Activity>,
    uses: [Use; 3],
    usage: Usage,
    recent: Rows,
}

/// Messages by day. Lengths are in percent of the chart.
struct Activity {
    columns: Vec<Column>,
    width: f64,
    ticks: Vec<Tick>,
    summary: String,
}

struct Tick {
    centre: f64,
    date: String,
}

struct Column {
    left: f64,
    height: f64,
    caption: String,
    /// The day's sessions.
    view: View,
}

/// Sessions by agent, project or model.
struct Use {
    heading: &'static str,
    bars: Vec<Bar>,
    /// How many more there are.
    rest: usize,
}

struct Bar {
    name: String,
    hue: Option<usize>,
    sessions: u64,
    /// In percent.
    length: f64,
    caption: String,
    view: View,
}

pub(in crate::front::web) async fn show(refresh_state: RefreshState, view: View) -> Answer {
    with_history(move |history| {
        let view = view.keeping(&[]);
        let frame = Frame::of_view("Overview", &view, refresh_state, history)?;
        let filter = view.filter(history.environment())?;
        let (navigation, summaries) = Navigation::with_summaries(history, &view, &filter)?;
        let Stats { totals, agents, projects, mut models, calendar, .. } =
            history.stats_of(summaries, &filter)?;
        // The bar of any other model would count only the sessions that used both.
        models.retain(|model| filter.admits_model(Some(&model.name)));
        let is_empty = totals.all.sessions == 0;
        let list = view.on(LIST).in_tab(Tab::All);
        render(&Page {
            navigation,
            notice: is_empty.then(|| Notice::of_emptiness(history, &frame, None)).transpose()?,
            activity: Activity::new(&calendar.recent_days(USUAL_DAYS, MOST_DAYS), &list),
            uses: [
                Use::new("By agent", Key::Agent, &agents, &list),
                Use::new("By project", Key::Project, &projects, &list),
                Use::new("By model", Key::Model, &models, &list),
            ],
            usage: totals.all,
            recent: Rows::new(history, history.list(&filter, false, 0..RECENT_SESSIONS)?.sessions)?,
            frame,
        })
    })
    .await
}

impl Activity {
    fn new(days: &[Day], list: &View) -> Option<Self> {
        let name = |day: &Day| day.date.strftime("%b %-d, %Y").to_string();
        let busiest = days.iter().max_by_key(|day| day.messages)?;
        let step = 100.0 / days.len() as f64;
        let column = |(number, day): (usize, &Day)| Column {
            left: step * (number as f64 + 0.1),
            // A quiet day still stands out from an empty one.
            height: match day.messages {
                0 => 0.0,
                messages => percent(messages, busiest.messages).max(4.0),
            },
            caption: format!("{}: {}", name(day), counted(day.messages, "message")),
            view: list.with(Key::Since, day.date).with(Key::Until, day.date),
        };
        let tick = |(number, day): (usize, &Day)| Tick {
            centre: step * (number as f64 + 0.5),
            date: day.date.strftime("%b %-d").to_string(),
        };
        let spacing = days.len().div_ceil(MOST_TICKS);
        Some(Self {
            columns: days.iter().enumerate().map(column).collect(),
            width: step * 0.8,
            ticks: days.iter().enumerate().skip(spacing / 2).step_by(spacing).map(tick).collect(),
            summary: format!("peak of {} on {}", grouped(busiest.messages), name(busiest)),
        })
    }
}

impl Use {
    fn new(heading: &'static str, key: Key, shares: &[Share], list: &View) -> Self {
        let bar = |Share { name, usage }: &Share| {
            let agent = (key == Key::Agent).then(|| Source::agent(name));
            let tokens = usage.total_tokens().map(|total| format!(", {} tokens", rounded(total)));
            Bar {
                name: agent.as_ref().map_or_else(|| name.clone(), Source::to_string),
                hue: agent.map(|agent| agent.hue),
                sessions: usage.sessions,
                length: percent(usage.sessions, shares[0].usage.sessions),
                caption: format!(
                    "{}, {}{}",
                    counted(usage.sessions, "session"),
                    counted(usage.messages, "message"),
                    tokens.unwrap_or_default()
                ),
                view: list.with_exactly(key, [name]),
            }
        };
        let bars: Vec<Bar> = shares.iter().take(SHARES_SHOWN).map(bar).collect();
        Self { heading, rest: shares.len() - bars.len(), bars }
    }
}
