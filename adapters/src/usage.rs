//! What a session's requests to a model cost.

use std::ops::{Add, AddAssign};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Token totals, as people are shown them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// With those written to a cache, and without those read from one.
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cached: self.cached.saturating_add(other.cached),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// One request's tokens, split as they are priced. No token is in two counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// With reasoning.
    pub output: u64,
    pub input: u64,
    pub cache_read: u64,
    /// Written to a cache for five minutes, or for a time that is not stated.
    pub cache_write: u64,
    /// Written to a cache for an hour.
    pub cache_write_1h: u64,
}

impl Usage {
    pub fn tokens(self) -> Tokens {
        let input = self.input.saturating_add(self.cache_write).saturating_add(self.cache_write_1h);
        Tokens { input, output: self.output, cached: self.cache_read }
    }
}

/// For an agent that does not count cache writes apart.
impl From<Tokens> for Usage {
    fn from(Tokens { input, output, cached }: Tokens) -> Self {
        Self { input, output, cache_read: cached, ..Self::default() }
    }
}

/// One request to a model. An agent that keeps only sums gives one for each sum, and its row of the
/// registry has `recording_sums()`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// Unique within the session, and the same in every reading. A request that is given again replaces
    /// the earlier one. If a copy of the session has the same id, the request is counted once.
    pub id: String,
    pub time: Option<Timestamp>,
    pub model: Option<String>,
    pub usage: Usage,
    /// In US dollars, if the agent recorded it.
    pub cost: Option<f64>,
}
