//! What a model's tokens cost, by its maker's API price list.
//!
//! The built-in table and the user's settings are both lists of [`Price`]. Of those that apply to a
//! request, the last one holds, and the user's come last.
//!
//! `scripts/update-prices` makes the table from the data of genai-prices. That crate itself is not used,
//! because it decodes every provider's data on first use, which takes longer than a whole report may.

mod price;

use std::sync::LazyLock;

use deja_adapters::Usage;
use jiff::Timestamp;
pub use price::Price;

static BUILT_IN: LazyLock<Vec<Price>> = LazyLock::new(|| {
    let rows = serde_json::Deserializer::from_str(include_str!("table.jsonl")).into_iter();
    rows.collect::<Result<_, _>>().expect("a test reads the built-in prices")
});

/// Every price that one model has had.
pub struct ModelPrices<'a>(Vec<&'a Price>);

impl<'a> ModelPrices<'a> {
    pub fn find(model: &str, own_prices: &'a [Price]) -> Self {
        let model = model.trim().to_lowercase();
        let built_in = |name| Vec::from_iter(BUILT_IN.iter().filter(|price| price.is_for(name)));
        let mut prices: Vec<&Price> =
            names(&model).map(built_in).find(|found| !found.is_empty()).unwrap_or_default();
        prices.extend(own_prices.iter().filter(|it| names(&model).any(|name| it.is_for(name))));
        Self(prices)
    }

    /// In US dollars. A request without a time gets today's price.
    pub fn of_request(&self, usage: Usage, time: Option<Timestamp>) -> Option<f64> {
        let tokens = usage.tokens();
        self.charge(usage, time, tokens.input.saturating_add(tokens.cached))
    }

    /// For the sum of many requests, whose size does not show that any of their prompts was long.
    pub fn of_sum(&self, usage: Usage, time: Option<Timestamp>) -> Option<f64> {
        self.charge(usage, time, 0)
    }

    fn charge(&self, usage: Usage, time: Option<Timestamp>, prompt_tokens: u64) -> Option<f64> {
        let time = time.unwrap_or_else(Timestamp::now);
        let price = self.0.iter().rfind(|price| price.applies(time, prompt_tokens))?;
        Some(price.charge(usage))
    }
}

/// The name, and then its ever shorter forms without what agents and gateways add, as in
/// `openrouter/openai/gpt-5`, `us.anthropic.claude-opus-4-6-v1` and `claude-opus-5[1m]`.
fn names(model: &str) -> impl Iterator<Item = &str> {
    let without_options = model.split_once(['[', '@']).map(|(name, _)| name);
    [model].into_iter().chain(without_options).flat_map(|name| {
        let prefixes = name.match_indices('/').chain(name.match_indices("anthropic."));
        [name].into_iter().chain(prefixes.map(|(at, prefix)| &name[at + prefix.len()..]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(model: &str, time: &str, usage: Usage) -> Option<f64> {
        ModelPrices::find(model, &[]).of_request(usage, Some(time.parse().unwrap()))
    }

    fn input(tokens: u64) -> Usage {
        Usage { input: tokens, ..Usage::default() }
    }

    #[test]
    fn a_model_is_known_however_a_gateway_spells_it() {
        for model in [
            "claude-sonnet-4-5-20250929",
            "Claude-Sonnet-4.5",
            "anthropic/claude-sonnet-4.5",
            "openrouter/anthropic/claude-sonnet-4-5",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-sonnet-4-5@20250929",
            "claude-sonnet-4-5[1m]",
        ] {
            assert_eq!(cost(model, "2026-03-02T09:00Z", input(100_000)), Some(0.3), "{model}");
        }
    }

    #[test]
    fn an_unknown_model_has_no_price() {
        for model in ["", "*", "/", "qwen3:8b", "claude-opus-99", "gpt-5-homemade", "<synthetic>"] {
            assert_eq!(cost(model, "2026-03-02T09:00Z", input(1)), None, "{model}");
        }
        assert_eq!(cost("qwen/qwen3-coder:free", "2026-03-02T09:00Z", input(1)), Some(0.0));
    }

    #[test]
    fn a_long_prompt_cost_more_until_that_rate_ended() {
        let cost = |time, tokens| cost("claude-opus-4-6", time, input(tokens));
        assert_eq!(cost("2026-03-12T23:59Z", 200_000), Some(1.0));
        assert_eq!(cost("2026-03-12T23:59Z", 400_000), Some(4.0));
        assert_eq!(cost("2026-03-13T00:00Z", 400_000), Some(2.0));
    }

    #[test]
    fn some_hours_are_cheaper() {
        let cost = |time| cost("deepseek-chat", time, input(1000)).unwrap();
        assert!(cost("2025-06-02T00:29Z") < cost("2025-06-02T00:30Z"));
        assert_eq!(cost("2025-06-02T00:29Z"), cost("2025-06-02T16:30Z"));
    }
}
