//! For what a format states itself: a reply's id, a request's id and cost, how a call ended.

use super::TurnWriter;
use crate::formats::json;
use crate::formats::tools::CallResult;
use crate::{Message, Request, Role, Status, Usage};

impl TurnWriter<'_, '_> {
    /// Adds text under an id, by which the archive replaces its earlier start if it grows in place.
    pub(crate) fn say_with_id(&mut self, id: impl ToString, role: Role, text: &str) {
        let id = Some(id.to_string()).filter(|id| !id.is_empty());
        self.push(Message { id, ..Message::new(role, text) });
    }

    /// Adds a result, with a status that the record states. `Ok` says only that the tool worked, so it
    /// tells nothing of a command.
    pub(crate) fn result_with(
        &mut self,
        call_id: &str,
        result: CallResult,
        status: Option<Status>,
    ) {
        let result = match status {
            None => result,
            Some(Status::Ok) => result.completed(true),
            Some(Status::Failed) => result.failed(Some(true)),
            Some(Status::Refused | Status::Running) => CallResult { status, ..result },
        };
        self.result(call_id, result);
    }

    pub(crate) fn request_with_id(&mut self, id: impl ToString, usage: Usage) {
        self.add_request(Request { id: id.to_string(), usage, ..Request::default() });
    }

    /// [`describe`](Self::describe) for a record that is still JSON.
    pub(crate) fn keep_json(&mut self, kind: &str, json: &str) {
        self.describe(kind, &json::value(json));
    }

    /// [`unknown`](Self::unknown) for a record that is still JSON.
    pub(crate) fn keep_unknown_json(&mut self, kind: &str, json: &str) {
        self.unknown(kind, &json::value(json));
    }
}
