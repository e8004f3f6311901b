//! Prices each request, and adds them up by session, day and model. Every grouping can be made from that.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use deja_adapters::Usage;
use foldhash::HashMap;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Spend;
use crate::archive::Filter;
use crate::archive::cost::{Charge, Spender};
use crate::history::History;
use crate::model::SessionNumber;
use crate::prices::ModelPrices;

/// Stands for the model of a request that names none.
const UNNAMED_MODEL: &str = "(unknown)";

/// What some sessions spent within a filter's dates and with its models.
pub struct Tally {
    accounts: Vec<Arc<Account>>,
}

/// What one session spent.
pub struct Account {
    pub session: SessionNumber,
    pub(super) spender: Arc<Spender>,
    /// The times of its first and last request, whether they count or not.
    span: Option<[Timestamp; 2]>,
    parts: Vec<Part>,
}

/// What it spent with one model on one local day.
#[derive(Clone)]
pub struct Part {
    pub day: Option<Date>,
    pub model: Option<Arc<str>>,
    pub spend: Spend,
}

struct Pricer<'a> {
    history: &'a History,
    zone: TimeZone,
    /// By the stored name. The empty name stands for none.
    models: HashMap<String, Model<'a>>,
}

struct Model<'a> {
    name: Option<Arc<str>>,
    prices: ModelPrices<'a>,
}

impl History {
    /// Call it within a snapshot.
    pub(in crate::history) fn tally(
        &self,
        filter: &Filter,
        sessions: impl IntoIterator<Item = SessionNumber>,
    ) -> Result<Tally> {
        let mut pricer =
            Pricer { history: self, zone: self.time_zone(), models: HashMap::default() };
        let mut ledger = self.caches.ledger();
        ledger.check(self)?;
        let mut accounts = Vec::new();
        for session in sessions {
            let account = match ledger.accounts.get(&session).filter(|it| it.lies_within(filter)) {
                Some(account) => Arc::clone(account),
                None => {
                    let account = Arc::new(pricer.account(session, filter)?);
                    if account.lies_within(filter) {
                        ledger.accounts.insert(session, Arc::clone(&account));
                    }
                    account
                }
            };
            accounts.push(account.with_models_of(filter));
        }
        Ok(Tally { accounts })
    }
}

impl Tally {
    pub fn parts(&self) -> impl Iterator<Item = (&Account, &Part)> {
        self.accounts.iter().flat_map(|it| it.parts.iter().map(move |part| (&**it, part)))
    }

    /// From the first to the last on which anything was spent.
    pub fn days(&self) -> Option<RangeInclusive<Date>> {
        let days = || self.parts().filter_map(|(_, part)| part.day);
        Some(days().min()?..=days().max()?)
    }

    pub(super) fn unpriced(&self) -> BTreeSet<String> {
        let unpriced = self.parts().filter(|(_, part)| part.spend.unpriced_tokens > 0);
        unpriced
            .map(|(_, part)| part.model.as_deref().unwrap_or(UNNAMED_MODEL).to_owned())
            .collect()
    }
}

impl Account {
    fn lies_within(&self, filter: &Filter) -> bool {
        self.span.into_iter().flatten().all(|time| filter.admits_time(time))
    }

    fn with_models_of(self: Arc<Self>, filter: &Filter) -> Arc<Self> {
        let counts = |part: &&Part| filter.admits_model(part.model.as_deref());
        if self.parts.iter().all(|part| counts(&part)) {
            return self;
        }
        let parts = self.parts.iter().filter(counts).cloned().collect();
        Arc::new(Self { parts, spender: Arc::clone(&self.spender), ..*self })
    }
}

impl Pricer<'_> {
    /// Of the requests within the filter's dates.
    fn account(&mut self, session: SessionNumber, filter: &Filter) -> Result<Account> {
        let archive = &self.history.archive;
        let spender = Arc::new(archive.spender(session)?);
        let records_sums = deja_adapters::agent(&spender.agent).is_some_and(|it| it.records_sums);
        let (mut span, mut sums) = (None::<[Timestamp; 2]>, HashMap::<_, Spend>::default());
        archive.each_charge(session, |charge| {
            if let Some(time) = charge.time {
                span = Some(span.map_or([time; 2], |[from, to]| [from.min(time), to.max(time)]));
            }
            if charge.time.is_none_or(|time| filter.admits_time(time)) {
                let Part { day, model, spend } = self.part(&charge, records_sums);
                *sums.entry((day, model)).or_default() += spend;
            }
        })?;
        let parts = sums.into_iter().map(|((day, model), spend)| Part { day, model, spend });
        Ok(Account { session, spender, span, parts: parts.collect() })
    }

    fn part(&mut self, charge: &Charge, records_sums: bool) -> Part {
        let History { config, archive, .. } = self.history;
        let stored = charge.model.unwrap_or_default();
        if !self.models.contains_key(stored) {
            let name = (!stored.is_empty()).then(|| archive.masked(stored.to_owned()).into());
            let prices = ModelPrices::find(stored, &config.settings.prices);
            self.models.insert(stored.to_owned(), Model { name, prices });
        }
        let Model { name, prices } = &self.models[stored];
        let listed = match records_sums || charge.is_session_total {
            _ if charge.usage == Usage::default() => None,
            true => prices.of_sum(charge.usage, charge.time),
            false => prices.of_request(charge.usage, charge.time),
        };
        // Agents write 0 for a model whose price they do not know.
        let cost = listed.or(charge.cost.filter(|&cost| cost > 0.0));
        Part {
            day: charge.time.map(|time| self.zone.to_datetime(time).date()),
            model: name.clone(),
            spend: Spend::new(charge.usage, cost),
        }
    }
}
