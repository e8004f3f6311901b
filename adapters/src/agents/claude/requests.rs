//! Gives each reply's usage an id that all its lines, and all its copies in other sessions, share.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{Record, is_unique};
use crate::formats::json::Field;
use crate::{Request, Usage};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Requests {
    /// The latest reply without a usable id: its usage apart from output, and the id that it was given.
    unnamed: Option<(Usage, String)>,
    unnamed_count: u64,
}

impl Requests {
    pub(super) fn of_reply(&mut self, record: &Record, time: Option<Timestamp>) -> Option<Request> {
        let reply = record.message.object()?;
        let usage = reply.usage.object()?.usage();
        let id = match [&*reply.id, &*record.request_id].into_iter().find(|id| is_unique(id)) {
            Some(id) => id.to_owned(),
            None => self.name(record, usage),
        };
        let cost = if let Field::Number(dollars) = record.cost { Some(dollars) } else { None };
        Some(Request { id, time, model: reply.model.owned(), usage, cost })
    }

    /// The lines of one reply repeat the same input counts. The reply is named after its first line.
    fn name(&mut self, record: &Record, usage: Usage) -> String {
        let input = Usage { output: 0, ..usage };
        self.unnamed.take_if(|(earlier, _)| *earlier != input);
        let (_, id) = self.unnamed.get_or_insert_with(|| {
            self.unnamed_count += 1;
            let uuid = record.uuid.owned().filter(|uuid| is_unique(uuid));
            (input, uuid.unwrap_or_else(|| self.unnamed_count.to_string()))
        });
        id.clone()
    }

    /// Notes a prompt or a result. A result can come between the lines of one reply, so it ends the
    /// reply only if there are no cache counts, which differ from each request to the next.
    pub(super) fn note_input(&mut self) {
        self.unnamed.take_if(|(usage, _)| {
            usage.cache_read == 0 && usage.cache_write == 0 && usage.cache_write_1h == 0
        });
    }
}
