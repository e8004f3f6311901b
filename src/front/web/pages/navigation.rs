//! What stands around a list or a report: the filters, the counters and the tabs.
//!
//! Each choice is counted under all the others, so its count is how many sessions it brings to the list.

use anyhow::Result;
use askama::Template;
use deja_adapters::Kind;
use jiff::{Timestamp, ToSpan};
use strum::VariantArray;

use super::Link;
use crate::archive::{Filter, unquoted};
use crate::common::wording::grouped;
use crate::front::web::view::{Key, Tab, View, is_same};
use crate::history::History;
use crate::history::stats::{Share, Summary, Totals, shares};
use crate::render::html::{Source, channel_name};

const PERIODS: [(&str, &str); 3] = [("Today", "today"), ("7 days", "7d"), ("30 days", "30d")];
/// Those that the form in the sidebar has a field for.
const FORM_KEYS: &[Key] = &[Key::Since, Key::Until];

const SHOWN_IF_CHOSEN: [(&str, Key); 6] = [
    ("Model", Key::Model),
    ("Tag", Key::Tag),
    ("Branch", Key::Branch),
    ("Profile", Key::Profile),
    ("Kind", Key::Kind),
    ("Role", Key::Role),
];

pub(super) struct Navigation {
    pub sidebar: Sidebar,
    pub counters: Counters,
    pub tabs: Vec<Link>,
}

#[derive(Template)]
#[template(path = "front/web/pages/sidebar.html")]
pub(super) struct Sidebar {
    view: View,
    /// Each with the number of its colour.
    agents: Vec<(Link, usize)>,
    /// Each with its heading.
    groups: Vec<(&'static str, Vec<Link>)>,
    periods: [Link; 3],
    since: String,
    until: String,
}

#[derive(Template)]
#[template(path = "front/web/pages/counters.html")]
pub(super) struct Counters {
    totals: Totals,
}

impl Navigation {
    pub fn new(history: &History, view: &View, filter: &Filter) -> Result<Self> {
        Ok(Self::with_summaries(history, view, filter)?.0)
    }

