//! How much history there is, whose it is, and when it was written.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;

use anyhow::Result;
use deja_adapters::{Kind, Role, Tokens};
use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

use super::History;
use super::cost::Tally;
use crate::archive::Filter;
pub use crate::archive::stats::Summary;
use crate::model::Session;

pub struct Stats {
    pub totals: Totals,
    pub agents: Vec<Share>,
    pub channels: Vec<Share>,
    pub projects: Vec<Share>,
    pub models: Vec<Share>,
    pub calendar: Calendar,
    /// With the number of its messages that count.
    pub longest: Option<(Session, u64)>,
}

/// Every session is one of active, archived and deleted.
#[derive(Default)]
pub struct Totals {
    pub all: Usage,
    pub active: u64,
    pub archived: u64,
    pub deleted: u64,
    pub chats: u64,
    pub automations: u64,
    pub subagents: u64,
    pub tool_calls: u64,
    /// The different pairs of an agent and a channel.
    pub sources: u64,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Default, Serialize)]
pub struct Usage {
    pub sessions: u64,
    pub messages: u64,
    /// Of the sessions whose agent recorded them.
    pub tokens: Option<Tokens>,
}

/// The part of one agent, channel, project or model.
pub struct Share {
    pub name: String,
    pub usage: Usage,
}

/// Messages by local day.
pub struct Calendar {
    days: BTreeMap<Date, u64>,
    tokens: BTreeMap<Date, Tokens>,
    today: Date,
    /// The first and last day that the filter allows.
    since: Option<Date>,
    until: Option<Date>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Day {
    pub date: Date,
    pub messages: u64,
}

impl History {
    /// Enough of each session that passes to count it.
    pub fn summaries(&self, filter: &Filter) -> Result<Vec<Summary>> {
        self.archive.summaries(filter)
    }

    /// The messages of a session that passes all count, also those outside the filter's dates. Its tokens
    /// count for the day and the model of each request.
    pub fn stats(&self, filter: &Filter) -> Result<Stats> {
        let _snapshot = self.archive.snapshot()?;
        self.stats_of(self.summaries(filter)?, filter)
    }

    /// For a caller that has read the filter's summaries already, which is half of the work.
    pub fn stats_of(&self, mut summaries: Vec<Summary>, filter: &Filter) -> Result<Stats> {
        let _snapshot = self.archive.snapshot()?;
        let tally = self.tally(filter, summaries.iter().map(|it| it.number))?;
        let (mut tokens, mut by_session) = (BTreeMap::<Date, Tokens>::new(), HashMap::default());
        for (account, part) in tally.parts() {
            *by_session.entry(account.session).or_default() += part.spend.totals();
            part.day
                .into_iter()
                .for_each(|day| *tokens.entry(day).or_default() += part.spend.totals());
        }
        summaries.iter_mut().for_each(|it| it.tokens = by_session.get(&it.number).copied());
        let longest = summaries.iter().filter(|it| it.messages > 0).max_by_key(|it| it.messages);
        let longest = match longest {
            Some(summary) => self.archive.session(summary.number)?.zip(Some(summary.messages)),
            None => None,
        };
        let calendar = Calendar { tokens, ..self.calendar_of(&summaries, filter)? };
        Ok(Stats {
            totals: Totals::of(&summaries),
            agents: shares(&summaries, |it| Some(&it.agent)),
            channels: shares(&summaries, |it| it.channel.as_ref()),
            projects: shares(&summaries, |it| it.project.as_ref()),
            models: model_shares(&summaries, &tally),
            calendar,
            longest,
        })
    }

    /// Without tokens.
    pub fn calendar_of(&self, summaries: &[Summary], filter: &Filter) -> Result<Calendar> {
        let _snapshot = self.archive.snapshot()?;
        let zone = self.time_zone();
        let day = |time| zone.to_datetime(time).date();
        Ok(Calendar {
            tokens: BTreeMap::new(),
            days: self.messages_by_day(summaries, &filter.roles, day)?,
            today: day(Timestamp::now()),
            since: filter.since.map(day),
            until: filter.until.and_then(|end| end.checked_sub(1.millisecond()).ok()).map(day),
        })
    }

    /// A message without a time goes to the day of its session's last use.
    fn messages_by_day(
        &self,
        summaries: &[Summary],
        roles: &[Role],
        day: impl Fn(Timestamp) -> Date,
    ) -> Result<BTreeMap<Date, u64>> {
        let mut untimed: HashMap<_, _> =
            summaries.iter().map(|it| (it.number, it.messages)).collect();
        let mut days = BTreeMap::new();
        for activity in self.archive.activity(roles)? {
            if let (Some(left), Some(start)) = (untimed.get_mut(&activity.session), activity.start)
            {
                *left = left.saturating_sub(activity.messages);
                *days.entry(day(start)).or_default() += activity.messages;
            }
        }
        for summary in summaries {
            if let (left @ 1.., Some(updated)) = (untimed[&summary.number], summary.updated) {
                *days.entry(day(updated)).or_default() += left;
            }
        }
        Ok(days)
    }
}

impl Totals {
    pub fn of<'a>(summaries: impl IntoIterator<Item = &'a Summary>) -> Self {
        let (mut totals, mut sources) = (Self::default(), HashSet::default());
        for summary in summaries {
            totals.all += Usage::of(summary);
            totals.tool_calls += summary.tool_calls;
            match summary {
                Summary { deleted: true, .. } => totals.deleted += 1,
                Summary { archived: true, .. } => totals.archived += 1,
                _ => totals.active += 1,
            }
            match summary.kind {
                Kind::Chat => totals.chats += 1,
                Kind::Automation => totals.automations += 1,
                Kind::Subagent => totals.subagents += 1,
                Kind::Note => {}
            }
            sources.insert((&summary.agent, &summary.channel));
        }
        Self { sources: sources.len() as u64, ..totals }
    }
}

