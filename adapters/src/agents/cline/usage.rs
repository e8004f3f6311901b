//! The UI message `api_req_started`, which is filled in with a request's tokens once it has ended.

use jiff::Timestamp;
use serde::Deserialize;

use crate::formats::json::{Field, Integer, Text};
use crate::{Request, Usage};

/// From 31 October 2025 on, Roo and Kilo count the cache within `tokensIn` for every provider. Before
/// that they did so for OpenAI's protocol only. Cline never does, and names no protocol.
const CACHE_INCLUDED_SINCE: Timestamp = Timestamp::constant(1_761_868_800, 0);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Counts<'a> {
    api_protocol: Text<'a>,
    tokens_in: Integer,
    tokens_out: Integer,
    cache_writes: Integer,
    cache_reads: Integer,
    cost: Field<'a>,
}

pub(super) fn request(
    id: String,
    time: Option<Timestamp>,
    model: Option<String>,
    json: &str,
) -> Request {
    let counts: Counts = serde_json::from_str(json).unwrap_or_default();
    let [input, output, cache_write, cache_read] =
        [counts.tokens_in, counts.tokens_out, counts.cache_writes, counts.cache_reads]
            .map(Integer::or_zero);
    let includes_cache = match &*counts.api_protocol {
        "" => false,
        "anthropic" => time >= Some(CACHE_INCLUDED_SINCE),
        _ => true,
    };
    // An older release may have been in use later, which a count that is too small shows.
    let uncached = input.checked_sub(cache_read + cache_write).filter(|_| includes_cache);
    let usage = Usage {
        input: uncached.unwrap_or(input),
        output,
        cache_read,
        cache_write,
        ..Usage::default()
    };
    let cost = counts.cost.number().filter(|&cost| cost > 0.0);
    Request { id, time, model, usage, cost }
}
