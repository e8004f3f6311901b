//! The `content` column: plain text, or a marker and JSON when a message has parts.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::formats::json::repair;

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
    Other(IgnoredAny),
}

/// The text of a message, or `None` if its JSON is damaged.
pub(super) fn text(content: &str) -> Option<String> {
    match content.strip_prefix(MARKERS).and_then(|marked| marked.split_once(':')) {
        Some(("json", json)) => {
            serde_json::from_str(&repair(json.as_bytes())).ok().map(Content::into_text)
        }
        Some(("bytes", _)) => Some(String::new()),
        _ => Some(content.to_owned()),
    }
}

impl Content {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) | Self::Part { text } => text,
            Self::Parts(parts) => {
                let texts = parts.into_iter().map(Self::into_text).filter(|text| !text.is_empty());
                texts.collect::<Vec<_>>().join("\n")
            }
            Self::Wrapped { content } => content.into_text(),
            Self::Other(_) => String::new(),
        }
    }
}
