//! The text of records that are not part of the conversation: attachments, notices and unknown types.

use serde_json::Value;

use super::record::Record;
use super::record_types::{self, Handling};
use crate::formats::anthropic::Content;
use crate::formats::tool_call::{describe, describe_record};
use crate::{Message, Reading};

/// Fields that say where and when a record was written. Without them, a repeated notice has the same
/// text each time, and is stored once.
const ENVELOPE: &[&str] = &[
    "type",
    "subtype",
    "uuid",
    "parentUuid",
    "logicalParentUuid",
    "timestamp",
    "sessionId",
    "session_id",
    "agentId",
    "isSidechain",
    "isMeta",
    "userType",
    "cwd",
    "gitBranch",
    "version",
    "slug",
    "entrypoint",
    "forkedFrom",
    "level",
    "toolUseID",
    "durationMs",
    "renderedRole",
    "renderedBesideToolResult",
    "toolLimits",
    "compactMetadata",
    "microcompactMetadata",
];

/// A record as context, with the handling of its type. Unknown types are reported.
pub(super) fn of_record(
    record: &Record,
    reading: &mut Reading,
) -> serde_json::Result<Option<(Message, Handling)>> {
    let subtype = record.attachment.object().map_or(&*record.subtype, |it| &it.r#type);
    let handling = record_types::handling(&record.r#type, subtype);
    if handling == Handling::Dropped || record.json.is_empty() {
        return Ok(None);
    }
    let name = match subtype {
        "" => record.r#type.to_string(),
        subtype => format!("{}/{subtype}", &*record.r#type),
    };
    if handling == Handling::Unknown {
        reading.unknown_type(&name);
    }
    let mut fields: Value = serde_json::from_str(record.json)?;
    // An attachment as the model was shown it, which repeats most of its fields.
    let rendered = fields.as_object_mut().and_then(|fields| fields.remove("rendered"));
    let mut rendered_text = String::new();
    rendered.iter().for_each(|rendered| add_texts(rendered, &mut rendered_text));
    remove_envelope(&mut fields);
    if let Some(attachment) = fields.get_mut("attachment") {
        remove_envelope(attachment);
    }
    let has_text = remove_repeats(&mut fields, &rendered_text, &mut String::new());
    let text = if !rendered_text.is_empty() || has_text && handling == Handling::Kept {
        Some(describe(&(name + &rendered_text), &fields))
    } else {
        describe_record(&name, &fields)
    };
    Ok(text.map(|text| (Message::context(text), handling)))
}

/// The blocks of a message that are neither text, a call nor a result, such as web search results.
pub(super) fn of_other_blocks(
    record: &Record,
    content: &Content,
    reading: &mut Reading,
) -> serde_json::Result<Vec<Message>> {
    if record.json.is_empty() || content.other_blocks().next().is_none() {
        return Ok(Vec::new());
    }
    let mut fields: Value = serde_json::from_str(record.json)?;
    let describe_block = |(index, kind): (usize, &str)| {
        if !record_types::is_known_block(kind) {
            reading.unknown_type(&format!("block/{kind}"));
        }
        let block = fields.pointer_mut(&format!("/message/content/{index}"))?;
        remove_envelope(block);
        describe_record(kind, block).map(Message::context)
    };
    Ok(content.other_blocks().filter_map(describe_block).collect())
}

fn remove_envelope(fields: &mut Value) {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|key, _| !ENVELOPE.contains(&key.as_str()));
    }
}

fn add_texts(value: &Value, texts: &mut String) {
    match value {
        Value::String(text) => texts.extend(["\n", text]),
        Value::Array(items) => items.iter().for_each(|item| add_texts(item, texts)),
        Value::Object(fields) => (fields.iter().filter(|(key, _)| *key != "type"))
            .for_each(|(_, field)| add_texts(field, texts)),
        _ => {}
    }
}

/// Removes the strings that `rendered` holds, and each that equals the longest before it, as a hook's
/// `stdout` equals its `content`. Returns whether any string is left.
fn remove_repeats(value: &mut Value, rendered: &str, longest: &mut String) -> bool {
    let mut prune = |any, item: &mut Value| remove_repeats(item, rendered, longest) || any;
    match value {
        Value::Array(items) => items.iter_mut().fold(false, &mut prune),
        Value::Object(fields) => fields.values_mut().fold(false, &mut prune),
        Value::String(text) if text.trim() == longest || rendered.contains(text.trim()) => {
            *value = Value::Null;
            false
        }
        Value::String(text) => {
            if text.len() > longest.len() {
                text.trim().clone_into(longest);
            }
            true
        }
        _ => false,
    }
}
