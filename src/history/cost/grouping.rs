//! Turns a tally into a row for each combination of the keys' values.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashMap;
use jiff::ToSpan;
use jiff::civil::Date;

use super::Spend;
use super::tally::{Account, Part, Tally};
use crate::archive::Archive;
use crate::model::SessionNumber;

#[derive(
    Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Key {
    Day,
    /// From Monday, under that day's date.
    Week,
    Month,
    Model,
    Agent,
    Project,
    Session,
    Machine,
}

impl Key {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }

    /// The first day of the period that holds this one.
    pub fn start_of(self, day: Date) -> Date {
        match self {
            Self::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
            _ => day,
        }
    }
}

/// A row's value for one key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label {
    Unknown,
    /// A name, or a time as `2026-03-02` or `2026-03`.
    Text(String),
    Session(SessionNumber),
}

pub struct Row {
    /// One for each key.
    pub labels: Vec<Label>,
    pub spend: Spend,
}

/// A part's value for one key. Unlike a label it borrows its text, since there is one for every part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value<'a> {
    Name(Option<&'a str>),
    /// The first day of the period.
    Time(Option<Date>),
    Session(SessionNumber),
}

pub(super) fn rows(archive: &Archive, tally: &Tally, keys: &[Key]) -> Result<Vec<Row>> {
    let (mut sums, mut values) = (HashMap::<Vec<Value>, Spend>::default(), Vec::new());
    for (account, part) in tally.parts() {
        values.clear();
        for &key in keys {
            values.push(value(archive, account, part, key)?);
        }
        match sums.get_mut(&values) {
            Some(sum) => *sum += part.spend,
            None => drop(sums.insert(values.clone(), part.spend)),
        }
    }
    let mut groups = HashMap::<Vec<Label>, Row>::default();
    for (values, spend) in sums {
        let labels = Vec::from_iter(values.into_iter().zip(keys).map(|(it, &key)| label(it, key)));
        let group = groups.entry(labels.iter().map(Label::folded).collect());
        let row = group.or_insert_with(|| Row { labels: labels.clone(), spend: Spend::default() });
        row.spend += spend;
        // The sums come in no order, and the same spelling should win every time.
        if labels < row.labels {
            row.labels = labels;
        }
    }
    let mut rows = Vec::from_iter(groups.into_values());
    sort(&mut rows, keys, 0);
    Ok(rows)
}

impl Label {
    pub fn text(&self) -> Option<&String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn of_period(key: Key, start: Date) -> Self {
        Self::Text(start.strftime(if key == Key::Month { "%Y-%m" } else { "%F" }).to_string())
    }

    /// Like filters, a report takes names that differ only in letter case for one.
    pub fn folded(&self) -> Self {
        match self {
            Self::Text(text) => Self::Text(text.to_lowercase()),
            other => other.clone(),
        }
    }
}

fn value<'a>(
    archive: &Archive,
    account: &'a Account,
    part: &'a Part,
    key: Key,
) -> Result<Value<'a>> {
    let Account { session, spender, .. } = account;
    Ok(match key {
        Key::Day | Key::Week | Key::Month => Value::Time(part.day.map(|day| key.start_of(day))),
        Key::Model => Value::Name(part.model.as_deref()),
        Key::Agent => Value::Name(Some(&spender.agent)),
        Key::Project => Value::Name(spender.project.as_deref()),
        Key::Machine => Value::Name(spender.machine.as_deref()),
        Key::Session if spender.is_subagent => Value::Session(archive.first_spawner(*session)?),
        Key::Session => Value::Session(*session),
    })
}

fn label(value: Value, key: Key) -> Label {
    match value {
        Value::Name(None) | Value::Time(None) => Label::Unknown,
        Value::Name(Some(name)) => Label::Text(name.to_owned()),
        Value::Time(Some(start)) => Label::of_period(key, start),
        Value::Session(number) => Label::Session(number),
    }
}

/// Orders the rows by the key at `depth`, and then those that share its value by the next.
fn sort(rows: &mut [Row], keys: &[Key], depth: usize) {
    let Some(key) = keys.get(depth) else { return };
    let label = |row: &Row| row.labels[depth].folded();
    let mut sums = HashMap::<Label, Spend>::default();
    rows.iter().for_each(|row| *sums.entry(label(row)).or_default() += row.spend);
    rows.sort_by_cached_key(|row| {
        let label = label(row);
        ((!key.is_time()).then(|| Reverse(sums[&label].rank())), label)
    });
    rows.chunk_by_mut(|one, other| label(one) == label(other))
        .filter(|group| group.len() > 1)
        .for_each(|group| sort(group, keys, depth + 1));
}
