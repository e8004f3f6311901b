//! The requests that a conversation's state lists, for the agent and for each helper model.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Deserialize;

use crate::Request;
use crate::formats::json::Integer;
use crate::formats::openai;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Stats {
    #[serde(alias = "service_to_metrics")]
    usage_to_metrics: BTreeMap<String, Metrics>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metrics {
    accumulated_cost: Option<f64>,
    accumulated_token_usage: Option<Usage>,
    token_usages: Vec<Usage>,
    /// Only for the requests whose price is known.
    costs: Vec<Cost>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cost {
    cost: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    model: Option<String>,
    response_id: Option<String>,
    prompt_tokens: Integer,
    completion_tokens: Integer,
    cache_read_tokens: Integer,
    cache_write_tokens: Integer,
}

impl Stats {
    /// `times` has the time of each response, by its id.
    pub(super) fn requests(&self, times: &HashMap<&str, Timestamp>) -> Vec<Request> {
        let mut requests = Vec::new();
        for metrics in self.usage_to_metrics.values() {
            let Metrics { accumulated_cost, accumulated_token_usage, token_usages, costs } =
                metrics;
            let has_each_cost = !costs.is_empty() && costs.len() == token_usages.len();
            let total = accumulated_token_usage.iter().filter(|_| token_usages.is_empty());
            for (index, usage) in token_usages.iter().chain(total).enumerate() {
                let cost = match has_each_cost {
                    true => Some(costs[index].cost),
                    false => accumulated_cost.filter(|_| index == 0),
                };
                let time = usage.response_id.as_deref().and_then(|id| times.get(id)).copied();
                let model = usage.model.clone().filter(|model| !model.is_empty());
                requests.push(Request {
                    id: String::new(),
                    time,
                    model,
                    usage: usage.usage(),
                    cost,
                });
            }
        }
        requests
    }
}

impl Usage {
    fn usage(&self) -> crate::Usage {
        let counts = [
            self.prompt_tokens,
            self.completion_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ];
        let counts @ [prompt, _, cache_read, _] = counts.map(Integer::or_zero);
        let usage = openai::usage(counts);
        // An agent that OpenHands drives through ACP counts its cache apart.
        if cache_read > prompt { crate::Usage { input: prompt, ..usage } } else { usage }
    }
}
