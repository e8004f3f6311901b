//! Finds each request to the model. Newer releases write a `token_usage_record` for each. All write
//! `token_count` events with a running total, which repeat, start again from zero on some resumes,
//! and in a fork go on from the parent's.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::record::{Counts, Payload, TokenCount};
use crate::{Request, Usage};

const LONGEST_MODEL_NAME: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Requests {
    pub has_parent: bool,
    /// Whether the file holds any output of the model so far.
    pub has_reply: bool,
    model: Option<String>,
    total: Option<Usage>,
    /// Whether a usage record has already told what the total will next grow by.
    is_recorded: bool,
}

impl Requests {
    pub(super) fn set_model(&mut self, model: &str) {
        if (1..=LONGEST_MODEL_NAME).contains(&model.len()) {
            self.model = Some(model.to_owned());
        }
    }

    pub(super) fn recorded(&mut self, record: &Payload, line: &str) -> Option<Request> {
        let usage = record.usage.object()?.usage();
        self.is_recorded = true;
        let id = record.response_id.owned().unwrap_or_else(|| hash(line));
        let model = record.model.owned().or_else(|| self.model.clone());
        Some(Request { id, model, usage, ..Request::default() })
    }

    pub(super) fn counted(&mut self, count: &TokenCount) -> Option<Request> {
        let total = count.total_token_usage.object()?.usage();
        let last = count.last_token_usage.object().map(Counts::usage);
        let earlier = self.total.replace(total);
        if earlier == Some(total) {
            return None;
        }
        let is_inherited = earlier.is_none() && !self.has_reply && self.has_parent;
        if std::mem::take(&mut self.is_recorded) || is_inherited {
            return None;
        }
        let growth = earlier.and_then(|earlier| minus(total, earlier));
        let usage = match (last, growth) {
            // The event of a request can be missing. In a fork the gap may be the parent's.
            (Some(last), Some(growth))
                if last != total && !self.has_parent && minus(growth, last).is_some() =>
            {
                growth
            }
            _ => last.or(growth).unwrap_or(total),
        };
        // A fork gives its copies new times, so only the numbers tell that they are copies.
        let id = hash(&format!("{:?}", [total, last.unwrap_or_default()].map(numbers)));
        Some(Request { id, model: self.model.clone(), usage, ..Request::default() })
    }
}

fn hash(text: &str) -> String {
    format!("{:x}", xxh3_64(text.as_bytes()))
}

fn numbers(usage: Usage) -> [u64; 4] {
    [usage.input, usage.output, usage.cache_read, usage.cache_write]
}

fn minus(larger: Usage, smaller: Usage) -> Option<Usage> {
    Some(Usage {
        input: larger.input.checked_sub(smaller.input)?,
        output: larger.output.checked_sub(smaller.output)?,
        cache_read: larger.cache_read.checked_sub(smaller.cache_read)?,
        cache_write: larger.cache_write.checked_sub(smaller.cache_write)?,
        cache_write_1h: 0,
    })
}