    /// Also returns the sessions that pass, of every tab, so that a report need not read them again.
    pub fn with_summaries(
        history: &History,
        view: &View,
        filter: &Filter,
    ) -> Result<(Self, Vec<Summary>)> {
        // One reading serves the counts of every tab, agent and channel.
        let wider = Filter {
            agents: Vec::new(),
            channels: Vec::new(),
            kinds: if view.get(Key::Kind).is_some() { filter.kinds.clone() } else { Vec::new() },
            only_deleted: false,
            ..filter.clone()
        };
        let mut summaries = history.summaries(&wider)?;
        let notes = Filter { kinds: vec![Kind::Note], only_deleted: false, ..filter.clone() };
        let notes = history.count(&notes)? as u64;
        let tab = view.tab();
        let in_tab = |it: &&Summary| {
            tab.kind().is_none_or(|kind| kind == it.kind) && (it.deleted || tab != Tab::Deleted)
        };
        let of_agent =
            |it: &&Summary| filter.agents.is_empty() || filter.agents.contains(&it.agent.as_str());
        let of_channel = |it: &&Summary| {
            filter.channels.is_empty()
                || it.channel.as_ref().is_some_and(|it| view.has(Key::Channel, it))
        };
        let totals = Totals::of(summaries.iter().filter(of_agent).filter(of_channel));
        let listed = summaries.iter().filter(in_tab);
        let agents = shares(listed.clone().filter(of_channel), |it| Some(&it.agent));
        let channels = shares(listed.filter(of_agent), |it| it.channel.as_ref());

        let by_project = |summaries: &[Summary]| shares(summaries, |it| it.project.as_ref());
        let projects = match filter.projects.is_empty() {
            true => by_project(&summaries),
            false => by_project(&history.summaries(&Filter { projects: Vec::new(), ..wider })?),
        };
        let navigation = Self {
            sidebar: Sidebar::new(history, view, filter, [agents, channels, projects])?,
            tabs: tabs(view, &totals, notes),
            counters: Counters { totals },
        };
        summaries.retain(|it| of_agent(&it) && of_channel(&it));
        Ok((navigation, summaries))
    }
}

fn tabs(view: &View, totals: &Totals, notes: u64) -> Vec<Link> {
    // A tab lifts a filter on the kind, under which the totals were counted.
    let has_counts = view.get(Key::Q).or(view.get(Key::Kind)).is_none();
    let link = |&tab: &Tab| Link {
        name: tab.to_string(),
        address: view.in_tab(tab).to_string(),
        is_current: tab == view.tab(),
        count: has_counts.then_some(match tab {
            Tab::Chats => totals.chats,
            Tab::Automation => totals.automations,
            Tab::All => totals.all.sessions,
            Tab::Deleted => totals.deleted,
            Tab::Notes => notes,
        }),
    };
    let is_shown = |tab: &&Tab| **tab != Tab::Notes || notes > 0 || view.tab() == Tab::Notes;
    Tab::VARIANTS.iter().filter(is_shown).map(link).collect()
}

impl Sidebar {
    fn new(
        history: &History,
        view: &View,
        filter: &Filter,
        [agents, channels, projects]: [Vec<Share>; 3],
    ) -> Result<Self> {
        let agent = |(id, count): (String, _)| {
            let source = Source::agent(&id);
            (toggle(view, Key::Agent, &id, source.to_string(), count), source.hue)
        };
        let channel =
            |(id, count): (String, _)| toggle(view, Key::Channel, &id, channel_name(&id), count);
        let named = |key, name: &str| toggle(view, key, name, name.to_owned(), None);
        let machines = Some(history.machines()?).filter(|machines| machines.len() > 1);
        let mut projects = choices(view, Key::Project, projects);
        // The list scrolls, and what is ticked must stay in sight.
        projects
            .sort_by_cached_key(|(name, _)| (!view.has(Key::Project, name), name.to_lowercase()));
        let mut groups = vec![
            ("Channel", choices(view, Key::Channel, channels).into_iter().map(channel).collect()),
            ("Project", projects.iter().map(|(name, _)| named(Key::Project, name)).collect()),
            ("Machine", machines.iter().flatten().map(|it| named(Key::Machine, it)).collect()),
        ];
        let chosen =
            |key| Vec::from_iter(view.all(key).map(|it| named(key, unquoted(it).unwrap_or(it))));
        groups.extend(SHOWN_IF_CHOSEN.map(|(heading, key)| (heading, chosen(key))));
        groups.retain(|(_, links)| !links.is_empty());

        let zone = history.time_zone();
        let day = |time: Option<Timestamp>| {
            time.map(|time| zone.to_datetime(time).date().to_string()).unwrap_or_default()
        };
        let open_ended = view.without(&[Key::Until]);
        Ok(Self {
            view: view.clone(),
            agents: choices(view, Key::Agent, agents).into_iter().map(agent).collect(),
            groups,
            periods: PERIODS
                .map(|(name, age)| toggle(&open_ended, Key::Since, age, name.into(), None)),
            since: day(filter.since),
            until: day(filter.until.and_then(|end| end.checked_sub(1.millisecond()).ok())),
        })
    }
}

/// Those in use, and the chosen ones even if they are not. A search has no counts: they would be of
/// sessions, not of hits.
fn choices(view: &View, key: Key, shares: Vec<Share>) -> Vec<(String, Option<u64>)> {
    let unused = Vec::from_iter(
        view.all(key).filter(|name| shares.iter().all(|it| !is_same(&it.name, name))),
    );
    let counts = shares.into_iter().map(|share| (share.name, share.usage.sessions));
    (counts.chain(unused.into_iter().map(|name| (name.to_owned(), 0))))
        .map(|(name, count)| (name, view.get(Key::Q).is_none().then_some(count)))
        .collect()
}

/// A link that sets a filter or, if it is set so, lifts it.
fn toggle(view: &View, key: Key, value: &str, name: String, count: Option<u64>) -> Link {
    Link {
        name,
        address: view.toggled(key, value).to_string(),
        is_current: view.has(key, value),
        count,
    }
}
