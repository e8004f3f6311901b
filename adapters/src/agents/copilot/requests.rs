//! Finds a session's requests. Later releases record each one. Earlier ones record only a reply's output
//! tokens, and each model's totals when the program ends, which a session that is killed never gets.

use std::collections::HashMap;

use super::record::{Data, Event, Usage};
use crate::Request;
use crate::formats::json::Integer;
use crate::formats::openai;

/// Prompt, output, cache-read and cache-write tokens.
type Counts = [u64; 4];

#[derive(Default)]
pub(super) struct Requests {
    has_usage_records: bool,
    /// Each model's totals at the last shutdown.
    totals: HashMap<String, Counts>,
    /// The output tokens that replies have given since, by model. Early replies name none.
    output_since: HashMap<String, u64>,
}

impl Requests {
    pub(super) fn of(&mut self, event: &Event, data: &Data) -> Vec<Request> {
        let recorded = |usage: &Usage| request(&event.id, &usage.model, usage.counts());
        match &*event.r#type {
            "session.usage_record" => {
                self.has_usage_records = true;
                data.usage.objects().map(recorded).collect()
            }
            // No other event counts it.
            "session.compaction_complete" if self.has_usage_records => {
                data.compaction_tokens_used.objects().map(recorded).collect()
            }
            _ if self.has_usage_records => Vec::new(),
            "assistant.message" => {
                let output = data.output_tokens.or_zero();
                let sum = self.output_since.entry(data.model.to_owned()).or_default();
                *sum = sum.saturating_add(output);
                vec![request(&event.id, &data.model, [0, output, 0, 0])]
            }
            "session.shutdown" => self.rest_of_totals(event, data),
            _ => Vec::new(),
        }
    }

    /// For each model, what its totals hold that has not been counted.
    fn rest_of_totals(&mut self, event: &Event, data: &Data) -> Vec<Request> {
        let mut unnamed = self.output_since.remove("").unwrap_or(0);
        let mut requests = Vec::new();
        for (model, metrics) in data.model_metrics.objects().flatten() {
            let Some(usage) = metrics.object().and_then(|it| it.usage.object()) else { continue };
            let (total, replies) = (usage.counts(), self.output_since.remove(model).unwrap_or(0));
            let earlier = self.totals.insert(model.clone(), total).unwrap_or_default();
            // Depending on the release, totals go on or start again when a session is resumed.
            let goes_on = total[0] >= earlier[0] && total[1] >= earlier[1].saturating_add(replies);
            let earlier = if goes_on { earlier } else { Counts::default() };
            let mut rest: Counts = std::array::from_fn(|at| total[at].saturating_sub(earlier[at]));
            rest[1] = rest[1].saturating_sub(replies);
            let counted = unnamed.min(rest[1]);
            (rest[1], unnamed) = (rest[1] - counted, unnamed - counted);
            let id = event.id.given().map(|id| format!("{id}/{}", requests.len()));
            requests.push(request(&id.unwrap_or_default(), model, rest));
        }
        self.output_since.clear();
        requests
    }
}

fn request(id: &str, model: &str, counts: Counts) -> Request {
    let model = Some(model.to_owned()).filter(|model| !model.is_empty());
    Request { id: id.to_owned(), model, usage: openai::usage(counts), ..Request::default() }
}

impl Usage<'_> {
    fn counts(&self) -> Counts {
        [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens]
            .map(Integer::or_zero)
    }
}
