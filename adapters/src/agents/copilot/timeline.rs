//! The first releases' documents, whose timeline is what the terminal showed.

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
    timeline: Field<'a, Entry<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Entry<'a> {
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
    log: Text<'a>,
}

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let text = json::read_document(source)?;
    let document: Document = serde_json::from_str(&text)?;
    let unnamed = || ReadError::Format("the session has no id".to_owned());
    let mut chat = Chat::new(document.session_id.given().ok_or_else(unnamed)?);
    chat.details(reading).model = document.selected_model.owned();
    let mut requested = HashSet::new();
    for entry in document.timeline.objects() {
        let mut turn = chat.at(entry.timestamp.time(reading.environment), reading);
        match &*entry.r#type {
            "user" => turn.say(Role::User, &entry.text),
            "copilot" => turn.say(Role::Assistant, &entry.text),
            "tool_call_requested" => {
                requested.insert(&*entry.call_id);
                turn.call(&entry.call_id, &entry.name, &entry.arguments);
            }
            "tool_call_completed" => {
                // It may have taken the place of its request.
                if !requested.remove(&*entry.call_id) {
                    turn.call(&entry.call_id, &entry.name, &entry.arguments);
                }
                let log = entry.result.object().map_or("", |result| &*result.log);
                turn.result(&entry.call_id, outcome(log));
            }
            _ => {}
        }
    }
    Ok(())
}
