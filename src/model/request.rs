//! One request to a model, as the archive holds it.

use deja_adapters::Usage;
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use crate::redact::{HasText, Redactor};

/// More than any request or sum of them. A damaged store can claim any number, and SQLite's sums must
/// not overflow.
const MOST_TOKENS: u64 = 1 << 40;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// A hash of the agent's id for it.
    pub key: i64,
    pub time: Option<Timestamp>,
    pub model: Option<String>,
    pub usage: Usage,
    /// In US dollars, if the agent recorded it.
    pub cost: Option<f64>,
}

impl Request {
    /// Without the figures that cannot be true.
    pub fn checked(mut self) -> Self {
        let Usage { output, input, cache_read, cache_write, cache_write_1h } = &mut self.usage;
        for count in [output, input, cache_read, cache_write, cache_write_1h] {
            *count = if *count > MOST_TOKENS { 0 } else { *count };
        }
        Self { cost: self.cost.filter(|cost| cost.is_finite() && *cost >= 0.0), ..self }
    }
}

impl From<deja_adapters::Request> for Request {
    fn from(
        deja_adapters::Request { id, time, model, usage, cost }: deja_adapters::Request,
    ) -> Self {
        Self { key: xxh3_64(id.as_bytes()).cast_signed(), time, model, usage, cost }.checked()
    }
}

impl HasText for Vec<Request> {
    fn redact_with(&mut self, redactor: &Redactor) {
        for same_model in self.chunk_by_mut(|one, other| one.model == other.model) {
            let model =
                same_model[0].model.as_ref().map(|model| redactor.redact(model).into_inner());
            same_model.iter_mut().for_each(|request| request.model.clone_from(&model));
        }
    }
}
