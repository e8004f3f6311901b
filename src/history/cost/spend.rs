//! Tokens with their cost.

use std::iter::Sum;
use std::ops::AddAssign;

use deja_adapters::{Tokens, Usage};

/// No token is in two of the first four counts.
#[derive(Clone, Copy, Default)]
pub struct Spend {
    pub input: u64,
    pub output: u64,
    /// For either lifetime.
    pub cache_write: u64,
    pub cache_read: u64,
    /// How many of all those are missing from the cost.
    pub unpriced_tokens: u64,
    /// In millionths of a cent, so that a sum is the same in any order. `None` if nothing had a price.
    cost: Option<u64>,
}

const UNITS_PER_DOLLAR: f64 = 1e8;

impl Spend {
    pub(super) fn new(usage: Usage, dollars: Option<f64>) -> Self {
        let spend = Self {
            input: usage.input,
            output: usage.output,
            cache_write: usage.cache_write.saturating_add(usage.cache_write_1h),
            cache_read: usage.cache_read,
            unpriced_tokens: 0,
            cost: dollars.map(|dollars| (dollars * UNITS_PER_DOLLAR).round() as u64),
        };
        Self { unpriced_tokens: if dollars.is_none() { spend.tokens() } else { 0 }, ..spend }
    }

    pub fn tokens(&self) -> u64 {
        [self.output, self.cache_write, self.cache_read]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }

    pub fn totals(&self) -> Tokens {
        let input = self.input.saturating_add(self.cache_write);
        Tokens { input, output: self.output, cached: self.cache_read }
    }

    /// In US dollars. `None` if there are tokens and none of them has a price.
    pub fn dollars(&self) -> Option<f64> {
        let cost = self.cost.or((self.unpriced_tokens == 0).then_some(0))?;
        Some(cost as f64 / UNITS_PER_DOLLAR)
    }

    /// Greater for a higher cost and, among those without one, for more tokens.
    pub fn rank(&self) -> (Option<u64>, u64) {
        (self.cost, self.tokens())
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
            cost: self.cost.into_iter().chain(other.cost).reduce(u64::saturating_add),
        };
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(spends: I) -> Self {
        let mut sum = Self::default();
        spends.for_each(|spend| sum += spend);
        sum
    }
}
