//! Turns a tally into a row for each combination of the keys' values.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashMap;
use jiff::ToSpan;
use jiff::civil::Date;

use super::Spend;
use super::tally::{Part, Tally};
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

pub(super) fn rows(tally: &Tally, keys: &[Key]) -> Result<Vec<Row>> {
    let mut groups = HashMap::<Vec<Label>, Row>::default();
    for part in tally.parts() {
        let labels =
            keys.iter().map(|&key| label(tally, &part, key)).collect::<Result<Vec<_>>>()?;
        let group = groups.entry(labels.iter().map(Label::folded).collect());
        let row = group.or_insert_with(|| Row { labels: labels.clone(), spend: Spend::default() });
        row.spend += part.spend;
        // The parts come in no order, and the same spelling should win every time.
        if labels < row.labels {
            row.labels = labels;
        }
    }
    let mut rows = Vec::from_iter(groups.into_values());
    sort(&mut rows, keys, 0);
    Ok(rows)
}

impl Label {
    /// Like filters, a report takes names that differ only in letter case for one.
    fn folded(&self) -> Self {
        match self {
            Self::Text(text) => Self::Text(text.to_lowercase()),
            other => other.clone(),
        }
    }
}

fn label(tally: &Tally, part: &Part, key: Key) -> Result<Label> {
    let text = match key {
        Key::Day => part.day.map(|day| day.to_string()),
        Key::Week => part.day.map(|day| monday_of(day).to_string()),
        Key::Month => part.day.map(|day| day.strftime("%Y-%m").to_string()),
        Key::Model => part.model.map(str::to_owned),
        Key::Agent => Some(part.spender.agent.clone()),
        Key::Project => part.spender.project.clone(),
        Key::Machine => part.spender.machine.clone(),
        Key::Session => {
            return tally.history().archive.first_spawner(part.session).map(Label::Session);
        }
    };
    Ok(text.map_or(Label::Unknown, Label::Text))
}

fn monday_of(day: Date) -> Date {
    day.saturating_sub(day.weekday().to_monday_zero_offset().days())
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
