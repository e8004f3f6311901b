//! Prices each request, and adds them up by session, day and model. Every grouping can be made from that.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use anyhow::Result;
use deja_adapters::Usage;
use foldhash::HashMap;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Spend;
use crate::archive::cost::{Charge, Spender};
use crate::history::History;
use crate::model::SessionNumber;
use crate::prices::ModelPrices;

/// Stands for the model of a request that names none.
const UNNAMED_MODEL: &str = "(unknown)";

pub(super) struct Tally<'a> {
    history: &'a History,
    zone: TimeZone,
    /// Each with whether its agent records only sums.
    spenders: HashMap<SessionNumber, (Spender, bool)>,
    models: Vec<Model<'a>>,
    /// Where each stored name is in `models`. The empty name stands for none.
    model_indexes: HashMap<String, usize>,
    sums: HashMap<(SessionNumber, Option<Date>, usize), Spend>,
}

struct Model<'a> {
    name: Option<String>,
    prices: ModelPrices<'a>,
}

/// What one session spent with one model on one local day.
pub(super) struct Part<'a> {
    pub session: SessionNumber,
    pub spender: &'a Spender,
    pub day: Option<Date>,
    pub model: Option<&'a str>,
    pub spend: Spend,
}

impl<'a> Tally<'a> {
    pub fn new(history: &'a History) -> Self {
        Self {
            history,
            zone: history.time_zone(),
            spenders: HashMap::default(),
            models: Vec::new(),
            model_indexes: HashMap::default(),
            sums: HashMap::default(),
        }
    }

    pub fn add(&mut self, charge: &Charge) -> Result<()> {
        let is_sum = self.records_sums(charge.session)? || charge.is_session_total;
        let model = self.model_index(charge.model.unwrap_or_default());
        let prices = &self.models[model].prices;
        let listed = match is_sum {
            _ if charge.usage == Usage::default() => None,
            true => prices.of_sum(charge.usage, charge.time),
            false => prices.of_request(charge.usage, charge.time),
        };
        // Agents write 0 for a model whose price they do not know.
        let cost = listed.or(charge.cost.filter(|&cost| cost > 0.0));
        let day = charge.time.map(|time| self.zone.to_datetime(time).date());
        *self.sums.entry((charge.session, day, model)).or_default() +=
            Spend::new(charge.usage, cost);
        Ok(())
    }

    pub fn history(&self) -> &History {
        self.history
    }

    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.sums.iter().map(|(&(session, day, model), &spend)| Part {
            session,
            spender: &self.spenders[&session].0,
            day,
            model: self.models[model].name.as_deref(),
            spend,
        })
    }

    pub fn unpriced(&self) -> BTreeSet<String> {
        let unpriced = self.parts().filter(|part| part.spend.unpriced_tokens > 0);
        unpriced.map(|part| part.model.unwrap_or(UNNAMED_MODEL).to_owned()).collect()
    }

    fn records_sums(&mut self, session: SessionNumber) -> Result<bool> {
        let (_, records_sums) = match self.spenders.entry(session) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let spender = self.history.archive.spender(session)?;
                let agent = deja_adapters::agent(&spender.agent);
                new.insert((spender, agent.is_some_and(|agent| agent.records_sums)))
            }
        };
        Ok(*records_sums)
    }

    fn model_index(&mut self, stored: &str) -> usize {
        if let Some(&index) = self.model_indexes.get(stored) {
            return index;
        }
        let History { config, archive, .. } = self.history;
        self.models.push(Model {
            name: (!stored.is_empty()).then(|| archive.masked(stored.to_owned())),
            prices: ModelPrices::find(stored, &config.settings.prices),
        });
        self.model_indexes.insert(stored.to_owned(), self.models.len() - 1);
        self.models.len() - 1
    }
}
