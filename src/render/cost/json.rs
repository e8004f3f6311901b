//! The documents of `deja stats cost --json` and `deja statusline --json`.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::history::cost::{CostReport, Label, Row, Spend};

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Document<'a> {
    currency: &'static str,
    unpriced: &'a BTreeSet<String>,
    total: SpendJson,
    rows: Option<Vec<RowJson>>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct SpendJson {
    input: u64,
    output: u64,
    cache_write: u64,
    cache_read: u64,
    cost: Option<f64>,
    unpriced_tokens: Option<u64>,
}

#[derive(Serialize)]
struct RowJson {
    #[serde(flatten)]
    labels: Map<String, Value>,
    #[serde(flatten)]
    spend: SpendJson,
}

/// A report that is not grouped has only its total.
pub fn document(report: &CostReport) -> Document<'_> {
    let row = |Row { labels, spend }: &Row| {
        let known = report.keys.iter().zip(labels).filter_map(|(key, label)| {
            let value = match label {
                Label::Unknown => return None,
                Label::Text(text) => json!(text),
                Label::Session(number) => json!(report.sessions.get(number)?),
            };
            Some((key.name().to_owned(), value))
        });
        RowJson { labels: known.collect(), spend: spend.into() }
    };
    Document {
        currency: "USD",
        unpriced: &report.unpriced,
        total: (&report.total).into(),
        rows: (!report.keys.is_empty()).then(|| report.rows.iter().map(row).collect()),
    }
}

impl From<&Spend> for SpendJson {
    fn from(spend: &Spend) -> Self {
        Self {
            input: spend.input,
            output: spend.output,
            cache_write: spend.cache_write,
            cache_read: spend.cache_read,
            cost: spend.dollars(),
            unpriced_tokens: Some(spend.unpriced_tokens).filter(|&tokens| tokens > 0),
        }
    }
}
