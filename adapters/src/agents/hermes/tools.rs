//! Tool calls.

use serde::Deserialize;
use serde_json::Value;

use crate::formats::json::repair;
use crate::formats::{diff, tool_call};
use crate::{Message, Role};

pub(super) struct Call {
    pub id: Option<String>,
    pub name: String,
    pub arguments: Value,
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

impl Call {
    /// The calls in a `tool_calls` column, or `None` if it is damaged.
    pub fn parse_all(json: &str) -> Option<Vec<Self>> {
        let calls: Option<Vec<StoredCall>> = serde_json::from_str(&repair(json.as_bytes())).ok()?;
        Some(calls.into_iter().flatten().map(Self::from).collect())
    }

    /// The command or edits that the call asks for, or else a description of it.
    pub fn messages(&self) -> Vec<Message> {
        let actions = self.actions().filter(|actions| !actions.is_empty());
        actions.unwrap_or_else(|| {
            vec![Message::new(Role::Call, tool_call::describe(&self.name, &self.arguments))]
        })
    }

    /// Whether it replaces text in one file, rather than applying a patch.
    pub fn is_replacement(&self) -> bool {
        self.name == "patch"
            && self.argument("path").is_some()
            && self.argument("old_string").is_some_and(|old| !old.is_empty())
    }

    fn actions(&self) -> Option<Vec<Message>> {
        let edit = |diff| Some(vec![Message::edit(self.argument("path")?, diff)]);
        match self.name.as_str() {
            "terminal" => Some(vec![Message::command(self.argument("command")?, None)]),
            "write_file" => edit(diff::created(self.argument("content")?)),
            "patch" if self.is_replacement() => {
                let new = self.argument("new_string").unwrap_or_default();
                edit(diff::replaced(self.argument("old_string")?, new))
            }
            "patch" => Some(diff::patch_edits(self.argument("patch")?)),
            _ => None,
        }
    }

    fn argument(&self, name: &str) -> Option<&str> {
        self.arguments[name].as_str()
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

/// JSON, or an object that was cut off within a string, perhaps in the middle of an escape.
pub(super) fn parse_possibly_truncated(json: &str) -> Option<Value> {
    const LONGEST_ESCAPE: usize = r"\ud83d\ude80".len();
    let json = repair(json.as_bytes());
    serde_json::from_str(&json).ok().or_else(|| {
        let starts = (0..LONGEST_ESCAPE).filter_map(|cut| json.get(..json.len().checked_sub(cut)?));
        starts.map(|start| format!("{start}\"}}")).find_map(|json| serde_json::from_str(&json).ok())
    })
}
