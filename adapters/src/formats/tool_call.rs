//! The text of a call of any tool that is neither a shell command nor an edit.

use serde_json::Value;

/// A run of base64 this long is an image or the like, not a hash or an id.
const SHORTEST_BLOB: usize = 512;

/// The tool's name, then a `key: value` line for each argument. Strings are decoded, because
/// escapes would hide words from search and secrets from redaction.
pub(crate) fn describe(name: &str, arguments: &Value) -> String {
    let mut text = name.to_owned();
    add_lines(&mut text, "", arguments);
    text
}

/// The same for a record of an unknown type. `None` if it has no words, only ids, times and numbers.
pub(crate) fn describe_record(kind: &str, record: &Value) -> Option<String> {
    has_words(record).then(|| describe(kind, record))
}

fn has_words(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim().contains(char::is_whitespace) || !text.is_ascii(),
        Value::Array(items) => items.iter().any(has_words),
        Value::Object(fields) => fields.values().any(has_words),
        _ => false,
    }
}

fn add_lines(text: &mut String, key: &str, value: &Value) {
    match value {
        Value::Null => {}
        Value::String(string) if string.is_empty() || is_blob(string) => {}
        Value::String(string) => add_line(text, key, string),
        Value::Bool(_) | Value::Number(_) => add_line(text, key, &value.to_string()),
        Value::Array(items) => items.iter().for_each(|item| add_lines(text, key, item)),
        Value::Object(fields) => fields.iter().for_each(|(key, item)| add_lines(text, key, item)),
    }
}

fn add_line(text: &mut String, key: &str, value: &str) {
    text.extend(["\n", key, if key.is_empty() { "" } else { ": " }, value]);
}

fn is_blob(text: &str) -> bool {
    let data_url = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    let data = data_url.map_or(text, |(_, data)| data);
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte);
    data.len() >= SHORTEST_BLOB && data.bytes().all(is_base64)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_become_plain_lines() {
        let arguments = json!({
            "limit": 5,
            "pattern": "say \"hi\"\nagain",
            "screenshot": format!("data:image/png;base64,{}", "iVBO".repeat(200)),
            "todos": [{"content": "one"}, {"content": "two", "owner": null}],
        });
        let expected = "Grep\nlimit: 5\npattern: say \"hi\"\nagain\ncontent: one\ncontent: two";
        assert_eq!(describe("Grep", &arguments), expected);
        assert_eq!(describe("exec", &json!("run()")), "exec\nrun()");
    }
}
