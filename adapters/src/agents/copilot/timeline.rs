//! The format of the first releases: one JSON document, whose timeline is what the terminal showed.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::outcome;
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Text};
use crate::{ReadError, Reading, Role};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Document<'a> {
    session_id: Text<'a>,
    selected_model: Text<'a>,
    timeline: Field<'a, TimelineItem<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct TimelineItem<'a> {
    r#type: Text<'a>,
    timestamp: Field<'a>,
    text: Text<'a>,
    call_id: Text<'a>,
    name: Text<'a>,
    arguments: Value,
    result: Field<'a, ToolResult<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolResult<'a> {
    r#type: Text<'a>,
    log: Text<'a>,
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(source)?;
    let document: Document = serde_json::from_str(&text)?;
    let unnamed = || ReadError::Format("the session has no id".to_owned());
    let mut chat = Chat::new(document.session_id.given().ok_or_else(unnamed)?);
    chat.details(reading).model = document.selected_model.owned();
    let mut requested = HashSet::new();
    for item in document.timeline.objects() {
        let mut turn = chat.at(item.timestamp.time(reading.environment), reading);
        match &*item.r#type {
            "user" => turn.say(Role::User, &item.text),
            "copilot" => turn.say(Role::Assistant, &item.text),
            "tool_call_requested" => {
                requested.insert(&*item.call_id);
                turn.call(&item.call_id, &item.name, &item.arguments);
            }
            "tool_call_completed" => {
                // The completion may have replaced the request in the timeline.
                if !requested.remove(&*item.call_id) {
                    turn.call(&item.call_id, &item.name, &item.arguments);
                }
                let log = item.result.object().map_or("", |result| &*result.log);
                let kind = item.result.object().map_or("", |result| &*result.r#type);
                let result = outcome(log).failed((kind == "failure").then_some(true));
                turn.result(&item.call_id, result.refused(matches!(kind, "denied" | "rejected")));
            }
            "error" | "info" => turn.say(Role::Context, &item.text),
            kind => turn.unknown(kind, &item.text.given().into()),
        }
    }
    Ok(())
}
