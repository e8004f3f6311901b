//! Tool calls and their results.

use std::iter;

use serde::Deserialize;
use serde_json::Value;

use super::user_text;
use crate::formats::json::repair;
use crate::formats::{diff, tool_call};
use crate::{Message, Role};

pub(super) struct Call {
    pub id: Option<String>,
    name: String,
    arguments: Value,
}

#[derive(Deserialize)]
struct StoredCall {
    id: Option<String>,
    function: Option<Function>,
    /// Some rows have the function's fields here instead.
    #[serde(flatten)]
    inline: Function,
}

#[derive(Deserialize)]
struct Function {
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default, Deserialize)]
struct Arguments {
    command: Option<String>,
    path: Option<String>,
    content: Option<String>,
    old_string: Option<String>,
    new_string: Option<String>,
    patch: Option<String>,
}

impl Call {
    /// The calls in a `tool_calls` column, or `None` if it is damaged.
    pub fn parse_all(json: &str) -> Option<Vec<Self>> {
        let calls: Option<Vec<StoredCall>> = serde_json::from_str(&repair(json.as_bytes())).ok()?;
        Some(calls.into_iter().flatten().map(Self::from).collect())
    }
}

impl From<StoredCall> for Call {
    fn from(call: StoredCall) -> Self {
        let Function { name, arguments } = call.function.unwrap_or(call.inline);
        let decoded = arguments.as_str().and_then(parse_possibly_truncated);
        Self {
            id: call.id.filter(|id| !id.is_empty()),
            name: name.unwrap_or_default(),
            arguments: decoded.unwrap_or(arguments),
        }
    }
}

/// The commands or edits that a call made. A refused command or a failed edit is recorded as a
/// generic call.
pub(super) fn actions(call: &Call, output: Option<&Output>) -> Vec<Message> {
    let unknown = ResultFields::default();
    let fields = output.map_or(&unknown, |output| &output.fields);
    let arguments = Arguments::deserialize(&call.arguments).unwrap_or_default();
    let actions = match (call.name.as_str(), arguments) {
        ("terminal", Arguments { command: Some(line), .. }) if !fields.never_ran() => {
            vec![Message::command(line, fields.exit_code())]
        }
        _ if fields.failed() => Vec::new(),
        ("write_file", Arguments { path: Some(path), content: Some(content), .. }) => {
            vec![Message::edit(path, diff::created(&content))]
        }
        ("patch", Arguments { path: Some(path), old_string: Some(old), new_string, .. })
            if !old.is_empty() =>
        {
            // Hermes matches loosely and may replace many times, so its own diff is more accurate.
            let intended = || diff::replaced(&old, &new_string.unwrap_or_default());
            vec![Message::edit(path, fields.hunks().map_or_else(intended, str::to_owned))]
        }
        ("patch", Arguments { patch: Some(patch), .. }) => diff::patch_edits(&patch),
        _ => Vec::new(),
    };
    if actions.is_empty() {
        return vec![Message::new(Role::Call, tool_call::describe(&call.name, &call.arguments))];
    }
    actions
}

/// The fields of a result that the terminal and file tools share.
#[derive(Default, Deserialize)]
struct ResultFields {
    #[serde(alias = "content")]
    output: Option<String>,
    error: Option<String>,
    exit_code: Option<i32>,
    status: Option<String>,
    success: Option<bool>,
    pid: Option<u64>,
    diff: Option<String>,
    #[serde(default)]
    lint: Value,
}

impl ResultFields {
    fn never_ran(&self) -> bool {
        let status = self.status.as_deref();
        matches!(self.exit_code, Some(-1) | None)
            && matches!(status, Some("blocked" | "disabled" | "pending_approval" | "error"))
    }

    fn failed(&self) -> bool {
        self.success == Some(false) || self.error.as_ref().is_some_and(|error| !error.is_empty())
    }

    /// A command started in the background reports 0, which is not its real exit code.
    fn exit_code(&self) -> Option<i32> {
        self.exit_code.filter(|_| self.pid.is_none())
    }