impl Usage {
    fn of(summary: &Summary) -> Self {
        Self { sessions: 1, messages: summary.messages, tokens: summary.tokens }
    }

    /// Input, output and cached together.
    pub fn total_tokens(&self) -> Option<u64> {
        self.tokens.map(|it| it.input.saturating_add(it.output).saturating_add(it.cached))
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.sessions += other.sessions;
        self.messages += other.messages;
        if let Some(tokens) = other.tokens {
            *self.tokens.get_or_insert_default() += tokens;
        }
    }
}

/// The most sessions first.
pub fn shares<'a>(
    summaries: impl IntoIterator<Item = &'a Summary>,
    name: fn(&Summary) -> Option<&String>,
) -> Vec<Share> {
    let mut usages = HashMap::<&str, Usage>::default();
    for summary in summaries {
        if let Some(name) = name(summary) {
            *usages.entry(name).or_default() += Usage::of(summary);
        }
    }
    ranked(usages)
}

/// A session counts for each model that it used, and its messages for the last one.
fn model_shares(summaries: &[Summary], tally: &Tally) -> Vec<Share> {
    let mut usages = HashMap::<&str, Usage>::default();
    for summary in summaries {
        let last = summary.model.as_deref();
        let is_last = |model: &str| last.is_some_and(|last| last.eq_ignore_ascii_case(model));
        for model in summary.models.lines().filter(|model| !is_last(model)) {
            usages.entry(model).or_default().sessions += 1;
        }
        if let Some(last) = last {
            *usages.entry(last).or_default() += Usage { tokens: None, ..Usage::of(summary) };
        }
    }
    for (_, part) in tally.parts() {
        if let Some(model) = &part.model {
            *usages.entry(model).or_default().tokens.get_or_insert_default() += part.spend.totals();
        }
    }
    ranked(usages)
}

/// Like filters, it takes names that differ only in letter case for one.
fn ranked(usages: HashMap<&str, Usage>) -> Vec<Share> {
    let mut shares = HashMap::<String, Share>::default();
    for (name, usage) in BTreeMap::from_iter(usages) {
        let unused = || Share { name: name.to_owned(), usage: Usage::default() };
        shares.entry(name.to_lowercase()).or_insert_with(unused).usage += usage;
    }
    let mut shares: Vec<Share> = shares.into_values().collect();
    shares.sort_by_cached_key(|it| (Reverse(it.usage.sessions), it.name.clone()));
    shares
}

impl Calendar {
    pub fn tokens_on(&self, date: Date) -> Option<Tokens> {
        self.tokens.get(&date).copied()
    }

    /// The days with any message, in order.
    pub fn active_days(&self) -> impl DoubleEndedIterator<Item = Day> {
        self.days.iter().map(|(&date, &messages)| Day { date, messages })
    }

    /// Those of them that lie within the filter's dates, and not in the future.
    pub fn allowed_days(&self) -> impl Iterator<Item = Day> {
        let last = self.until.map_or(self.today, |until| until.min(self.today));
        let allowed = self.since.unwrap_or(Date::MIN)..=last;
        self.active_days().filter(move |day| allowed.contains(&day.date))
    }

    /// The earliest, if several are level.
    pub fn busiest_day(&self) -> Option<Day> {
        self.active_days().min_by_key(|day| Reverse(day.messages))
    }

    /// What a chart shows: the `usual` number of days up to the last active one or, if the filter
    /// has a start, up to `most` days from then.
    pub fn recent_days(&self, usual: usize, most: usize) -> Vec<Day> {
        let limit = self.until.map_or(self.today, |until| until.min(self.today));
        let Some((last, _)) = self.days.range(..=limit).next_back() else { return Vec::new() };
        let mut days: Vec<Day> = (last.series(-1.day()))
            .take(if self.since.is_some() { most } else { usual })
            .take_while(|&date| self.since.is_none_or(|since| date >= since))
            .map(|date| Day { date, messages: self.days.get(&date).copied().unwrap_or(0) })
            .collect();
        days.reverse();
        days
    }

    /// This month and the eleven before it, each under its first day.
    pub fn months(&self) -> Vec<Day> {
        let month = |date: Date| Day {
            date,
            messages: self.days.range(date..=date.last_of_month()).map(|(_, count)| count).sum(),
        };
        let mut months: Vec<Day> =
            self.today.first_of_month().series(-1.month()).take(12).map(month).collect();
        months.reverse();
        months
    }
}
