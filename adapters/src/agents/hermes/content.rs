//! The `content` column: plain text, or a marker and JSON when a message has parts.

use serde::Deserialize;
use serde_json::Value;

use crate::formats::json::repair;
use crate::formats::tool_call;

/// The marker starts with NUL. PostgreSQL cannot store that, so its backends use byte 1, and some
/// of them use it in SQLite too.
const MARKERS: [char; 2] = ['\0', '\x01'];

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<Content>),
    Part {
        text: String,
    },
    Wrapped {
        content: Box<Content>,
    },
    /// An image or the like.
    Other(Value),
}

/// The text of a message, or `None` if its JSON is damaged. The words of parts that are not text are
/// added to `context`.
pub(super) fn text(content: &str, context: &mut Vec<String>) -> Option<String> {
    match content.strip_prefix(MARKERS).and_then(|marked| marked.split_once(':')) {
        Some(("json", json)) => {
            let parsed = serde_json::from_str::<Content>(&repair(json.as_bytes())).ok();
            context.extend(parsed.is_none().then(|| words_of_damaged_json(json)));
            parsed.map(|content| content.into_text(context))
        }
        Some(("bytes", _)) => Some(String::new()),
        _ => Some(content.to_owned()),
    }
}

/// The JSON without its images, and with line breaks decoded, since an escape before a secret would hide
/// it from redaction.
pub(super) fn words_of_damaged_json(json: &str) -> String {
    let pieces = json.split_inclusive('"').filter(|piece| !piece.starts_with("data:"));
    pieces.collect::<String>().replace("\\n", "\n").replace("\\t", "\t").replace('\\', "")
}

impl Content {
    fn into_text(self, context: &mut Vec<String>) -> String {
        match self {
            Self::Text(text) | Self::Part { text } => text,
            Self::Parts(parts) => {
                let texts = parts.into_iter().map(|part| part.into_text(context));
                texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
            }
            Self::Wrapped { content } => content.into_text(context),
            Self::Other(part) => {
                context.extend(tool_call::describe_record("part", &part));
                String::new()
            }
        }
    }
}
