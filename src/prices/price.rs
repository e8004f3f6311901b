//! One row of the price table, or one `[[prices]]` of the settings.

use deja_adapters::Usage;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use serde::Deserialize;

const TOKENS_PER_RATE: f64 = 1e6;
/// Far above any real rate. It keeps every sum finite.
const HIGHEST_RATE: f64 = 1e6;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    model: Patterns,
    /// The first day on which it applies, in UTC.
    since: Option<Day>,
    /// It applies from the first time of day until the second, in UTC.
    hours: Option<[Time; 2]>,
    /// It applies to the whole of a request whose prompt has more tokens than this, cached ones included.
    above: Option<u64>,
    input: Rate,
    output: Rate,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
}

impl Price {
    /// The name must be in lower case.
    pub(super) fn is_for(&self, model: &str) -> bool {
        self.model.0.iter().any(|pattern| matches(pattern, model))
    }

    pub(super) fn applies(&self, time: Timestamp, prompt_tokens: u64) -> bool {
        let utc = || Offset::UTC.to_datetime(time);
        self.above.is_none_or(|above| prompt_tokens > above)
            && self.since.is_none_or(|Day(since)| utc().date() >= since)
            && self.hours.is_none_or(|[start, end]| match start <= end {
                true => (start..end).contains(&utc().time()),
                false => !(end..start).contains(&utc().time()),
            })
    }

    /// In US dollars. Cached tokens without a rate of their own cost as much as other input.
    pub(super) fn charge(&self, usage: Usage) -> f64 {
        let cache_write = self.cache_write.unwrap_or(self.input);
        let parts = [
            (usage.input, self.input),
            (usage.output, self.output),
            (usage.cache_read, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write, cache_write),
            (usage.cache_write_1h, self.cache_write_1h.unwrap_or(cache_write)),
        ];
        parts.iter().map(|&(tokens, Rate(rate))| tokens as f64 * rate).sum::<f64>()
            / TOKENS_PER_RATE
    }
}

/// Whether the name is the pattern, with any text in place of each `*`.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.is_some_and(|between| {
        middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1)).is_some()
    })
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = String;

    fn try_from(rate: f64) -> Result<Self, String> {
        match (0.0..=HIGHEST_RATE).contains(&rate) {
            true => Ok(Self(rate)),
            false => {
                Err(format!("a price is from 0 to {HIGHEST_RATE} dollars for a million tokens"))
            }
        }
    }
}

/// Names of models, in lower case.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(from = "WrittenPatterns")]
struct Patterns(Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a model's name, or a list of names")]
enum WrittenPatterns {
    Several(Vec<String>),
    One(String),
}

impl From<WrittenPatterns> for Patterns {
    fn from(written: WrittenPatterns) -> Self {
        Self(match written {
            WrittenPatterns::Several(names) => names.iter().map(|it| it.to_lowercase()).collect(),
            WrittenPatterns::One(name) => vec![name.to_lowercase()],
        })
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "WrittenDay")]
struct Day(Date);

/// TOML has dates of its own, which are written without quotes.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a date such as 2026-03-02")]
enum WrittenDay {
    Quoted(Date),
    Bare(toml::value::Datetime),
}

impl TryFrom<WrittenDay> for Day {
    type Error = jiff::Error;

    fn try_from(written: WrittenDay) -> Result<Self, jiff::Error> {
        match written {
            WrittenDay::Quoted(date) => Ok(Self(date)),
            WrittenDay::Bare(date) => date.to_string().parse().map(Self),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_pattern_matches_as_a_regular_expression_would(pattern in "[aé*]{0,6}", name in "[aé]{0,6}") {
            let regex = regex::Regex::new(&format!("^{}$", pattern.replace('*', ".*"))).unwrap();
            prop_assert_eq!(matches(&pattern, &name), regex.is_match(&name));
        }
    }
}
