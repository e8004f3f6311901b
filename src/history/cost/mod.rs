//! What the sessions' tokens would cost at API list prices.

mod grouping;
mod ledger;
mod spend;
mod tally;

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
pub use grouping::{Key, Label, Row};
pub(super) use ledger::Ledger;
pub use spend::Spend;
pub use tally::Tally;

use super::History;
use crate::archive::Filter;
use crate::model::{Session, SessionNumber};

pub struct CostReport {
    pub keys: Vec<Key>,
    /// The page that was asked for. Times run forward, and otherwise the dearest comes first.
    pub rows: Vec<Row>,
    /// How many rows are not on that page, and their sum.
    pub left_out: (usize, Spend),
    pub total: Spend,
    /// The models with tokens for which there is neither a price nor a recorded cost.
    pub unpriced: BTreeSet<String>,
    /// Those that the rows name.
    pub sessions: HashMap<SessionNumber, Session>,
}

impl History {
    /// The filter's dates and models choose single requests. A session's cost includes its subagents'.
    /// If the first key is a time, pages count back from the latest row.
    pub fn cost(&self, filter: &Filter, keys: &[Key], page: Range<usize>) -> Result<CostReport> {
        self.cost_report(&self.spending(filter)?, keys, page)
    }

    /// The first half of [`cost`](Self::cost), for a caller that makes several reports of the same requests.
    pub fn spending(&self, filter: &Filter) -> Result<Tally> {
        let _snapshot = self.archive.snapshot()?;
        let mut sessions = Vec::new();
        for filter in self.filters_with_subagents(filter)? {
            sessions.extend(self.archive.select(&filter)?);
        }
        // In this order, each session's rows lie next to those that were read last.
        sessions.sort_unstable();
        self.tally(filter, sessions)
    }

    pub fn cost_report(
        &self,
        tally: &Tally,
        keys: &[Key],
        page: Range<usize>,
    ) -> Result<CostReport> {
        let mut rows = grouping::rows(&self.archive, tally, keys)?;
        let total = rows.iter().map(|row| row.spend).sum();

        let [start, end] = [page.start, page.end].map(|index| index.min(rows.len()));
        let page = match keys.first().is_some_and(|key| key.is_time()) {
            true => rows.len() - end..rows.len() - start,
            false => start..end,
        };
        let shown = Vec::from_iter(rows.drain(page));
        let mut sessions = HashMap::default();
        for label in shown.iter().flat_map(|row| &row.labels) {
            if let &Label::Session(number) = label
                && !sessions.contains_key(&number)
            {
                sessions.extend(self.archive.session(number)?.map(|session| (number, session)));
            }
        }
        Ok(CostReport {
            keys: keys.to_vec(),
            rows: shown,
            left_out: (rows.len(), rows.iter().map(|row| row.spend).sum()),
            total,
            unpriced: tally.unpriced(),
            sessions,
        })
    }

    /// A filter that names a session becomes one for that, and one for each of its subagents.
    fn filters_with_subagents(&self, filter: &Filter) -> Result<Vec<Filter>> {
        let named = filter.session.map(|number| self.archive.session(number)).transpose()?;
        let Some(named) = named.flatten() else { return Ok(vec![filter.clone()]) };
        let only = |session: Session| Filter { session: Some(session.number), ..filter.clone() };
        Ok(self.with_subagents(vec![named])?.into_iter().map(only).collect())
    }
}
