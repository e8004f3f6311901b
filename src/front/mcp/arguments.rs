//! The arguments of a tool call.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

/// Models send numbers as strings and the reverse, and `null` or `""` for what they leave out.
pub(super) struct Arguments {
    /// The value of the tool's one required parameter.
    pub subject: String,
    values: Map<String, Value>,
}

impl Arguments {
    pub fn new(values: Map<String, Value>) -> Self {
        Self { subject: String::new(), values }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        match self.values.get(name)? {
            Value::Null => None,
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            other => Some(other.to_string()),
        }
    }

    /// An array, or one text with commas or spaces between the words.
    pub fn words(&self, name: &str) -> Vec<String> {
        let text = self.text(name).unwrap_or_default();
        let words = text.split(|letter: char| letter.is_whitespace() || ",[]\"".contains(letter));
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    }

    pub fn number(&self, name: &str) -> Result<Option<u32>> {
        let parse = |text: String| text.trim_end_matches(".0").parse();
        let number = self.text(name).map(parse).transpose().ok();
        number.with_context(|| format!("`{name}` must be a whole number, 0 or more"))
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.text(name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }
}
