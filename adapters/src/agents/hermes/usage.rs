//! Token usage. Hermes keeps no single requests, only sums: one in the session's row and, since 0.19,
//! one in `session_model_usage` for each model, provider and task.

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::rows::SessionRow;
use crate::formats::sqlite::Cell;
use crate::{Environment, Request, Usage};

pub(super) const USAGE_TABLE: &str = "session_model_usage";

pub(super) const USAGE_COLUMNS: &str =
    "session_id, model, task, billing_provider, billing_base_url, billing_mode, first_seen, last_seen,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
    estimated_cost_usd, actual_cost_usd";

/// Costs are held as whole numbers, so that they can be hashed and subtracted exactly.
const UNITS_PER_DOLLAR: f64 = 1e9;

/// Input, output, cache-read and cache-write tokens, and the cost.
#[derive(Clone, Copy, Hash)]
pub(super) struct Sum([u64; 5]);

impl Sum {
    /// From the last six of [`USAGE_COLUMNS`], which a session's row has too.
    pub fn new([input, output, read, write, estimated, actual]: [Cell; 6]) -> Self {
        let [input, output, read, write] = [input, output, read, write]
            .map(|cell| cell.integer().and_then(|count| count.try_into().ok()).unwrap_or(0));
        let dollars = [actual, estimated]
            .into_iter()
            .filter_map(|cell| cell.text()?.parse::<f64>().ok())
            .find(|dollars| dollars.is_finite() && *dollars > 0.0);
        let cost = dollars.map_or(0, |dollars| (dollars * UNITS_PER_DOLLAR).round() as u64);
        Self([input, output, read, write, cost])
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| operation(self.0[index], other.0[index])))
    }

    fn request(self, id: String, model: Option<&String>, time: Option<Timestamp>) -> Request {
        let [input, output, cache_read, cache_write, cost] = self.0;
        Request {
            id,
            time,
            model: model.cloned(),
            usage: Usage { input, output, cache_read, cache_write, ..Usage::default() },
            cost: (cost > 0).then(|| cost as f64 / UNITS_PER_DOLLAR),
        }
    }
}

#[derive(Hash)]
pub(super) struct UsageRow {
    /// A hash of the rest of the row's key, since the provider's address may hold a secret.
    key: u64,
    model: Option<String>,
    /// Such as compression or vision. The session's own sum leaves these out.
    is_side_task: bool,
    first_seen: Option<Timestamp>,
    last_seen: Option<Timestamp>,
    sum: Sum,
}

impl UsageRow {
    /// From [`USAGE_COLUMNS`]. Also returns the session's id.
    pub fn new(cells: [Cell; 14], environment: &Environment) -> Option<(String, Self)> {
        let [session, model, task, provider, url, mode, first_seen, last_seen, sum @ ..] = cells;
        let key = [model, task, provider, url, mode].map(|cell| cell.text().unwrap_or_default());
        let row = Self {
            key: xxh3_64(key.join("\n").as_bytes()),
            model: model.string().filter(|model| model != "unknown"),
            is_side_task: task.string().is_some(),
            first_seen: first_seen.time(environment),
            last_seen: last_seen.time(environment),
            sum: Sum::new(sum),
        };
        Some((session.string()?, row))
    }

    /// The conversation's models in the order of their first use, and then the side tasks.
    pub fn order(&self) -> (bool, Option<Timestamp>, u64) {
        (self.is_side_task, self.first_seen, self.key)
    }
}

/// One request for each sum. The ids name the session, because a branch does not copy its parent's sums.
///
/// The conversation's first model also gets whatever the session's sum has beyond the rows. Its id is
/// the same with or without rows, so nothing counts twice when an upgrade of Hermes adds them.
pub(super) fn requests(session: &SessionRow, last_message: Option<Timestamp>) -> Vec<Request> {
    let rows = &session.usage_rows;
    let first = rows.first().filter(|row| !row.is_side_task);
    let others = &rows[usize::from(first.is_some())..];
    let time = |row: Option<&UsageRow>| {
        row.and_then(|row| row.last_seen).or(last_message).or(session.started)
    };

    let rest = (others.iter().filter(|row| !row.is_side_task))
        .fold(session.sum, |rest, row| rest.combine(row.sum, u64::saturating_sub));
    let main = first.map_or(rest, |row| rest.combine(row.sum, u64::max));
    let model = first.and_then(|row| row.model.as_ref()).or(session.model.as_ref());
    let mut requests = vec![main.request(format!("{}/main", session.id), model, time(first))];
    requests.extend(others.iter().map(|row| {
        let id = format!("{}/{:016x}", session.id, row.key);
        row.sum.request(id, row.model.as_ref(), time(Some(row)))
    }));
    requests
}