    /// The diff without its file headers.
    fn hunks(&self) -> Option<&str> {
        let diff = self.diff.as_deref()?;
        Some(diff[diff.find("\n@@")? + 1..].trim_end_matches('\n'))
    }
}

/// The content of a `tool` row.
pub(super) struct Output<'a> {
    /// A string if the row is not JSON.
    value: Value,
    fields: ResultFields,
    /// What the user typed while the tool ran.
    interjections: Vec<&'a str>,
}

impl<'a> Output<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (json, rest) = split_json(text).map_or((None, text), |(json, rest)| (Some(json), rest));
        let (plain, interjections) = user_text::split_interjections(rest);
        let value = json.or_else(|| persisted_preview(plain)).unwrap_or_else(|| plain.into());
        let fields = match &value {
            Value::Object(_) => ResultFields::deserialize(&value).unwrap_or_default(),
            _ => ResultFields { exit_code: stub_exit_code(plain), ..ResultFields::default() },
        };
        Self { value, fields, interjections }
    }

    pub fn messages(self, call: Option<&Call>) -> impl Iterator<Item = Message> {
        let output = Message::new(Role::Tool, self.text(call.map_or("", |call| &call.name)));
        let typed = self.interjections.into_iter().map(|text| Message::new(Role::User, text));
        iter::once(output).chain(typed)
    }

    fn text(&self, tool: &str) -> String {
        let ResultFields { output, error, lint, .. } = &self.fields;
        let (output, error) = (output.as_deref(), error.as_deref());
        let parts = match tool {
            "terminal" | "read_file" if output.or(error).is_some() => [output, error],
            // The rest repeats the edit.
            "write_file" | "patch" if self.value.is_object() => [lint["output"].as_str(), error],
            _ => return tool_call::describe("", &self.value).trim_start_matches('\n').to_owned(),
        };
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

/// The JSON that a result starts with, and the bracketed notes that Hermes put after it.
fn split_json(text: &str) -> Option<(Value, &str)> {
    let json = repair(text.as_bytes());
    let mut values = serde_json::Deserializer::from_str(&json).into_iter::<Value>();
    let value = values.next()?.ok()?;
    // `repair` keeps the length, apart from dropping a byte order mark at the start.
    let notes = text.get(text.len() - json.len() + values.byte_offset()..)?.trim_start();
    let is_result = match value {
        Value::Object(_) => notes.is_empty() || notes.starts_with('['),
        Value::Array(_) | Value::String(_) => notes.is_empty(),
        _ => false,
    };
    is_result.then_some((value, notes))
}

/// The start of a result that was moved to a file. That file is not opened: a transcript could
/// name any path.
fn persisted_preview(text: &str) -> Option<Value> {
    let (_, preview) = text.strip_prefix("<persisted-output>")?.split_once("\nPreview (")?;
    let (preview, _) = preview.split_once('\n')?.1.rsplit_once("\n</persisted-output>")?;
    let preview = preview.strip_suffix("\n...").unwrap_or(preview);
    Some(parse_possibly_truncated(preview).unwrap_or_else(|| preview.into()))
}

/// JSON, or an object that was cut off within a string, perhaps in the middle of an escape.
fn parse_possibly_truncated(json: &str) -> Option<Value> {
    const LONGEST_ESCAPE: usize = r"\ud83d\ude80".len();
    let json = repair(json.as_bytes());
    serde_json::from_str(&json).ok().or_else(|| {
        let starts = (0..LONGEST_ESCAPE).filter_map(|cut| json.get(..json.len().checked_sub(cut)?));
        starts.map(|start| format!("{start}\"}}")).find_map(|json| serde_json::from_str(&json).ok())
    })
}

/// The code in ``[terminal] ran `make` -> exit 2, 47 lines output``, the stub with which a
/// compaction replaces a result.
fn stub_exit_code(text: &str) -> Option<i32> {
    let (_, fields) = text.strip_prefix("[terminal] ran ")?.rsplit_once("-> exit ")?;
    fields.split(',').next()?.parse().ok()
}
